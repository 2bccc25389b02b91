"""Features kept between runs: one SQLite file for each version of a video, the least lately used dropped first.

The cache only saves time. Where it cannot be read or written, the work goes on without it. Each row has a
checksum over its key and its data, since SQLite keeps none, and a row that fails it is a miss.
"""

import hashlib
import json
import logging
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from bestframe_plugin.errors import SetupError
from bestframe_plugin.features import cache_entries
from bestframe_plugin.features.cache_entries import cached_files, features_folder
from bestframe_plugin.video.containers.container import library_versions, regular_file
from bestframe_plugin.video.containers.parts import video_version

_DEFAULT_LIMIT_MB = 512
_FORMAT = 5  # part of each file's name; raise it when the index or the decoded pictures change
_SCHEMA = "CREATE TABLE IF NOT EXISTS features (kind TEXT, frame INTEGER, data, checksum, PRIMARY KEY (kind, frame))"
_NOT_DAMAGE = ("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_LOCKED")
_FACES_KIND = "identity"  # how the rows of face embeddings begin
_ROWS_AT_ONCE = 1024
_GROWTH_FILE, _GROWTH_UNIT = "growth", 4096  # the file gets a byte longer for each unit of bytes that is cached
_HEADROOM = 0.05  # of the limit; trimming frees it, and is not needed again until it is used up
_log = logging.getLogger(__name__)

Row = tuple[str, int, bytes]  # a kind of data, a frame, and the data


def limit_bytes() -> int:
    text = os.environ.get("BESTFRAME_CACHE_MB", "").strip() or str(_DEFAULT_LIMIT_MB)
    if not text.isdecimal():
        raise SetupError(f"BESTFRAME_CACHE_MB is {text!r}. Set it to a whole number of megabytes.")
    return int(text) * 10**6


def prepare(video: Path) -> Path | None:
    """The file for this version of the video, if one can be had. What is left of videos that are gone is removed."""
    status, whole, version = regular_file(video), video.resolve(), video_version(video)
    key = hashlib.sha256(os.fsencode(whole) + repr((version, status.st_ino, library_versions(), _FORMAT)).encode())
    path: Path | None = None
    if limit_bytes():
        entry = cache_entries.Entry(features_folder() / f"{key.hexdigest()[:32]}.features", whole, version)
        with suppress(OSError):
            cache_entries.write_note(entry)
            path = entry.file
    cache_entries.remove_stale_when_due()
    return path


class FeatureCache:
    """What cannot go to `path` lasts until `close`, in a private temporary database that spills to disk when large."""

    def __init__(self, path: Path | None, variant: str = "") -> None:
        """Rows of another `variant` of the video, as through another LUT, share its file and are never mixed up."""
        self._variant = variant
        self._limit, self._first_size = limit_bytes(), 0
        self._path = path
        self._databases = [sqlite3.connect("")]  # the first that takes a row gets it
        self._databases[0].execute(_SCHEMA)
        if self._path:
            with self._tolerating_failure():
                self._connect(self._path)

    @property
    def is_persistent(self) -> bool:
        return len(self._databases) > 1

    def close(self) -> None:
        for database in self._databases:
            database.close()
        if self._path:
            with suppress(OSError):
                _note_growth(self._path.stat().st_size - self._first_size, self._limit)

    def get(self, kind: str, frames: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        """Those of the frames that have whole data of this kind."""
        kind += self._variant
        query = (
            "SELECT frame, data, checksum FROM features WHERE kind = ? AND frame IN (SELECT value FROM json_each(?))"
        )
        numbers = sorted(frames)
        for start in range(0, len(numbers), _ROWS_AT_ONCE):
            part, rows = numbers[start : start + _ROWS_AT_ONCE], []
            for database in self._databases:
                with self._tolerating_failure():
                    rows += database.execute(query, (kind, json.dumps(part))).fetchall()
            whole = {n: data for n, data, checksum in rows if _checksum(kind, n, data) == checksum}
            yield from ((number, whole[number]) for number in part if number in whole)

    def put(self, rows: Sequence[Row]) -> None:
        rows = [(kind + self._variant, frame, data) for kind, frame, data in rows]
        for database in self._databases:
            with self._tolerating_failure():
                is_on_disk = database is not self._databases[-1]
                if self._path and is_on_disk and any(kind.startswith(_FACES_KIND) for kind, _, _ in rows):
                    cache_entries.mark_faces(self._path)
                with database:
                    database.executemany(
                        "REPLACE INTO features VALUES (?, ?, ?, ?)", [(*row, _checksum(*row)) for row in rows]
                    )
                return

    def _connect(self, path: Path) -> None:
        path.touch()
        self._first_size = path.stat().st_size
        self._databases.insert(0, database := sqlite3.connect(path))
        database.text_factory = bytes  # one flipped bit makes text of a blob
        (page_size,) = database.execute("PRAGMA page_size").fetchone()
        database.execute(f"PRAGMA max_page_count = {int(self._limit * (1 - _HEADROOM)) // page_size}")
        database.execute(_SCHEMA)

    @contextmanager
    def _tolerating_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, UnicodeDecodeError) as error:  # the last where a message quotes the damage
            _log.info("The feature cache failed: %s", error)
            is_damaged = not (
                isinstance(error, OSError) or getattr(error, "sqlite_errorname", "").startswith(_NOT_DAMAGE)
            )
            if self._path and self.is_persistent and is_damaged:
                self._databases[0].close()
                self._databases = self._databases[1:]
                with suppress(OSError):
                    self._path.unlink()


def _checksum(kind: str, frame: object, data: object) -> int:
    return zlib.crc32(data, zlib.crc32(f"{kind} {frame}".encode())) if isinstance(data, bytes) else -1


def _note_growth(size: int, limit: int) -> None:
    """Listing the folder takes time in proportion to its files, so it is trimmed only after it has grown enough."""
    growth = features_folder() / _GROWTH_FILE
    is_new = not growth.exists()
    with growth.open("ab") as file:
        file.write(bytes(max(-(-size // _GROWTH_UNIT), 0)))
        if not is_new and file.tell() * _GROWTH_UNIT <= _HEADROOM * limit:
            return
        file.truncate(0)
    total = 0
    for path, status in cached_files():
        total += status.st_size
        if total > limit * (1 - _HEADROOM):
            with suppress(OSError):
                cache_entries.remove(path)
