"""An open video: its facts, and any of its frames by number."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

import numpy as np
from av.container import InputContainer
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.results import Array, Progress, VideoInfo, no_progress
from bestframe_plugin.timecode import Timecode
from bestframe_plugin.video import frozen, hardware
from bestframe_plugin.video.container import check_size, claimed_rates, exact, time_base_of
from bestframe_plugin.video.index import NO_FRAME, FrameIndex, build_index
from bestframe_plugin.video.metadata import recorded_at, source_timecode
from bestframe_plugin.video.origin import Origin
from bestframe_plugin.video.picture import Orientation, Picture
from bestframe_plugin.video.reader import Decoded, Reader
from bestframe_plugin.video.timing import find_rate

_UNSPECIFIED_TRANSFER = 2
_IPT_MATRIX = 15


class Video:
    """Raises DecodeError for a file that cannot give a picture. `index` is that of an earlier opening."""

    def __init__(self, origin: Origin, index: FrameIndex | None = None, on_progress: Progress = no_progress) -> None:
        path, location = (origin, origin) if isinstance(origin, Path) else origin
        self._location = location
        self.index, self.reader = (
            (index, Reader(location, index.packets)) if index else build_index(location, on_progress)
        )
        try:
            self._find_keyframes()
            self.info = self._probe(path, self.reader.container, self.reader.stream)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.reader.close()

    def try_hardware(self, device: str) -> None:
        """Decode on this device from now on, if that measures faster."""
        if self.index.packets_are_frames and hardware.is_faster(
            device, self.reader, self._location, self.index.packets
        ):
            self.reader.close()
            self.reader = Reader(self._location, self.index.packets, device)

    def thaw(self, frame_index: int, data: bytes) -> Picture:
        frame, pixel_shape = frozen.thaw(data)
        return Picture(frame_index, frame, self._orientation, pixel_shape, False)

    @property
    def packet_sizes(self) -> Array:
        """The bytes that each frame took to code."""
        return np.asarray(self.index.packets.size[self.index.ordinals])

    @property
    def last_stored_frame(self) -> int:
        """The frame at the very end of the file, which need not be the last one shown."""
        return int(self.index.ordinals.argmax())

    def read(self, frame_indices: Iterable[int]) -> Iterator[Picture]:
        """These frames in order, each exactly as a full decode gives it. Undecodable ones are left out."""
        for frame_index, decoded in self._decode(frame_indices):
            shape = self._container_pixel_shape or self.reader.pixel_shape
            yield Picture(frame_index, decoded.frame, self._orientation, shape, decoded.damaged)

    def stills(self, frame_indices: Iterable[int], width: int | None = None) -> Iterator[tuple[int, Array]]:
        """Each frame's number and its picture at full quality, in order."""
        wanted = set(frame_indices)
        margin = (-1, 0, 1) if self._interlaced else (0,)
        around = {index + step for index in wanted for step in margin if 0 <= index + step < self.info.frame_count}
        recent: dict[int, Picture] = {}
        pictures = self.read(around)
        for index in sorted(wanted):
            recent = {number: picture for number, picture in recent.items() if number >= index - 1}
            while max(recent, default=-1) < index + margin[-1] and (picture := next(pictures, None)):
                recent[picture.frame_index] = picture
            if index not in recent:
                raise DecodeError(f"Frame {index} cannot be decoded: the file is damaged there.")
            yield index, recent[index].still(width, [recent[n] for n in (index - 1, index + 1) if n in recent])

    def _decode(self, frame_indices: Iterable[int]) -> Iterator[tuple[int, Decoded]]:
        numbers = np.unique(np.fromiter(frame_indices, np.int64))
        ordinals = self.index.ordinals[numbers].tolist()
        number_of = dict(zip(ordinals, numbers.tolist(), strict=True))
        starts = np.searchsorted(self._start_frames, numbers, "right") - 1
        for decoded in self.reader.read(ordinals, self._starts, starts, may_skip=self.index.packets_are_frames):
            yield number_of[decoded.ordinal], decoded

    def _find_keyframes(self) -> None:
        """A frame decodes from the last keyframe shown before it, which in an open GOP is not the last one stored."""
        self.keyframes: Array = np.flatnonzero(self.index.packets.is_key[self.index.ordinals])
        self._start_frames = np.concatenate([[0], self.keyframes[self.keyframes > 0]])
        self._starts = self.index.ordinals[self._start_frames]
        self._starts[0] = 0  # the first frame may build on packets that an edit list hides

    def _probe(self, path: Path, container: InputContainer, stream: VideoStream) -> VideoInfo:
        time_base = time_base_of(stream)
        rate, variable = find_rate(self.index.ticks, time_base, claimed_rates(stream))
        timecode, recorded = source_timecode(self._location, container, stream, rate), recorded_at(container, stream)
        stated, coded = exact(stream.sample_aspect_ratio), exact(stream.codec_context.sample_aspect_ratio)
        # The container's word overrides the bitstream's, which is otherwise free to change along the way.
        self._container_pixel_shape = float(stated) if stated and stated != coded else None
        codec_tag = stream.codec_context.codec_tag
        stream_index = stream.index
        channels = next((sound.codec_context.channels for sound in container.streams.audio if sound.codec_context), 0)
        starts_plainly = self.index.packets_are_frames and self.index.ordinals[0] == 0
        plain = next(iter(self.reader.opening()), None) if starts_plainly else None
        first = plain or next(self._decode([0]), (0, None))[1]
        if first is None:
            raise DecodeError(NO_FRAME)
        _refuse_dolby_vision_5(first.frame, codec_tag)
        self._orientation = Orientation.of(first.frame)
        self._interlaced = bool(first.frame.interlaced_frame)
        size = Picture(0, first.frame, self._orientation, float(stated or 1), first.damaged).size
        check_size(*size)
        labels, ticks = timecode or Timecode(rate), self.index.ticks
        return VideoInfo(
            path, *size, ticks, time_base, variable, labels, timecode is not None, channels, stream_index, recorded
        )


def _refuse_dolby_vision_5(frame: VideoFrame, codec_tag: str) -> None:
    """Profile 5 is the one whose base layer is in no standard colour space: shown as it is, it is green and purple."""
    dolby = codec_tag in ("dvh1", "dvhe", "dav1") or "DOVI_METADATA" in frame.side_data
    if frame.colorspace == _IPT_MATRIX or (dolby and frame.color_trc == _UNSPECIFIED_TRANSFER):
        raise DecodeError("This is Dolby Vision profile 5, which has no standard colours. Export it as HDR10 or SDR.")
