"""The candid-portrait model of Fiss et al.: features scaled to each person, filtered in time, and a probit."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Records
from bestframe_plugin.features.faces.expression import MOTIONS, TEXTURES
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.comparison import Comparison, persons
from bestframe_plugin.ranking.people import STRANGER
from bestframe_plugin.ranking.reasons import phrase_rises, strongest
from bestframe_plugin.ranking.shots import Appearance, shot_numbers
from bestframe_plugin.ranking.signals.faces import grin, looking_aside
from bestframe_plugin.ranking.signals.group import Reason

PAPER_FEATURES = (*MOTIONS, *TEXTURES)
# The paper's tracker was too rough to give these. Ours is not, and they go through the same scaling and filters.
_FROM_FACE: dict[str, Callable[[Records], Floats]] = {
    "eyes": lambda faces: faces["eyes"],
    "shut": lambda faces: np.tanh(faces["shut"] / 2),
    "smiling": lambda faces: faces["smiling"],
    "grin": grin,
    "mouth_open": lambda faces: faces["mouth_open"],
    "brows": lambda faces: faces["brows"],
    "turned": lambda faces: np.abs(faces["yaw"]),
    "looking_aside": looking_aside,
    "sharpness": lambda faces: faces["sharpness"],
    "quality": lambda faces: faces["quality"],
}
BASIC_FEATURES = (*PAPER_FEATURES, *_FROM_FACE)
FILTERS = ("none", "long", "medium", "short", "step", "ramp")

_REACH_SECONDS = 1.0  # how far to each side the filters look; the longest has fallen to 6% there
MARGIN_SECONDS = 1.5 * _REACH_SECONDS
"""Every frame this far to each side is needed, so that the cuts within reach are judged with their own neighbours."""

_LOWPASS_WIDTHS_SECONDS = (0.98, 0.38, 0.16)  # full width at half maximum
_EDGE_SUPPORT_SECONDS = 0.5
_BLINK_WINDOW_SECONDS = 0.1  # the paper's three frames
_WILDEST = 5.0  # deviations; beyond this a value is the tracker's slip
_LEAST_REASON = 0.08
_REASONS = (
    Reason("eyes open", ("eyes", "shut"), lambda value: value["eyes"] > 0),
    Reason("smile at its peak", ("smiling", "grin", "teeth"), lambda value: value["smiling"] > 0),
    Reason(
        "expression at its height",
        ("wrinkles", "upper_wrinkles", "brows", "mouth_open"),
        lambda value: value["wrinkles"] > 0,
    ),
    Reason("expression held", MOTIONS, lambda value: value["face_motion"] < 0),
    Reason("facing the camera", ("turned", "looking_aside"), lambda value: value["turned"] < 0),
    Reason("sharp", ("sharpness",), lambda value: value["sharpness"] > 0),
    Reason("good likeness", ("quality",), lambda value: value["quality"] > 0),
)


def shows_people(baseline: Baseline) -> bool:
    """A face in one survey frame of many is more often a mistake than a person."""
    return int(np.count_nonzero(baseline.frames.face_count)) >= min(2, len(baseline.frames))


def rate(heads: Mapping[str, Floats], frames: Comparison, flaw: Ints) -> tuple[Floats, dict[int, tuple[str, ...]]]:
    """From 0 to 1, how well each frame's faces communicate the moment. And by row, the reasons of the largest."""
    features, inputs = frames.features, model_inputs(frames, flaw)
    added = (inputs * heads["candid.weights"]).sum(2)
    rows, largest = np.unique(features.face_row, return_index=True)
    named = (dict(zip(BASIC_FEATURES, table[largest].T, strict=True)) for table in (added, inputs[..., 0]))
    reasons = strongest(phrase_rises(_REASONS, *named), _LEAST_REASON, _LEAST_REASON)
    ratings = face_shares(features) * probit(added.sum(1) + heads["candid.bias"])
    return features.sum_over_faces(ratings), dict(zip(rows.tolist(), reasons, strict=True))


def face_shares(features: Features) -> Floats:
    sizes = features.faces["size"]
    return np.asarray(sizes / features.sum_over_faces(sizes)[features.face_row])


def model_inputs(frames: Comparison, flaw: Ints) -> Floats:
    """(faces, BASIC_FEATURES, FILTERS). Filters stop at a cut."""
    features, row, person = frames.features, frames.features.face_row, frames.derive(persons).copy()
    strangers = np.flatnonzero(person == STRANGER)  # they get numbers from there down, so two in a frame stay apart
    person[strangers] -= np.arange(len(strangers)) - np.searchsorted(row[strangers], row[strangers])
    values, shots = _basic_features(features), shot_numbers(Appearance.of(features, flaw))
    flow_from = np.searchsorted(features.frame_index, features.frame_index[row] - _per_face(features)["lookback"])
    values[shots[row] != shots[flow_from], : len(MOTIONS)] = np.nan
    inputs = np.zeros((*values.shape, len(FILTERS)), np.float32)
    for who, shot in np.unique(np.column_stack([person, shots[row]]), axis=0).tolist():
        own, span = (person == who) & (shots[row] == shot), np.flatnonzero(shots == shot)
        times = features.seconds[row[own]]
        span = span[np.abs(features.seconds[span] - features.seconds[span].clip(times[0], times[-1])) <= _REACH_SECONDS]
        track, places = np.zeros((len(span), values.shape[1])), row[own] - span[0]
        typical = frames.baseline.derive(_typical, max(who, STRANGER))
        track[places] = standardise(values[own], typical)  # where the face was lost, the zeros stand for its medians
        inputs[own] = filter_in_time(track, features.seconds[span])[places]
    return inputs


def standardise(values: Floats, typical: Floats) -> Floats:
    """Less the median of the rows in `typical`, over their mean absolute deviation. A NaN takes the median."""
    known = np.vstack([typical, np.where(np.isnan(typical).all(0), 0, np.nan)])  # so that no column is all NaN
    median = np.nanmedian(known, 0)
    deviation = np.nanmean(np.abs(known - median), 0)
    scaled = (values - median) / np.where(deviation > 1e-6, deviation, np.inf)
    return np.asarray(np.nan_to_num(scaled).clip(-_WILDEST, _WILDEST))


def filter_in_time(values: Floats, seconds: Floats) -> Floats:
    """(frames, features, len(FILTERS)) for one person in one shot. Frames may be unevenly spaced."""
    values = values.copy()
    values[:, :1] = _convolve(values[:, :1], seconds, lambda lag: 1.0 * (np.abs(lag) <= _BLINK_WINDOW_SECONDS / 2))
    lowpassed = [_convolve(values, seconds, _gaussian(width)) for width in _LOWPASS_WIDTHS_SECONDS]
    step = _convolve(values, seconds, lambda lag: np.sign(lag) * (np.abs(lag) <= _EDGE_SUPPORT_SECONDS / 2))
    ramp = _convolve(values, seconds, lambda lag: lag * (np.abs(lag) <= _EDGE_SUPPORT_SECONDS / 2))
    return np.stack([values, *lowpassed, step, ramp], -1)


def probit(linear: Floats) -> Floats:
    """The standard normal distribution function."""
    return np.array([(1 + math.erf(value / math.sqrt(2))) / 2 for value in linear.tolist()])


def _per_face(features: Features) -> Records:
    return features["expression"][features.has_face]


def _basic_features(features: Features) -> Floats:
    faces = features.faces
    return np.column_stack([_per_face(features)["values"], *(column(faces) for column in _FROM_FACE.values())])


def _reference_faces(baseline: Baseline) -> tuple[Floats, Ints]:
    assert baseline.references is not None
    return _basic_features(baseline.references), baseline.people.identify(baseline.references)


def _typical(baseline: Baseline, who: int) -> Floats:
    """A stranger is compared with everyone."""
    values, person = baseline.derive(_reference_faces)
    return values if who == STRANGER else values[person == who]


def _gaussian(width_seconds: float) -> Callable[[Floats], Floats]:
    return lambda lag: 0.5 ** np.square(2 * lag / width_seconds) * (np.abs(lag) <= _REACH_SECONDS)


def _convolve(values: Floats, seconds: Floats, kernel: Callable[[Floats], Floats]) -> Floats:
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
