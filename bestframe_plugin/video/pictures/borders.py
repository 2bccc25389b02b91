"""Finding the picture inside letterbox and pillarbox bars."""

from typing import Any, NamedTuple, TypeVar

import cv2

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.results import Box
from bestframe_plugin.steps import Steps, call, run

BAR_LEVEL = 14  # of 255; compression leaves a little noise in a bar
_EDGE_SHARE = 0.35  # of the line just inside a bar, which is lit where the edge is straight
_CAPTION_SHARE = 0.15  # of a bar that subtitles or a logo may cover
_THINNEST_SHARE = 0.012  # of the side; a thinner bar is a codec's padding, and changes no score
_LEAST_PICTURE_SHARE = 0.22  # a portrait video in a cinema frame keeps 0.24

_Picture = TypeVar("_Picture")


class Window(NamedTuple):
    """A part of a picture, in shares of its width and height."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def cut(self, pixels: _Picture) -> _Picture:
        """Of an array or a tensor."""
        whole: Any = pixels
        x, y, width, height = self.box(whole.shape[1], whole.shape[0])
        inside: _Picture = whole[y : y + height, x : x + width]
        return inside

    def box(self, width: int, height: int) -> Box:
        """In a picture of this size."""
        top, left = min(round(self.top * height), height - 1), min(round(self.left * width), width - 1)
        return Box(left, top, max(round(self.right * width) - left, 1), max(round(self.bottom * height) - top, 1))


WHOLE = Window()


def find_window(rgb: Pixels) -> Window:
    """Bars are black, lie on opposite sides, and end in a straight edge. `rgb` is a few hundred pixels across."""
    if min(rgb[[0, -1]].mean(), rgb[:, [0, -1]].mean()) > BAR_LEVEL:
        return WHOLE
    return run(window_steps(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)))


def window_steps(grey: Any) -> Steps[Window]:
    """For a picture, as an array or a tensor, with two opposite edges that are as dark as BAR_LEVEL."""
    lit = grey > BAR_LEVEL
    height, width = lit.shape
    top, bottom = _between_bars((yield from call(line_means, lit, 1)))
    left, right = _between_bars((yield from call(line_means, lit[top:bottom], 0)))
    if left:  # the picture's lines are shorter than they seemed, so its edge may show only now
        top, bottom = _between_bars((yield from call(line_means, lit[:, left:right], 1)))
    top, bottom = _without_soft_edges((yield from call(line_means, grey[:, left:right], 1)), top, bottom)
    left, right = _without_soft_edges((yield from call(line_means, grey[top:bottom], 0)), left, right)
    return Window(left / width, top / height, right / width, bottom / height)


def line_means(plane: Any, axis: int) -> Floats:
    means: Floats = plane.mean(axis)
    return means


def _between_bars(lit: Floats) -> tuple[int, int]:
    """The first line of the picture and the one after its last, given how much of each line is lit."""
    length, sides = len(lit), (lit, lit[::-1])
    bars = [int((side > 0.005).argmax()) for side in sides]
    straight = [
        bar >= max(_THINNEST_SHARE * length, 2) and side[bar : bar + 3].max() >= _EDGE_SHARE
        for bar, side in zip(bars, sides, strict=True)
    ]
    if not all(straight) or abs(bars[0] - bars[1]) > length / 5:
        # The picture may be dark at one edge, or a caption may lie in one bar. Then the other bar is mirrored.
        mirrored = [
            bar
            for bar, is_straight, other in zip(bars, straight, sides[::-1], strict=True)
            if is_straight and other[0] <= 0.005 and other[: bar - 1].mean() <= _CAPTION_SHARE
        ]
        bars = [min(mirrored, default=0)] * 2
    if not bars[0] or length - sum(bars) < _LEAST_PICTURE_SHARE * length:
        return 0, length
    return bars[0], length - bars[1]


def _without_soft_edges(levels: Floats, first: int, end: int) -> tuple[int, int]:
    """Without a line at either end that is partly bar."""
    if not first or end - first < 4:
        return first, end
    return first + int(levels[first] < 0.9 * levels[first + 1]), end - int(levels[end - 1] < 0.9 * levels[end - 2])
