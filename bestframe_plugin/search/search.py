"""The search behind `pick`: scan every frame of the stretches that matter, and let the networks see few.

Its stages are scan, segment, shortlist, rank and finish. Each plans its reading for all the requests together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bestframe_plugin.arrays import Floats, Ints
from bestframe_plugin.features.extractor import Extractor
from bestframe_plugin.features.plans import Plan, plan_for
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.ranking.segments import Segments
from bestframe_plugin.results import FrameScores, Picks, VideoScores
from bestframe_plugin.search import probing, scanning, stretches
from bestframe_plugin.search.action import find_peaks
from bestframe_plugin.search.budget import Budget
from bestframe_plugin.search.finalists import rank_finalists
from bestframe_plugin.search.finish import Ranked, finish
from bestframe_plugin.search.ranker import Ranker, score_sets
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.sampling import Grid, joined
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.search.shortlist import most_unlike, shortlist
from bestframe_plugin.search.stretches import Stretches
from bestframe_plugin.search.survey import Survey

_UNLIKE_FRAMES = 8  # that are tried where all of a shortlist is flawed
_MORE_TRIES, _MORE_PER_MISSING = 2, 2  # for a request that is short of picks, and how many more are then looked for
_GROUP_PICKS = 24  # of requests that are searched together, so that their pictures are still at hand for the finalists


class _Found(NamedTuple):
    scores: FrameScores  # to answer from
    widest: FrameScores  # the quick scores of the widest choice that there was


def pick_frames(scorer: VideoScorer, request: Request) -> Picks:
    [scores] = score_requests(scorer, [request])
    return request.answer(scores)


def score_requests(scorer: VideoScorer, requests: Sequence[Request]) -> Iterator[VideoScores]:
    """For each request, the scores that it can be answered from. The requests share their adjustments."""
    if not requests:
        return
    store, grid, adjustments = scorer.store, scorer.grid, requests[0].adjustments
    wanted = joined([request.frames for request in requests])
    survey = scorer.survey(_ahead(requests, store, grid, scorer.engine.extractors), wanted)
    if survey.final.model.kind == "candid":  # it skips no frame
        yield from [scorer.score_all(wanted, adjustments)] * len(requests)
        return
    size = max(_GROUP_PICKS // max(request.count for request in requests), 1)
    for start in range(0, len(requests), size):
        found = search(store, survey.adjusted(adjustments), grid, requests[start : start + size], scorer.budget)
        yield from map(scorer.result, found)


def search(
    store: FeatureStore, survey: Survey, grid: Grid, requests: Sequence[Request], budget: Budget
) -> list[FrameScores]:
    """For each request, the scores of the frames worth choosing from. They are final unless the budget ran out."""
    found, asked = _search_once(store, survey, grid, requests, budget), list(requests)
    for _ in range(_MORE_TRIES):
        missing = [_missing(request, own, store.seconds) for request, own in zip(requests, found, strict=True)]
        places = np.flatnonzero(missing).tolist()
        if not places or budget.is_spent():
            break
        for place in places:
            asked[place] = replace(asked[place], count=asked[place].count + _MORE_PER_MISSING * missing[place])
        again = _search_once(store, survey, grid, [asked[place] for place in places], budget)
        if budget.ran_out:
            break
        for place, own in zip(places, again, strict=True):
            found[place] = own._replace(scores=FrameScores.join([own.scores, found[place].scores]))
    return [own.scores for own in found]


def _search_once(
    store: FeatureStore, survey: Survey, grid: Grid, requests: Sequence[Request], budget: Budget
) -> list[_Found]:
    long = [request for request in requests if not stretches.is_scanned_whole(request, grid, store.seconds)]
    probed = dict(zip(long, probing.probe(store, survey, grid, long, budget), strict=True))
    if budget.is_spent() and len(long) == len(requests):
        return [_Found(own, own) for own in probed.values()]
    promising = dict(zip(long, rank_finalists(store, survey, long, list(probed.values()), None), strict=True))
    scanned = [_stretches(request, promising.get(request), survey, grid, store.seconds) for request in requests]

    store.prefetch(_scan_plan(scanned, store, grid, survey.quick.extractors), scanning.STAGE, budget.is_spent)
    frames = joined([own.frames for own in scanned])
    peaks = find_peaks(store, survey.quick.model, survey.baseline, frames, grid.scope, budget)
    segments = scanning.segments_around(store, frames, grid.scope, peaks, decode=not budget.ran_out)

    listed = [shortlist(segments, *own, request.count) for own, request in zip(scanned, requests, strict=True)]
    quick = _rank_shortlists(store, survey.quick, listed, scanned, segments, budget)
    widest = [probed.get(request, own) for request, own in zip(requests, quick, strict=True)]
    if budget.is_spent():
        return [_Found(FrameScores.join([own, wide]), wide) for own, wide in zip(quick, widest, strict=True)]
    final = rank_finalists(store, survey, requests, quick, segments)

    ranked = [
        Ranked(request, own.frames, seen.frame_index, scores)
        for request, own, seen, scores in zip(requests, scanned, quick, final, strict=True)
    ]
    return list(map(_Found, finish(store, survey, grid, ranked, segments, budget), widest))


def _ahead(requests: Sequence[Request], store: FeatureStore, grid: Grid, extractors: Sequence[Extractor]) -> Plan:
    """What the survey's pass of the decoder can do on its way."""
    if grid.is_passed:
        return _scan_plan([stretches.whole(request, grid) for request in requests], store, grid, extractors)
    long = [request for request in requests if not stretches.is_scanned_whole(request, grid, store.seconds)]
    probes = [probing.probes(request, grid, store.seconds, store.video.packet_sizes) for request in long]
    return plan_for(joined(probes), extractors)


def _stretches(request: Request, probed: FrameScores | None, survey: Survey, grid: Grid, seconds: Floats) -> Stretches:
    """What the survey has measured in them is among their samples."""
    own = stretches.whole(request, grid) if probed is None else stretches.around_best(request, probed, grid, seconds)
    own = stretches.with_events(own, request, seconds)
    return Stretches(own.frames, np.union1d(own.samples, survey.among(own.frames)))


def _scan_plan(scanned: Sequence[Stretches], store: FeatureStore, grid: Grid, extractors: Sequence[Extractor]) -> Plan:
    frames, samples = (joined(parts) for parts in zip(*scanned, strict=True))
    return scanning.scan_plan(frames, grid.scope, store.seconds) | plan_for(samples, extractors)


def _rank_shortlists(
    store: FeatureStore,
    ranker: Ranker,
    listed: Sequence[Ints],
    scanned: Sequence[Stretches],
    segments: Segments,
    budget: Budget,
) -> list[FrameScores]:
    """Where all of a shortlist is flawed, the frames that are least like it are tried too."""
    scores = score_sets(store, ranker, listed, segments, budget)
    if not any(own.flaw.all() for own in scores):
        return scores
    wider = [
        np.union1d(frames, most_unlike(segments, among.frames, frames, _UNLIKE_FRAMES)) if own.flaw.all() else frames
        for frames, among, own in zip(listed, scanned, scores, strict=True)
    ]
    return score_sets(store, ranker, wider, segments, budget)


def _missing(request: Request, found: _Found, seconds: Floats) -> int:
    """How many more picks the widest choice promised. If those that there are are more flawed, none of them counts."""
    given, promised = request.eligible(found.scores), request.eligible(found.widest)
    count = len(request.choose(promised, seconds))
    if not (len(given) and count) or given.flaw.min() > promised.flaw.min():
        return count
    return max(count - len(request.choose(given, seconds)), 0)
