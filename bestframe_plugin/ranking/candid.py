"""The candid-portrait model of Fiss et al.: features scaled to each person, filtered in time, and a probit."""

import math
from collections.abc import Callable

import numpy as np

from bestframe_plugin.results import Array
from bestframe_plugin.scoring.expression import MOTIONS, TEXTURES

PAPER_FEATURES = (*MOTIONS, *TEXTURES)
# The paper's tracker was too rough to give these. Ours is not, and they go through the same scaling and filters.
_FROM_FACE: dict[str, Callable[[Array], Array]] = {
    "eyes": lambda faces: faces["eyes"],
    "shut": lambda faces: np.tanh(faces["shut"] / 2),
    "smiling": lambda faces: faces["smiling"],
    "grin": lambda faces: faces["mouth_width"] + 2 * faces["smile"],
    "mouth_open": lambda faces: faces["mouth_open"],
    "brows": lambda faces: faces["brows"],
    "turned": lambda faces: np.abs(faces["yaw"]),
    "looking_aside": lambda faces: np.abs(faces["gaze"] + 0.3 * faces["yaw"]),
    "sharpness": lambda faces: faces["sharpness"],
    "quality": lambda faces: faces["quality"],
}
BASIC_FEATURES = (*PAPER_FEATURES, *_FROM_FACE)
FILTERS = ("none", "long", "medium", "short", "step", "ramp")

REACH_SECONDS = 1.0
"""How far to each side the filters look. The longest has fallen to 6% there."""

_LOWPASS_WIDTHS_SECONDS = (0.98, 0.38, 0.16)  # full width at half maximum
_EDGE_SUPPORT_SECONDS = 0.5
_BLINK_WINDOW_SECONDS = 0.1  # the paper's three frames
_WILDEST = 5.0  # deviations; beyond this a value is the tracker's slip
_LEAST_REASON = 0.08
# Each phrase, its features, and the feature that must lie above (1) or below (-1) its usual for it to be true.
_REASONS = (
    ("eyes open", ("eyes", "shut"), "eyes", 1),
    ("smile at its peak", ("smiling", "grin", "teeth"), "smiling", 1),
    ("expression at its height", ("wrinkles", "upper_wrinkles", "brows", "mouth_open"), "wrinkles", 1),
    ("expression held", MOTIONS, "face_motion", -1),
    ("facing the camera", ("turned", "looking_aside"), "turned", -1),
    ("sharp", ("sharpness",), "sharpness", 1),
    ("good likeness", ("quality",), "quality", 1),
)


def basic_features(faces: Array, measured: Array) -> Array:
    """(faces, len(BASIC_FEATURES)) from FACE rows and their PAPER_FEATURES."""
    return np.column_stack([measured, *(column(faces) for column in _FROM_FACE.values())])


def standardise(values: Array, usual: Array) -> Array:
    """Less the median of the rows in `usual`, over their mean absolute deviation. A NaN takes the median."""
    known = np.vstack([usual, np.where(np.isnan(usual).all(0), 0, np.nan)])  # so that no column is all NaN
    median = np.nanmedian(known, 0)
    deviation = np.nanmean(np.abs(known - median), 0)
    scaled = (values - median) / np.where(deviation > 1e-6, deviation, np.inf)
    return np.asarray(np.nan_to_num(scaled).clip(-_WILDEST, _WILDEST))


def filter_in_time(values: Array, seconds: Array) -> Array:
    """(frames, features, len(FILTERS)) for one person in one shot. Frames may be unevenly spaced."""
    values = values.copy()
    values[:, :1] = _convolve(values[:, :1], seconds, lambda lag: np.abs(lag) <= _BLINK_WINDOW_SECONDS / 2)
    lowpassed = [_convolve(values, seconds, _gaussian(width)) for width in _LOWPASS_WIDTHS_SECONDS]
    step = _convolve(values, seconds, lambda lag: np.sign(lag) * (np.abs(lag) <= _EDGE_SUPPORT_SECONDS / 2))
    ramp = _convolve(values, seconds, lambda lag: lag * (np.abs(lag) <= _EDGE_SUPPORT_SECONDS / 2))
    return np.stack([values, *lowpassed, step, ramp], -1)


def probit(linear: Array) -> Array:
    """The standard normal distribution function."""
    return np.array([(1 + math.erf(value / math.sqrt(2))) / 2 for value in linear.tolist()])


def reasons(rises: Array, values: Array) -> tuple[str, ...]:
    """Phrases for what lifted a frame, most first, given each basic feature's part of its score and its value."""
    found = {
        phrase: float(sum(rises[BASIC_FEATURES.index(name)] for name in names))
        for phrase, names, witness, side in _REASONS
        if side * values[BASIC_FEATURES.index(witness)] > 0
    }
    return tuple(phrase for phrase in sorted(found, key=lambda p: -found[p])[:3] if found[phrase] > _LEAST_REASON)


def _gaussian(width_seconds: float) -> Callable[[Array], Array]:
    return lambda lag: 0.5 ** np.square(2 * lag / width_seconds) * (np.abs(lag) <= REACH_SECONDS)


def _convolve(values: Array, seconds: Array, kernel: Callable[[Array], Array]) -> Array:
    """The kernel, a function of the lag in seconds, is scaled to an absolute sum of 1 at each frame."""
    weight = kernel(np.zeros(len(seconds))).astype(float)
    total = weight[:, None] * values
    for offset in range(1, len(seconds)):
        lag = seconds[offset:] - seconds[:-offset]
        ahead, behind = kernel(lag), kernel(-lag)
        if not ahead.any() and lag.min() > 0:
            break
        total[:-offset] += ahead[:, None] * values[offset:]
        total[offset:] += behind[:, None] * values[:-offset]
        weight[:-offset] += np.abs(ahead)
        weight[offset:] += np.abs(behind)
    return np.asarray(total / np.maximum(weight, 1e-9)[:, None])
