"""What was asked for, and turning final scores into that."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from bestframe_plugin import times
from bestframe_plugin.arrays import NO_FRAMES, Floats, Ints, Mask
from bestframe_plugin.errors import DecodeError, NoMatchError, OptionError
from bestframe_plugin.ranking.rank import Adjustment
from bestframe_plugin.ranking.shots import shot_numbers
from bestframe_plugin.results import Flaw, FrameScores, Moment, Pick, Picks, VideoInfo, VideoScores
from bestframe_plugin.search.peaks import choose, prominent_peaks
from bestframe_plugin.times import Ranges, Time

MAX_COUNT = 1000
NEAR_SECONDS = 0.5  # a blink lasts up to 0.4 s, so this reaches past one from any point within it
_USUAL_GAP_SECONDS = 1.0
_FLAW_WARNINGS = {
    Flaw.BLANK: "is black or blank",
    Flaw.BARS: "shows colour bars",
    Flaw.TITLE: "looks like a plain title",
    Flaw.DAMAGED: "is damaged",
    Flaw.TRANSITION: "looks faded or in mid-dissolve",
}


@dataclass(frozen=True, slots=True, eq=False)
class Request:
    """The options of a pick, resolved against one video."""

    count: int
    frames: Ints  # those that may be picked
    anchor: int | None  # the frame at the time given as `near`
    min_gap_seconds: float
    distinct: bool = True  # no near-repeats; but markers, previews and a gap that the user set go by time
    adjustments: tuple[Adjustment, ...] = ()  # besides the engine's
    covers: bool = False  # at most one pick from each of `count` equal stretches
    is_shot: bool = False  # whether the frames are one shot, and have been scanned
    events: Ints = field(default_factory=NO_FRAMES.copy)  # peaks of the action among them, if those were sought first

    @classmethod
    def resolve(
        cls,
        video: VideoInfo,
        count: int,
        ranges: Ranges = (),
        near: Time | None = None,
        min_gap_seconds: Time | None = None,
    ) -> Self:
        if not 1 <= count <= MAX_COUNT:
            raise OptionError(f"The count is {count}. Ask for 1 to {MAX_COUNT} frames.")
        frames, anchor, seconds = times.frames_in(ranges, video), None, video.seconds()
        if near is not None:
            anchor = times.frame_at(near, video)
            frames = frames[np.abs(seconds[frames] - seconds[anchor]) <= NEAR_SECONDS]
            if not len(frames):
                raise OptionError(f"No frame near {near} lies in the range.")
        if min_gap_seconds is None:
            return replace(cls.among(video, frames, count), anchor=anchor, distinct=True)
        return cls(count, frames, anchor, float(times.length_seconds(min_gap_seconds, video)), distinct=False)

    @classmethod
    def among(cls, video: VideoInfo, frames: Ints, count: int) -> Self:
        """With the usual gap between picks."""
        span = float(np.diff(video.seconds(), append=float(video.duration_seconds))[frames].sum())
        return cls(count, frames, None, min(_USUAL_GAP_SECONDS, span / (3 * count)), distinct=False)

    def eligible(self, scored: FrameScores) -> FrameScores:
        frames = scored.take(np.isin(scored.frame_index, self.frames) & scored.matches)
        return _same_shot(frames, self.anchor) if self.anchor is not None and len(frames) else frames

    def choose(self, frames: FrameScores, seconds: Floats) -> list[int]:
        """Rows of `frames`, best first. `seconds` is the time of each frame of the video."""
        if not len(frames):
            return []
        return self._choose(frames, seconds, True, self.distinct)

    def _choose(self, frames: FrameScores, seconds: Floats, among: Mask | bool, distinct: bool) -> list[int]:
        places = np.searchsorted(self.frames, frames.frame_index) * self.count // len(self.frames)
        times, stretches = seconds[frames.frame_index], places if self.covers else None
        return choose(
            frames,
            times,
            self.count,
            self.min_gap_seconds,
            among,
            distinct=distinct,
            stretches=stretches,
            events=self.events,
        )

    def answer(self, scores: VideoScores) -> Picks:
        video, frames = scores.video, self.eligible(scores.frames)
        if not len(frames) and not scores.frames.matches.all():
            raise NoMatchError("No frame shows what was asked for.")
        if not len(frames):
            raise DecodeError("None of the frames asked for was scored, or none can be decoded.")
        if scores.mode == "candid":  # its picks are one face at several peaks
            rows = self._choose(frames, video.seconds(), prominent_peaks(frames.score), False)
        else:
            rows = self.choose(frames, video.seconds())
        picks = tuple(pick_of(video, frames, row, rank) for rank, row in enumerate(rows, 1))
        warnings = list(scores.warnings)
        if (flaw := Flaw(frames.flaw[rows[0]])) != Flaw.NONE:
            warnings.append(f"The pick {_FLAW_WARNINGS[flaw]}: nothing better was found.")
        elif frames.blink[rows[0]]:
            warnings.append("Someone's eyes look shut in the pick: no frame was found with all eyes open.")
        if len(picks) < self.count:
            warnings.append(
                f"Found {len(picks)} of the {self.count} frames asked for: the rest are poor, too alike or too close."
            )
        return Picks(video, scores.model, picks, tuple(warnings))


def pick_of(video: VideoInfo, frames: FrameScores, row: int, rank: int) -> Pick:
    number, kind = int(frames.frame_index[row]), frames.moment_kind[row].item()
    return Pick(
        rank=rank,
        frame_index=number,
        time_seconds=video.time_of(number),
        timecode=video.timecode_of(number),
        score=float(frames.score[row]),
        reasons=frames.reasons[row],
        moment=Moment.around(video, number, kind, frames.moment_seconds[row]) if kind else None,
    )


def _same_shot(frames: FrameScores, anchor: int) -> FrameScores:
    """The shot that the user pointed at, unless it is more flawed than the shot beside it."""
    shots = shot_numbers(frames)
    own = frames.take(shots == shots[np.abs(frames.frame_index - anchor).argmin()])
    return own if own.flaw.min() == frames.flaw.min() else frames
