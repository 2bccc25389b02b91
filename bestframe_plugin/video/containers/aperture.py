"""The crop that a container states: MP4's and QuickTime's clean aperture, and Matroska's PixelCrop.

FFmpeg reads both, but keeps them in the stream's side data, which PyAV does not give out.
"""

import struct
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from av.container import InputContainer
from av.video.stream import VideoStream

from bestframe_plugin.video.containers.boxes import Box, Read, read_from
from bestframe_plugin.video.containers.contents import Contents
from bestframe_plugin.video.containers.moving_photos import clip_in_photo
from bestframe_plugin.video.containers.tracks import Table, description_boxes, track_with_id

_MOST_SIBLINGS = 256  # looked at on one level; real headers have a few dozen
_ENTRY_SIZE_AT = 40  # bytes into a table of sample descriptions
_SEGMENT, _TRACKS, _TRACK, _VIDEO = b"\x18\x53\x80\x67", b"\x16\x54\xae\x6b", b"\xae", b"\xe0"
_PIXEL_CROPS = (b"\x54\xcc", b"\x54\xbb", b"\x54\xdd", b"\x54\xaa")


class Margins(NamedTuple):
    """Stored pixels that are not to be shown."""

    left: int = 0
    top: int = 0
    right: int = 0
    bottom: int = 0


NO_MARGINS = Margins()


def stated_margins(contents: Contents, container: InputContainer, stream: VideoStream) -> Margins:
    """`contents` need hold only the file's header."""
    if container.format.name.startswith("matroska"):
        return _pixel_crop(contents, [other.index for other in container.streams.video].index(stream.index))
    if container.format.name.startswith("mov"):
        contents = Contents(read_from(clip), len(clip)) if (clip := clip_in_photo(contents)) else contents
        if track := track_with_id(contents, stream.id):
            return _clean_aperture(track[b"stsd"])
    return NO_MARGINS


def _clean_aperture(descriptions: Table) -> Margins:
    """The box gives a size, and its centre's offset from the picture's, as four ratios."""
    terms = struct.unpack_from(">8i", description_boxes(descriptions).get(b"clap", b"").ljust(32, b"\0"))
    if not all(terms[1::2]):
        return NO_MARGINS
    ratios = [above / below for above, below in zip(terms[::2], terms[1::2], strict=True)]
    return _around(ratios, *struct.unpack(">2H", descriptions.bytes_at(_ENTRY_SIZE_AT, 4)))


def _around(aperture: list[float], stored_width: int, stored_height: int) -> Margins:
    width, height, across, down = aperture
    left, top = round((stored_width - width) / 2 + across), round((stored_height - height) / 2 + down)
    margins = Margins(left, top, stored_width - left - round(width), stored_height - top - round(height))
    return margins if min(margins) >= 0 else NO_MARGINS


def _pixel_crop(contents: Contents, video_number: int) -> Margins:
    read, whole = contents.read, Box(b"", 0, 0, contents.size)
    for video in islice(_find(read, whole, _SEGMENT, _TRACKS, _TRACK, _VIDEO), video_number, None):
        found = {element.kind: element for element in islice(_elements(read, video.content, video.end), _MOST_SIBLINGS)}
        sides = (found.get(kind) for kind in _PIXEL_CROPS)
        return Margins(*(int.from_bytes(read(s.content, min(s.end - s.content, 8))) if s else 0 for s in sides))
    return NO_MARGINS


def _find(read: Read, parent: Box, kind: bytes, *deeper: bytes) -> Iterator[Box]:
    """All that lie at this path. Nothing after the header is read: it may be far away, on a network."""
    for child in islice(_elements(read, parent.content, parent.end), _MOST_SIBLINGS):
        if child.kind == kind:
            yield from _find(read, child, *deeper) if deeper else [child]
            if kind != _TRACK:
                return


def _elements(read: Read, start: int, end: int) -> Iterator[Box]:
    """EBML's elements. The leading zero bits of an id or a size give its length. A live one's size is all ones."""
    while start < end and len(header := read(start, 12)) >= 2:
        id_length = 9 - header[0].bit_length()
        if id_length > min(4, len(header) - 1) or not header[id_length]:
            return
        length = 9 - header[id_length].bit_length()
        size = int.from_bytes(header[id_length : id_length + length]) & ((1 << 7 * length) - 1)
        content = start + id_length + length
        stop = end if size == (1 << 7 * length) - 1 else min(content + size, end)
        yield Box(header[:id_length], start, content, max(stop, content))
        start = max(stop, content)
