"""Giving the best of the quick scores to the whole model."""

import math
from collections.abc import Sequence

import numpy as np

from bestframe_plugin.arrays import Floats, Ints
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.ranking.segments import Segments
from bestframe_plugin.results import FrameScores
from bestframe_plugin.search.budget import Budget
from bestframe_plugin.search.peaks import best_apart
from bestframe_plugin.search.ranker import score_sets
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.stretches import duration
from bestframe_plugin.search.survey import Survey

_LIMITS = {"small": (2, 16), "large": (15, 32)}  # the fewest and the most, besides one for each pick
_PER_ROOT_SECOND = 1.7
_APART_SECONDS = 0.18


def rank_finalists(
    store: FeatureStore,
    survey: Survey,
    requests: Sequence[Request],
    quick: Sequence[FrameScores],
    segments: Segments | None,
) -> list[FrameScores]:
    """For each request, final scores in place of its quick ones. Those stay where no frame matches."""
    if survey.final is survey.quick:
        return list(quick)
    limits = _LIMITS[survey.final.model.kind]
    finalists = [_finalists(request, own, store.seconds, limits) for request, own in zip(requests, quick, strict=True)]
    final = score_sets(store, survey.final, finalists, segments, Budget())
    return [own if len(own) else before for own, before in zip(final, quick, strict=True)]


def _finalists(request: Request, quick: FrameScores, seconds: Floats, limits: tuple[int, int]) -> Ints:
    """Those that would be picked, and as many more as the length of what was ranked affords."""
    eligible = request.eligible(quick)
    length = min(duration(request.frames, seconds), len(quick))  # a ranked frame stands for about a second
    more = int(np.clip(_PER_ROOT_SECOND * math.sqrt(length), *limits))
    best = best_apart(eligible, seconds, request.count + more, _APART_SECONDS if request.anchor is None else 0)
    return np.union1d(best, eligible.frame_index[request.choose(eligible, seconds)])
