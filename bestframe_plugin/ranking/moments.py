"""Which frames are the peak of a moment, and how long that moment lasts."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bestframe_plugin.arrays import Floats, Mask

_KIND = "U9"


class Moments(NamedTuple):
    """A row for each of some frames."""

    kind: NDArray[np.str_]  # a MomentKind, or empty where the frame is no peak
    seconds: Floats  # (frames, 2): when the moment starts and ends

    @classmethod
    def none(cls, count: int) -> Self:
        return cls(np.full(count, "", _KIND), np.zeros((count, 2)))

    @property
    def is_peak(self) -> Mask:
        return np.asarray(self.kind != "")

    def only(self, rows: Mask) -> Self:
        return type(self)(np.where(rows, self.kind, ""), np.where(rows[:, None], self.seconds, 0))

    def otherwise(self, others: "Moments") -> Self:
        """Its own, and those of `others` in the rows where it has none."""
        own = self.is_peak
        return type(self)(np.where(own, self.kind, others.kind), np.where(own[:, None], self.seconds, others.seconds))
