"""What a frame loses for faults that small tiles do not show: soft focus, a flash, a shot's edge and rarity.

These are rules, in rating steps, and are the same for every model.
"""

import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Records
from bestframe_plugin.features.focus import REGIONS
from bestframe_plugin.ranking.comparison import Comparison
from bestframe_plugin.ranking.segments import Segments
from bestframe_plugin.ranking.signals import measure_signals
from bestframe_plugin.ranking.signals.story import is_long
from bestframe_plugin.ranking.softness import picture_softness, region_softness
from bestframe_plugin.ranking.transitions import rows_near
from bestframe_plugin.ranking.washout import washed_out

# Each is a curve through these points.
_SOFTNESS = (0.0, 0.14, 0.35, 1.0, 2.5), (0.0, 0.03, 0.45, 1.1, 1.8)
_FLASH_LEVELS = (8.0, 30.0), (0.0, 2.0)
_WASHED_OUT = (0.06, 0.2), (0.0, 0.6)
_EDGE_SECONDS = (0.13, 0.25), (0.4, 0.0)

_RARITY_STEPS = 0.4  # cross-validated on 60 long videos, this halves the poor picks
_LOWEST_FOR_A_SECOND_CHOICE = -0.8
_FLASH_LIKENESS = 0.6  # the least correlation with the same view unlit
_UNLIT_QUANTILE = 0.7  # of the frames around, so that light which lasts is no flash


def penalties(frames: Comparison, segments: Segments | None) -> Floats:
    """For soft focus, overexposure and a flash."""
    features, typical = frames.features, frames.baseline.frames
    softness = np.max([region_softness(features["focus"][name], typical["focus"][name]) for name in REGIONS], 0)
    for row, seconds in enumerate(features.seconds):
        others: Records = typical["scan"]
        if segments:
            others = np.concatenate([others, segments.scan["scan"][rows_near(seconds, segments.scan)]])
        softness[row] = max(softness[row], picture_softness(features["scan"][row : row + 1], others))
    washed = washed_out(features["scan"]["signature"], typical["scan"]["signature"])
    found = np.interp(softness, *_SOFTNESS) + np.interp(washed, *_WASHED_OUT)
    if segments:
        found += flash_penalties(segments, segments.row_of(frames.features.frame_index))
    return np.asarray(found)


def with_second_choices_lowered(rating: Floats, frames: Comparison, segments: Segments | None) -> Floats:
    """The ratings, less what it costs to lie at a shot's edge or to be rare. Neither makes a frame poor."""
    lost = _rarity_penalties(frames)
    if segments:
        lost += edge_penalties(segments, segments.row_of(frames.features.frame_index))
    return np.asarray(np.maximum(rating - lost, np.minimum(rating, _LOWEST_FOR_A_SECOND_CHOICE)))


def flash_penalties(segments: Segments, rows: Ints) -> Floats:
    return np.asarray(np.interp([_flash_levels(segments, row) for row in rows.tolist()], *_FLASH_LEVELS))


def edge_penalties(segments: Segments, rows: Ints) -> Floats:
    return np.asarray(np.interp(segments.cut_seconds[rows], *_EDGE_SECONDS))


def _rarity_penalties(frames: Comparison) -> Floats:
    """What a long video shows only once is often an advert, an insert or a page that is off its topic."""
    if not is_long(frames.baseline):
        return np.zeros(len(frames.features))
    recurrence, weight = measure_signals(frames, ["recurrence"])
    return np.asarray(_RARITY_STEPS * np.maximum(-recurrence * weight, 0)[:, 0])


def _flash_levels(segments: Segments, row: int) -> float:
    """How much brighter a frame is than most of those around it that show the same view."""
    near = rows_near(segments.scan.seconds[row], segments.scan)
    is_alike = (segments.layout[near] * segments.layout[row]).sum(1) >= _FLASH_LIKENESS
    levels = np.sort(segments.brightness[near][is_alike])
    return float(segments.brightness[row] - levels[int(_UNLIT_QUANTILE * (len(levels) - 1))]) if len(levels) else 0.0
