"""Choosing the frames of a short preview: each pick's moment, or a second or so around the pick."""

from fractions import Fraction

import numpy as np

from bestframe_plugin.arrays import Ints
from bestframe_plugin.ranking.shots import Appearance, shot_numbers
from bestframe_plugin.ranking.transitions import is_flat
from bestframe_plugin.results import Flaw, Pick, Picks
from bestframe_plugin.search import scanning
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.search.shots import in_transition

USUAL_SECONDS = 1.2  # of a part whose pick has no moment
_HANDLE_SECONDS = 0.4  # before a moment's start, and after its end
_MOST_SECONDS = 4.0  # of a long moment, such as a fit of laughter
_LEAD_SHARE = 0.6  # of a part without a moment comes before its pick, which needs its run-up


def preview_frames(
    scorer: VideoScorer, picks: Picks, allowed: Ints, seconds_each: float | None, rate: Fraction
) -> list[int]:
    """In order, at a steady rate. A part stays inside its pick's shot, and clear of fades and cards."""
    seconds, chosen, shown_until = scorer.store.seconds, [], -np.inf
    for pick in sorted(picks, key=lambda pick: pick.frame_index):
        length, lead_share = _extent(pick, seconds_each)
        reach = max(round(length * rate), 1)
        peak, steps = seconds[pick.frame_index], np.arange(-reach + 1, reach)
        times = peak + steps / float(rate)
        around = np.searchsorted(seconds, times + 1e-4, "right") - 1
        usable = np.isin(around, allowed) & (times > shown_until) & (times < float(picks.video.duration_seconds))
        scored = _appearance(scorer, np.unique(around[usable | (steps == 0)]))
        own = np.searchsorted(scored.frame_index, pick.frame_index)
        shots = shot_numbers(scored, dense=True)
        usable &= np.isin(around, scored.frame_index[(shots == shots[own]) & (scored.flaw <= scored.flaw[own])])
        if not usable[steps == 0].all():
            continue
        first = steps[~usable & (steps < 0)].max(initial=-reach) + 1
        end = steps[~usable & (steps > 0)].min(initial=reach)
        first = max(first, min(-int(lead_share * reach), end - reach))
        kept = (steps >= first) & (steps < min(end, first + reach))
        chosen += around[kept].tolist()
        shown_until = times[kept][-1]
    return chosen


def _extent(pick: Pick, seconds: float | None) -> tuple[float, float]:
    """A part's length, which is `seconds` if that is given, and the share of it that comes before the pick."""
    if not (moment := pick.moment):
        return seconds or USUAL_SECONDS, _LEAD_SHARE
    before = float(pick.time_seconds - moment.start_seconds) + _HANDLE_SECONDS
    after = float(moment.end_seconds - pick.time_seconds) + _HANDLE_SECONDS
    return seconds or min(before + after, _MOST_SECONDS), before / (before + after)


def _appearance(scorer: VideoScorer, frames: Ints) -> Appearance:
    """By the scan alone. A title, which takes a network to see, is a shot of its own."""
    scan = scanning.segments_around(scorer.store, frames, scorer.grid.scope).scan
    mixed = in_transition(scan, frames, scorer.survey().quick)
    own = scan.take(np.isin(scan.frame_index, frames))
    is_blank, is_damaged = is_flat(own["scan"]["signature"]), own["scan"]["damaged"]
    flaws = is_blank * Flaw.BLANK, is_damaged * Flaw.DAMAGED, np.isin(own.frame_index, mixed) * Flaw.TRANSITION
    return Appearance.of(own, np.max(flaws, 0))
