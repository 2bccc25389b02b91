"""Finding the picture inside letterbox and pillarbox bars."""

from typing import NamedTuple

import cv2

from bestframe_plugin.arrays import Mask, Pixels
from bestframe_plugin.results import Box

_BAR_LEVEL = 14  # of 255; compression leaves a little noise in a bar
_EDGE_SHARE = 0.35  # of the line just inside a bar, which is lit where the edge is straight
_CAPTION_SHARE = 0.15  # of a bar that subtitles or a logo may cover
_THINNEST_SHARE = 0.012  # of the side; a thinner bar is a codec's padding, and changes no score
_LEAST_PICTURE_SHARE = 0.22  # a portrait video in a cinema frame keeps 0.24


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

    def cut(self, pixels: Pixels) -> Pixels:
        x, y, width, height = self.box(pixels.shape[1], pixels.shape[0])
        return pixels[y : y + height, x : x + width]

    def box(self, width: int, height: int) -> Box:
        """In a picture of this size."""
        top, left = min(round(self.top * height), height - 1), min(round(self.left * width), width - 1)
        return Box(left, top, max(round(self.right * width) - left, 1), max(round(self.bottom * height) - top, 1))


WHOLE = Window()


def find_window(rgb: Pixels) -> Window:
    """Bars are black, lie on opposite sides, and end in a straight edge. `rgb` is a few hundred pixels across."""
    if min(rgb[[0, -1]].mean(), rgb[:, [0, -1]].mean()) > _BAR_LEVEL:
        return WHOLE
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    lit = grey > _BAR_LEVEL
    height, width = lit.shape
    top, bottom = _between_bars(lit.mean(1))
    left, right = _between_bars(lit[top:bottom].mean(0))
    if left:  # the picture's lines are shorter than they seemed, so its edge may show only now
        top, bottom = _between_bars(lit[:, left:right].mean(1))
    top, bottom = _without_soft_edges(grey[:, left:right].mean(1), top, bottom)
    left, right = _without_soft_edges(grey[top:bottom].mean(0), left, right)
    return Window(left / width, top / height, right / width, bottom / height)


def _between_bars(lit: Mask) -> tuple[int, int]:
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


def _without_soft_edges(levels: Pixels, first: int, end: int) -> tuple[int, int]:
    """Without a line at either end that is partly bar."""
    if not first or end - first < 4:
        return first, end
    return first + int(levels[first] < 0.9 * levels[first + 1]), end - int(levels[end - 1] < 0.9 * levels[end - 2])
