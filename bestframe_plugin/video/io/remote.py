"""A video at an http(s) address or in a bucket, read by ranges. Each part is fetched once, into a temporary file.

Parts lie there in the order that they came, not at their places: NTFS and exFAT would write the gaps out in full.
"""

import errno
import io
import re
import tempfile
import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from bestframe_plugin.buckets import client
from bestframe_plugin.buckets.paths import ObjectPath
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.video.io.cursor import Ranged
from bestframe_plugin.video.io.spool import ENDLESS_ADVICE, append_chunks, require_room

if TYPE_CHECKING:
    from requests import Response

MOST_BYTES = 10**12  # over two hours of 4K in ProRes HQ
# A server states the length of a stored file. What comes without one is made as it is sent, and is short or live.
MOST_UNSTATED_BYTES, MOST_UNSTATED_SECONDS = 4 * 10**9, 300.0

_BLOCK = 1 << 16
_MOST_BLOCKS = 128  # in one request; reading on from the last one doubles the amount up to this
_LIVE_TYPES = ("multipart/x-mixed-replace", "video/mp2t", "video/x-flv")
_CHANGED = "The file changed on the server while it was being read. Try again."


class Remote(Ranged):
    """Raises DecodeError for any failure of the server or the network."""

    def __init__(self) -> None:
        self._copy = tempfile.TemporaryFile(prefix="bestframe-")  # noqa: SIM115
        self._blocks: dict[int, int] = {}  # where each lies in the copy
        self._next, self._run = -1, 1
        self.skipped = range(0)  # bytes that read as zeros, unless they are here already
        try:
            self.size = self._start()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._copy.close()

    def read(self, start: int, length: int) -> bytes:
        block, length = start // _BLOCK, min(length, _BLOCK - start % _BLOCK, self.size - start)
        if length <= 0:
            return b""
        if block not in self._blocks:
            if start in self.skipped:
                return bytes(min(length, self.skipped.stop - start))
            self._fetch(block)
        self._copy.seek(self._blocks[block] + start % _BLOCK)
        return self._copy.read(length)

    @abstractmethod
    def _start(self) -> int:
        """Fetch the first block or more, and return the file's size."""

    @abstractmethod
    def _append(self, start: int, end: int) -> None:
        """Add these bytes of the file to the copy."""

    def _fetch(self, first: int) -> None:
        self._run = min(2 * self._run, _MOST_BLOCKS) if first == self._next else 1
        self._next = next((n for n in range(first, first + self._run) if n in self._blocks), first + self._run)
        shift = self._copy.seek(0, io.SEEK_END) - first * _BLOCK
        self._append(first * _BLOCK, min(self._next * _BLOCK, self.size))
        self._blocks |= {block: block * _BLOCK + shift for block in range(first, self._next)}


class RemoteObject(Remote):
    def __init__(self, path: ObjectPath) -> None:
        self.path = path
        self.etag: str | None = None
        super().__init__()

    def _start(self) -> int:
        self._append(0, _BLOCK)
        self._blocks[0] = 0
        return self.size

    def _append(self, start: int, end: int) -> None:
        try:
            data, size, self.etag, _ = client.read(self.path, range(start, end), self.etag)
        except OSError as error:
            is_lasting = error.errno in (errno.ENOENT, errno.ERANGE)  # a cause makes the watcher try again
            raise DecodeError(f"The object cannot be read: {error.strerror}.") from None if is_lasting else error
        self.size = _within_limit(size)
        append_chunks(self._copy, [data])


class RemoteAddress(Remote):
    def __init__(self, url: str) -> None:
        from bestframe_plugin.video.io.http import Client, ConnectionLost  # importing requests would slow every start

        self._url, self._client, self._retrying = url, Client(), suppress(ConnectionLost)
        super().__init__()

    def close(self) -> None:
        self._client.close()
        super().close()

    def _start(self) -> int:
        while True:
            with self._retrying, self._client.get(self._url, 0, _BLOCK) as response:
                self._url, self._version = response.url, response.headers.get("ETag")
                return self._begin(response) if response.status_code == 206 else self._download(response)

    def _begin(self, response: "Response") -> int:
        """The file's size, from a server with ranges."""
        if not (span := re.fullmatch(r"bytes 0-\d+/(\d{1,30})", response.headers.get("Content-Range", ""))):
            raise DecodeError(f"The server does not say how long the file is. {ENDLESS_ADVICE}")
        size = _within_limit(int(span[1]))
        with self._retrying:
            if self._store(response, min(_BLOCK, size)) == min(_BLOCK, size):
                self._blocks[0] = 0
        return size

    def _download(self, response: "Response") -> int:
        """The file's size, once all of it has come from a server without ranges."""
        chunks, stated = self._client.body(response), response.raw.length_remaining
        self._copy.seek(0)
        if stated is not None:
            require_room(_within_limit(stated))
            size = append_chunks(self._copy, chunks, MOST_BYTES)
        elif response.headers.get("Content-Type", "").lower().startswith(_LIVE_TYPES) or "icy-name" in response.headers:
            raise DecodeError(f"The address is a live stream. {ENDLESS_ADVICE}")
        else:
            size = append_chunks(self._copy, _with_deadline(chunks), MOST_UNSTATED_BYTES)
        self._blocks = dict(enumerate(range(0, size, _BLOCK)))
        return size

    def _append(self, start: int, end: int) -> None:
        shift = self._copy.tell() - start
        self._client.restart_clock()
        while (position := self._copy.tell() - shift) < end:  # a server may send less than was asked for
            with self._retrying, self._client.get(self._url, position, end) as response:
                fits = re.fullmatch(rf"bytes {position}-\d+/{self.size}", response.headers.get("Content-Range", ""))
                is_same = fits and response.headers.get("ETag") == self._version
                if not (is_same and self._store(response, end + shift)):
                    raise DecodeError(_CHANGED)

    def _store(self, response: "Response", end: int) -> int:
        """Add a part to the copy until that ends at `end`, however much more the server sends."""
        start = self._copy.tell()
        for chunk in self._client.body(response):
            append_chunks(self._copy, [chunk[: end - self._copy.tell()]])
            if self._copy.tell() == end:
                break
        return self._copy.tell() - start


def _within_limit(size: int) -> int:
    if size > MOST_BYTES:
        raise DecodeError(f"The server says that the video is over {MOST_BYTES / 10**12:g} TB. {ENDLESS_ADVICE}")
    return size


def _with_deadline(chunks: Iterable[bytes]) -> Iterator[bytes]:
    deadline = time.monotonic() + MOST_UNSTATED_SECONDS
    for chunk in chunks:
        if time.monotonic() > deadline:
            raise DecodeError(f"The stream goes on past {MOST_UNSTATED_SECONDS / 60:g} minutes. {ENDLESS_ADVICE}")
        yield chunk
