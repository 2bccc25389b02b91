"""Rectangles, one at a time or as arrays whose last axis is left, top, right and bottom."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bestframe_plugin.arrays import Floats
from bestframe_plugin.results import Box


class Rect(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def of(cls, box: Box) -> "Rect":
        return cls(box.x, box.y, box.x + box.width, box.y + box.height)

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def scaled(self, across: float, down: float) -> "Rect":
        return Rect(self.left * across, self.top * down, self.right * across, self.bottom * down)

    def grown(self, margin: float) -> "Rect":
        return Rect(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def box(self) -> Box:
        """In whole pixels, and at least one."""
        left, top, right, bottom = (round(side) for side in self)
        return Box(left, top, max(right - left, 1), max(bottom - top, 1))


def area(rects: ArrayLike) -> Floats:
    sides = np.asarray(rects, float)
    return np.asarray((sides[..., 2] - sides[..., 0]).clip(0) * (sides[..., 3] - sides[..., 1]).clip(0))


def intersection(first: ArrayLike, second: ArrayLike) -> Floats:
    """Where they do not meet, its area is 0."""
    one, other = np.asarray(first, float), np.asarray(second, float)
    start = np.maximum(one[..., :2], other[..., :2])
    end = np.minimum(one[..., 2:], other[..., 2:])
    return np.concatenate([start, np.maximum(start, end)], -1)


def covered(things: Floats, rects: Floats) -> Floats:
    """(rects, things): the share of each thing that lies in each rectangle."""
    return np.asarray(area(intersection(rects[:, None], things)) / np.maximum(area(things), 1e-9))


def mapped(rects: ArrayLike, source: ArrayLike, target: ArrayLike) -> Floats:
    """Where `rects` come to lie when `source` is moved and stretched onto `target`."""
    old, new = np.asarray(source, float), np.asarray(target, float)
    scale = (new[..., 2:] - new[..., :2]) / (old[..., 2:] - old[..., :2])
    return np.asarray((np.asarray(rects) - np.tile(old[..., :2], 2)) * np.tile(scale, 2) + np.tile(new[..., :2], 2))
