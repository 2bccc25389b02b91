"""Finding the lines of text in a picture. The scene network says roughly where; the strokes say where they end."""

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.compose.rects import Rect, area, intersection
from bestframe_plugin.video.pictures.picture import fit, shrink

_SIDE = 800  # pixels, as are the next three
_THICKEST_STROKE = 13
_WORD_GAP = 17
_HEIGHTS = (6, 110)
_STROKE_CONTRAST = 70  # of 255
_LEAST_CHANCE, _FAINT_CHANCE, _SURE_CHANCE = 0.12, 0.22, 0.45  # on the network's map
_LEAST_LENGTH = 2.0  # in its own heights
_LEAST_FILL = 0.45  # of a line's rectangle, once its letters are joined
_LEAST_JOINED_FILL = 0.7


def text_lines(rgb: Pixels, chances: Floats) -> list[Rect]:
    """In shares of the picture. `chances` is the network's map of text, at any size."""
    if chances.max() < _LEAST_CHANCE:
        return []
    width, height = fit((rgb.shape[1], rgb.shape[0]), _SIDE)
    grey = cv2.cvtColor(shrink(rgb, (width, height)), cv2.COLOR_RGB2GRAY)
    likely = np.asarray(cv2.resize(chances, (width, height)), float)
    lines = []
    for polarity in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT):  # light letters, then dark ones
        strokes = cv2.morphologyEx(grey, polarity, np.ones((_THICKEST_STROKE,) * 2, np.uint8)) > _STROKE_CONTRAST
        words = cv2.morphologyEx(strokes.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((1, _WORD_GAP), np.uint8))
        words = cv2.morphologyEx(words, cv2.MORPH_OPEN, np.ones((4, 5), np.uint8))
        for x, y, across, down, filled in cv2.connectedComponentsWithStats(words)[2][1:].tolist():
            is_line = _HEIGHTS[0] <= down <= _HEIGHTS[1] and across >= _LEAST_LENGTH * down
            part = np.s_[y : y + down, x : x + across]
            if is_line and filled >= _LEAST_FILL * across * down and likely[part].mean() >= _LEAST_CHANCE:
                lines.append(Rect(x, y, x + across, y + down).grown(0.3 * down))
    # Large or faint letters have no such strokes, nor have the lone figures of a score.
    for x, y, across, down, _ in cv2.connectedComponentsWithStats(_marked(likely))[2][1:].tolist():
        lines.append(Rect(x, y, x + across, y + down).grown(_WORD_GAP / 2))
    return [Rect(*np.clip(line.scaled(1 / width, 1 / height), 0, 1).tolist()) for line in _joined(lines)]


def _marked(chances: Floats) -> Pixels:
    """Where the map is sure. Of a faint patch, the part that is at least half as strong as its middle."""
    count, labels = cv2.connectedComponents((chances > _LEAST_CHANCE).astype(np.uint8))
    patches = labels.astype(int)
    strongest = np.zeros(count)
    np.maximum.at(strongest, patches, chances)
    least = np.where(strongest > _FAINT_CHANCE, np.minimum(strongest / 2, _SURE_CHANCE), np.inf)
    return np.asarray(chances > least[patches], np.uint8)


def _joined(lines: list[Rect]) -> list[Rect]:
    """Those that touch become one, since half of a caption is no better than half of a line."""
    blocks: list[Rect] = []
    for line in lines:
        while touching := [block for block in blocks if _belong_together(block, line)]:
            blocks = [block for block in blocks if block not in touching]
            corners = np.array([line, *touching])
            line = Rect(*corners.min(0)[:2].tolist(), *corners.max(0)[2:].tolist())
        blocks.append(line)
    return blocks


def _belong_together(one: Rect, other: Rect) -> bool:
    """They touch, and fill most of the rectangle around both. A row of boards and a score beside it do not."""
    around = (*np.minimum(one, other)[:2], *np.maximum(one, other)[2:])
    return bool(area(intersection(one, other)) > 0 and area(one) + area(other) > _LEAST_JOINED_FILL * area(around))
