"""What a video says about showing its frames: which part of them, in which shape, and which way up."""

import struct
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np
from av.video.frame import VideoFrame

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.video.colours.colour import Grade
from bestframe_plugin.video.containers.aperture import NO_MARGINS, Margins
from bestframe_plugin.video.pictures.sphere import Sphere

Step = tuple[str, str]
"""The name of one of FFmpeg's filters, and its arguments."""

_SIDE_BY_SIDE, _TOP_BOTTOM, _QUINCUNX, _LINES, _COLUMNS = 1, 2, 5, 6, 7  # of AVStereo3DType
_RIGHT_EYE_FIRST = 1  # a bit of its flags
_USUAL_ASPECTS = (1.25, 2.5)  # from 5:4 to the widest cinema: one octave, so a picture squeezed by half lies outside
_LEAST_FIELD_ASPECT = 2.2  # a 4:3 field has 2.4 or more, and interlaced frames have at most 16:9


@dataclass(frozen=True, slots=True)
class Orientation:
    """One of the eight ways to turn and mirror a picture. The flips follow the transposition."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def of(cls, frame: VideoFrame) -> Self:
        """From the display matrix, which maps (x, y) to (ax + cy, bx + dy). `frame.rotation` is wrong for mirrors."""
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def turned(self, size: tuple[int, int]) -> tuple[int, int]:
        return (size[1], size[0]) if self.transpose else size

    def apply(self, pixels: Pixels) -> Pixels:
        if self.transpose:
            pixels = np.asarray(cv2.transpose(pixels))
        if self.flip_x or self.flip_y:
            pixels = np.asarray(cv2.flip(pixels, -1 if self.flip_x and self.flip_y else int(self.flip_x)))
        return np.ascontiguousarray(pixels)


class Part(NamedTuple):
    """The part of a frame that is shown."""

    size: tuple[int, int]  # in stored pixels
    steps: list[Step]  # that cut it out
    is_eye: bool


@dataclass(frozen=True, slots=True)
class Display:
    """The same for all of a video's frames."""

    orientation: Orientation
    margins: Margins
    packing: int  # how two eyes share a frame, as an AVStereo3DType
    right_eye_first: bool
    sphere: Sphere | None
    flags_fields: bool  # whether a frame flagged as interlaced may be a single field
    size: tuple[int, int] | None = None  # that every frame is fitted into; without one, each keeps its own
    grade: Grade | None = None

    @classmethod
    def of(cls, first: VideoFrame, codec: str, margins: Margins, keyframe: VideoFrame | None = None) -> Self:
        """A bitstream may state its packing only in keyframes, so give one where the first frame is not."""
        stereo = (keyframe or first).side_data.get("STEREO3D")
        packing, flags = (0, 0) if stereo is None else struct.unpack_from("=2i", bytes(stereo))
        inverted = bool(flags & _RIGHT_EYE_FIRST)
        return cls(Orientation.of(first), margins, packing, inverted, Sphere.of(first), codec == "hevc")

    def is_field(self, frame: VideoFrame, pixel_aspect: float) -> bool:
        """FFmpeg hands out HEVC's fields one by one. x265 puts the same flag on whole frames, if it is given those."""
        is_flat = frame.width * max(pixel_aspect, 1) > _LEAST_FIELD_ASPECT * frame.height
        return self.flags_fields and bool(frame.interlaced_frame) and is_flat

    def part(self, frame: VideoFrame) -> Part:
        """What lies inside the margins; of two eyes, the left."""
        left, top, right, bottom = self.margins
        if left + right >= frame.width or top + bottom >= frame.height:
            left, top, right, bottom = NO_MARGINS
        width, height = inside = frame.width - left - right, frame.height - top - bottom
        packing = self.packing if min(inside) > 1 else 0
        if packing in (_SIDE_BY_SIDE, _QUINCUNX):
            left, width = left + self.right_eye_first * (width - width // 2), width // 2
        elif packing == _TOP_BOTTOM:
            top, height = top + self.right_eye_first * (height - height // 2), height // 2
        steps: list[Step] = []
        if (width, height) != (frame.width, frame.height):
            steps.append(("crop", f"{width}:{height}:{left}:{top}:exact=1"))
        every_other, flip = ("field", "bottom" if self.right_eye_first else "top"), ("transpose", "cclock_flip")
        if packing == _LINES:
            steps, height = [*steps, every_other], height // 2
        elif packing == _COLUMNS:
            steps, width = [*steps, flip, every_other, flip], width // 2
        return Part((width, height), steps, (width, height) != inside)

    def own_size(self, frame: VideoFrame, pixel_aspect: float) -> tuple[int, int]:
        """Upright, and stretched to square pixels, never squeezed, so that no detail is lost."""
        (width, height), _, is_eye = self.part(frame)
        if self.sphere:
            return self.orientation.turned(self.sphere.view_size((width, height)))
        if is_field := self.is_field(frame, pixel_aspect):
            height *= 2
        if is_eye or is_field:
            pixel_aspect *= _unsqueezing(width * pixel_aspect / height)
        return self.orientation.turned((round(width * max(pixel_aspect, 1)), round(height / min(pixel_aspect, 1))))


def _unsqueezing(aspect: float) -> float:
    """Writers differ on whether a pixel's shape is that of the whole frame or of its half, so the aspect decides."""
    least, most = _USUAL_ASPECTS
    if aspect == 1:  # square eyes are likelier than a squeezed 2:1
        return 1
    return next((factor for factor in (1, 2, 0.5) if least <= aspect * factor < most), 1)
