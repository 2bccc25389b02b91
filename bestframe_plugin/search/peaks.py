"""Choosing the best frames that are apart in time and unlike each other."""

import numpy as np

from bestframe_plugin.arrays import NO_FRAMES, Floats, Ints, Mask
from bestframe_plugin.ranking.action_peaks import KINDS as ACTION_KINDS
from bestframe_plugin.ranking.shots import likeness, near_repeats, shot_numbers
from bestframe_plugin.results import Flaw, FrameScores

# The shares of its score that a later pick loses for being like those already made, and for sharing their shot.
_VARIETY_COSTS = (0.5, 0.3)
_DISTINCT_VARIETY_COSTS = (0.15, 0.08)  # with near-repeats ruled out, more would only bring in logos and adverts
_POOR_SCORE = 0.3  # about a whole rating step below the video's typical frame; poorer frames are no padding
_SLOPE_COST = 0.05  # for lying on the side of a peak, where the frame next to it is better
_LEAST_DROP = 0.05  # of score; a smaller dip is a tremor within one expression
_POOR_SHARE = 0.9  # of the best score, where even that is poor


def choose(
    frames: FrameScores,
    seconds: Floats,
    count: int,
    min_gap_seconds: float,
    among: Mask | bool = True,
    *,
    distinct: bool = False,
    stretches: Ints | None = None,
    events: Ints = NO_FRAMES,
) -> list[int]:
    """Up to `count` rows, best first: the top score, then rows in the mask `among`. `seconds` is each row's time.

    No picture comes twice but for a peak of the action, and with `distinct` no near-repeat does.
    No two share a number in `stretches`. A frame among `events` may be poor, or show a blink.
    """
    score, best = frames.score, int(frames.score.argmax())
    likeness_cost, same_shot_cost = _DISTINCT_VARIETY_COSTS if distinct else _VARIETY_COSTS
    flaw = frames.flaw[best]
    allowed = (frames.flaw == flaw) & (frames.blink == frames.blink[best]) & (flaw < Flaw.BARS) & among
    if flaw == Flaw.NONE and not frames.blink[best]:
        allowed &= score >= min(_POOR_SCORE, _POOR_SHARE * score[best])
    is_event = np.isin(frames.frame_index, events) & (frames.flaw == Flaw.NONE)
    allowed |= is_event & among
    shots = shot_numbers(frames)
    value = score * (1 - _SLOPE_COST * ~is_peak(frames))
    sameness = np.zeros(len(frames))
    may_be_alike = (is_event | np.isin(frames.moment_kind, ACTION_KINDS)) & (not distinct)  # as a rally's strokes are
    chosen = [best]
    while len(chosen) < count:
        last = chosen[-1]
        alike = likeness(frames, last)
        allowed &= ((alike < 1) | may_be_alike) & (np.abs(seconds - seconds[last]) >= min_gap_seconds - 1e-9)
        allowed &= ~near_repeats(frames, last) if distinct else True
        allowed &= True if stretches is None else stretches != stretches[last]
        if not allowed.any():
            break
        sameness = np.maximum(sameness, likeness_cost * alike + same_shot_cost * (shots == shots[last]))
        sameness[may_be_alike] = 0
        chosen.append(int(np.where(allowed, value * (1 - sameness), -np.inf).argmax()))
    return sorted(chosen, key=lambda row: -score[row])


def best_apart(frames: FrameScores, seconds: Floats, count: int, gap_seconds: float) -> Ints:
    """Up to `count` of the best frames, in order of time. `seconds` is the time of each frame of the video."""
    rows = choose(frames, seconds[frames.frame_index], count, gap_seconds) if len(frames) and count else []
    return np.sort(frames.frame_index[rows])


def prominent_peaks(score: Floats, least_drop: float = _LEAST_DROP) -> Mask:
    """A mask of the maxima that are parted from each other by a fall and a rise of more than `least_drop`."""
    peaks, values = np.zeros(len(score), bool), score.tolist()
    extreme, rising = 0, True
    for row, value in enumerate(values):
        gain = (value - values[extreme]) * (1 if rising else -1)
        if gain > 0:
            extreme = row
        elif gain < -least_drop:
            peaks[extreme] |= rising
            extreme, rising = row, not rising
    peaks[extreme] |= rising
    return peaks


def is_peak(frames: FrameScores) -> Mask:
    """Whether each row scores at least as high as the frames just before and after it, where those were scored."""
    rise = np.where(np.diff(frames.frame_index) == 1, np.diff(frames.score), 0)
    return np.asarray((np.append(0, rise) >= 0) & (np.append(rise, 0) <= 0))
