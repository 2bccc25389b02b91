"""Any frame of one video as a JPEG for the page, with stepping kept quick and memory bounded."""

import io
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.video.colours.lut import LutChoice
from bestframe_plugin.video.decoding.index import FrameIndex
from bestframe_plugin.video.pictures.picture import Picture, without_alpha
from bestframe_plugin.video.source import Video

_RECENT_BYTES, _RECENT_FRAMES = 100 << 20, 30
_READ_ON_FRAMES = 30  # a frame this far ahead is reached by decoding on
_RUN_FRAMES = 3000


def as_jpeg(pixels: Pixels) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(without_alpha(pixels)).save(buffer, "jpeg", quality=90)
    return buffer.getvalue()


class Frames:
    """It has a decoder of its own, so that scrubbing never waits for the analysis. Safe from several threads."""

    def __init__(self, path: Path, index: FrameIndex, lut: LutChoice = None) -> None:
        self._video, self._lock, self._closed = Video(path, index, lut=lut), threading.Lock(), False
        self._recent: dict[int, Picture] = {}
        self._run: Iterator[Picture] = iter(())
        self._reach = range(0)  # what `_run` can still give cheaply
        self._run_end = 0

    def close(self) -> None:
        with self._lock:
            self._closed, self._run, self._recent = True, iter(()), {}
            self._video.close()

    def nearest_quick(self, number: int, slack: int) -> int:
        """A keyframe, which decodes on its own, if one is within `slack` frames."""
        near = self._video.keyframes[np.abs(self._video.keyframes - number) <= slack]
        return int(near[np.abs(near - number).argmin()]) if len(near) else number

    def picture(self, number: int, width: int | None, *, steps_on: bool = True) -> Pixels:
        with self._lock:
            if self._closed:
                raise DecodeError("Another video has been opened.")
            if number not in self._recent:
                self._decode(number, steps_on)
            if number not in self._recent:
                raise DecodeError(f"Frame {number} cannot be decoded: the file is damaged there.")
            picture = self._recent[number]
            return picture.still(min(width, picture.size[0]) if width else None)

    def _decode(self, number: int, steps_on: bool) -> None:
        if number not in self._reach:
            room = len(self._recent) if number + 1 in self._recent else 1  # someone who steps back will do so again
            self._run_end = min(number + (_RUN_FRAMES if steps_on else 1), self._video.info.frame_count)
            self._run = self._video.read(range(max(number - room + 1, 0), self._run_end))
        self._reach = range(0)
        for picture in self._run:
            self._recent.pop(picture.frame_index, None)
            self._recent[picture.frame_index] = picture
            while len(self._recent) > max(min(_RECENT_FRAMES, _RECENT_BYTES // picture.memory_bytes), 1):
                del self._recent[next(iter(self._recent))]
            if picture.frame_index >= number:
                self._reach = range(picture.frame_index + 1, min(number + _READ_ON_FRAMES, self._run_end))
                break
