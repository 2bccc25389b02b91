"""Times and ranges as people type them, and the frames that they name."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction
from numbers import Real
from typing import cast

import numpy as np

from bestframe_plugin.arrays import Ints
from bestframe_plugin.errors import OptionError
from bestframe_plugin.results import VideoInfo
from bestframe_plugin.timecode import Timecode

Time = float | Fraction | str
"""Seconds as a number, or text: `90`, `1m30s`, `2h`, `1:30`, `1:02:03.5`, or a timecode such as `01:00:01:17`."""

Range = tuple[Time | None, Time | None] | str
"""A start and an end, either of which may be open, or text such as `1:30-2:00`. The end is left out."""

Ranges = Sequence[Range] | Range
"""Any number of ranges, or one by itself."""

_CLOCK = re.compile(r"(?:(?:(\d{1,6}):)?(\d{1,6}):)?(\d{1,9}(?:\.\d{0,20})?|\.\d{1,20})\s*s?", re.ASCII)
_AMOUNT = r"(\d{1,9}(?:\.\d{0,20})?|\.\d{1,20})\s*"
_UNITS = re.compile(
    rf"(?:{_AMOUNT}h(?:rs?|ours?)?\s*)?(?:{_AMOUNT}m(?:ins?|inutes?)?\s*)?"
    rf"(?:{_AMOUNT}s(?:ecs?|econds?)?\s*)?(?:{_AMOUNT}ms)?",
    re.ASCII | re.IGNORECASE,
)
_UNIT_MILLISECONDS = (3_600_000, 60_000, 1000, 1)
_TIMECODE = re.compile(r"\d{1,2}[:;]\d\d[:;]\d\d[:;]\d{2,4}", re.ASCII)
_DASH = re.compile("[-\N{EN DASH}\N{EM DASH}]")
# Times are printed to the microsecond, so one that is typed back in may fall just beside its frame.
_PRINTED = Fraction(1, 1_000_000)


def parse_time(time: Time) -> Fraction | str:
    """Exact seconds, or a timecode label, which only a video can turn into seconds."""
    if not isinstance(time, str):
        if not isinstance(time, Real) or not 0 <= float(time) < 1e9:
            raise OptionError(f"{time} is not a time: give seconds from 0 up.")
        return Fraction(time)
    text = time.strip()
    if _TIMECODE.fullmatch(text):
        return text
    if match := _CLOCK.fullmatch(text):
        hours, minutes, seconds = (Fraction(part or 0) for part in match.groups())
        if not (match[2] and seconds >= 60) and not (match[1] and minutes >= 60):
            return 3600 * hours + 60 * minutes + seconds
    elif (match := _UNITS.fullmatch(text)) and text:
        amounts = zip(_UNIT_MILLISECONDS, match.groups(), strict=True)
        return Fraction(sum(unit * Fraction(amount or 0) for unit, amount in amounts), 1000)
    raise OptionError(f"{time!r} is not a time. Write 12.5, 1m30s, 2h, 1:30 or a timecode such as 01:00:12:05.")


def parse_range(span: Range) -> tuple[Fraction | str | None, Fraction | str | None]:
    """Both ends as `parse_time` gives them, with None for an open end."""
    ends = [end.strip() or None for end in _DASH.split(span)] if isinstance(span, str) else span
    if not isinstance(ends, Collection) or len(ends) != 2:
        raise OptionError(f"{span!r} is not a range. Write START-END, such as 10-1:30, 10- or -1:30.")
    start, end = (None if time is None else parse_time(time) for time in ends)
    if isinstance(end, Fraction) and not isinstance(start, str) and end <= (start or 0):
        raise OptionError(f"The range {span!r} does not end after it starts.")
    return start, end


def check(ranges: Sequence[Range], *times: Time | None) -> None:
    """Raise OptionError for whatever is malformed, before any video is opened."""
    for span in ranges:
        parse_range(span)
    for time in times:
        if time is not None:
            parse_time(time)


def length_seconds(time: Time, video: VideoInfo) -> Fraction:
    """A length of time. A timecode counts from zero here, not from the video's start."""
    parsed = parse_time(time)
    if isinstance(parsed, str):
        return Timecode(video.rate, video.timecode.drop_frame).count(parsed) / video.rate
    return parsed


def frame_at(time: Time, video: VideoInfo) -> int:
    """The frame on screen at `time`. Raises OptionError outside the video."""
    seconds = position_seconds(time, video)
    if not 0 <= seconds <= video.duration_seconds + _PRINTED:
        raise OptionError(f"{time} is outside the video, {_extent(video)}.")
    return int(np.searchsorted(video.ticks, math.floor((seconds + _PRINTED) / video.time_base), "right")) - 1


def frames_in(ranges: Ranges, video: VideoInfo) -> Ints:
    """The frames that start inside any of the ranges, in order; all of them where there is no range."""
    ranges = as_list(ranges)
    inside = np.full(video.frame_count, not ranges)
    for span in ranges:
        start, end = (None if time is None else _first_frame_from(time, video) for time in parse_range(span))
        inside[start:end] = True
    if not inside.any():
        raise OptionError(f"The range holds no frame of the video, {_extent(video)}.")
    return np.flatnonzero(inside)


def wanted_frames(video: VideoInfo, frames: Iterable[int] | None, ranges: Ranges) -> Ints:
    wanted = frames_in(ranges, video)
    if frames is not None:
        wanted = np.intersect1d(wanted, checked_frames(frames, video))
        if not len(wanted):
            raise OptionError("None of the frames asked for lies in the range.")
    return wanted


def checked_frames(frames: Iterable[int], video: VideoInfo) -> list[int]:
    numbers = [int(number) for number in frames]
    for number in numbers:
        if not 0 <= number < video.frame_count:
            raise OptionError(f"There is no frame {number}: the video has frames 0 to {video.frame_count - 1}.")
    return numbers


def as_list(ranges: Ranges) -> list[Range]:
    if isinstance(ranges, str):
        return [ranges] if ranges else []
    is_one_pair = not any(
        isinstance(one, Collection) and (not isinstance(one, str) or _DASH.search(one)) for one in ranges
    )
    return cast(list[Range], [tuple(ranges)] if is_one_pair and len(ranges) == 2 else list(ranges))


def _first_frame_from(time: Time, video: VideoInfo) -> int:
    return int(np.searchsorted(video.ticks, math.ceil((position_seconds(time, video) - _PRINTED) / video.time_base)))


def position_seconds(time: Time, video: VideoInfo) -> Fraction:
    parsed = parse_time(time)
    if not isinstance(parsed, str):
        return parsed
    frames = video.timecode.frames_to(parsed)
    if frames < video.frame_count and not video.variable_rate:
        return video.time_of(frames)
    if frames / video.rate > video.duration_seconds + 12 * 3600:  # nearer to lying before the start than after the end
        frames = video.timecode.count(parsed) - video.timecode.start
    return frames / video.rate


def _extent(video: VideoInfo) -> str:
    labels = f"{video.timecode_of(0)} to {video.timecode_of(video.frame_count - 1)}"
    return f"which lasts {float(video.duration_seconds):.2f} s (timecode {labels})"
