"""Which video each of the cache's files is of, and removing those whose video is gone.

An entry is `KEY.features`, a note `KEY.video` that names its video, and a mark `faces/KEY` if it holds face embeddings.
"""

import json
import os
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bestframe_plugin.assets import cache_folder
from bestframe_plugin.video.containers.parts import video_version

_KEY_PATTERN = "[0-9a-f]" * 32
_CHECKED_FILE = "checked"  # its time is that of the last check of all entries
# Looking for every video at every start would slow each command, and wake disks that it has no need of.
_FACES_CHECK_SECONDS, _FULL_CHECK_SECONDS = 60, 24 * 3600
_MOST_WAIT_SECONDS = 2  # for a check, which hangs on a network share that is down

_next_check: dict[Path, float] = {}  # by cache folder, in this process
_checking = threading.Lock()


class Entry(NamedTuple):
    file: Path
    video: Path | None  # unknown where the note is missing, as for what earlier releases cached
    version: str | None

    @classmethod
    def of(cls, file: Path) -> "Entry":
        try:
            video, version = json.loads(_note_of(file).read_bytes())
            return cls(file, Path(video), version)
        except (OSError, ValueError, TypeError):
            return cls(file, None, None)

    @property
    def has_faces(self) -> bool:
        return _mark_of(self.file).exists()

    @property
    def is_stale(self) -> bool:
        """Whether its video has been deleted, moved or changed, or is out of reach."""
        return self.video is None or video_version(self.video) != self.version


def features_folder() -> Path:
    return cache_folder() / "features"


def cached_files() -> list[tuple[Path, os.stat_result]]:
    """The cache's files, most lately used first."""
    found = []
    for path in features_folder().glob(f"{_KEY_PATTERN}.features"):
        with suppress(OSError):
            found.append((path, path.stat()))
    return sorted(found, key=lambda entry: -entry[1].st_mtime_ns)


def write_note(entry: Entry) -> None:
    """Before its file is made. Raises OSError."""
    entry.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # features include tiny pictures
    if Entry.of(entry.file) != entry:
        _note_of(entry.file).write_text(json.dumps([str(entry.video), entry.version]), "ascii")


def mark_faces(file: Path) -> None:
    """Before they are written. Raises OSError."""
    _mark_of(file).parent.mkdir(exist_ok=True)
    _mark_of(file).touch()


def remove(file: Path) -> None:
    """Raises OSError. The note and the mark go last, so that what could not be removed is found again."""
    for part in (file, file.with_suffix(".features-journal"), _note_of(file), _mark_of(file)):
        part.unlink(missing_ok=True)


def all_files(folder: Path) -> set[Path]:
    """Of every entry, even one of which only the note is left."""
    return {path.with_suffix(".features") for path in folder.glob(f"{_KEY_PATTERN}.*")}


def remove_stale(files: Iterable[Path]) -> None:
    for file in files:
        with suppress(OSError):
            if Entry.of(file).is_stale:
                remove(file)


def remove_stale_when_due() -> None:
    """Entries with faces are checked at a process's first call and then once a minute, and all others once a day."""
    folder = features_folder()
    if time.monotonic() < _next_check.get(folder, 0) or not _checking.acquire(blocking=False):
        return
    _next_check[folder] = time.monotonic() + _FACES_CHECK_SECONDS
    check = threading.Thread(target=_check, args=[folder], daemon=True)
    check.start()
    check.join(_MOST_WAIT_SECONDS)


def _check(folder: Path) -> None:
    try:
        with suppress(OSError):
            remove_stale([folder / f"{mark.name}.features" for mark in folder.glob(f"faces/{_KEY_PATTERN}")])
            checked = folder / _CHECKED_FILE
            if not checked.exists() or abs(time.time() - checked.stat().st_mtime) > _FULL_CHECK_SECONDS:
                checked.touch()  # first, or a share that is down would hold up every command
                remove_stale(all_files(folder))
    finally:
        _checking.release()


def _note_of(file: Path) -> Path:
    return file.with_suffix(".video")


def _mark_of(file: Path) -> Path:
    return file.parent / "faces" / file.stem
