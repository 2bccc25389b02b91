"""Choosing the frames to mark: as many as a stretch deserves, one for each shot or period, or one around a moment."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from bestframe_plugin import times
from bestframe_plugin.arrays import Ints
from bestframe_plugin.errors import OptionError
from bestframe_plugin.ranking.action_peaks import ActionPeaks
from bestframe_plugin.results import Pick, Picks, VideoInfo, VideoScores, warnings_of
from bestframe_plugin.search import sampling
from bestframe_plugin.search.action import EVENT_GAP_SECONDS, find_events
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.search.search import pick_frames, score_requests
from bestframe_plugin.search.shots import find_shots, plan_ahead
from bestframe_plugin.search.stretches import EVENT_SECONDS

MOMENT_SECONDS = (-2.0, 1.0)
"""The stretch around a key press. People press after the thing has happened."""

_MOST_UNASKED = 99
_MOST_EVENTS = 500
_FEWEST_OF_A_MATCH = 3  # events; one or two doubtful ones must not rule out every other frame
_EVENTFUL_SHARE = 0.25  # of the usual count; with no more events than that, markers still cover the video evenly
_SQUARED_COUNT_PER_SECOND = 0.7
_COVERING_GAP = 0.25  # of a stretch, so that two picks do not meet at its border
_MOST_STRETCHES = 10_000


def mark_stretches(
    scorer: VideoScorer, stretches: Sequence[Ints], count: int | None, min_gap_seconds: float | None = None
) -> list[Picks | None]:
    """The picks of each set of frames, or None where it holds only flawed frames.

    Without a count it grows with the root of the length, from 3 in ten seconds to 50 in an hour. Without a gap
    either, the picks cover the frames evenly. Where the action has more peaks than that, each of them is picked.
    """
    peaks = _events(scorer, sampling.joined(stretches))
    requests = [_request(scorer.video, frames, count, min_gap_seconds, peaks) for frames in stretches]
    return _answers(scorer, requests, says_if_fewer=bool(count))


def mark_every(scorer: VideoScorer, request: Request, seconds: Fraction) -> Picks:
    """The best frame of each stretch of the video that has an unflawed one, ranked by score."""
    video, frames = scorer.video, request.frames
    numbers = np.floor(video.seconds()[frames] / float(seconds) + 1e-9)
    stretches = np.split(frames, 1 + np.flatnonzero(np.diff(numbers)))
    if len(stretches) > _MOST_STRETCHES:
        raise OptionError(
            f"That makes {len(stretches):,} intervals, and the limit is {_MOST_STRETCHES:,}. Raise --every."
        )
    requests = [replace(Request.among(video, own, 1), adjustments=request.adjustments) for own in stretches]
    picks = _best_of_each(_answers(scorer, requests)) or pick_frames(scorer, replace(request, count=1))
    if not (left_out := len(stretches) - len(picks)):
        return picks
    note = (
        f"{left_out} of the {len(stretches)} intervals have no pick: they are blank, titles, or not what was asked for."
    )
    return replace(picks, warnings=(*picks.warnings, note))


def candidates(scorer: VideoScorer, count: int = 6, frames: Ints | None = None) -> Picks:
    """What a person is offered to choose from. That there are fewer than asked for is plain to see, so is not said."""
    request = Request.among(scorer.video, scorer.grid.scope if frames is None else frames, count)
    [scores] = score_requests(scorer, [request])
    return _however_few(request, scores)


def mark_shots(scorer: VideoScorer, frames: Ints) -> Picks | None:
    """The best frame of each shot that has an unflawed one, ranked by score."""
    store, grid = scorer.store, scorer.grid
    survey = scorer.survey(plan_ahead(frames, grid, store.seconds, scorer.engine.extractors))
    found: list[Picks | None] = []
    for shots in find_shots(store, survey.quick, grid, frames):
        found += _answers(scorer, [replace(Request.among(scorer.video, shot, 1), is_shot=True) for shot in shots])
    return _best_of_each(found)


def moment_frames(video: VideoInfo, moment: times.Time) -> Ints:
    """The frames around a key press. One just after the end still has the last frames around it."""
    seconds, now = video.seconds(), float(times.position_seconds(moment, video))
    first, last = np.searchsorted(seconds, np.add(now, MOMENT_SECONDS), "right").tolist()
    if now + MOMENT_SECONDS[0] > video.duration_seconds or not last:
        return np.arange(0)
    return np.arange(max(first - 1, 0), last)


def ranked(picks: Sequence[Pick]) -> tuple[Pick, ...]:
    return tuple(replace(pick, rank=rank) for rank, pick in enumerate(sorted(picks, key=lambda p: -p.score), 1))


def with_events(scorer: VideoScorer, request: Request) -> Request:
    """Knowing the peaks of the action in all of its frames. Otherwise a long video's are sought only here and there."""
    events = _events(scorer, request.frames).best_among(request.frames, 2 * request.count)
    return _about_events(scorer.video, request, events)


def _events(scorer: VideoScorer, frames: Ints) -> ActionPeaks:
    grid = scorer.grid
    ahead = plan_ahead(frames, grid, scorer.store.seconds, scorer.engine.extractors) if grid.is_passed else {}
    ranker = scorer.survey(ahead, frames).final
    extractors = scorer.engine.extractors
    return find_events(scorer.store, ranker.model, ranker.baseline, frames, grid.scope, extractors, scorer.budget)


def _about_events(video: VideoInfo, request: Request, events: Ints) -> Request:
    """Where there are enough of them, nothing else may be picked, however fine a face in the crowd is."""
    if len(events) < max(request.count, _FEWEST_OF_A_MATCH):
        return replace(request, events=events)
    around = sampling.within(request.frames, video.seconds(), events, EVENT_SECONDS)
    return replace(request, events=events, frames=around)


def _request(
    video: VideoInfo, frames: Ints, count: int | None, min_gap_seconds: float | None, peaks: ActionPeaks
) -> Request:
    seconds = float(len(frames) / video.rate)
    usual = min(max(round(math.sqrt(_SQUARED_COUNT_PER_SECOND * seconds)), 1), _MOST_UNASKED)
    events = peaks.best_among(frames, 2 * count if count else _MOST_EVENTS)
    request = _about_events(video, Request.among(video, frames, count or max(usual, len(events))), events)
    if min_gap_seconds is not None:
        return replace(request, min_gap_seconds=min_gap_seconds)
    if count:
        return request
    if len(events) > usual * _EVENTFUL_SHARE:
        return replace(request, min_gap_seconds=min(request.min_gap_seconds, EVENT_GAP_SECONDS))
    return replace(request, covers=True, min_gap_seconds=_COVERING_GAP * seconds / usual)


def _answers(scorer: VideoScorer, requests: Sequence[Request], says_if_fewer: bool = False) -> list[Picks | None]:
    found: list[Picks | None] = []
    for request, scores in zip(requests, score_requests(scorer, requests), strict=True):
        if request.eligible(scores.frames).flaw.all():
            found.append(None)
        else:
            found.append(request.answer(scores) if says_if_fewer else _however_few(request, scores))
    return found


def _however_few(request: Request, scores: VideoScores) -> Picks:
    """Without the warning that there are fewer than were asked for."""
    return replace(request.answer(scores), warnings=replace(request, count=1).answer(scores).warnings)


def _best_of_each(answers: Sequence[Picks | None]) -> Picks | None:
    if not (found := list(filter(None, answers))):
        return None
    return replace(found[0], picks=ranked([picks[0] for picks in found]), warnings=warnings_of(found))
