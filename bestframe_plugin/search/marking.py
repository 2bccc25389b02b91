"""Choosing the frames to mark: as many as a stretch deserves, one for each shot, or one around a moment."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bestframe_plugin import times
from bestframe_plugin.arrays import Ints
from bestframe_plugin.features.store import plan_for
from bestframe_plugin.ranking.shots import Appearance, shot_numbers
from bestframe_plugin.results import Flaw, Pick, Picks, VideoInfo
from bestframe_plugin.search import sampling
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.search.search import score_requests

MOMENT_SECONDS = (-2.0, 1.0)
"""The stretch around a key press. People press after the thing has happened."""

_MOST_UNASKED = 99
_SQUARED_COUNT_PER_SECOND = 0.7
_CHUNK_FRAMES = 4096
_LEAST_PEAK = 0.6  # of score, which is about the video's usual frame
_FEWEST_SHOT_FRAMES = 2  # a single frame is a flash


def mark_stretches(scorer: VideoScorer, stretches: Sequence[Ints], count: int | None) -> list[Picks | None]:
    """The picks of each set of frames, or None where it holds only flawed frames.

    Without a count it grows with the root of the length, from 3 in ten seconds to 50 in an hour, and is cut short
    where the peaks run out.
    """
    video = scorer.video
    requests = [Request.among(video, frames, count or _suitable_count(video, frames)) for frames in stretches]
    found: list[Picks | None] = []
    for request, scores in zip(requests, score_requests(scorer, requests), strict=True):
        if scores.frames.flaw[np.isin(scores.frames.frame_index, request.frames)].all():
            found.append(None)
        elif count:
            found.append(request.answer(scores))
        else:
            picks = request.answer(scores)
            peaks = tuple(pick for pick in picks if pick.rank == 1 or pick.score >= _LEAST_PEAK)
            found.append(replace(picks, picks=peaks, warnings=replace(request, count=1).answer(scores).warnings))
    return found


def candidates(scorer: VideoScorer, count: int = 6, frames: Ints | None = None) -> Picks:
    """What a person is offered to choose from. That there are fewer than asked for is plain to see, so is not said."""
    request = Request.among(scorer.video, scorer.grid.scope if frames is None else frames, count)
    [scores] = score_requests(scorer, [request])
    return replace(request.answer(scores), warnings=replace(request, count=1).answer(scores).warnings)


def mark_shots(scorer: VideoScorer, frames: Ints) -> Picks | None:
    """The best frame of each shot that has an unflawed one, ranked by score."""
    shots = _shots(scorer, frames)
    found = [picks for picks in mark_stretches(scorer, shots, 1) if picks]
    if not found:
        return None
    warnings = tuple(dict.fromkeys(warning for picks in found for warning in picks.warnings))
    return replace(found[0], picks=ranked([picks[0] for picks in found]), warnings=warnings)


def moment_frames(video: VideoInfo, moment: times.Time) -> Ints:
    """The frames around a key press. One just after the end still has the last frames around it."""
    seconds, now = video.seconds(), float(times.position_seconds(moment, video))
    first, last = np.searchsorted(seconds, np.add(now, MOMENT_SECONDS), "right").tolist()
    if now + MOMENT_SECONDS[0] > video.duration_seconds or not last:
        return np.arange(0)
    return np.arange(max(first - 1, 0), last)


def ranked(picks: Sequence[Pick]) -> tuple[Pick, ...]:
    return tuple(replace(pick, rank=rank) for rank, pick in enumerate(sorted(picks, key=lambda p: -p.score), 1))


def _suitable_count(video: VideoInfo, frames: Ints) -> int:
    return min(max(round(math.sqrt(_SQUARED_COUNT_PER_SECOND * len(frames) / video.rate)), 1), _MOST_UNASKED)


def _shots(scorer: VideoScorer, frames: Ints) -> list[Ints]:
    """Cuts show in every frame's statistics. Dissolves show only in full scores, which a few frames a second get."""
    store = scorer.store
    sampled = np.intersect1d(sampling.lattice(store.seconds), frames)
    store.prefetch(plan_for(frames, ()) | plan_for(sampled, scorer.engine.extractors), "Finding shots")
    scored = scorer.score(sampled, "Scoring", quick=True)
    # With a dissolve's frames left out, the shots on its two sides meet, and are parted only if they differ.
    mixed = scored.frame_index[scored.flaw == Flaw.TRANSITION]
    kept = np.setdiff1d(frames, sampling.within(frames, store.seconds, mixed, sampling.LATTICE_SECONDS / 2))
    chunks = map(store.read, np.array_split(kept, len(kept) // _CHUNK_FRAMES + 1))
    parts = [Appearance.of(features, np.full(len(features), Flaw.NONE)) for features in chunks]
    whole = Appearance(*map(np.concatenate, zip(*parts, strict=True)))
    shots = np.split(whole.frame_index, 1 + np.flatnonzero(np.diff(shot_numbers(whole))))
    return [shot for shot in shots if len(shot) >= min(_FEWEST_SHOT_FRAMES, len(frames))]
