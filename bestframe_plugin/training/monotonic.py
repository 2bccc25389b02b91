"""The curves that may run only one way, so that blur, overexposure and a caption never add to a rating through them."""

from collections.abc import Sequence

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.ranking.heads import KNOTS

_RISING = (
    "detail",
    "sharpness",
    "weakest_direction",
    "face_sharpness",
    "subject_detail",
    "subject_sharpness",
)
_FALLING = (
    "looks_blurred",
    "blown",
    "looks_caption",
    "looks_overlay",
    "looks_logo",
    "passing_text",
    "text_area",
    "not_content",
    "graphic",
    "title_like",
)
_FALLING_WHEN_HIGH = ("brightness", "face_brightness")  # from one spread above the video's usual


def directions(signals: Sequence[str]) -> Floats:
    """(signals, stretches between knots): 1 where a curve may only rise, -1 where it may only fall, and else 0."""
    rises, falls, falls_when_high = (
        np.isin(signals, names)[:, None] for names in (_RISING, _FALLING, _FALLING_WHEN_HIGH)
    )
    return np.select([rises, falls, falls_when_high & (KNOTS[:-1] >= 1)], [1.0, -1.0, -1.0], 0.0)


def wrong_slopes(signals: Sequence[str]) -> Floats:
    """A row for each such stretch. Times the flattened curves, it is above zero where that runs the wrong way."""
    steps = np.kron(np.eye(len(signals)), np.diff(np.eye(len(KNOTS)), axis=0))
    allowed = directions(signals).ravel()
    return np.asarray(-allowed[allowed != 0, None] * steps[allowed != 0])


def enforced(curves: Floats, signals: Sequence[str]) -> Floats:
    """With whatever still runs the wrong way made level."""
    steps = np.diff(curves, axis=1)
    steps = np.where(steps * directions(signals) < 0, 0, steps)
    return np.asarray(np.cumsum(np.column_stack([curves[:, 0], steps]), axis=1))
