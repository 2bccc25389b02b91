"""Choosing the frames to mark: as many as a stretch deserves, one for each shot, or one around a moment."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from bestframe_plugin import times
from bestframe_plugin.pipeline.analysis import Analysis
from bestframe_plugin.pipeline.modes import score_requests
from bestframe_plugin.pipeline.request import Request
from bestframe_plugin.results import Array, Flaw, FrameScores, Mode, Pick, Picks, VideoInfo
from bestframe_plugin.scoring.scorer import Verdict, tabulate
from bestframe_plugin.selection import grid
from bestframe_plugin.selection.shots import shot_numbers

MOMENT_SECONDS = (-2.0, 1.0)
"""The stretch around a key press. People press after the thing has happened."""

_MOST_UNASKED = 99
_LEAST_PEAK = 0.6  # of score, which is about the video's usual frame
_FEWEST_SHOT_FRAMES = 2  # a single frame is a flash


def mark_stretches(analysis: Analysis, stretches: Sequence[Array], count: int | None, mode: Mode) -> list[Picks | None]:
    """The picks of each set of frames, or None where it holds only flawed frames.

    Without a count it grows with the root of the length, from 3 in ten seconds to 50 in an hour, and is cut short
    where the peaks run out.
    """
    video = analysis.video.info
    requests = [Request.among(video, frames, count or _suitable_count(video, frames)) for frames in stretches]
    found: list[Picks | None] = []
    for request, scores in zip(requests, score_requests(analysis, requests, mode), strict=True):
        if not (scores.frames.flaw[np.isin(scores.frames.frame_index, request.frames)] == Flaw.NONE).any():
            found.append(None)
        elif count:
            found.append(request.answer(scores))
        else:
            picks = request.answer(scores)
            peaks = tuple(pick for pick in picks if pick.rank == 1 or pick.score >= _LEAST_PEAK)
            found.append(replace(picks, picks=peaks, warnings=replace(request, count=1).answer(scores).warnings))
    return found


def candidates(analysis: Analysis, count: int = 6, mode: Mode = "best", frames: Array | None = None) -> Picks:
    """What a person is offered to choose from. That there are fewer than asked for is plain to see, so is not said."""
    request = Request.among(analysis.video.info, analysis.scope if frames is None else frames, count)
    [scores] = score_requests(analysis, [request], mode)
    return replace(request.answer(scores), warnings=replace(request, count=1).answer(scores).warnings)


def mark_shots(analysis: Analysis, frames: Array, mode: Mode) -> Picks | None:
    """The best frame of each shot that has a sound one, ranked by score."""
    shots = _shots(analysis, frames)
    found = [picks for picks in mark_stretches(analysis, shots, 1, mode) if picks]
    if not found:
        return None
    warnings = tuple(dict.fromkeys(warning for picks in found for warning in picks.warnings))
    return replace(found[0], picks=ranked([picks[0] for picks in found]), warnings=warnings)


def moment_frames(video: VideoInfo, moment: times.Time) -> Array:
    """The frames around a key press. One just after the end still has the last frames around it."""
    seconds, now = video.seconds(), float(times.position_seconds(moment, video))
    first, last = np.searchsorted(seconds, np.add(now, MOMENT_SECONDS), "right").tolist()
    if now + MOMENT_SECONDS[0] > video.duration_seconds or not last:
        return np.arange(0)
    return np.arange(max(first - 1, 0), last)


def ranked(picks: Sequence[Pick]) -> tuple[Pick, ...]:
    return tuple(replace(pick, rank=rank) for rank, pick in enumerate(sorted(picks, key=lambda p: -p.score), 1))


def _suitable_count(video: VideoInfo, frames: Array) -> int:
    return min(max(round(math.sqrt(0.7 * len(frames) / video.rate)), 1), _MOST_UNASKED)


def _shots(analysis: Analysis, frames: Array) -> list[Array]:
    """Cuts show in a glance at every frame. Dissolves show only in full scores, which a few frames a second get."""
    seconds = analysis.seconds
    sampled = np.intersect1d(grid.lattice(seconds), frames)
    tables, stream = [tabulate([])], analysis.source.stream(set(sampled.tolist()), set(frames.tolist()))
    while batch := list(islice(stream, 256)):
        tables.append(tabulate([(n, features, Verdict(0, Flaw.NONE, False, ())) for n, features, _ in batch]))
        analysis.on_progress("Finding shots", int(np.searchsorted(frames, batch[-1].frame_index)) + 1, len(frames))
    glanced, scored = FrameScores.join(tables), analysis.score(sampled, "Scoring")
    # With a dissolve's frames left out, the shots on its two sides meet, and are parted only if they differ.
    mixed = scored.frame_index[scored.flaw == Flaw.TRANSITION]
    if len(mixed):
        near = grid.within(glanced.frame_index, seconds, mixed, grid.LATTICE_SECONDS / 2)
        glanced = glanced.take(~np.isin(glanced.frame_index, near))
    shots = np.split(glanced.frame_index, 1 + np.flatnonzero(np.diff(shot_numbers(glanced))))
    return [shot for shot in shots if len(shot) >= min(_FEWEST_SHOT_FRAMES, len(frames))]
