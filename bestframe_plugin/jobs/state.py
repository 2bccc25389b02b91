"""What has become of each video, in SQLite on a local disk. Nothing is forgotten because a file is unreachable."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Literal

import psutil

from bestframe_plugin.assets import data_folder
from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.errors import SetupError, os_errors_as

SCHEMA_VERSION = 3  # results have had `needs` since 2, and `others` since 3
Status = Literal["waiting", "working", "announcing", "done", "failed"]
"""`announcing` has its outputs, and its --exec command or its webhook is still due."""

_BUSY_SECONDS = 30  # to wait for another process's write
_NETWORK_SYSTEMS: tuple[str, ...] = ("nfs", "cifs", "smb", "afpfs", "afs", "webdav", "ceph", "lustre", "gpfs", "beegfs")
_NETWORK_SYSTEMS += tuple(f"fuse.{name}" for name in ("sshfs", "glusterfs", "rclone", "s3fs", "gcsfuse", "ceph"))
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS videos (
    path BLOB PRIMARY KEY, version TEXT, recipe TEXT, status TEXT, starts INTEGER, failures INTEGER, reason BLOB,
    result TEXT, announced TEXT
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS unfinished ON videos (status) WHERE status != 'done';
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""


@dataclass(slots=True)
class Row:
    path: str
    version: str  # of the file, which all but `result` and `announced` are about
    settings_hash: str
    status: Status = "waiting"
    starts: int = 0  # counted before the work or the command, so that the next run knows what a kill cut off
    failures: int = 0
    reason: str = ""
    result: str | None = None  # of the last success, as JSON
    announced: str | None = None  # the outputs as they were last handed on, by a watcher or by a backfill


def state_path(folder: AnyPath, place: Path | None = None) -> Path:
    """Raises SetupError for a network share, where SQLite's locks are not to be trusted."""
    name = hashlib.sha256(os.fsencode(str(folder.resolve()))).hexdigest()[:16]
    path = (place or data_folder() / "watch").resolve() / f"{name}.sqlite"
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    if path.drive.startswith("\\\\") or (
        mount and (mount.fstype.startswith(_NETWORK_SYSTEMS) or "remote" in mount.opts.split(","))
    ):
        raise SetupError(f"{path.parent} is on a network share. Name a local folder with --state or BESTFRAME_DATA.")
    return path


@contextmanager
def open_state(path: Path) -> Iterator["State"]:
    with os_errors_as(SetupError, f"Cannot keep state in {path.parent}", "Name a folder with --state."):
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    database = None
    try:
        database = sqlite3.connect(path, timeout=_BUSY_SECONDS)
        [(version,)] = database.execute("PRAGMA user_version")
        if version > SCHEMA_VERSION:
            raise SetupError(f"{path} was written by a newer bestframe. Upgrade, or name another folder with --state.")
        database.executescript(
            f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {_SCHEMA * (version < SCHEMA_VERSION)}"
        )
        yield State(database)
        database.commit()
    except sqlite3.Error as error:
        raise SetupError(
            f"The state in {path} cannot be used: {error}. Without it, every video is done again."
        ) from error
    finally:
        if database:
            database.close()


class State:
    """Changes last from the next `commit`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.commit = database.commit

    def get(self, path: str) -> Row | None:
        return next(self._select("WHERE path = ?", os.fsencode(path)), None)

    def unfinished(self) -> list[Row]:
        return list(self._select("WHERE status != 'done'"))

    def everything(self) -> Iterator[Row]:
        return self._select("ORDER BY path")

    def put(self, row: Row) -> None:
        values = dict(zip((field.name for field in fields(Row)), astuple(row), strict=True))
        values |= {"path": os.fsencode(row.path), "reason": os.fsencode(row.reason)}  # a name need not be text
        self._database.execute(f"REPLACE INTO videos VALUES ({', '.join(f':{key}' for key in values)})", values)

    def retry(self) -> int:
        """Give everything that failed a fresh start, and return how many that is."""
        query = "UPDATE videos SET status = 'waiting', starts = 0, failures = 0 WHERE status != 'done' AND failures"
        count = self._database.execute(query).rowcount
        self.commit()
        return count

    def data_version(self) -> int:
        """Changes whenever another process has written."""
        return int(self._database.execute("PRAGMA data_version").fetchone()[0])

    def _select(self, clause: str, *values: bytes) -> Iterator[Row]:
        for path, *rest in self._database.execute(f"SELECT * FROM videos {clause}", values):
            row = Row(os.fsdecode(path), *rest)
            row.reason = os.fsdecode(row.reason)
            yield row
