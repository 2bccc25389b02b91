"""A frame's YUV planes where they lie, with all that a GPU needs to show them as `Picture` does."""

import re
from typing import Any, NamedTuple

from av.video.frame import VideoFrame

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.video.containers.aperture import NO_MARGINS
from bestframe_plugin.video.decoding.sizes import fit_inside
from bestframe_plugin.video.pictures.display import Display, Orientation
from bestframe_plugin.video.pictures.picture import Picture, assumed_colours, is_full_range

_PLANAR = re.compile(r"yuvj?4(?:20|22|44)p(?:(10|12)le)?")
_INTERLEAVED_BITS = {"nv12": 8, "p010le": 16, "p016le": 16}  # P010 keeps its ten bits at the top

LUMA_SHARES = {
    1: (0.2126, 0.0722),
    4: (0.30, 0.11),
    5: (0.299, 0.114),
    6: (0.299, 0.114),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
}
"""The shares of red and of blue in luma, by matrix, from ITU-T H.273."""


class Layout(NamedTuple):
    """Frames that share one can be converted together."""

    stored: tuple[int, int]  # width and height
    format: str
    bits: int
    full_range: bool
    matrix: int  # this and the next two are code points of ITU-T H.273
    transfer: int
    primaries: int
    orientation: Orientation


def bits_of(frame: VideoFrame) -> int | None:
    """How deep its YUV planes are, or None where it has none that can be read where they lie."""
    name = (frame.sw_format or frame.format).name
    if min(frame.width, frame.height) < 2 or frame.planes[0].line_size <= 0:
        return None
    return int(planar[1] or 8) if (planar := _PLANAR.fullmatch(name)) else _INTERLEAVED_BITS.get(name)


def layout_of(picture: Picture) -> Layout | None:
    """None for the kinds that only `Picture` can show: interlaced, cropped, stereo, 360-degree, log, RGB or alpha."""
    frame, display = picture.frame, picture.display
    name, bits = (frame.sw_format or frame.format).name, bits_of(frame)
    own = display.own_size(frame, picture.pixel_aspect)
    is_plain = not (picture.interlaced or display.sphere or display.grade or display.part(frame).steps)
    if not (bits and is_plain and fit_inside(own, picture.size, picture.size) == picture.size):
        return None
    size = frame.width, frame.height
    return Layout(size, name, bits, is_full_range(frame), *assumed_colours(frame), display.orientation)


def as_decoded(rgb: Pixels) -> Picture:
    """An array as the frame of a plain video."""
    frame = VideoFrame.from_ndarray(rgb, "rgb24").reformat(format="yuv420p", dst_colorspace="itu601", threads=1)
    return Picture(0, frame, Display.of(frame, "", NO_MARGINS), 1, False)


def capsules(picture: Picture) -> list[Any]:
    """Each plane for DLPack, without a copy. Given the plane itself, torch would name a stream, which PyAV refuses."""
    return [plane.__dlpack__() for plane in picture.frame.planes]
