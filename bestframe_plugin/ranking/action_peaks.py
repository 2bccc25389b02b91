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

REASON = "peak of the action"

# Rating steps, by the peak's logit. A doubtful peak beats an ordinary picture, and only a sure one a fine one.
_GAIN = (-2.6, -1.5, 0.6, 1.5, 4.3), (0.0, 0.35, 0.55, 1.6, 3.0)
_NAMED_LOGIT = -0.3  # from here on a peak is a moment

LEAST_LOGIT = -2.2
"""A lower peak of the network's curve counts for nothing, and is not worth decoding for."""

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

    @classmethod
    def none(cls) -> Self:
        return cls(NO_FRAMES, np.zeros(0), np.zeros(0), np.zeros(0, str), np.zeros((0, 2)))

    def take(self, rows: Ints | Mask) -> Self:
        return type(self)(*(column[rows] for column in self))  # type: ignore[arg-type]

    def best_among(self, frames: Ints, count: int, spares: int = 0) -> Ints:
        """The frames of the surest that lie on any of these, in order of time. Spares must be nearly as sure."""
        own = self.take(np.isin(self.frame_index, frames))
        best = own.take(np.argsort(-own.logit, kind="stable")[: count + spares])
        return np.sort(best.frame_index[best.logit >= best.logit[:count].min(initial=np.inf) - _NEARLY_AS_SURE])

    def at(self, seconds: Floats, support: Floats) -> tuple[Moments, Floats]:
        """For frames at these times: the moments whose peaks they show, and the rating steps that they gain."""
        nearest = self.take(nearest_rows(self.seconds, seconds))
        reach = np.where(nearest.kind == "hold", _HOLD_REACH_SECONDS, _REACH_SECONDS)
        nearness = np.maximum(1 - np.square((seconds - nearest.seconds) / reach), 0)
        logit = nearest.logit + support
        moments = Moments(nearest.kind, nearest.span).only((logit >= _NAMED_LOGIT) & (nearness >= _NAMED_NEARNESS))
        return moments, np.interp(logit, *_GAIN) * nearness
