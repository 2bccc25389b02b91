"""Setting the cover and XMP of an MP4 or MOV in a copy that is otherwise the same, byte for byte.

ffmpeg writes either a cover or the tags that phones and cameras add, never both, and it drops some data tracks.
"""

import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from bestframe_plugin.errors import OutputError
from bestframe_plugin.files import CHUNK_BYTES
from bestframe_plugin.video.containers.boxes import Box, boxes
from bestframe_plugin.video.containers.contents import Contents, contents_of

_JPEG = 13  # iTunes' number for the type of a tag's data
_ITUNES_HANDLER = bytes(8) + b"mdirappl" + bytes(9)
_XMP_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_TO_OFFSETS = (b"trak", b"mdia", b"minf", b"stbl")
_MOST_INDEX_BYTES = 1 << 29
_MOST_BOXES = 64  # looked at; a plain file has a handful


def is_plain(path: Path) -> bool:
    """Whether all of its samples are listed in one index. A fragmented file has offsets throughout."""
    with contents_of(path) as file:
        kinds = [box.kind for box in islice(_top(file), _MOST_BOXES)]
    return kinds.count(b"moov") == 1 and b"moof" not in kinds


def index_end(file: Contents) -> int:
    """Just before which its tags and cover lie. 0 in any other kind of file."""
    return next((box.end for box in islice(_top(file), _MOST_BOXES) if box.kind == b"moov"), 0)


def is_quicktime(path: Path) -> bool:
    """Of a file of either kind. Old QuickTime files name no brand."""
    with path.open("rb") as file:
        head = file.read(12)
    return head[4:8] != b"ftyp" or head[8:] == b"qt  "


def read_xmp(path: Path) -> bytes | None:
    """MP4 keeps it in a box at the top, and MOV in the index. Some programs use the other kind's place."""
    with contents_of(path) as file:
        box, index = _xmp_box(file), _index(file)
        at_top = box and _content(file, box)[len(_XMP_UUID) :]
        in_index = _split(_split(_content(file, index), b"udta")[1], b"XMP_")[1]
    return (in_index or at_top if is_quicktime(path) else at_top or in_index) or None


def copy_with_cover(
    source: Path, target: Path, jpeg: bytes, xmp: bytes | None = None, chapter_track: int | None = None
) -> None:
    """`xmp` takes the place of the file's own. `chapter_track`, counted from 0, becomes that of the video's tracks."""
    with contents_of(source) as file, target.open("wb") as copy:
        index, old_xmp = _index(file), None
        content, after = _with_cover(_content(file, index), jpeg), b""
        if chapter_track is not None:
            content = _with_chapter_links(content, chapter_track)
        if xmp and is_quicktime(source):
            content = _with_xmp(content, xmp)
        elif xmp:
            old_xmp, after = _xmp_box(file), _box(b"uuid", _XMP_UUID + xmp)
        moov = bytearray(_box(b"moov", content))
        growth = len(moov) + len(after) - (index.end - index.start)
        _shift_offsets(moov, 8, len(moov), index.end, growth)
        copy.writelines(_chunks(file, 0, index.start))
        copy.write(moov + after)
        copy.writelines(_chunks(file, index.end, file.size))
        if old_xmp:  # blanked where it lies, so that no sample moves
            copy.seek(old_xmp.start + growth * (old_xmp.start >= index.end))
            copy.write(_box(b"free", bytes(old_xmp.end - old_xmp.start - 8)))


def _index(file: Contents) -> Box:
    if not (index := next((box for box in _top(file) if box.kind == b"moov"), None)):
        raise OutputError("The file's index is cut short. Is the file damaged?")
    return index


def _xmp_box(file: Contents) -> Box | None:
    for box in _top(file):
        if box.kind == b"uuid" and file.read(box.content, len(_XMP_UUID)) == _XMP_UUID:
            return box
    return None


def _content(file: Contents, box: Box) -> bytes:
    if box.end - box.start > _MOST_INDEX_BYTES:
        raise OutputError("The file's index is too large to be real. Is the file damaged?")
    return file.read(box.content, box.end - box.content)


def _chunks(file: Contents, start: int, end: int) -> Iterator[bytes]:
    return (file.read(at, min(CHUNK_BYTES, end - at)) for at in range(start, end, CHUNK_BYTES))


def _top(file: Contents) -> Iterator[Box]:
    return boxes(file.read, 0, file.size)


def _inside(data: bytes | bytearray, start: int = 0, end: int | None = None) -> list[Box]:
    return list(boxes(lambda offset, length: bytes(data[offset : offset + length]), start, end or len(data)))


def _box(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I4s", 8 + len(content), kind) + content


def _split(data: bytes, kind: bytes, holding: bytes = b"") -> tuple[bytes, bytes, bytes]:
    """What precedes the first such box, its content, and what follows. Without one, the place after the last box."""
    found = _inside(data)
    for box in found:
        if box.kind == kind and holding in data[box.content : box.content + 32]:
            return data[: box.start], data[box.content : box.end], data[box.end :]
    end = found[-1].end if found else 0
    return data[:end], b"", data[end:]


def _with_cover(moov: bytes, jpeg: bytes) -> bytes:
    before_user, user, after_user = _split(moov, b"udta")
    before_meta, meta, after_meta = _split(user, b"meta", b"mdir")
    meta = meta or bytes(4) + _box(b"hdlr", _ITUNES_HANDLER)
    version = meta[: 0 if meta[4:8] == b"hdlr" else 4]  # QuickTime's form of the box has none
    before_tags, tags, after_tags = _split(meta[len(version) :], b"ilst")
    kept = b"".join(tags[box.start : box.end] for box in _inside(tags) if box.kind != b"covr")
    tags = _box(b"ilst", kept + _box(b"covr", _box(b"data", struct.pack(">II", _JPEG, 0) + jpeg)))
    meta = _box(b"meta", version + before_tags + tags + after_tags)
    return before_user + _box(b"udta", before_meta + meta + after_meta) + after_user


def _with_xmp(moov: bytes, xmp: bytes) -> bytes:
    before_user, user, after_user = _split(moov, b"udta")
    before, _, after = _split(user, b"XMP_")
    return before_user + _box(b"udta", before + _box(b"XMP_", xmp) + after) + after_user


def _with_chapter_links(moov: bytes, chapter_track: int) -> bytes:
    """ffmpeg 5.1 lets a track refer to its timecode or to its chapters. Chapters that none refers to are subtitles."""
    found = _inside(moov)
    tracks = [moov[box.content : box.end] for box in found if box.kind == b"trak"]
    if chapter_track >= len(tracks) or _handler(tracks[chapter_track]) != b"text":
        return moov
    header = _split(tracks[chapter_track], b"tkhd")[1]
    track_id = header[20:24] if header[0] else header[12:16]  # version 1 has longer times before it
    parts = []
    for box in found:
        part, track = moov[box.start : box.end], moov[box.content : box.end]
        if box.kind == b"trak" and _handler(track) == b"vide":
            before, links, after = _split(track, b"tref")
            if not _split(links, b"chap")[1]:
                part = _box(b"trak", before + _box(b"tref", links + _box(b"chap", track_id)) + after)
        parts.append(part)
    return b"".join(parts)


def _handler(track: bytes) -> bytes:
    """The kind of a track, such as `vide`."""
    return _split(_split(track, b"mdia")[1], b"hdlr")[1][8:12]


def _shift_offsets(moov: bytearray, start: int, end: int, moved_from: int, by: int) -> None:
    """Samples that lie after the index have moved by as much as it grew."""
    for box in _inside(moov, start, end):
        if box.kind in _TO_OFFSETS:
            _shift_offsets(moov, box.content, box.end, moved_from, by)
        elif box.kind in (b"stco", b"co64"):
            kind = np.dtype(">u4" if box.kind == b"stco" else ">u8")
            offsets = np.frombuffer(moov, kind, (box.end - box.content - 8) // kind.itemsize, box.content + 8)
            shifted = offsets.astype(np.int64) + by * (offsets >= moved_from)
            if shifted.max(initial=0) > np.iinfo(kind).max:
                raise OutputError("A cover would take this file past 4 GB, the most that its 32-bit index allows.")
            offsets[:] = shifted
