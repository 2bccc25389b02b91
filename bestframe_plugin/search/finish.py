"""Finding the instant: which neighbours of the best frames to try, and trying them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bestframe_plugin.arrays import NO_FRAMES, Floats, Ints
from bestframe_plugin.features.extractor import Record
from bestframe_plugin.features.plans import plan_for
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.action_peaks import GAINING_LOGIT
from bestframe_plugin.ranking.segments import Segments
from bestframe_plugin.results import FrameScores
from bestframe_plugin.search import sampling
from bestframe_plugin.search.budget import Budget
from bestframe_plugin.search.peaks import best_apart
from bestframe_plugin.search.ranker import Ranker, score_sets
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.sampling import Grid
from bestframe_plugin.search.shortlist import most_promising
from bestframe_plugin.search.survey import Survey

_REACH_SECONDS = (0.18, 0.5)  # the least and the most, to each side: it is halfway to the next frame that was ranked
_STEPS_IN_SCENES, _STEPS_IN_PORTRAITS = 2, 3  # neighbours tried to each side; an expression changes faster than a scene
_NEIGHBOUR_DECODE_PIXELS = 90 * 1920 * 1080  # the most that a neighbour is worth decoding for


class Ranked(NamedTuple):
    """One request, as far as it has come."""

    request: Request
    scanned: Ints  # the frames that may be picked
    listed: Ints  # those that the quick model has seen
    scores: FrameScores  # final


def finish(
    store: FeatureStore, survey: Survey, grid: Grid, ranked: Sequence[Ranked], segments: Segments, budget: Budget
) -> list[FrameScores]:
    """Each request's scores, with the best neighbour of each frame that would be picked."""
    seconds, pixels = store.seconds, store.video.info.width * store.video.info.height
    steps = _STEPS_IN_SCENES if survey.baseline.scene_weight else _STEPS_IN_PORTRAITS
    centres, neighbours, owners = list[Ints](), list[Ints](), list[int]()
    for place, (request, scanned, listed, scores) in enumerate(ranked):
        centres.append(own := _centres(request, request.eligible(scores), seconds))
        for centre in own.tolist():
            neighbours.append(affordable(neighbours_of(centre, segments, scanned, listed, steps), own, grid, pixels))
            owners.append(place)
    if not any(map(len, neighbours)):
        return [own.scores for own in ranked]
    _measure_and_hold(store, survey.quick, sampling.joined(centres), sampling.joined(neighbours), budget)
    tried = score_sets(store, survey.quick, neighbours, segments, budget)
    if survey.final is not survey.quick:
        best = [best_apart(own.take(own.matches), seconds, 1, 0) for own in tried]
        tried = score_sets(store, survey.final, best, segments, Budget())
    tables = [[own.scores] for own in ranked]
    for owner, scores in zip(owners, tried, strict=True):
        tables[owner].append(scores)
    return [FrameScores.join(own) for own in tables]


def _centres(request: Request, ranked: FrameScores, seconds: Floats) -> Ints:
    """The frames that would be picked. Where even the best blinks, a runner-up may have a better neighbour."""
    picked = ranked.frame_index[rows := request.choose(ranked, seconds)]
    if rows and ranked.blink[rows[0]]:
        return np.union1d(picked, best_apart(ranked, seconds, 2, _REACH_SECONDS[0]))
    return np.sort(picked)


def neighbours_of(centre: int, segments: Segments, frames: Ints, listed: Ints, steps: int) -> Ints:
    """The most promising frame in each of so many steps to each side, among those `frames` that are in its shot."""
    if centre in segments.peaks.frame_index[segments.peaks.logit > GAINING_LOGIT]:  # its instant is known already
        return NO_FRAMES
    times = segments.scan.seconds
    [own] = segments.row_of(np.array([centre]))
    near = np.arange(*np.searchsorted(times, times[own] + np.array([-1, 1]) * 2 * _REACH_SECONDS[1]))
    near = near[segments.shot[near] == segments.shot[own]]
    is_listed, is_allowed = (np.isin(segments.scan.frame_index[near], some) for some in (listed, frames))
    chosen = []
    for direction in (-1, 1):
        lags = direction * (times[near] - times[own])
        reach = np.clip(lags[is_listed & (lags > 0)].min(initial=np.inf) / 2, *_REACH_SECONDS)
        step = np.ceil(lags / reach * (steps + 0.5) - 0.5)  # the centre stands for half a step to each side
        for number in range(1, steps + 1):
            if len(rows := near[(step == number) & is_allowed & ~is_listed]):
                chosen.append(most_promising(segments, rows))
    return np.sort(segments.scan.frame_index[chosen]) if chosen else NO_FRAMES


def affordable(neighbours: Ints, centres: Ints, grid: Grid, frame_pixels: int) -> Ints:
    """Without those just before a keyframe, where they alone would have a long group of frames decoded again."""
    if not len(neighbours):
        return neighbours
    direct = np.abs(neighbours[:, None] - centres).min(1) * frame_pixels
    needed = sampling.frames_to_reach(neighbours, centres, grid.keyframes) * frame_pixels
    return np.asarray(neighbours[needed <= np.maximum(direct, _NEIGHBOUR_DECODE_PIXELS)])


def _measure_and_hold(store: FeatureStore, ranker: Ranker, centres: Ints, neighbours: Ints, budget: Budget) -> None:
    """The centres and the best of the neighbours stay decoded, since one of them will be saved."""

    def priorities(records: Mapping[int, Record]) -> Floats:
        numbers = np.array(list(records))
        features = Features.of(numbers, store.seconds[numbers], list(records.values()), ranker.extractors)
        return ranker(features).banded().score + np.isin(numbers, centres)

    plan = plan_for(np.union1d(centres, neighbours), ranker.extractors)
    store.prefetch(plan, "Refining", budget.is_spent, priorities)
