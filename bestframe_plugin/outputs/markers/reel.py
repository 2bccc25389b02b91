"""Parts of videos laid end to end on a timeline: what the formats that carry clips are written from."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate
from pathlib import Path
from statistics import mode
from typing import Self

from bestframe_plugin.outputs.markers.base import (
    DEFAULT_START,
    Marker,
    Markers,
    conformed,
    conformed_moment,
    length_at,
    plain,
)
from bestframe_plugin.results import Pick, ShootPick, VideoInfo
from bestframe_plugin.timecode import Timecode, real_rate
from bestframe_plugin.video.containers.discs import named_as_film

_PICK_HANDLE_SECONDS = 2  # to each side of a pick that has no moment
_MOMENT_HANDLE_SECONDS = 1  # before a moment's start, and after its end


@dataclass(frozen=True, slots=True)
class Clip:
    video: VideoInfo
    source_in: int  # frames of the `source` timecode, from the video's head
    head: int  # the same place in frames of the timeline
    length: int  # in frames of the timeline
    markers: tuple[tuple[Marker, range], ...]  # each with the timeline's frames that it covers, from the clip's start

    @property
    def name(self) -> str:
        return plain(named_as_film(self.video.path).stem)

    @property
    def source(self) -> Timecode:
        return self.video.timecode.conformed()

    def source_frame(self, marker: Marker) -> int:
        """Frames from midnight in the `source` timecode."""
        return self.source.start + conformed(self.video, marker.pick.frame_index, self.source.rate)

    def source_moment(self, marker: Marker) -> range:
        """Counted as `source_frame` is."""
        moment = conformed_moment(self.video, marker.pick, self.source.rate)
        return range(self.source.start + moment.start, self.source.start + moment.stop)


@dataclass(frozen=True, slots=True)
class Reel:
    title: str
    timeline: Timecode
    width: int
    height: int
    clips: tuple[Clip, ...]

    @classmethod
    def whole(cls, markers: Markers) -> Self:
        """One video from its start to its end."""
        video, placed = markers.video, []
        for marker in markers.markers:
            position = markers.position(marker)
            placed.append((marker, range(position, position + markers.duration(marker))))
        clip = Clip(video, 0, 0, length_at(video, markers.timeline.rate), tuple(placed))
        return cls(markers.title, markers.timeline, video.width, video.height, (clip,))

    @classmethod
    def selects(cls, title: str, picks: Sequence[ShootPick]) -> Self:
        """Each pick or its moment with handles, by file name and time, at the rate and size that most picks have."""
        rate = mode(real_rate(pick.video.rate) for pick in picks)
        width, height = mode((pick.video.width, pick.video.height) for pick in picks)
        by_video: dict[Path, list[ShootPick]] = defaultdict(list)
        for pick in picks:
            by_video[pick.video.path].append(pick)
        clips = tuple(clip for path in sorted(by_video) for clip in _selects(by_video[path], rate))
        return cls(plain(title), Timecode.starting_at(DEFAULT_START, rate), width, height, clips)

    @property
    def length(self) -> int:
        return sum(clip.length for clip in self.clips)

    @property
    def starts(self) -> list[int]:
        """Of each clip, in frames from the timeline's start."""
        return [0, *accumulate(clip.length for clip in self.clips[:-1])]


def select_spans(moments: Iterable[tuple[Pick, range]], rate: Fraction, count: int) -> list[range]:
    """The frames of each pick's select, among `count`, given those of its moment. Selects that overlap become one."""
    wanted = []
    for pick, frames in moments:
        if pick.moment:
            handle = math.ceil(_MOMENT_HANDLE_SECONDS * rate)
            wanted.append((frames.start - handle, frames.stop + handle))
        else:
            handle = math.ceil(_PICK_HANDLE_SECONDS * rate)
            wanted.append((frames.start - handle, frames.start + handle))
    spans: list[range] = []
    for start, end in sorted(wanted):
        span = range(max(start, 0), min(end, count))
        if spans and span.start <= spans[-1].stop:
            earlier = spans.pop()
            span = range(earlier.start, max(earlier.stop, span.stop))
        spans.append(span)
    return spans


def _selects(picks: Sequence[ShootPick], rate: Fraction) -> list[Clip]:
    video = picks[0].video
    own_rate = video.timecode.conformed().rate
    scale = rate / own_rate
    by_frame = {conformed(video, pick.frame_index, own_rate): pick for pick in reversed(picks)}
    moments = {frame: conformed_moment(video, pick, own_rate) for frame, pick in by_frame.items()}
    spans = select_spans([(by_frame[n], moments[n]) for n in by_frame], own_rate, length_at(video, own_rate))
    clips = []
    for span in spans:
        head = math.floor(span.start * scale)
        length = max(math.floor(len(span) * scale), 1)
        placed = []
        for frame in sorted(frame for frame in by_frame if frame in span):
            # Rounded up, since a timeline frame shows the last frame of the video that has begun by then.
            start = min(math.ceil(frame * scale) - head, length - 1)
            end = min(math.ceil(moments[frame].stop * scale) - head, length) if by_frame[frame].moment else start
            placed.append((Marker(by_frame[frame]), range(start, max(end, start + 1))))
        clips.append(Clip(video, span.start, head, length, tuple(placed)))
    return clips
