"""A file's own bytes, wherever it lies, for the few facts that FFmpeg does not report."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from bestframe_plugin.video.containers.boxes import Read
from bestframe_plugin.video.io.origin import Location, open_bytes


class Contents(NamedTuple):
    read: Read
    size: int


@contextmanager
def contents_of(location: Location) -> Iterator[Contents]:
    with open_bytes(location) as file:
        size = file.seek(0, os.SEEK_END)

        def read(start: int, length: int) -> bytes:
            file.seek(start)
            parts, left = [], min(length, size - start)
            while left > 0 and (part := file.read(left)):  # an address gives a block at a time
                parts.append(part)
                left -= len(part)
            return b"".join(parts)

        yield Contents(read, size)
