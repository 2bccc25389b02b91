"""What every marker format is written from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, Self

from bestframe_plugin.errors import OptionError
from bestframe_plugin.outputs.markers.wording import name_of, note_of
from bestframe_plugin.results import Pick, VideoInfo
from bestframe_plugin.timecode import LABEL, Timecode, real_rate
from bestframe_plugin.video.containers.discs import named_as_film

Colour = Literal["Green", "Cyan", "Blue", "Red"]
"""Those that Resolve, Avid and OTIO all know by the same name."""

_RANK_COLOURS: dict[int, Colour] = {1: "Green", 2: "Cyan", 3: "Cyan"}
DEFAULT_START = "01:00:00:00"  # of a new timeline in Resolve and Avid
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True, slots=True)
class Marker:
    """It lies on its pick, and lasts to the end of the pick's moment.

    An editor jumps to where a marker starts, so one that spanned the whole moment would miss the peak.
    """

    pick: Pick
    is_requested: bool = False  # around a time that the user gave, and ranked among those by time

    @property
    def name(self) -> str:
        """It and the note start with a letter, since Resolve's EDL import ignores text that starts with a digit."""
        return f"Moment {self.pick.rank}" if self.is_requested else name_of(self.pick)

    @property
    def note(self) -> str:
        return note_of(self.pick)

    @property
    def text(self) -> str:
        """For formats that have one field."""
        return f"{self.name}. {self.note}"

    @property
    def colour(self) -> Colour:
        return "Red" if self.is_requested else _RANK_COLOURS.get(self.pick.rank, "Blue")


@dataclass(frozen=True, slots=True)
class Markers:
    """One video's markers in order of time, on a timeline that holds the whole video from its start."""

    video: VideoInfo
    timeline: Timecode
    markers: tuple[Marker, ...]

    @classmethod
    def place(cls, video: VideoInfo, timeline: Timecode, markers: Sequence[Marker]) -> Self:
        """Where two fall on one frame of the timeline, the first is kept."""
        kept = {conformed(video, marker.pick.frame_index, timeline.rate): marker for marker in reversed(markers)}
        return cls(video, timeline, tuple(kept[position] for position in sorted(kept)))

    @property
    def title(self) -> str:
        return plain(named_as_film(self.video.path).stem)

    def position(self, marker: Marker) -> int:
        """Frames from the timeline's start."""
        return conformed(self.video, marker.pick.frame_index, self.timeline.rate)

    def duration(self, marker: Marker) -> int:
        """In frames of the timeline."""
        return conformed_moment(self.video, marker.pick, self.timeline.rate).stop - self.position(marker)


def conformed(video: VideoInfo, frame_index: int, rate: Fraction) -> int:
    """Where a frame lies once the video is played at this steady rate."""
    return min(_conformed_edge(video, frame_index, rate), length_at(video, rate) - 1)


def conformed_moment(video: VideoInfo, pick: Pick, rate: Fraction) -> range:
    """The frames of the pick's moment at this steady rate, or the pick's own where it has none."""
    peak = conformed(video, pick.frame_index, rate)
    if not pick.moment:
        return range(peak, peak + 1)
    end = _conformed_edge(video, pick.moment.end_frame, rate)
    return range(conformed(video, pick.moment.start_frame, rate), max(end, peak + 1))


def length_at(video: VideoInfo, rate: Fraction) -> int:
    return max(_conformed_edge(video, video.frame_count, rate), 1)


def _conformed_edge(video: VideoInfo, frame_index: int, rate: Fraction) -> int:
    """Where a frame starts. The one after the last stands for the video's end."""
    if not video.variable_rate:
        return round(frame_index / video.rate * rate)
    seconds = video.time_of(frame_index) if frame_index < video.frame_count else video.duration_seconds
    return round(seconds * rate)


def timeline_for(video: VideoInfo, start: str | None, rate: Fraction | None, drop_frame: bool | None) -> Timecode:
    """The video's own start, rate and drop frame, but for those that are given."""
    rate, own = rate or real_rate(video.rate), video.timecode
    can_drop = rate.denominator == 1001 and round(rate) % 30 == 0
    marked = bool(start and (label := LABEL.fullmatch(start)) and label[4] != ":")
    if drop_frame is None:
        drop_frame = marked or (own.drop_frame and can_drop)
    if drop_frame and not can_drop:
        raise OptionError(f"Drop frame exists only at 29.97 and 59.94, and the rate is {float(rate):.5g}.")
    counting = Timecode(rate, drop_frame)
    if start or not video.start_timecode:
        return Timecode(rate, drop_frame, counting.count(start or DEFAULT_START))
    clock, frame = video.start_timecode[:8], int(video.start_timecode[9:]) * counting.base // own.base
    if drop_frame and clock.endswith("00") and clock[4] != "0":
        frame = max(frame, counting.base // 15)  # the labels before it are the ones dropped
    return Timecode(rate, drop_frame, counting.count(f"{clock}:{frame:02}"))


def plain(text: str) -> str:
    """On one line, and without what XML or UTF-8 cannot hold."""
    return _NOT_TEXT.sub(" ", text)
