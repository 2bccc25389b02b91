"""Copying a video that arrives as a stream into the temporary folder."""

import shutil
import tempfile
from collections.abc import Iterable
from typing import IO

from bestframe_plugin.errors import DecodeError

_KEPT_FREE_BYTES = 200 * 10**6  # so that an endless input is stopped before it stops the machine


def append_chunks(file: IO[bytes], chunks: Iterable[bytes]) -> int:
    """Write to a file in the temporary folder, and return how much. Raises DecodeError before that folder is full."""
    folder, written = tempfile.gettempdir(), 0
    for chunk in chunks:
        space = shutil.disk_usage(folder)
        if space.free < min(_KEPT_FREE_BYTES, space.total // 10) + len(chunk):
            raise DecodeError(f"The video does not fit in {folder}. Set TMPDIR to a larger disk.")
        written += file.write(chunk)
    file.flush()
    return written
