"""A pick's alternates: the best frames beside it, for someone who wants the same moment a little earlier or later."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Mask
from bestframe_plugin.ranking.rank import Adjustment
from bestframe_plugin.ranking.shots import likeness
from bestframe_plugin.results import Flaw, FrameScores, Pick, Picks
from bestframe_plugin.search import sampling, scanning
from bestframe_plugin.search.request import NEAR_SECONDS, pick_of
from bestframe_plugin.search.scorer import VideoScorer

_STEPS = 7  # frames tried to each side. At 30 a second that is every other one
_LEAST_GAP_SECONDS = 0.15  # closer frames look the same to a viewer, unless something moves fast
_FAST_LIKENESS = 0.7  # below this, it does
_LEAST_SHARE = 0.7  # of the pick's score; a poorer frame is no choice
_FEWER = "Found fewer alternates than were asked for: the other frames nearby are flawed, poor or too alike."


def with_alternates(
    scorer: VideoScorer, picks: Picks, count: int, allowed: Ints, adjustments: Sequence[Adjustment] = ()
) -> Picks:
    """Each pick with up to `count` of the sorted `allowed` frames, best first. They share one pass of the decoder.

    No frame is offered twice: where two picks lie close, the earlier in `picks` has the first choice.
    """
    if not (count and picks):
        return picks
    tried = [_tried(pick.frame_index, allowed, scorer.store.seconds) for pick in picks]
    scored = scorer.score_all(sampling.joined(tried), adjustments).frames
    taken = [pick.frame_index for pick in picks]
    found = []
    for pick, frames in zip(picks, tried, strict=True):
        near = scored.take(np.isin(scored.frame_index, frames))
        own = int(np.searchsorted(near.frame_index, pick.frame_index))
        offered = _in_same_shot(scorer, near, own) & ~np.isin(near.frame_index, taken)
        rows = choose_alternates(near, scorer.store.seconds[near.frame_index], own, offered, count)
        alternates: tuple[Pick, ...] = tuple(pick_of(picks.video, near, row, n) for n, row in enumerate(rows, 1))
        taken += [one.frame_index for one in alternates]
        found.append(replace(pick, alternates=alternates))
    are_fewer = any(len(pick.alternates) < count for pick in found)
    return replace(picks, picks=tuple(found), warnings=(*picks.warnings, _FEWER) if are_fewer else picks.warnings)


def choose_alternates(near: FrameScores, seconds: Floats, own: int, offered: Mask, count: int) -> list[int]:
    """Rows, best first, that show neither the picture of row `own` nor each other's. `seconds` is each row's time."""
    usable = offered & near.matches & (near.flaw == Flaw.NONE) & ~near.blink
    usable &= near.score >= _LEAST_SHARE * near.score[own]
    chosen = [own]
    while len(chosen) <= count:
        alike = likeness(near, chosen[-1])
        is_apart = np.abs(seconds - seconds[chosen[-1]]) >= _LEAST_GAP_SECONDS
        usable &= alike < np.where(is_apart, 1, _FAST_LIKENESS)
        if not usable.any():
            break
        chosen.append(int(np.where(usable, near.score, -np.inf).argmax()))
    return chosen[1:]


def _tried(frame: int, allowed: Ints, seconds: Floats) -> Ints:
    """The frame, and some that are spread evenly over its reach to each side."""
    near = sampling.within(allowed, seconds, np.array([frame]), NEAR_SECONDS)
    tried = [np.array([frame])]
    for side in (near[near < frame][::-1], near[near > frame]):
        step = max(round(len(side) / _STEPS), 1)
        tried.append(side[step - 1 :: step])
    return sampling.joined(tried)


def _in_same_shot(scorer: VideoScorer, near: FrameScores, own: int) -> Mask:
    """With no cut, dissolve or blank between it and row `own`."""
    segments = scanning.segments_around(scorer.store, near.frame_index, scorer.grid.scope)
    shots = segments.shot[segments.rows_of(near.frame_index)]
    breaks = np.cumsum(np.isin(near.flaw, (Flaw.TRANSITION, Flaw.BLANK)))
    return np.asarray((shots == shots[own]) & (breaks == breaks[own]))
