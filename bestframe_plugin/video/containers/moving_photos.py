"""The video in a photo's file: a phone's motion photo, or an animated WebP, which FFmpeg cannot decode."""

import io
import re
import tempfile
import warnings
from fractions import Fraction
from itertools import islice
from typing import IO

import av
import numpy as np
from av.video.frame import VideoFrame

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.video.containers.boxes import boxes, read_from
from bestframe_plugin.video.containers.contents import Contents

A_PHOTO = "This is a photo, not a video. To compare photos, use `bestframe score --burst`."
_MAX_FILE_BYTES = 256 << 20  # motion photos reach about 30 MB
_MAX_CANVAS_PIXELS = 8192 * 4320
_MAX_ANIMATION_PIXELS = 2 * 10**9  # in all frames: 960 of full HD
_MOST_BOXES = 64  # side by side, in a photo or in its clip
_MOST_CLIPS = 16
_HEIF_BRANDS = re.compile(rb"mif[12]|hei[cx]|avif")
_MILLISECOND = Fraction(1, 1000)
_UNSET_MILLISECONDS, _USUAL_MILLISECONDS = 10, 100  # browsers show a frame as brief as the first for the second


class _TemporaryVideo:
    """A temporary file that lasts as long as the container that reads it."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read, self.seek, self.tell, self._close = file.read, file.seek, file.tell, file.close

    def __del__(self) -> None:
        self._close()


def is_photo_format(contents: Contents) -> bool:
    """Whether the ffmpeg program takes the file for a photo, whatever else it holds."""
    head = contents.read(0, 12)
    return head.startswith((b"\xff\xd8\xff", b"\x89PNG")) or head[8:] == b"WEBP" or _is_heif_photo(contents)


def clip_in_photo(contents: Contents) -> bytes | None:
    """A motion photo's MP4. Raises DecodeError for a HEIC or AVIF photo without one, whose tiles would pass for video.

    Each maker points to the clip in its own way, and editors drop the pointer. So it is found by its own boxes.
    """
    is_heif = _is_heif_photo(contents)
    if (is_heif or contents.read(0, 3) == b"\xff\xd8\xff") and contents.size <= _MAX_FILE_BYTES:
        data = contents.read(0, contents.size)
        starts = (found.start() - 4 for found in islice(re.compile(b"ftyp").finditer(data, 8), _MOST_CLIPS))
        if clip := max((_clip_at(data, start) for start in starts), key=len, default=None):  # Samsung adds a preview
            return data[clip.start : clip.stop]
    if is_heif:
        raise DecodeError(A_PHOTO)
    return None


def webp_as_video(contents: Contents) -> _TemporaryVideo | None:
    """An animated WebP's frames as they are shown, in a lossless video."""
    head = contents.read(0, 30)
    if len(head) < 30 or head[8:16] != b"WEBPVP8X" or not head[20] & 2:
        return None
    from PIL import Image

    canvas = (int.from_bytes(head[24:27], "little") + 1) * (int.from_bytes(head[27:30], "little") + 1)
    if canvas > _MAX_CANVAS_PIXELS or contents.size > _MAX_FILE_BYTES:
        raise DecodeError("The animation is past the limit of 8K or 256 MB. Export it as a video.")
    file = tempfile.TemporaryFile(prefix="bestframe-")  # noqa: SIM115
    scratch = _TemporaryVideo(file)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(contents.read(0, contents.size)), formats=["WEBP"]) as image,
            av.open(file, "w", "nut") as movie,
        ):
            if (count := getattr(image, "n_frames", 1)) * canvas > _MAX_ANIMATION_PIXELS:
                raise DecodeError(
                    "The animation has over 2,000 million pixels in all, the limit. Export it as a video."
                )
            stream, clock = movie.add_stream("ffvhuff"), 0
            encoder = stream.codec_context
            encoder.width, encoder.height = image.size
            encoder.pix_fmt, encoder.time_base = "gbrap" if image.mode == "RGBA" else "gbrp", _MILLISECOND
            for number in range(count):
                image.seek(number)
                frame = VideoFrame.from_ndarray(np.asarray(image.convert("RGBA")), "rgba")
                frame.pts, frame.time_base, lasts = clock, _MILLISECOND, image.info["duration"]
                movie.mux(stream.encode(frame))
                clock += lasts if lasts > _UNSET_MILLISECONDS else _USUAL_MILLISECONDS
            movie.mux(stream.encode())
        file.seek(0)
    except (OSError, EOFError, av.FFmpegError) as error:
        raise DecodeError(f"The animation cannot be read: {error}. Is it still being copied?") from error
    return scratch


def _is_heif_photo(contents: Contents) -> bool:
    """An image sequence has tracks, as a video does."""
    if contents.read(4, 4) != b"ftyp":
        return False
    brands = contents.read(8, min(int.from_bytes(contents.read(0, 4)) - 8, 64))
    top = islice(boxes(contents.read, 0, contents.size, partial=True), _MOST_BOXES)
    return bool(_HEIF_BRANDS.search(brands)) and all(box.kind != b"moov" for box in top)


def _clip_at(data: bytes, start: int) -> range:
    """Empty unless an MP4 starts there. It ends before any trailer or further clip."""
    ends: dict[bytes, int] = {}
    for box in islice(boxes(read_from(data), start, len(data)), _MOST_BOXES):
        if box.kind == b"ftyp" and ends:
            break
        ends[box.kind] = box.end
    return range(start, max(ends[b"moov"], ends[b"mdat"])) if {b"moov", b"mdat"} <= ends.keys() else range(0)
