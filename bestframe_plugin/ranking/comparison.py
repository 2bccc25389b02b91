"""Frames set beside their video's baseline: what signals, the blink rule and adjustments all work from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Mask
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.baseline import Baseline, variety_of

_LOWPASS_SECONDS = 0.98  # full width at half maximum, as in the long filter of Fiss et al.
_SAME_MOMENT_SECONDS = 0.1  # a survey frame this close says nothing that the frame itself does not

_Value = TypeVar("_Value")


@dataclass(frozen=True, slots=True, eq=False)
class Comparison:
    features: Features
    baseline: Baseline
    _derived: dict[object, Any] = field(default_factory=dict, init=False)

    def derive(self, function: Callable[["Comparison"], _Value]) -> _Value:
        """`function(comparison)`, worked out once."""
        if function not in self._derived:
            self._derived[function] = function(self)
        value: _Value = self._derived[function]
        return value


class Lowpass(NamedTuple):
    """A filter in time over the survey, which costs no decoding. It fades out where the survey's frames are sparse."""

    lags: Floats  # (rows, samples), in seconds
    weights: Floats
    trust: Floats  # (rows,), from 0 to 1

    @classmethod
    def of(cls, seconds: Floats, sample_seconds: Floats, counted: Mask | bool = True) -> "Lowpass":
        lags = sample_seconds - seconds[:, None]
        weights = 0.5 ** np.square(2 * lags / _LOWPASS_SECONDS) * (np.abs(lags) > _SAME_MOMENT_SECONDS) * counted
        return cls(lags, weights / (weights.sum(1, keepdims=True) + 1e-6), np.minimum(2 * weights.sum(1), 1))

    def mean(self, samples: Floats) -> Floats:
        """Summed row by row, since a matrix product would give a row other bits in another batch."""
        return np.asarray((self.weights * samples).sum(1))

    def rise(self, samples: Floats) -> Floats:
        """What comes after, less what came before."""
        return self.mean(np.sign(self.lags) * samples)


def typical_comparison(baseline: Baseline) -> Comparison:
    """The baseline's own frames beside it."""
    return Comparison(baseline.frames, baseline)


def survey_lowpass(frames: Comparison) -> Lowpass:
    return Lowpass.of(frames.features.seconds, frames.baseline.frames.seconds)


def persons(frames: Comparison) -> Ints:
    return frames.baseline.people.identify(frames.features)


def person_lowpass(frames: Comparison) -> Lowpass:
    """For each face, over the sightings of its person."""
    people, seconds = frames.baseline.people, frames.features.seconds[frames.features.face_row]
    return Lowpass.of(seconds, people.seconds, frames.derive(persons)[:, None] == people.person)


def content_offsets(frames: Comparison, column: str = "readouts") -> Floats:
    """(frames, components): how each frame's content differs from the mean, in units of the video's variety."""
    typical = frames.baseline.frames[column]["content"]
    return np.asarray((frames.features[column]["content"] - typical.mean(0)) / variety_of(typical))


def content_distances(frames: Comparison) -> Floats:
    """(frames, baseline's frames), in units of the video's variety."""
    own, typical = (table["readouts"]["content"] for table in (frames.features, frames.baseline.frames))
    return _distances(own, typical) / frames.baseline.variety


def scene_distances(frames: Comparison) -> Floats:
    """The same for the scene network's embedding."""
    own, typical = (table["scene"]["embedding"] for table in (frames.features, frames.baseline.frames))
    return _distances(own, typical) / frames.baseline.scene_variety


def _distances(rows: Floats, others: Floats) -> Floats:
    return np.reshape([np.linalg.norm(others - row, axis=1) for row in rows], (-1, len(others)))
