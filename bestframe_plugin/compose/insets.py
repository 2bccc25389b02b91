"""Finding the part of a frame that is worth showing: the picture between coloured bands, or a screen's main window."""

from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Mask, Pixels
from bestframe_plugin.compose.contents import Contents, Kind
from bestframe_plugin.compose.rects import Rect, area, covered, mapped
from bestframe_plugin.features.scene import CONCEPTS
from bestframe_plugin.features.table import Features
from bestframe_plugin.video.pictures.picture import fit, shrink

WHOLE = Rect(0, 0, 1, 1)

_SLIDE, _SCREENCAST = CONCEPTS.index("slide"), CONCEPTS.index("screencast")
_MOST_ENLARGEMENT = 2.0  # of a window, whose small print would blur
_FACE_KEPT, _CAPTION_ACROSS = 0.8, (0.25, 0.95)  # shares of each that lie within an inset

_SIDE = 640  # pixels, at which edges are sought
_STEP = 14  # of 255, in any colour, across an edge

_PLAIN_LEVEL = 2  # of 255, between neighbours in a band
_CLEAR_ROWS = 4  # before its border. A shelf or a line on a court has more edges there
_BAND_DEPTHS = (0.015, 0.375)  # of the side
_BLACK_LEVEL, _LIT_BORDER = 8, 0.8  # of 255, and the share of the picture's first rows that is brighter

_WINDOW_EDGE = 0.9  # of each of a window's sides
_LINES = 20  # the longest in each direction, that are tried as its sides
_LEAST_TEXT = 0.6  # of the screen's text, that lies in its main window
_WINDOW_AREAS, _WINDOW_SHAPES = (0.15, 0.8), (0.5, 2.4)


class _Band(NamedTuple):
    border: float  # the share of its last line that is an edge
    plain: float  # the share of it that is. A caption or a logo may lie there


_SURE_BAND, _OPPOSITE_BAND = _Band(0.93, 0.78), _Band(0.45, 0.45)


def inset_of(frame: Features, contents: Contents, rgb: Pixels, canvas: tuple[int, int]) -> Rect:
    """In the frame's pixels. `rgb` shows the contents' window, which is kept whole if a face would be lost."""
    scene = frame["scene"][0]
    if not contents.is_screen:
        found = between_bands(rgb)
    elif scene["concepts"][_SCREENCAST] > scene["concepts"][_SLIDE]:  # a slide's heading belongs to it
        least_width = min(canvas) / _MOST_ENLARGEMENT / contents.window.width
        found = main_window(rgb, scene["text"].astype(np.float32), least_width)
    else:
        found = WHOLE
    inset = Rect(*mapped(found, WHOLE, contents.window).tolist())
    if not contents.is_screen:
        inset = _clear_of(inset, contents.things[contents.of_kind(Kind.TEXT, Kind.FRAGMENT)])
    faces = contents.things[contents.of_kind(Kind.FACE)]
    return inset if (covered(faces, np.array([inset])) > _FACE_KEPT).all() else contents.window


def between_bands(rgb: Pixels) -> Rect:
    """In shares of the picture. A band is plain or blurred, and ends in a straight line from side to side."""
    small = _small(rgb)
    top, bottom = _between_bands(small)
    left, right = _between_bands(small[top:bottom].transpose(1, 0, 2))
    return Rect(left, top, right, bottom).scaled(1 / small.shape[1], 1 / small.shape[0])


def main_window(rgb: Pixels, text: Floats, least_width: float) -> Rect:
    """The smallest outlined part of a screen that holds most of its text, or else all of it.

    `text` is the network's map, at any size. `least_width` and the result are in shares of the picture.
    """
    small = _small(rgb)
    height, width = small.shape[:2]
    level, upright = _edges(small), _edges(small.transpose(1, 0, 2))
    rows, columns = (np.array(list(combinations(_longest(edges), 2))) for edges in (level, upright))
    top, bottom = np.repeat(rows, len(columns), 0).T
    left, right = np.tile(columns, (len(rows), 1)).T
    sides = [_share_of(level, line, left, right) for line in (top, bottom)]
    sides += [_share_of(upright, line, top, bottom) for line in (left, right)]
    sums = cv2.integral(cv2.resize(text, (width, height)))
    held = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    rects = np.column_stack([left, top, right, bottom]) / (width, height, width, height)
    fits = (np.min(sides, 0) >= _WINDOW_EDGE) & (held >= _LEAST_TEXT * sums[-1, -1])
    fits &= _is_between(area(rects), _WINDOW_AREAS) & _is_between((right - left) / (bottom - top), _WINDOW_SHAPES)
    fits &= right - left >= least_width * width
    return Rect(*rects[fits][area(rects[fits]).argmin()].tolist()) if fits.any() else WHOLE


def _clear_of(inset: Rect, captions: Floats) -> Rect:
    """Without the rest of a caption that lies across its top or its bottom."""
    for caption in captions[_is_between(covered(captions, np.array([inset]))[0], _CAPTION_ACROSS)]:
        _, top, _, bottom = caption.tolist()
        if top < inset.top < bottom < inset.centre[1]:
            inset = inset._replace(top=bottom)
        elif inset.centre[1] < top < inset.bottom < bottom:
            inset = inset._replace(bottom=top)
    return inset


def _small(rgb: Pixels) -> Pixels:
    return shrink(rgb, fit((rgb.shape[1], rgb.shape[0]), _SIDE))


def _edges(rgb: Pixels) -> Mask:
    """(rows + 1, columns): where the colour jumps at the top of a row. The picture's own top and bottom count."""
    edges = np.ones((len(rgb) + 1, rgb.shape[1]), bool)
    edges[1:-1] = _differences(rgb, 1) > _STEP
    edges[2:-1] |= _differences(rgb, 2) > _STEP  # after scaling, an edge may run through a row
    return edges


def _differences(rgb: Pixels, rows: int) -> Ints:
    return np.asarray(np.abs(rgb[rows:].astype(int) - rgb[:-rows]).max(2))


def _between_bands(rgb: Pixels) -> tuple[int, int]:
    """The first row of the picture, and the one after its last."""
    sides = (rgb, rgb[::-1])
    if any(_band(side, _SURE_BAND) for side in sides):
        top, bottom = (_band(side, _SURE_BAND) or _band(side, _OPPOSITE_BAND) for side in sides)
    else:
        top, bottom = map(_black_band, sides)
    return top, len(rgb) - bottom


def _black_band(rgb: Pixels) -> int:
    """How many rows at the top are one. Its border may be faint, since a dark picture is hardly brighter."""
    is_lit = rgb.max(2) > _BLACK_LEVEL
    depth = int(is_lit.any(1).argmax())
    if not _BAND_DEPTHS[0] <= depth / len(rgb) <= _BAND_DEPTHS[1]:
        return 0
    return depth + _CLEAR_ROWS if is_lit[depth + _CLEAR_ROWS].mean() >= _LIT_BORDER else 0


def _band(rgb: Pixels, least: _Band) -> int:
    """How many rows at the top are one, with its soft edge."""
    rows = np.arange(1, len(rgb))
    steps = np.maximum(_differences(rgb, 1)[:, 1:], _differences(rgb.transpose(1, 0, 2), 1).T[1:])
    plain_above = np.cumsum((steps <= _PLAIN_LEVEL).mean(1)) / rows
    edge = _edges(rgb)[1:-1].mean(1)
    border = edge - np.roll(edge, _CLEAR_ROWS)
    is_band = (border >= least.border) & (plain_above >= least.plain) & _is_between(rows / len(rgb), _BAND_DEPTHS)
    return int(rows[(border * is_band).argmax()]) + 2 if is_band.any() else 0


def _longest(edges: Mask) -> Ints:
    """The rows with the most edge, in order."""
    runs = cv2.morphologyEx(edges.astype(np.uint8), cv2.MORPH_OPEN, np.ones((1, _SIDE // 10), np.uint8)).sum(1)
    is_peak = (runs >= np.append(0, runs[:-1])) & (runs > np.append(runs[1:], 0))
    return np.union1d(np.argsort(-(runs * is_peak).astype(int), kind="stable")[:_LINES], (0, len(edges) - 1))


def _share_of(edges: Mask, line: Ints, start: Ints, end: Ints) -> Floats:
    sums = np.pad(edges.cumsum(1), ((0, 0), (1, 0)))
    return np.asarray((sums[line, end] - sums[line, start]) / (end - start))


def _is_between(values: Floats, limits: tuple[float, float]) -> Mask:
    return (values >= limits[0]) & (values <= limits[1])
