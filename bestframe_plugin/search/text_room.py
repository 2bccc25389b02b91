"""How busy the side of a picture is on which a title will stand."""

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.scene import MAP_SIDE
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.signals.subject import CELLS
from bestframe_plugin.results import Side
from bestframe_plugin.search.framing import Slide

# The axis that a side's band runs along, and the band's ends in shares of the still.
_BANDS = {"left": (0, 0.0, 0.4), "right": (0, 0.6, 1.0), "top": (1, 0.0, 0.3), "bottom": (1, 0.7, 1.0)}
# What a title would cover. A head counts for more than its area, so that even a small one is kept clear.
_COVERED = {"subject": 0.7, "head": 3.0, "text": 2.0}
_EDGE_SHARE, _BUSY_EDGE_LEVEL = 0.5, 30  # of 255, between neighbouring cells of the thumbnail


def clutter(frame: Features, side: Side, slide: Slide) -> Floats:
    """For each start of a cut of one frame: 0 where that side of it is empty and even, and about 1 where it is full."""
    axis, first, last = _BANDS[side]
    busy = np.moveaxis(_clutter_map(frame), slide.axis, 0)  # its columns now follow the slide
    if axis != slide.axis:
        busy, first, last = busy[(first < CELLS) & (last > CELLS)], 0, 1
    running = np.append(0, np.cumsum(busy.mean(0))) / MAP_SIDE
    ends = slide.starts + slide.length * np.array([[first], [last]])
    before, after = np.interp(ends, np.linspace(0, 1, MAP_SIDE + 1), running)
    return np.asarray((after - before) / (ends[1] - ends[0]))


def _clutter_map(frame: Features) -> Floats:
    thumbnail = frame["statistics"]["signature"]["thumbnail"][0].astype(np.float32)
    edges = sum(np.abs(np.diff(thumbnail, axis=axis, append=thumbnail.take([-1], axis))) for axis in (0, 1))
    edges = cv2.resize(np.minimum(edges / _BUSY_EDGE_LEVEL, 1), (MAP_SIDE, MAP_SIDE))
    return np.asarray(
        _EDGE_SHARE * edges + sum(cost * (frame["scene"][name][0] / 255) for name, cost in _COVERED.items())
    )
