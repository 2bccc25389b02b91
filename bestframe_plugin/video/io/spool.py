"""Copying a video that arrives as a stream into the temporary folder."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from bestframe_plugin.errors import DecodeError

MOST_PIPED_BYTES = 100 * 10**9  # an hour of 1080p in ProRes HQ, or a feature film from a UHD disc
ENDLESS_ADVICE = "Save it to a file first, or pipe a live stream into `bestframe filter --every`."

_KEPT_FREE_BYTES = 200 * 10**6  # so that a large input is stopped before it stops the machine


class NoRoomError(DecodeError):
    """The temporary folder is too full for a copy of this input."""


def append_chunks(file: IO[bytes], chunks: Iterable[bytes], most_bytes: int = MOST_PIPED_BYTES) -> int:
    """Write to a file in the temporary folder, and return how much. Raises DecodeError before that folder is full."""
    written = 0
    for chunk in chunks:
        if written + len(chunk) > most_bytes:
            raise DecodeError(f"The stream goes on past {most_bytes / 10**9:g} GB. {ENDLESS_ADVICE}")
        require_room(len(chunk))
        written += file.write(chunk)
    file.flush()
    return written


def save_chunks(path: Path, chunks: Iterable[bytes]) -> str:
    """As a new file in the temporary folder. Returns the hash of its content."""
    with path.open("w+b") as copy:
        append_chunks(copy, chunks)
        copy.seek(0)
        return hashlib.file_digest(copy, "sha256").hexdigest()


def require_room(size: int) -> None:
    space = shutil.disk_usage(folder := tempfile.gettempdir())
    if space.free < min(_KEPT_FREE_BYTES, space.total // 10) + size:
        raise NoRoomError(f"The video does not fit in {folder}. Set TMPDIR to a larger disk.")
