"""What a file's tags say about when it was recorded."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import av
from av.container import InputContainer
from av.video.stream import VideoStream

_CAPTURE_TAGS = ("com.apple.quicktime.creationdate", "date_recorded", "date")  # these outlast a trim or an export
_FILE_TAGS = ("creation_time", "modification_date")  # FFmpeg's names for Matroska's DateUTC and MXF's date too
_ZONE_TAGS = ("com.samsung.android.utc_offset", "com.android.utc_offset")
_YEARS = range(1971, 9999)  # an unset clock reads 1904 or 1970


def recorded_at(container: InputContainer, stream: VideoStream) -> datetime | None:
    """The moment of the first frame, in the camera's time zone where a tag gives it, or else in UTC."""
    stated = stream.metadata | container.metadata
    tags = {key.lower(): text.partition(";")[0].strip() for key, text in stated.items()}  # FFmpeg 9 joins repeats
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
