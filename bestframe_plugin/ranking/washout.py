"""Overexposure, as it shows beside a darker frame of the same view."""

import numpy as np

from bestframe_plugin.arrays import Floats, Mask, Pixels, Records
from bestframe_plugin.ranking.shots import layouts, unit_layouts

_LIKENESS = 0.85  # the least correlation with the darker frame
_DARKER_LEVELS, _BLOWN_LEVEL = 20, 240  # of 255
_SLIGHTLY_WASHED, _CLEARLY_WASHED = 0.03, 0.1


def washed_out(own: Records, others: Records) -> Floats:
    """How far the shadows are lifted toward the highlights, beside a darker signature of the same view.

    A fade to black dims both alike, so the full picture is not washed out beside it.
    """
    mine, theirs = layouts(own), layouts(others)
    is_alike = np.einsum("ik,jk->ij", unit_layouts(mine), unit_layouts(theirs)) >= _LIKENESS
    is_darker = theirs.mean(1) <= mine.mean(1)[:, None] - _DARKER_LEVELS
    lifted = _shadow_share(mine)[:, None] - _shadow_share(theirs)
    return np.asarray((lifted * (is_alike & is_darker)).max(1, initial=0))


def overexposed_copies(own: Records, others: Records) -> Mask:
    """Which of the others show one frame's view, blown and washed out. None do where it is washed out itself."""
    is_blown = others["thumbnail"].max((1, 2)) >= _BLOWN_LEVEL
    if not is_blown.any() or washed_out(own, others)[0] >= _SLIGHTLY_WASHED:
        return np.zeros(len(others), bool)
    return np.asarray(is_blown & (washed_out(others, own) >= _CLEARLY_WASHED))


def _shadow_share(layout: Pixels) -> Floats:
    ordered = np.sort(layout, axis=1).astype(float)
    tenth = layout.shape[1] // 10
    return np.asarray((ordered[:, tenth] + 1) / (ordered[:, -tenth] + 1))
