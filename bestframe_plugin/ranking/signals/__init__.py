"""The registry of signals. A model's manifest names those that it uses, so models of any age load side by side."""

from collections.abc import Iterable, Sequence

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.comparison import Comparison, typical_comparison
from bestframe_plugin.ranking.signals import action, faces, graphics, image, story, subject, temporal
from bestframe_plugin.ranking.signals.group import SignalGroup

GROUPS = [
    image.GROUP,
    faces.GROUP,
    temporal.GROUP,
    subject.GROUP,
    action.GROUP,
    story.GROUP,
    graphics.GROUP,
]


def signal_names() -> tuple[str, ...]:
    return tuple(name for group in GROUPS for name in group.names)


def groups_of(names: Iterable[str]) -> list[SignalGroup]:
    wanted = set(names)
    return [group for group in GROUPS if wanted.intersection(group.names)]


def measure_signals(frames: Comparison, names: Sequence[str]) -> tuple[Floats, Floats]:
    """Values and weights, both (frames, names). Values are compressed, so that no wild one drowns the rest."""
    found = {name: signal for group in groups_of(names) for name, signal in frames.derive(group.measure).items()}
    values, weights = np.zeros((2, len(frames.features), len(names)))
    for column, name in enumerate(names):
        values[:, column], weights[:, column] = found[name]
    return np.arcsinh(values), weights


def signal_deviations(frames: Comparison, names: tuple[str, ...]) -> Floats:
    """(frames, names): each weighted signal less its mean in the video."""
    return np.asarray(np.multiply(*measure_signals(frames, names)) - frames.baseline.derive(_means, names))


def _means(baseline: Baseline, names: tuple[str, ...]) -> Floats:
    return np.asarray(np.multiply(*measure_signals(baseline.derive(typical_comparison), names)).mean(0))
