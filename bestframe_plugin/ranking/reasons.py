"""Saying in words what lifted a frame above its video's typical one."""

from collections.abc import Mapping, Sequence

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.ranking.comparison import Comparison
from bestframe_plugin.ranking.signals import groups_of, measure_signals
from bestframe_plugin.ranking.signals.group import Reason

_MOST_REASONS = 3
_LEAST_FIRST, _LEAST_LATER = 1e-3, 0.03  # rating steps; a smaller rise is not worth naming


def reasons_for(frames: Comparison, signals: Sequence[str], contributions: Floats) -> list[tuple[str, ...]]:
    """Each frame's phrases, most telling first."""
    groups = groups_of(signals)
    names = [name for group in groups for name in group.names]
    values, weights = measure_signals(frames, names)
    rises = phrase_rises(
        [reason for group in groups for reason in group.reasons],
        dict(zip(signals, contributions.T, strict=False)),
        dict(zip(names, np.where(weights, values, np.nan).T, strict=True)),
    )
    return strongest(rises, _LEAST_FIRST, _LEAST_LATER)


def phrase_rises(
    reasons: Sequence[Reason], contributions: Mapping[str, Floats], values: Mapping[str, Floats]
) -> dict[str, Floats]:
    """What each phrase accounts for in each frame: nothing where it is not true."""
    return {
        phrase: np.where(is_true(values), sum(contributions.get(name, 0.0) for name in names), 0)
        for phrase, names, is_true in reasons
    }


def strongest(rises: Mapping[str, Floats], least_first: float, least_later: float) -> list[tuple[str, ...]]:
    phrases, table = list(rises), np.column_stack(list(rises.values()))
    order = np.argsort(-table, axis=1, kind="stable")[:, :_MOST_REASONS]
    named = np.take_along_axis(table, order, 1) > np.where(np.arange(order.shape[1]), least_later, least_first)
    return [tuple(phrases[column] for column in own[kept]) for own, kept in zip(order, named, strict=True)]
