"""Parts of videos laid end to end on a timeline: what the formats that carry clips are written from."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate
from pathlib import Path
from statistics import mode
from typing import Self

from bestframe_plugin.outputs.markers.base import DEFAULT_START, Marker, Markers, conformed, length_at, plain
from bestframe_plugin.results import ShootPick, VideoInfo
from bestframe_plugin.timecode import Timecode, real_rate
from bestframe_plugin.video.containers.discs import named_as_film

_HANDLE_SECONDS = 2  # to each side of a pick


@dataclass(frozen=True, slots=True)
class Clip:
    video: VideoInfo
    source_in: int  # frames of the `source` timecode, from the video's head
    head: int  # the same place in frames of the timeline
    length: int  # in frames of the timeline
    markers: tuple[tuple[Marker, int], ...]  # each with its frames of the timeline from the clip's start

    @property
    def name(self) -> str:
        return plain(named_as_film(self.video.path).stem)

    @property
    def source(self) -> Timecode:
        return self.video.timecode.conformed()

    def source_frame(self, marker: Marker) -> int:
        """Frames from midnight in the `source` timecode."""
        return self.source.start + conformed(self.video, marker.pick.frame_index, self.source.rate)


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
        video, placed = markers.video, tuple((marker, markers.position(marker)) for marker in markers.markers)
        clip = Clip(video, 0, 0, length_at(video, markers.timeline.rate), placed)
        return cls(markers.title, markers.timeline, video.width, video.height, (clip,))

    @classmethod
    def selects(cls, title: str, picks: Sequence[ShootPick]) -> Self:
        """A few seconds around each pick, by file name and time, at the rate and size that most picks have."""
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


def spans_around(frames: Sequence[int], rate: Fraction, count: int) -> list[range]:
    """The frames of a select around each of these, among `count`. Selects that would overlap become one."""
    handle, spans = math.ceil(_HANDLE_SECONDS * rate), list[range]()
    for frame in sorted(frames):
        start = max(frame - handle, 0)
        if spans and start <= spans[-1].stop:
            start = spans.pop().start
        spans.append(range(start, min(frame + handle, count)))
    return spans


def _selects(picks: Sequence[ShootPick], rate: Fraction) -> list[Clip]:
    video = picks[0].video
    own_rate = video.timecode.conformed().rate
    markers = {conformed(video, pick.frame_index, own_rate): Marker(pick) for pick in reversed(picks)}
    scale, clips = rate / own_rate, []
    for span in spans_around(list(markers), own_rate, length_at(video, own_rate)):
        head, length = math.floor(span.start * scale), max(math.floor(len(span) * scale), 1)
        # Rounded up, since a timeline frame shows the last frame of the video that has begun by then.
        placed = [(markers[n], min(math.ceil(n * scale) - head, length - 1)) for n in sorted(markers) if n in span]
        clips.append(Clip(video, span.start, head, length, tuple(placed)))
    return clips
