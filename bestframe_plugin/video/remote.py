"""A video at an http(s) address, read with range requests. Each part is fetched once, into a temporary file."""

import io
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.files import CHUNK_BYTES
from bestframe_plugin.video.spool import append_chunks

if TYPE_CHECKING:
    from requests import Response

_BLOCK = 1 << 16
_MOST_BLOCKS = 128  # in one request; reading on from the last one doubles the amount up to this
_TIMEOUT_SECONDS = 30


class Remote:
    """Raises DecodeError for any failure of the server or the network."""

    def __init__(self, url: str) -> None:
        import requests

        self._url, self._session = url, requests.Session()
        self._copy = tempfile.TemporaryFile(prefix="bestframe-")  # noqa: SIM115
        self._blocks: set[int] = set()
        self._next, self._run = -1, 1
        self.failure: DecodeError | None = None
        self.skipped = range(0)  # bytes that read as zeros, unless they are here already
        try:
            with self._request(0, _BLOCK) as response:
                span = re.fullmatch(r"bytes 0-\d+/(\d+)", response.headers.get("Content-Range", ""))
                if response.status_code == 206 and not span:
                    raise DecodeError("The server does not say how long the file is. Pipe it in instead.")
                self._url, self._version = response.url, response.headers.get("ETag")
                got = append_chunks(self._copy, response.iter_content(CHUNK_BYTES))  # all, where ranges are not served
            self.size = int(span[1]) if span else got
            self._blocks.update(range(-(-got // _BLOCK) if got == self.size else got // _BLOCK))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._session.close()
        self._copy.close()

    def open(self) -> io.RawIOBase:
        return _Cursor(self)

    def read(self, start: int, length: int) -> bytes:
        """Up to `length` bytes, and at least one unless the file has ended."""
        block, length = start // _BLOCK, min(length, _BLOCK - start % _BLOCK, self.size - start)
        if length <= 0:
            return b""
        if block not in self._blocks:
            if start in self.skipped:
                return bytes(min(length, self.skipped.stop - start))
            self._fetch(block)
        self._copy.seek(start)
        return self._copy.read(length)

    def _fetch(self, first: int) -> None:
        self._run = min(2 * self._run, _MOST_BLOCKS) if first == self._next else 1
        self._next = next((n for n in range(first, first + self._run) if n in self._blocks), first + self._run)
        position, end = first * _BLOCK, min(self._next * _BLOCK, self.size)
        while position < end:  # a server may send less than was asked for
            with self._request(position, end) as response:
                fits = re.fullmatch(rf"bytes {position}-\d+/{self.size}", response.headers.get("Content-Range", ""))
                self._copy.seek(position)
                same = fits and response.headers.get("ETag") == self._version
                if not same or not (got := append_chunks(self._copy, response.iter_content(CHUNK_BYTES))):
                    raise DecodeError("The file changed on the server while it was being read. Try again.")
            position += got
        self._blocks.update(range(first, self._next))

    @contextmanager
    def _request(self, start: int, end: int) -> Iterator["Response"]:
        import requests

        headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        try:
            with self._session.get(self._url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
                if not response.ok:
                    raise DecodeError(f"The server answered {response.status_code} {response.reason}.")
                yield response
        except requests.RequestException as error:  # its text repeats the address, which may hold a secret
            raise DecodeError(f"The address cannot be read ({type(error).__name__}).") from error


class _Cursor(io.RawIOBase):
    def __init__(self, remote: Remote) -> None:
        self._remote, self._position = remote, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(offset + (0, self._position, self._remote.size)[whence], 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        if self._remote.failure:  # FFmpeg tries again, and PyAV prints any error that it has no room to keep
            return b""
        try:
            data = self._remote.read(self._position, size if size >= 0 else self._remote.size)
        except DecodeError as error:
            self._remote.failure = error
            raise
        self._position += len(data)
        return data
