"""Mending timestamps and finding the frame rate: pure functions on arrays of ticks."""

from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from bestframe_plugin.arrays import Ints

NO_TIME = np.iinfo(np.int64).min
# In a broadcast stream a longer gap is a clock reset, not a held frame. The ffmpeg program draws the same line.
CLOCK_JUMP_SECONDS = 10
_STANDARD_RATES = [Fraction(rate) for rate in (10, 12, 15, 20, 24, 25, 30, 48, 50, 60, 90, 100, 120, 240)]
_STANDARD_RATES += [Fraction(rate * 1000, 1001) for rate in (24, 30, 48, 60, 120, 240)]


def stitch_clock_jumps(pts: Ints, dts: Ints, time_base: Fraction) -> Ints:
    """Presentation times, in packet order, with each piece of a joined recording moved to follow the last."""
    steps = np.diff(dts)
    jumps = np.flatnonzero((steps < 0) | (steps > CLOCK_JUMP_SECONDS / float(time_base))) + 1
    if not len(jumps):
        return pts
    frame_ticks = int(np.median(steps[steps > 0])) if (steps > 0).any() else 1
    pieces = np.split(pts, jumps)
    for later in range(1, len(pieces)):
        pieces[later] = pieces[later] - pieces[later].min() + pieces[later - 1].max() + frame_ticks
    return np.concatenate(pieces)


def fill_gaps(ticks: Ints, frame_ticks: float) -> Ints:
    """Times in display order, with each missing one placed between its neighbours or a frame beyond them."""
    known = np.flatnonzero(ticks != NO_TIME)
    if len(known) == len(ticks):
        return ticks
    steady = np.arange(len(ticks)) * frame_ticks
    drift = np.interp(np.arange(len(ticks)), known, ticks[known] - steady[known]) if len(known) else 0
    return np.asarray(np.rint(steady + drift), np.int64)


def find_rate(ticks: Ints, time_base: Fraction, claimed: Iterable[Fraction]) -> tuple[Fraction, bool]:
    """The frame rate, and whether it varies. The header's claims count only where the timestamps bear them out."""
    claims = [rate for rate in claimed if rate <= 1000]
    steps = np.diff(ticks)
    if not (steps > 0).any():
        return next(iter(claims), Fraction(25)), False
    seconds = ticks * float(time_base)

    def timing_error(rate: Fraction) -> float:
        return float(np.abs(seconds - np.arange(len(ticks)) / float(rate)).max())

    standard_claims = [claim for claim in claims if claim in _STANDARD_RATES]
    mean = ((len(ticks) - 1) / (int(ticks[-1]) * time_base)).limit_denominator(1001)
    for rate in filter(None, [*standard_claims, min(_STANDARD_RATES, key=timing_error), *claims, mean]):
        if timing_error(rate) <= min(
            0.25 / rate, 1.01 * max(float(time_base), 0.001)
        ):  # Matroska keeps only milliseconds
            return rate, False
    median = np.quantile(steps[steps > 0], 0.5, method="lower")
    usual = 1 / (float(steps[np.abs(steps - median) <= median / 10].mean()) * float(time_base))
    for rate in [*standard_claims, min(_STANDARD_RATES, key=lambda rate: abs(rate - usual))]:
        if abs(rate / usual - 1) < 0.02:
            return rate, True
    return Fraction(usual).limit_denominator(1001) or Fraction(1, 1000), True
