"""A picture's luma and chroma at their own resolution, read where they lie. Nothing is converted or copied."""

from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.video.pictures.borders import Window
from bestframe_plugin.video.pictures.display import Orientation
from bestframe_plugin.video.pictures.photos import Photo
from bestframe_plugin.video.pictures.picture import Image, Picture, assumed_colours, is_full_range
from bestframe_plugin.video.pictures.planes import LUMA_SHARES, bits_of

_BT601_MATRIX = 6
_CONVERTED_SIDE = 1920  # of a frame that has no such planes, and is converted


class Samples(NamedTuple):
    """The planes are arrays, or tensors on a GPU. They lie as they are stored, not upright."""

    luma: Any
    blue: Any
    red: Any
    bits: int
    full_range: bool
    matrix: int  # a code point of ITU-T H.273
    orientation: Orientation

    @property
    def step(self) -> float:
        """How many of luma's levels make one of 255."""
        return (1 << self.bits - 8) * (1 if self.full_range else 219 / 255)

    def inside(self, window: Window) -> "Samples":
        """`window` is a part of the upright picture."""
        left, top, right, bottom = window
        if self.orientation.flip_x:
            left, right = 1 - right, 1 - left
        if self.orientation.flip_y:
            top, bottom = 1 - bottom, 1 - top
        stored = Window(top, left, bottom, right) if self.orientation.transpose else Window(left, top, right, bottom)
        return self._replace(luma=stored.cut(self.luma), blue=stored.cut(self.blue), red=stored.cut(self.red))

    def upright_rgb(self, ycbcr: Pixels) -> Pixels:
        """From a small copy of its planes, side by side on a last axis. HDR and log curves are left as they are."""
        rgb = cv2.transform(ycbcr, _to_rgb(self.bits, self.full_range, self.matrix))
        return self.orientation.apply(np.asarray(rgb if self.bits == 8 else cv2.convertScaleAbs(rgb)))


def samples_of(image: Image) -> Samples:
    """Of the whole picture, with any black bars."""
    if isinstance(image, Picture) and (bits := bits_of(image.frame)):
        frame, kind = image.frame, np.uint8 if bits == 8 else np.uint16
        if frame.sw_format:  # it lies in a GPU's memory
            frame = frame.reformat(format=frame.sw_format.name)
        rows = [np.frombuffer(memoryview(plane), kind).reshape(plane.height, -1) for plane in frame.planes]
        return stored_samples(image, rows[0][:, : frame.width], *_chroma(rows[1:], frame.planes[1].width))
    rgb = image.sampled(_CONVERTED_SIDE) if isinstance(image, Picture) else image.rgb(_CONVERTED_SIDE)
    luma, red, blue = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
    own_luma = image.grey if isinstance(image, Photo) and image.grey is not None else luma
    return Samples(own_luma, blue, red, 8, True, _BT601_MATRIX, Orientation())


def stored_samples(picture: Picture, luma: Any, blue: Any, red: Any) -> Samples:
    frame = picture.frame
    matrix = assumed_colours(frame)[0]
    return Samples(luma, blue, red, bits_of(frame) or 8, is_full_range(frame), matrix, picture.display.orientation)


def _chroma(planes: list[Any], width: int) -> tuple[Pixels, Pixels]:
    if len(planes) == 1:  # the two take turns along each line
        return planes[0][:, : 2 * width : 2], planes[0][:, 1 : 2 * width : 2]
    return planes[0][:, :width], planes[1][:, :width]


@cache
def _to_rgb(bits: int, full_range: bool, matrix: int) -> Floats:
    """(3, 4), to levels of 255."""
    of_red, of_blue = LUMA_SHARES[matrix]
    red, blue = np.array([0, 0, 2 - 2 * of_red]), np.array([0, 2 - 2 * of_blue, 0])
    green = -(of_red * red + of_blue * blue) / (1 - of_red - of_blue)
    gains = (np.array([red, green, blue]) + np.array([1, 0, 0])) * (
        1 if full_range else 255 / np.array([219, 224, 224])
    )
    black = np.array([0 if full_range else 16, 128, 128])
    return np.column_stack([gains / (1 << bits - 8), -gains @ black])
