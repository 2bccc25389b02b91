"""Several files that are read one after the other, as if they were one."""

import io
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.video.io.cursor import Cursor


class JoinedFiles:
    """It holds none of them open, so any thread may read."""

    def __init__(self, parts: Sequence[Path]) -> None:
        self._parts = [part.absolute() for part in parts]
        try:
            self._starts = [0, *accumulate(part.stat().st_size for part in parts)]
        except OSError as error:
            raise DecodeError(f"A part of the video cannot be read: {error.strerror}.") from error
        self.size = self._starts[-1]
        self.failure: DecodeError | None = None

    def open(self) -> io.RawIOBase:
        """With a position of its own."""
        return Cursor(self)

    def read(self, start: int, length: int) -> bytes:
        """It stops at the end of a part."""
        if start >= self.size:
            return b""
        number = bisect_right(self._starts, start) - 1
        try:
            with self._parts[number].open("rb", 0) as file:
                file.seek(start - self._starts[number])
                return file.read(min(length, self._starts[number + 1] - start))
        except OSError as error:
            raise DecodeError(f"{self._parts[number].name!r} cannot be read: {error.strerror}.") from error
