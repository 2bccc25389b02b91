"""The search behind `pick`: survey sparsely, refine the best neighbourhoods, then select.

The quick model does most of it. The whole model sees only finalists: the survey's best, and then each neighbourhood's.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np

from bestframe_plugin.arrays import NO_FRAMES, Floats, Ints
from bestframe_plugin.results import Flaw, FrameScores, Picks, VideoScores
from bestframe_plugin.search import sampling
from bestframe_plugin.search.peaks import choose
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.search.survey import WIDER_SAMPLES

_REACH_SECONDS = 0.18  # to each side of a promising frame: halfway to the next of the lattice
_STEPS_IN_SCENES, _STEPS_IN_PORTRAITS = 2, 3  # frames tried to each side; an expression changes faster than a scene
_RUNNER_UP_MARGIN = 0.03  # of score; refining seldom gains more
_RUNNER_UP_DECODE_PIXELS = 45 * 1920 * 1080  # the most that a runner-up is worth decoding for
_NEIGHBOUR_DECODE_PIXELS = 2 * _RUNNER_UP_DECODE_PIXELS
_GROUP_FACES = 3  # from here a frame costs so much more to measure that the runner-up is given up
_SAMPLES_PER_ROOT_SECOND, _MOST_SAMPLES = 3.5, 24  # in a range, where the survey's own frames may be few
_SAMPLES_PER_PICK, _SAMPLES_PER_MOMENT = 4, 61
_PASSED_SECONDS = 20  # of a stretch, much of which refining would otherwise decode again
_REFINE_TRIES = 3
_FINALISTS = {False: (2, 24), True: (15, 32)}  # the fewest and the most, by whether the model is the large one
_FINALISTS_PER_ROOT_SECOND, _FINALISTS_PER_PLACE = 2.0, 1
_SCORE_ALL_FRAMES = 16  # so few that searching would save nothing


def pick_frames(scorer: VideoScorer, request: Request) -> Picks:
    [scores] = score_requests(scorer, [request])
    return request.answer(scores)


def score_requests(scorer: VideoScorer, requests: Sequence[Request]) -> Iterator[VideoScores]:
    """For each request, the scores that it can be answered from. The candid model skips no frame."""
    if requests and scorer.engine.mode == "candid":
        frames = np.unique(np.concatenate([request.frames for request in requests]))
        if scorer.survey(wanted=frames).model.kind == "candid":
            return repeat(scorer.result(scorer.score(frames, "Scoring", requests[0].adjustments)), len(requests))
    return (scorer.result(_search(scorer, request)) for request in requests)


def _search(scorer: VideoScorer, request: Request) -> FrameScores:
    """Final scores for the frames worth choosing from."""
    seconds = scorer.store.seconds
    if request.anchor is not None or len(request.frames) <= _SCORE_ALL_FRAMES:
        hold = None if scorer.budget.is_limited else NO_FRAMES
        frames = sampling.spread(request.frames, _SAMPLES_PER_MOMENT)
        scored = scorer.score(frames, "Refining", request.adjustments, quick=True, hold=hold)
        if not len(refined := request.eligible(scored)):
            return scored
        finalists = _best(refined, seconds, request.count + _finalist_count(scorer, request), 0)
    else:
        refined, rough, finalists = _refine_best(scorer, request)
        good = refined.take((refined.flaw == Flaw.NONE) & ~refined.blink)
        if scorer.budget.ran_out and len(request.choose(good, seconds)) < request.count:
            return FrameScores.join([refined, rough])
    if not scorer.survey().has_finalists or not refined.matches.any() or scorer.budget.is_spent():
        return refined
    finalists = np.union1d(finalists, refined.frame_index[request.choose(refined, seconds)])
    return scorer.score(finalists, "Ranking", request.adjustments)


def _finalist_count(scorer: VideoScorer, request: Request) -> int:
    """How many more frames than are asked for the whole model sees at first. A longer video affords more."""
    count = _FINALISTS_PER_ROOT_SECOND * _root_seconds(scorer, request)
    return int(np.clip(count, *_FINALISTS[scorer.engine.model.kind == "large"]))


def _best(frames: FrameScores, seconds: Floats, count: int, gap_seconds: float) -> Ints:
    rows = choose(frames, seconds[frames.frame_index], count, gap_seconds) if len(frames) else []
    return np.sort(frames.frame_index[rows])


def _refine_best(scorer: VideoScorer, request: Request) -> tuple[FrameScores, FrameScores, Ints]:
    """Quick scores around the most promising frames, the survey's, and the best of each neighbourhood.

    Where those prove flawed, the search widens.
    """
    frames, seconds, adjustments, budget = request.frames, scorer.store.seconds, request.adjustments, scorer.budget
    extra = _extra_samples(scorer, request)
    matching = scorer.survey(extra).query.frames
    if len(frames) <= _PASSED_SECONDS * scorer.video.rate and not budget.is_limited and len(extra):
        scorer.read_in_passing(extra)
    rough = scorer.rough_scores(frames, np.union1d(extra, matching), adjustments)
    for count in WIDER_SAMPLES:
        if rough.flaw.all() and not (len(rough) and budget.is_spent()):
            wider = sampling.wider_sample(frames, scorer.store.video, count)
            rough = FrameScores.join([rough, scorer.rough_scores(frames, wider, adjustments)])
    if not rough.matches.any():
        return rough, rough, NO_FRAMES
    rough = rough.take(rough.matches)
    attainable = rough.flaw.min()
    rough = rough.take(rough.flaw == attainable)
    if scorer.grid.is_short:  # the neighbours that reveal a transition cost little here, so weigh them first
        rough = scorer.score(rough.frame_index, "Surveying", adjustments, quick=True)
    shortlist = rough.frame_index
    if scorer.survey().has_finalists:
        shortlist = _best(rough, seconds, request.count + _finalist_count(scorer, request), _REACH_SECONDS)
        shortlist = np.union1d(shortlist, rough.frame_index[request.choose(rough, seconds)])
        shortlist = np.union1d(shortlist, np.intersect1d(rough.frame_index, scorer.survey().references))
        if scorer.grid.is_short:
            rescored = scorer.score(shortlist, "Ranking", adjustments)
        else:
            rescored = scorer.rough_scores(shortlist, shortlist, adjustments, quick=False)
        rough = FrameScores.join([rescored, rough])

    final, finalists = rough.take(NO_FRAMES), [NO_FRAMES]
    for _ in range(_REFINE_TRIES):
        untried = rough.take(~np.isin(rough.frame_index, final.frame_index))
        if (is_shortlisted := np.isin(untried.frame_index, shortlist)).any():
            untried = untried.take(is_shortlisted)
        if not len(untried) or budget.is_spent():
            break
        around = np.setdiff1d(_around(centres := _centres(untried, scorer, request), frames, scorer), final.frame_index)
        final = FrameScores.join([final, scorer.score(around, "Refining", adjustments, quick=True, hold=centres)])
        for centre in centres[:, None]:
            beside = final.take(np.isin(final.frame_index, sampling.within(around, seconds, centre, _REACH_SECONDS)))
            finalists += [centre, _best(beside.take(beside.frame_index != centre), seconds, _FINALISTS_PER_PLACE, 0)]
        is_good = (final.flaw <= attainable) & ~final.blink
        if is_good.any() and (
            np.isin(centres, final.frame_index[is_good]).all()
            or len(request.choose(final, seconds)) >= len(request.choose(rough, seconds))
        ):
            break
    for count in WIDER_SAMPLES:
        if not (final.flaw <= attainable).any() and not budget.is_spent():
            wider = sampling.wider_sample(frames, scorer.store.video, count)
            final = FrameScores.join([final, scorer.score(wider, "Looking closer", adjustments, quick=True)])
    return final, rough, np.concatenate(finalists)


def _extra_samples(scorer: VideoScorer, request: Request) -> Ints:
    """Frames worth trying besides the survey's, which are spread over the whole video with no regard to the request."""
    frames, video, wanted = request.frames, scorer.store.video, _SAMPLES_PER_PICK * request.count
    extra = sampling.standouts(frames, video.packet_sizes)
    if len(frames) < scorer.video.frame_count:
        wanted = max(wanted, min(round(_SAMPLES_PER_ROOT_SECOND * _root_seconds(scorer, request)), _MOST_SAMPLES))
    elif request.distinct and scorer.grid.is_short:  # frames between the survey's would be near-repeats of them
        return extra
    if np.isin(scorer.grid.survey, frames).sum() < wanted:
        # Keyframes decode on their own, and the lattice is decoded for its neighbours' sake.
        cheap = (np.intersect1d(frames, some) for some in (video.keyframes, scorer.grid.lattice))
        extra = np.union1d(
            extra, sampling.spread(next((some for some in cheap if len(some) >= wanted), frames), wanted)
        )
    return extra


def _root_seconds(scorer: VideoScorer, request: Request) -> float:
    return math.sqrt(len(request.frames) / scorer.video.rate)


def _centres(rough: FrameScores, scorer: VideoScorer, request: Request) -> Ints:
    """The frames that would be picked from the rough scores, and a runner-up elsewhere in case it improves more."""
    numbers, times = rough.frame_index, scorer.store.seconds[rough.frame_index]
    rows = request.choose(rough, scorer.store.seconds)
    free = np.abs(times[:, None] - times[rows]).min(1) > _REACH_SECONDS
    if not rough.blink[rows[0]]:
        free &= _decode_pixels(numbers, numbers[rows], scorer) <= _RUNNER_UP_DECODE_PIXELS
        free &= (rough.score >= rough.score[rows[0]] - _RUNNER_UP_MARGIN) & (rough.faces[rows[0]] < _GROUP_FACES)
    if free.any():
        rows.append(int(np.where(free, rough.score, -1).argmax()))
    return np.sort(numbers[rows])


def _around(centres: Ints, frames: Ints, scorer: VideoScorer) -> Ints:
    """Without those just before a keyframe, where they alone would have a long group of frames decoded again."""
    seconds, steps = scorer.store.seconds, _STEPS_IN_SCENES if scorer.survey().has_finalists else _STEPS_IN_PORTRAITS
    times = seconds[centres, None] + np.arange(-steps, steps + 1) * _REACH_SECONDS / (steps + 0.5)
    nearest = np.rint(np.interp(times.ravel(), seconds, np.arange(len(seconds)))).astype(int)
    around = sampling.within(np.intersect1d(np.append(centres, nearest), frames), seconds, centres, _REACH_SECONDS)
    direct = np.abs(around[:, None] - centres).min(1) * scorer.video.width * scorer.video.height
    return np.asarray(around[_decode_pixels(around, centres, scorer) <= np.maximum(direct, _NEIGHBOUR_DECODE_PIXELS)])


def _decode_pixels(frames: Ints, planned: Ints, scorer: VideoScorer) -> Ints:
    return (
        sampling.frames_to_reach(frames, planned, scorer.store.video.keyframes)
        * scorer.video.width
        * scorer.video.height
    )
