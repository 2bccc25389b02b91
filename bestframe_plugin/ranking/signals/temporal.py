"""Temporal signals: the long lowpass filter of Fiss et al., run over the survey's frames."""

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.comparison import Comparison, content_distances, person_lowpass, persons, survey_lowpass
from bestframe_plugin.ranking.signals.faces import face_weight
from bestframe_plugin.ranking.signals.group import Signal, SignalGroup

_SCENE = ("position", "movement", "change", "change_ahead")
# Those of a frame's largest face, and the spread of each.
_FACE = {
    "smile_around": 0.8,
    "smile_apex": 0.8,
    "smile_rising": 0.5,
    "talking": 0.02,
    "eyes_around": 0.03,
    "quality_around": 0.08,
}
_TYPICAL_CHANGE, _TYPICAL_TALKING = 0.8, 0.03


def _thumbnails(baseline: Baseline) -> tuple[Floats, float]:
    """Its frames' thumbnails, and the median change from one to the next."""
    thumbnails = baseline.frames["statistics"]["signature"]["thumbnail"].astype(np.float32)
    return thumbnails, float(np.median(np.abs(thumbnails - np.roll(thumbnails, 1, 0)).mean((1, 2))))


def _scene(frames: Comparison) -> dict[str, Signal]:
    lowpass, changed = frames.derive(survey_lowpass), frames.derive(content_distances)
    thumbnails, movement = frames.baseline.derive(_thumbnails)
    moved = [np.abs(thumbnails - own).mean((1, 2)) for own in frames.features["statistics"]["signature"]["thumbnail"]]
    span = np.ptp(frames.baseline.frames.seconds)
    return {
        "position": Signal(4 * np.clip(-lowpass.lags[:, 0] / (span + 1e-6), 0, 1) - 2, float(span > 0)),
        "movement": Signal(
            2 * np.log((lowpass.mean(np.reshape(moved, changed.shape)) + 1) / (movement + 1)), lowpass.trust
        ),
        "change": Signal(3 * (lowpass.mean(changed) - _TYPICAL_CHANGE), lowpass.trust),
        "change_ahead": Signal(2 * lowpass.rise(changed), lowpass.trust),
    }


def _medians(baseline: Baseline, measure: str) -> Floats:
    """Of each person, and then a zero for STRANGER to index."""
    people = baseline.people
    return np.array([*(np.median(people.faces[measure][people.person == n]) for n in np.unique(people.person)), 0])


def _measure(frames: Comparison) -> dict[str, Signal]:
    features, seen, lowpass = frames.features, frames.baseline.people.faces, frames.derive(person_lowpass)
    faces = features.faces

    def around(measure: str) -> Floats:
        return lowpass.mean(seen[measure]) - frames.baseline.derive(_medians, measure)[frames.derive(persons)]

    each = {
        "smile_around": around("smiling"),
        "smile_apex": faces["smiling"] - lowpass.mean(seen["smiling"]),
        "smile_rising": lowpass.rise(seen["smiling"] - faces["smiling"][:, None]),
        "talking": lowpass.mean(np.abs(seen["mouth_open"] - faces["mouth_open"][:, None])) - _TYPICAL_TALKING,
        "eyes_around": around("eyes"),
        "quality_around": around("quality"),
    }
    is_largest = np.diff(features.face_row, prepend=-1) > 0
    weight = features.sum_over_faces(lowpass.trust * is_largest) * face_weight(features)
    return _scene(frames) | {
        name: Signal(features.sum_over_faces(each[name] * is_largest) / spread, weight)
        for name, spread in _FACE.items()
    }


GROUP = SignalGroup((*_SCENE, *_FACE), _measure)
