"""A file's start timecode: FFmpeg's label for it, with what only the timecode track itself says."""

import re
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from av.container import InputContainer
from av.video.stream import VideoStream

from bestframe_plugin.errors import OptionError
from bestframe_plugin.timecode import Timecode
from bestframe_plugin.video.containers.contents import Contents
from bestframe_plugin.video.containers.tracks import Track, tables, tracks

_MXF_COMPONENT = re.compile(re.escape(bytes.fromhex("060e2b34025301010d01010101011400")) + b"(.{,200})", re.DOTALL)
_MXF_START = re.compile(rb"\x15\x01\x00\x08(.{8})", re.DOTALL)
_MXF_BASE = re.compile(rb"\x15\x02\x00\x02(..)", re.DOTALL)
_MXF_DROP_FRAME = b"\x15\x03\x00\x01\x01"
_MXF_HEADER_BYTES = 1 << 18


class _Counter(NamedTuple):
    base: int  # labels a second. FFmpeg writes its label at this rate, but does not say so
    start: int | None
    drop_frame: bool

    @property
    def mended_label(self) -> str | None:
        """FFmpeg gives no label where the flag for drop frame is set at a rate that drops none."""
        is_misflagged = self.drop_frame and self.base % 30
        return Timecode(Fraction(self.base)).label(self.start) if is_misflagged and self.start is not None else None


def source_timecode(
    contents: Contents, container: InputContainer, stream: VideoStream, rate: Fraction
) -> Timecode | None:
    tag_sets = (stream.metadata, container.metadata, *(data.metadata for data in container.streams.data))
    labels = [label.strip() for tags in tag_sets for key, label in tags.items() if key.lower() == "timecode"]
    counter = None
    if container.format.name == "mxf":
        counter = _mxf_counter(contents)
    elif container.format.name.startswith("mov") and container.streams.data:
        counter = next(map(_quicktime_counter, _tracks_of(contents, b"tmcd")), None)
    for label in filter(None, [*labels, counter and counter.mended_label]):
        with suppress(OptionError):
            return Timecode.starting_at(label, rate, counter.base if counter else None)
    return None


def is_only_in_sonys_track(contents: Contents, container: InputContainer) -> bool:
    """Whether any timecode is in an `rtmd` track, with no QuickTime timecode track beside it."""
    if not (container.format.name.startswith("mov") and container.streams.data):
        return False
    return bool(_tracks_of(contents, b"rtmd")) and not _tracks_of(contents, b"tmcd")


def _tracks_of(contents: Contents, kind: bytes) -> list[Track]:
    return [track for track in tracks(tables(contents, fragments=False)) if track[b"stsd"].bytes_at(12, 4) == kind]


def _quicktime_counter(track: Track) -> _Counter | None:
    """The track's first sample is a count of frames."""
    description = track[b"stsd"]
    flags, second_ticks, frame_ticks = (description.number(offset) for offset in (28, 32, 36))
    if not (frame_ticks and (base := round(second_ticks / frame_ticks))):
        return None
    position = track[b"stco"].number(8) or int.from_bytes(track[b"co64"].bytes_at(8, 8))
    sample = description.read(position, 4) if position else b""
    return _Counter(base, int.from_bytes(sample, signed=True) if sample else None, bool(flags & 1))


def _mxf_counter(contents: Contents) -> _Counter | None:
    component = _MXF_COMPONENT.search(contents.read(0, _MXF_HEADER_BYTES))
    if not component or not (base := _MXF_BASE.search(component[1])):
        return None
    start = _MXF_START.search(component[1])
    return _Counter(
        int.from_bytes(base[1]), int.from_bytes(start[1]) if start else None, _MXF_DROP_FRAME in component[1]
    )
