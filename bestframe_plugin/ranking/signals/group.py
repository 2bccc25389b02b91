"""What a file of signals declares."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from bestframe_plugin.arrays import Floats, Mask
from bestframe_plugin.features.extractor import Extractor
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.comparison import Comparison, typical_comparison


class Signal(NamedTuple):
    """One number for each frame, which must not depend on the other frames that are compared."""

    value: Floats  # about -2 to 2
    weight: Floats | float = 1.0  # how far it applies: 0 for a face's signal where there is no face


class Reason(NamedTuple):
    """A phrase for what lifted a frame."""

    phrase: str
    signals: tuple[str, ...]  # whose contributions it sums up
    is_true: Callable[[Mapping[str, Floats]], Mask]  # given the signals' values, which are NaN where they do not apply


class SignalGroup(NamedTuple):
    """Signals that are worked out together."""

    names: tuple[str, ...]
    measure: Callable[[Comparison], Mapping[str, Signal]]
    reasons: tuple[Reason, ...] = ()
    extractors: tuple[Extractor, ...] = ()
    """Any that it needs besides those that every model runs. They run only for its models."""


def unless_portrait(measure: Callable[[Comparison], dict[str, Signal]]) -> Callable[[Comparison], dict[str, Signal]]:
    """Fades these signals out as faces come to fill a video."""
    return lambda frames: {
        name: Signal(value, weight * frames.baseline.scene_weight) for name, (value, weight) in measure(frames).items()
    }


Measures = Callable[[Comparison], dict[str, Floats]]


def against_median(
    frames: Comparison, measures: Measures, spreads: Mapping[str, float], weight: Floats | float = 1.0
) -> dict[str, Signal]:
    """Each measure less its median in the video, over a spread that is the same for all videos."""
    own, medians = frames.derive(measures), frames.baseline.derive(_medians, measures)
    return {name: Signal((own[name] - medians[name]) / spread, weight) for name, spread in spreads.items()}


def _medians(baseline: Baseline, measures: Measures) -> dict[str, Floats]:
    typical = baseline.derive(typical_comparison).derive(measures)
    return dict(zip(typical, np.median(list(typical.values()), axis=1), strict=True))
