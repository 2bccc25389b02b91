"""A file object, as FFmpeg needs one, over anything that can give a range of its bytes."""

import io
from abc import ABC, abstractmethod

from bestframe_plugin.errors import DecodeError


class Ranged(ABC):
    size: int
    failure: DecodeError | None = None  # of the first read that failed

    @abstractmethod
    def read(self, start: int, length: int) -> bytes:
        """Up to `length` bytes, and at least one unless the file has ended."""

    def open(self) -> io.RawIOBase:
        """With a position of its own."""
        return Cursor(self)


class Cursor(io.RawIOBase):
    def __init__(self, source: Ranged) -> None:
        self._source = source
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(offset + (0, self._position, self._source.size)[whence], 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        if self._source.failure:  # FFmpeg tries again, and PyAV prints any error that it has no room to keep
            return b""
        try:
            data = self._source.read(self._position, size if size >= 0 else self._source.size)
        except DecodeError as error:
            self._source.failure = error
            raise
        self._position += len(data)
        return data
