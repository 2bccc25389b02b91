"""What a file's tags say about when it was recorded."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from bestframe_plugin.errors import OptionError
from bestframe_plugin.timecode import Timecode
from bestframe_plugin.video.contents import contents_of
from bestframe_plugin.video.origin import Location
from bestframe_plugin.video.tracks import tables

_CAPTURE_TAGS = ("com.apple.quicktime.creationdate", "date_recorded", "date")  # these outlast a trim or an export
_FILE_TAGS = ("creation_time", "modification_date")  # FFmpeg's names for Matroska's DateUTC and MXF's date too
_ZONE_TAGS = ("com.samsung.android.utc_offset", "com.android.utc_offset")
_YEARS = range(1971, 9999)  # an unset clock reads 1904 or 1970
# The key of a timecode component, and then its RoundedTimecodeBase.
_MXF_TIMECODE_BASE = re.compile(
    re.escape(bytes.fromhex("060e2b34025301010d01010101011400")) + rb".{0,200}?\x15\x02\x00\x02(..)", re.DOTALL
)
_MXF_HEADER_BYTES = 1 << 18


def recorded_at(container: InputContainer, stream: VideoStream) -> datetime | None:
    """The moment of the first frame, in the camera's time zone where a tag gives it, or else in UTC."""
    tags = {key.lower(): text.strip() for key, text in (stream.metadata | container.metadata).items()}
    captured = [moment for key in _CAPTURE_TAGS if (moment := _moment(tags.get(key, "")))]
    if zoned := [moment for moment in captured if moment.tzinfo]:
        return zoned[0]
    found = next((moment for key in _FILE_TAGS if (moment := _moment(tags.get(key, "")))), None)
    if found is None:
        return captured[0].replace(tzinfo=UTC) if captured else None
    found = found.replace(tzinfo=found.tzinfo or UTC)
    with suppress(OverflowError):
        if "com.android.version" in tags:  # Android dates the file when the recording stops
            found -= timedelta(seconds=(container.duration or 0) / av.time_base)
    for key in _ZONE_TAGS:
        with suppress(ValueError, OverflowError):
            return found.astimezone(datetime.strptime(tags.get(key, ""), "%z").tzinfo)
    return found


def _moment(text: str) -> datetime | None:
    """None for a year or a day alone, which is a film's release date."""
    with suppress(ValueError):
        if re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d", text) and int(text[:4]) in _YEARS:
            return datetime.fromisoformat(text)
    return None


def source_timecode(
    location: Location, container: InputContainer, stream: VideoStream, rate: Fraction
) -> Timecode | None:
    for tags in (stream.metadata, container.metadata, *(data.metadata for data in container.streams.data)):
        for key, label in tags.items():
            if key.lower() == "timecode":
                with suppress(OptionError):
                    return Timecode.starting_at(label.strip(), rate, _label_base(location, container.format.name))
    return None


def _label_base(location: Location, format_name: str) -> int | None:
    """Labels a second in the file's timecode track. FFmpeg writes the label at that rate, but does not say so."""
    with contents_of(location) as contents:
        if format_name == "mxf":
            found = _MXF_TIMECODE_BASE.search(contents.read(0, _MXF_HEADER_BYTES))
            return int.from_bytes(found[1]) if found else None
        for table in tables(contents, fragments=False) if format_name.startswith("mov") else ():
            if table.kind == b"stsd" and table.bytes_at(12, 4) == b"tmcd" and (frame_ticks := table.number(36)):
                return round(table.number(32) / frame_ticks)
    return None
