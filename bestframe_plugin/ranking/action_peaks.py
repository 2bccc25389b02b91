"""The peaks of a video's action, and what a frame gains by lying on one."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bestframe_plugin.arrays import NO_FRAMES, Floats, Ints, Mask
from bestframe_plugin.ranking.moments import Moments
from bestframe_plugin.ranking.subject_motion import nearest_rows
from bestframe_plugin.results import MomentKind

KINDS: tuple[MomentKind, ...] = ("jump", "strike", "throw", "extension", "hold")
"""In the order of the network's outputs."""

FAST_KINDS: tuple[MomentKind, ...] = ("strike", "throw")
"""Their peak is their fastest instant, which can be heard and is often blurred. The others stand still at theirs."""

REASON = "peak of the action"

# Rating steps, by the peak's logit. A doubtful peak beats an ordinary picture, and only a sure one a fine one.
_GAIN = (-2.6, -1.5, 0.6, 1.5, 4.3), (0.0, 0.35, 0.55, 1.6, 3.0)
_MOST_FAST_GAIN = 2.0
_NAMED_LOGIT = -0.3  # from here on a peak is a moment

LEAST_LOGIT = -3.0
"""A lower peak of the network's curve counts for nothing."""

GAINING_LOGIT = -2.2
"""A lower peak gains its frame nothing, and is worth decoding for only as a marker."""

_REACH_SECONDS, _HOLD_REACH_SECONDS = 0.12, 0.4  # to each side, over which the gain falls to nothing
_NAMED_NEARNESS = 0.6
_NEARLY_AS_SURE = 1.2  # logits


class ActionPeaks(NamedTuple):
    """A row for each, in order of time."""

    frame_index: Ints
    seconds: Floats
    logit: Floats
    kind: NDArray[np.str_]
    span: Floats  # (peaks, 2): the seconds at which its moment starts and ends
    is_local: Mask  # whether what changes there is a subject, and not the whole picture

    @classmethod
    def none(cls) -> Self:
        return cls(NO_FRAMES, np.zeros(0), np.zeros(0), np.zeros(0, str), np.zeros((0, 2)), np.zeros(0, bool))

    def take(self, rows: Ints | Mask) -> Self:
        return type(self)(*(column[rows] for column in self))  # type: ignore[arg-type]

    def best_among(self, frames: Ints, count: int, spares: int = 0) -> Ints:
        """The frames of the surest that lie on any of these, in order of time. Spares must be nearly as sure."""
        own = self.take(np.isin(self.frame_index, frames))
        best = own.take(np.argsort(-own.logit, kind="stable")[: count + spares])
        return np.sort(best.frame_index[best.logit >= best.logit[:count].min(initial=np.inf) - _NEARLY_AS_SURE])

    def rules_out_dissolve(self, seconds: Floats) -> Mask:
        """For frames at these times. A plain pitch under a fixed score bar can pass for a dissolve by its looks."""
        if not len(self.seconds):
            return np.zeros(len(seconds), bool)
        nearest = self.take(nearest_rows(self.seconds, seconds))
        return np.asarray(nearest.is_local & (np.abs(seconds - nearest.seconds) <= _REACH_SECONDS))

    def at(self, seconds: Floats, support: Floats) -> tuple[Moments, Floats]:
        """For frames at these times: the moments whose peaks they show, and the rating steps that they gain."""
        nearest = self.take(nearest_rows(self.seconds, seconds))
        reach = np.where(nearest.kind == "hold", _HOLD_REACH_SECONDS, _REACH_SECONDS)
        nearness = np.maximum(1 - np.square((seconds - nearest.seconds) / reach), 0)
        nearness *= nearest.logit > GAINING_LOGIT
        logit = nearest.logit + support
        moments = Moments(nearest.kind, nearest.span).only((logit >= _NAMED_LOGIT) & (nearness >= _NAMED_NEARNESS))
        most = np.where(np.isin(nearest.kind, FAST_KINDS), _MOST_FAST_GAIN, np.inf)
        return moments, np.minimum(np.interp(logit, *_GAIN), most) * nearness
