"""Decoding on a GPU's own decoder. Whatever that cannot do, or does otherwise than the CPU, is left to the CPU."""

import ctypes
import logging
import sys
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Protocol

import av
import numpy as np

from bestframe_plugin.errors import DecodeError, one_line
from bestframe_plugin.video.containers.container import Hardware
from bestframe_plugin.video.decoding.reader import Reader
from bestframe_plugin.video.encode import encode_clip
from bestframe_plugin.video.pictures.frozen import chroma_siting
from bestframe_plugin.video.pictures.picture import Picture
from bestframe_plugin.video.pictures.planes import layout_of
from bestframe_plugin.video.source import Video

_EXACT_CODECS = ("h264", "hevc", "vp9", "av1")  # whose standards fix every decoded bit
_SITED_BY_CONTAINER = ("vp9", "av1")
_FORMATS = ("yuv420p", "yuvj420p", "yuv420p10le")  # which come out as NV12 or P010
_CHECKED_TOGETHER = 8  # frames
_NVDEC_LIBRARY = "nvcuvid.dll" if sys.platform == "win32" else "libnvcuvid.so.1"
_NO_NVDEC = (
    f"NVIDIA's decoder library, {_NVDEC_LIBRARY}, is missing. Start a container with "
    "NVIDIA_DRIVER_CAPABILITIES=compute,utility,video. Elsewhere, install the driver's decoding package."
)
_log = logging.getLogger(__name__)
_warned: set[str] = set()  # the kinds of video that the hardware has refused in this process


class Accelerator(Protocol):
    """The GPU, as far as decoding needs it."""

    decoder: str | None  # FFmpeg's name for its decoder

    def attach(self) -> None:
        """Make the device this thread's, so that a new decoder shares it."""

    def shows_alike(self, one: Picture, other: Picture) -> bool: ...

    def has_teeth(self, pictures: Sequence[Picture]) -> bool:
        """Whether `combing.has_teeth` holds for any."""


class _Unfit(Exception):
    """Why the rest of a video is for the CPU."""


_FAILURES = _Unfit, av.FFmpegError, DecodeError, MemoryError, RuntimeError, ValueError


class HardwareVideo:
    """A second decoder for an open video. After its first failure of any kind, it is not used again."""

    def __init__(self, video: Video, gpu: Accelerator, *, warns: bool = True) -> None:
        """With `warns`, the first video of each kind that the hardware cannot start on is logged as a warning."""
        self._video, self._gpu, self._warns = video, gpu, warns
        self._reader: Reader | None = None
        self.unfit = None if gpu.decoder else "it is turned off"
        """Why the hardware is not used."""

    def close(self) -> None:
        if self._reader:
            self._reader.close()

    def read(self, frame_indices: Iterable[int]) -> Iterator[Picture]:
        """As `Video.read`. Their frames may lie in the device's memory."""
        left = deque(sorted(set(frame_indices)))
        if left and not self.unfit:
            try:
                for picture in self._read(list(left)):
                    left.popleft()
                    yield picture
            except _FAILURES as error:
                self.unfit = str(error) or type(error).__name__
                _log.debug("%s is decoded on the CPU: %s", self._video.info.path, self.unfit)
        yield from self._video.read(left) if left else ()

    def _read(self, numbers: list[int]) -> Iterator[Picture]:
        self._gpu.attach()
        video, reader = self._video, self._reader or self._open()
        pictures = (video.picture(number, decoded) for number, decoded in video.decode(numbers, reader))
        for start in range(0, len(numbers), _CHECKED_TOGETHER):
            some = list(islice(pictures, _CHECKED_TOGETHER))
            if [own.frame_index for own in some if not own.damaged] != numbers[start : start + _CHECKED_TOGETHER]:
                raise _Unfit("a frame is missing or damaged")
            if not all(map(layout_of, some)):
                raise _Unfit("its frames change in kind")
            if (video.is_classified or self._gpu.has_teeth(some)) and video.classify():
                raise _Unfit("it is combed")
            yield from some

    def _open(self) -> Reader:
        """The first frame must come out as it does from the CPU, with its colours, by the way that all will take."""
        video, index = self._video, self._video.index
        if (codec := video.reader.stream.codec_context.codec.canonical_name) not in _EXACT_CODECS:
            raise _Unfit("its codec is not one that every decoder decodes alike")
        first = [video.picture(0, decoded) for decoded in video.reader.opening()]
        is_plain = index.packets_are_frames and not (index.cut_short or video.changes_size) and len(first) == 1
        if not (is_plain and (layout := layout_of(first[0])) and layout.format in _FORMATS):
            raise _Unfit("it is not whole, plain 4:2:0 video of one size")
        siting = chroma_siting(first[0]) if codec in _SITED_BY_CONTAINER else "unspecified"
        try:
            self._reader = Reader(video.reader.location, index.packets, Hardware(str(self._gpu.decoder), siting))
            own = [video.picture(0, decoded) for decoded in self._reader.opening()]
            if not (len(own) == 1 and layout_of(own[0]) and self._gpu.shows_alike(own[0], first[0])):
                raise _Unfit("the hardware gives another first picture")
        except _FAILURES as error:
            self._warn(f"{codec} video in {layout.format}", error)
            raise
        return self._reader

    def _warn(self, kind: str, error: Exception) -> None:
        if self._warns and kind not in _warned:
            _warned.add(kind)
            cause = _cause(self._gpu, str(error) or type(error).__name__)
            _log.warning("bestframe: The CPU decodes %s in place of the GPU, which is slower. %s", kind, cause)


def decoder_fault(gpu: Accelerator) -> str | None:
    """Why the hardware does not decode a few frames of plain H.264 as the CPU does, and what to try."""
    picture = np.indices((360, 640, 3)).sum(0).astype(np.uint8)
    with tempfile.TemporaryDirectory(prefix="bestframe-") as folder:
        clip = Path(folder, "trial.mp4")
        clip.write_bytes(encode_clip([picture] * 3, Fraction(25), "mp4", "libx264", "yuv420p"))
        with Video(clip) as video, closing(HardwareVideo(video, gpu, warns=False)) as hardware:
            deque(hardware.read(range(3)), maxlen=0)
    return hardware.unfit and _cause(gpu, hardware.unfit)


def _cause(gpu: Accelerator, reason: str) -> str:
    if gpu.decoder == "cuda" and not _has_nvdec_library():
        return _NO_NVDEC
    return f"The GPU's decoder failed ({one_line(reason)}). With BESTFRAME_DECODE=cpu it is not tried."


def _has_nvdec_library() -> bool:
    """FFmpeg loads it by this name, and where that fails its error names no cause."""
    try:
        ctypes.CDLL(_NVDEC_LIBRARY)
    except OSError:
        return False
    return True
