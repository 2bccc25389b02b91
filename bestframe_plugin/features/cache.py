"""Raw features kept between runs: one SQLite file for each version of a video, the least lately used dropped first.

The cache only saves time. Where it cannot be read or written, the work goes on without it. Each row has a
checksum over its key and its values, since SQLite keeps none, and a row that fails it is a miss.
"""

import hashlib
import logging
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from bestframe_plugin.assets import cache_folder
from bestframe_plugin.errors import SetupError
from bestframe_plugin.results import Array
from bestframe_plugin.scoring.features import Features
from bestframe_plugin.video.container import regular_file
from bestframe_plugin.video.index import FrameIndex

_DEFAULT_LIMIT_MB = 512
_FORMAT = 2  # part of each file's name
_SCHEMA = """
CREATE TABLE IF NOT EXISTS features (frame INTEGER PRIMARY KEY, complete, glance, damaged, embedding, faces, checksum);
CREATE TABLE IF NOT EXISTS extras (kind TEXT, frame INTEGER, data BLOB, checksum, PRIMARY KEY (kind, frame));
"""
_NOT_DAMAGE = ("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_LOCKED")
_log = logging.getLogger(__name__)


def features_folder() -> Path:
    return cache_folder() / "features"


def limit_bytes() -> int:
    text = os.environ.get("BESTFRAME_CACHE_MB", "").strip() or str(_DEFAULT_LIMIT_MB)
    if not text.isdecimal():
        raise SetupError(f"BESTFRAME_CACHE_MB is {text!r}. Set it to a whole number of megabytes.")
    return int(text) * 10**6


def cached_files() -> list[tuple[Path, os.stat_result]]:
    """The cache's files, most lately used first."""
    found = []
    for path in features_folder().glob("*.features"):
        with suppress(OSError):
            found.append((path, path.stat()))
    return sorted(found, key=lambda entry: -entry[1].st_mtime_ns)


def path_for(video: Path, recipe: str) -> Path:
    """`recipe` names all that the features depend on, besides the file's content."""
    status = regular_file(video)
    version = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    key = hashlib.sha256(os.fsencode(video.resolve()) + repr((version, recipe, _FORMAT)).encode()).hexdigest()
    return features_folder() / f"{key[:32]}.features"


class FeatureCache:
    """With no path it lasts for one analysis, in a private temporary database that spills to disk when large."""

    def __init__(self, path: Path | None) -> None:
        self._limit = limit_bytes()
        self._path = path if self._limit else None
        self._database: sqlite3.Connection | None = None
        self._failed = self._swept = False
        with self._tolerating_failure():
            self._connect()
        if self._failed:
            self._use_temporary()

    def close(self) -> None:
        if self._database:
            self._database.close()
        if self._path:
            total = 0
            for path, status in cached_files():
                total += status.st_size
                if total > self._limit:
                    with suppress(OSError):
                        path.unlink()

    def start_afresh(self) -> None:
        """After a known frame could not be had: drop every damaged row, or failing that, the database."""
        damaged = [] if self._swept else [row[:1] for row in self._read("SELECT * FROM features") if not _is_whole(row)]
        self._swept = True
        self._write("DELETE FROM features WHERE frame = ?", damaged)
        if not damaged:
            if not self._failed:  # SQLite sees nothing wrong, yet cannot find a row that it lists
                self._discard()
            self._use_temporary()

    def index(self) -> FrameIndex | None:
        return FrameIndex.from_bytes(data) if (data := self._extra("index", 0)) else None

    def put_index(self, index: FrameIndex) -> None:
        self._put_extras("index", {0: index.to_bytes()})

    def known(self) -> dict[int, bool]:
        """Each frame that is here, and whether its features are complete. `get` may yet find it damaged."""
        return dict(self._read("SELECT frame, complete IS 1 FROM features"))

    def get(self, frame_index: int) -> Features | None:
        rows = self._read("SELECT * FROM features WHERE frame = ?", frame_index)
        return Features.from_row(*rows[0][2:-1]) if rows and _is_whole((frame_index, *rows[0][1:])) else None

    def put(self, found: Mapping[int, Features]) -> None:
        """Complete features are never replaced by a glance, even by another process."""
        self._write(
            "REPLACE INTO features SELECT ?, ?, ?, ?, ?, ?, ?"
            " WHERE NOT EXISTS (SELECT 1 FROM features WHERE frame = ? AND complete IS 1)",
            [(*_with_checksum(n, features.complete, *features.to_row()), n) for n, features in found.items()],
        )

    def extras(self, kind: str, frames: Iterable[int]) -> dict[int, Array]:
        """The numbers that a mode or model of this kind keeps beside the features, for the frames that have them."""
        return {n: np.frombuffer(data, "<f4") for n in frames if (data := self._extra(kind, n)) is not None}

    def put_extras(self, kind: str, found: Mapping[int, Array]) -> None:
        self._put_extras(kind, {number: values.astype("<f4").tobytes() for number, values in found.items()})

    @property
    def lasts(self) -> bool:
        return self._path is not None

    def picture(self, frame_index: int) -> bytes | None:
        return self._extra("picture", frame_index)

    def put_picture(self, frame_index: int, data: bytes) -> None:
        self._put_extras("picture", {frame_index: data})

    def _extra(self, kind: str, frame_index: int) -> bytes | None:
        rows = self._read("SELECT data, checksum FROM extras WHERE kind = ? AND frame = ?", kind, frame_index)
        return rows[0][0] if rows and _is_whole((kind, frame_index, *rows[0])) else None

    def _put_extras(self, kind: str, found: Mapping[int, bytes]) -> None:
        self._write("REPLACE INTO extras VALUES (?, ?, ?, ?)", [_with_checksum(kind, *row) for row in found.items()])

    def _use_temporary(self) -> None:
        self.close()
        self._path = self._database = None
        with self._tolerating_failure():
            self._connect()

    def _discard(self) -> None:
        if self._path:
            with suppress(OSError):
                self._path.unlink()

    def _connect(self) -> None:
        if self._path:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # features include tiny pictures
            self._path.touch()
        self._database = sqlite3.connect(self._path or "")
        self._database.text_factory = bytes  # one flipped bit makes text of a blob
        self._database.executescript(_SCHEMA)
        if self._path:
            (page_size,) = self._database.execute("PRAGMA page_size").fetchone()
            self._database.execute(f"PRAGMA max_page_count = {self._limit // page_size}")

    def _read(self, query: str, *values: int | str) -> list[Any]:
        with self._tolerating_failure():
            if self._database:
                return self._database.execute(query, values).fetchall()
        return []

    def _write(self, statement: str, rows: Sequence[Any]) -> None:
        with self._tolerating_failure():
            if self._database:
                with self._database:
                    self._database.executemany(statement, rows)

    @contextmanager
    def _tolerating_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, UnicodeDecodeError) as error:  # the last where a message quotes the damage
            self._failed = True
            _log.info("The feature cache failed: %s", error)
            if not isinstance(error, OSError) and not getattr(error, "sqlite_errorname", "").startswith(_NOT_DAMAGE):
                self._discard()


def _with_checksum(*values: object) -> tuple[object, ...]:
    checksum = 0
    for value in values:
        if isinstance(value, bytes):
            checksum = zlib.crc32(value, zlib.crc32(len(value).to_bytes(8), checksum))
        else:  # as SQLite hands it back
            checksum = zlib.crc32(repr(int(value) if isinstance(value, int | np.integer) else value).encode(), checksum)
    return *values, checksum


def _is_whole(row: tuple[object, ...]) -> bool:
    return _with_checksum(*row[:-1])[-1] == row[-1]
