"""The tables of an MP4 or QuickTime file's tracks, read as loosely as FFmpeg reads them."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from bestframe_plugin.arrays import Records
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.video.containers.boxes import Box, Read, boxes, read_from
from bestframe_plugin.video.containers.contents import Contents

_PARENTS = frozenset(b"moov hoov trak edts mdia minf dinf stbl mvex moof traf udta tref ilst wave sinf schi".split())
_MOST_DEPTH = 10  # FFmpeg goes no deeper
_MOST_TABLE_BYTES = 128 << 20  # of one table, or of a compressed index
_ENTRY_START, _ENTRY_BOXES_AT = 8, 94  # bytes into a video track's table of sample descriptions
_MOST_ENTRY_BOXES, _MOST_ENTRY_BOX_BYTES = 256, 256
_EDITS = [
    np.dtype([("duration", f">u{size}"), ("media_time", f">i{size}"), ("rate", ">i4")]) for size in (4, 8)
]  # by the box's version


class Table(NamedTuple):
    """A box that holds values, not other boxes. What is missing from it reads as 0."""

    kind: bytes = b""
    read: Read = read_from(b"")
    start: int = 0
    end: int = 0

    def bytes_at(self, offset: int, length: int) -> bytes:
        return self.read(self.start + offset, max(min(length, self.end - self.start - offset), 0))

    def number(self, offset: int) -> int:
        return int.from_bytes(self.bytes_at(offset, 4))

    @property
    def version(self) -> int:
        return int(self.bytes_at(0, 1) == b"\1")

    @property
    def after_dates(self) -> int:
        """A track header's id, or a movie or media header's ticks a second."""
        return self.number(12 + 8 * self.version)

    def rows(self, layout: DTypeLike) -> Records:
        size = np.dtype(layout).itemsize
        data = self.bytes_at(8, min(self.number(4) * size, _MOST_TABLE_BYTES))
        return np.frombuffer(data, layout, len(data) // size)


@dataclass(slots=True)
class Track:
    movie_header: Table
    tables: dict[bytes, Table] = field(default_factory=dict)
    handlers: set[bytes] = field(default_factory=set)  # QuickTime names one for the media and one for its storage

    def __getitem__(self, kind: bytes) -> Table:
        return self.tables.get(kind, Table())

    @property
    def edits(self) -> Records:
        return self[b"elst"].rows(_EDITS[self[b"elst"].version])

    @property
    def media_ticks_per_movie_tick(self) -> float:
        return self[b"mdhd"].after_dates / max(self.movie_header.after_dates, 1)


def tables(contents: Contents, *, fragments: bool) -> Iterator[Table]:
    """Every box, in the order of the file. There are none in another kind of file."""
    if not contents.read(4, 4).strip().isalnum():
        return
    for box in boxes(contents.read, 0, contents.size, partial=True):
        yield from _within(contents.read, box, 0)
        if box.kind == b"moov" and not fragments:
            return


def tracks(found: Iterator[Table]) -> list[Track]:
    movie_header, listed = Table(), list[Track]()
    for table in found:
        if table.kind == b"mvhd":
            movie_header = table
        elif table.kind == b"trak":
            listed.append(Track(movie_header))
        elif listed and table.kind == b"hdlr":
            listed[-1].handlers.add(table.bytes_at(8, 4))
        elif listed:
            listed[-1].tables[table.kind] = table
    return listed


def track_with_id(contents: Contents, track_id: int) -> Track | None:
    listed = tracks(tables(contents, fragments=False))
    return next((track for track in listed if track[b"tkhd"].after_dates == track_id), None)


def description_boxes(descriptions: Table) -> dict[bytes, bytes]:
    """The start of each box in a video track's first sample description, by its kind."""
    end = _ENTRY_START + descriptions.number(_ENTRY_START)
    return {
        box.kind: descriptions.bytes_at(box.content, min(box.end - box.content, _MOST_ENTRY_BOX_BYTES))
        for box in islice(boxes(descriptions.bytes_at, _ENTRY_BOXES_AT, end), _MOST_ENTRY_BOXES)
    }


def _within(read: Read, box: Box, depth: int) -> Iterator[Table]:
    yield (table := Table(box.kind, read, box.content, box.end))
    start, end = box.content, box.end
    if box.kind == b"cmov":  # old QuickTime compresses its index
        data = _inflate(table.bytes_at(24, _MOST_TABLE_BYTES))
        read, start, end = read_from(data), 0, len(data)
    elif box.kind not in _PARENTS and not (box.kind == b"free" and table.bytes_at(4, 4) in (b"mvhd", b"cmov")):
        return
    if depth < _MOST_DEPTH:
        for child in boxes(read, start, end, partial=True):
            yield from _within(read, child, depth + 1)


def _inflate(data: bytes) -> bytes:
    with suppress(zlib.error):
        most = min(_MOST_TABLE_BYTES, 100 * len(data))  # a real index shrinks about fourfold
        if len(index := zlib.decompressobj().decompress(data, most + 1)) <= most:
            return index
    raise DecodeError("The file's compressed index is damaged.")
