"""Several files that are read one after the other, as if they were one."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from bestframe_plugin.errors import DecodeError, os_errors_as
from bestframe_plugin.video.io.cursor import Ranged


class JoinedFiles(Ranged):
    """It holds none of them open, so any thread may read."""

    def __init__(self, parts: Sequence[Path]) -> None:
        self._parts = [part.absolute() for part in parts]
        with os_errors_as(DecodeError, "A part of the video cannot be read"):
            self._starts = [0, *accumulate(part.stat().st_size for part in parts)]
        self.size = self._starts[-1]

    def read(self, start: int, length: int) -> bytes:
        """It stops at the end of a part."""
        if start >= self.size:
            return b""
        number = bisect_right(self._starts, start) - 1
        part = self._parts[number]
        with os_errors_as(DecodeError, f"{part.name!r} cannot be read"), part.open("rb", 0) as file:
            file.seek(start - self._starts[number])
            return file.read(min(length, self._starts[number + 1] - start))
