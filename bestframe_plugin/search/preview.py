"""Choosing the frames of a short preview: a moment around each pick."""

from fractions import Fraction

import numpy as np

from bestframe_plugin.arrays import Ints
from bestframe_plugin.ranking.shots import Appearance, shot_numbers
from bestframe_plugin.ranking.transitions import is_flat
from bestframe_plugin.results import Flaw, Picks
from bestframe_plugin.search import scanning
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.search.shots import in_transition

_LEAD_SHARE = 0.6  # of each moment comes before its peak, which needs its run-up


def preview_frames(scorer: VideoScorer, picks: Picks, allowed: Ints, seconds_each: float, rate: Fraction) -> list[int]:
    """In order, at a steady rate. A moment stays inside its pick's shot, and clear of fades and cards."""
    seconds, chosen, shown_until = scorer.store.seconds, [], -np.inf
    reach = max(round(seconds_each * rate), 1)
    for pick in sorted(picks, key=lambda pick: pick.frame_index):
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
        first = max(first, min(-int(_LEAD_SHARE * reach), end - reach))
        kept = (steps >= first) & (steps < min(end, first + reach))
        chosen += around[kept].tolist()
        shown_until = times[kept][-1]
    return chosen


def _appearance(scorer: VideoScorer, frames: Ints) -> Appearance:
    """By the scan alone. A title, which takes a network to see, is a shot of its own."""
    scan = scanning.segments_around(scorer.store, frames, scorer.grid.scope).scan
    mixed = in_transition(scan, frames, scorer.survey().quick)
    own = scan.take(np.isin(scan.frame_index, frames))
    is_blank, is_damaged = is_flat(own["scan"]["signature"]), own["scan"]["damaged"]
    flaws = is_blank * Flaw.BLANK, is_damaged * Flaw.DAMAGED, np.isin(own.frame_index, mixed) * Flaw.TRANSITION
    return Appearance.of(own, np.max(flaws, 0))
