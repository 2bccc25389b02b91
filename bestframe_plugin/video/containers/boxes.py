"""The boxes that an MP4 or QuickTime file is made of."""

import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

Read = Callable[[int, int], bytes]
"""Takes an offset and a length, and gives fewer bytes only at the end of the file."""


class Box(NamedTuple):
    kind: bytes
    start: int
    content: int  # where its header ends
    end: int


def boxes(read: Read, start: int, end: int, *, partial: bool = False) -> Iterator[Box]:
    """Those that lie side by side from `start`, as far as they are whole. `partial` adds one that `end` cuts short."""
    while len(header := read(start, min(16, max(end - start, 0)))) >= 8:
        size, kind = struct.unpack_from(">I4s", header)
        content = start + (16 if size == 1 else 8)
        size = int.from_bytes(header[8:]) if size == 1 else size or end - start
        size = min(size, end - start) if partial else size
        if not content <= start + size <= end:
            return
        yield Box(kind, start, content, start + size)
        start += size


def read_from(data: bytes) -> Read:
    return lambda start, length: data[start : start + length]
