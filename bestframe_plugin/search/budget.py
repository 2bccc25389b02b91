"""Sharing out a limit on time among the stages of a search."""

import math
import time

_FIXED_SECONDS = 0.7  # for starting up, and for saving the still


class Budget:
    """Counts from when it is made. Without a limit it never runs out."""

    def __init__(self) -> None:
        self._began, self._seconds, self._share = time.monotonic(), math.inf, 1.0
        self.ran_out = False

    @property
    def is_limited(self) -> bool:
        return self._seconds < math.inf

    def limit(self, seconds: float) -> None:
        self._seconds = max(seconds - _FIXED_SECONDS, 0)

    def allow(self, share: float) -> None:
        """Work may go on until this share of the time has passed."""
        self._share = share

    def is_spent(self) -> bool:
        spent = time.monotonic() - self._began > self._share * self._seconds
        self.ran_out |= spent
        return spent
