"""The plain values that the library returns. None of them holds a picture or an open file."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from enum import IntEnum
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, Self, TypeVar, get_args, overload

import numpy as np
from numpy.typing import NDArray

from bestframe_plugin.arrays import Floats, Ints, Mask, Pixels
from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.errors import OptionError
from bestframe_plugin.timecode import Timecode

if TYPE_CHECKING:
    from PIL.Image import Image

Mode = Literal["best", "candid"]
Side = Literal["left", "right", "top", "bottom"]
MomentKind = Literal["jump", "strike", "throw", "extension", "hold", "laugh", "smile"]

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the work done and its total. A total of 0 means unknown."""


def no_progress(stage: str, done: int, total: int) -> None:
    """The default `Progress`, which reports nothing."""


def check_mode(mode: Mode, faces: bool) -> None:
    if mode not in get_args(Mode):
        raise OptionError(f"{mode!r} is not a mode. Choose best or candid.")
    if mode == "candid" and not faces:
        raise OptionError("Candid mode needs the face models. Leave out --no-faces.")


def check_person(person: object, faces: bool) -> None:
    if person is not None and not faces:
        raise OptionError("Finding a person needs the face models. Leave out --no-faces.")
    if isinstance(person, int) and person < 1:
        raise OptionError(f"There is no person {person}: `bestframe people` numbers them from 1.")


def check_query(query: str | None) -> None:
    if query is not None and not (query.strip() and len(query) <= 500 and query.replace("\n", " ").isprintable()):
        raise OptionError("A query is a few words that say what the frame shows, in at most 500 letters.")


class Flaw(IntEnum):
    """What rules a frame out, worst last. A flawed frame is picked only where nothing is less flawed."""

    NONE = 0
    TRANSITION = 1
    DAMAGED = 2
    TITLE = 3
    BARS = 4
    BLANK = 5


@dataclass(frozen=True, slots=True, eq=False)
class VideoInfo:
    """A video's displayed size and timing. `ticks` holds each frame's time since the first, in `time_base`."""

    path: Path
    width: int
    height: int
    ticks: Ints
    time_base: Fraction
    variable_rate: bool
    timecode: Timecode
    has_timecode: bool
    audio_channels: int = 0  # of its first sound track
    stream_index: int = 0
    recorded_at: datetime | None = None  # the moment of frame 0, in the camera's time zone if known, or else in UTC
    lead_seconds: Fraction = Fraction(0)  # where frame 0 lies on a player's seek bar: after 0 if the sound starts first
    tail_seconds: Fraction = Fraction(0)  # for which the last frame is held beyond its turn, or the sound runs on
    has_only_sony_timecode: bool = False  # in an `rtmd` track, which not every editor reads
    recorded_zone_is_known: bool = True  # if not, `recorded_at` is what the camera's clock showed, marked as UTC

    @property
    def rate(self) -> Fraction:
        """Frames a second; the usual rate where it varies."""
        return self.timecode.rate

    @property
    def frame_count(self) -> int:
        return len(self.ticks)

    @property
    def duration_seconds(self) -> Fraction:
        return self.time_of(self.frame_count - 1) + 1 / self.rate

    @property
    def playing_seconds(self) -> Fraction:
        """The length of a player's seek bar."""
        return self.lead_seconds + self.duration_seconds + self.tail_seconds

    @property
    def start_timecode(self) -> str | None:
        """The first frame's label, if the file carries timecode."""
        return self.timecode.label(0) if self.has_timecode else None

    def seconds(self) -> Floats:
        """Every frame's time as a float: the same in any container, though some keep only milliseconds."""
        if self.variable_rate:
            return np.floor(self.ticks * float(self.time_base) * 1000 + 0.500001) / 1000
        return np.arange(self.frame_count) / float(self.rate)

    def time_of(self, frame_index: int) -> Fraction:
        return int(self.ticks[frame_index]) * self.time_base

    def timecode_of(self, frame_index: int) -> str:
        """At a variable rate, the label of the frame's time: an editor conforms such footage to `rate`."""
        return self.timecode.label(round(self.time_of(frame_index) * self.rate) if self.variable_rate else frame_index)


class Box(NamedTuple):
    """A part of a frame as it is displayed, in pixels."""

    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True, slots=True)
class Moment:
    """What happens at a pick, and for how long. The end is the first frame after it, as in a `range`."""

    kind: MomentKind
    start_frame: int
    end_frame: int
    start_seconds: Fraction
    end_seconds: Fraction

    @classmethod
    def around(cls, video: VideoInfo, frame_index: int, kind: MomentKind, seconds: Floats) -> Self:
        """From its first to its last second, as far as the video goes. It always holds the frame."""
        first, end = np.searchsorted(video.seconds(), seconds).tolist()
        first = min(first, frame_index)
        end = max(end, frame_index + 1)
        end_seconds = video.time_of(end) if end < video.frame_count else video.duration_seconds
        return cls(kind, first, end, video.time_of(first), end_seconds)


Frames = Callable[[Iterable[int], int | None], Iterator[tuple[int, Pixels]]]
"""The `stills` of a store or a video: frames by number, at a width."""


class Composed(Protocol):
    """How a still that is more than a crop is made from its frame."""

    @property
    def enlargement(self) -> float: ...

    def render(self, frames: Frames, video: VideoInfo, frame_index: int, width: int | None = None) -> Pixels: ...


class Pictures(Protocol):
    """Makes a pick's still from its video."""

    def image(self, pick: "Pick", width: int | None) -> "Image": ...

    def to_bytes(self, pick: "Pick", **changes: Any) -> bytes: ...


@dataclass(frozen=True, slots=True)
class Pick:
    """One chosen frame. Scores run from 0 to 1 and compare within one video only.

    The fields from `crop` to `image_height` describe its still, and are None until one is made.
    """

    rank: int
    frame_index: int
    time_seconds: Fraction
    timecode: str
    score: float
    reasons: tuple[str, ...]
    crop: str | None = None  # its shape, such as `9:16`
    box: Box | None = field(default=None, compare=False)
    focus: tuple[float, float] | None = field(default=None, compare=False)  # in shares of the still's sides
    path: AnyPath | None = None
    image_width: int | None = None
    image_height: int | None = None
    person: int | None = None  # whose best it is, where each person's was asked for
    pictures: Pictures | None = field(default=None, compare=False, repr=False)
    composition: Composed | None = field(default=None, compare=False, repr=False)
    moment: Moment | None = None  # where the frame is the peak of one
    alternates: tuple["Pick", ...] = ()  # its best neighbours, ranked among themselves, where those were asked for

    def image(self, *, width: int | None = None) -> "Image":
        """Its still as a Pillow image. The video is read again. Raises DecodeError if that has changed."""
        return self._pictures().image(self, width)

    def to_bytes(
        self,
        format: str | None = None,
        *,
        width: int | None = None,
        quality: int | None = None,
        max_bytes: int | str | None = None,
    ) -> bytes:
        """Its still as a file's content. What is not given is as it was when the pick was found."""
        return self._pictures().to_bytes(self, format=format, width=width, quality=quality, max_bytes=max_bytes)

    def _pictures(self) -> Pictures:
        if self.pictures is None:
            raise OptionError("This pick does not come from a video.")
        return self.pictures


_AnyPick = TypeVar("_AnyPick", bound=Pick)


class _PickSequence(Sequence[_AnyPick]):
    __slots__ = ()
    picks: tuple[_AnyPick, ...]

    def __len__(self) -> int:
        return len(self.picks)

    @overload
    def __getitem__(self, index: int) -> _AnyPick: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[_AnyPick]: ...
    def __getitem__(self, index: int | slice) -> _AnyPick | Sequence[_AnyPick]:
        return self.picks[index]


@dataclass(frozen=True, slots=True)
class Picks(_PickSequence[Pick]):
    """The chosen frames, best first, with what is known of their video."""

    video: VideoInfo
    model: str
    picks: tuple[Pick, ...]
    warnings: tuple[str, ...]
    removed: tuple[AnyPath, ...] = ()  # the earlier stills that saving these made bestframe delete

    def flattened(self) -> Self:
        """With each pick's alternates after it, as picks of their own."""
        flat = (one for pick in self.picks for one in (replace(pick, alternates=()), *pick.alternates))
        return replace(self, picks=tuple(flat))

    def regrouped(self, flat: "Picks") -> "Picks":
        """What has been made of `flattened`, with the alternates under their picks again."""
        rest = iter(flat)
        grouped = [replace(next(rest), alternates=tuple(islice(rest, len(pick.alternates)))) for pick in self.picks]
        return replace(flat, picks=tuple(grouped))


def warnings_of(found: Iterable[Picks]) -> tuple[str, ...]:
    """Each once, in order."""
    return tuple(dict.fromkeys(warning for picks in found for warning in picks.warnings))


@dataclass(frozen=True, slots=True, kw_only=True)
class ShootPick(Pick):
    """One of the best frames of many videos. Its rank and score compare with those of the other videos' picks."""

    video: VideoInfo


@dataclass(frozen=True, slots=True)
class Shoot(_PickSequence[ShootPick]):
    """The best frames of many videos, best first. `failures` says why a video could not be used, by its name."""

    model: str
    picks: tuple[ShootPick, ...]
    warnings: tuple[str, ...]
    failures: Mapping[str, str]
    removed: tuple[AnyPath, ...] = ()  # as in `Picks`


@dataclass(frozen=True, slots=True, eq=False)
class FrameScores:
    """Parallel arrays with a row for each scored frame."""

    frame_index: Ints
    score: Floats
    flaw: Ints  # values of Flaw
    blink: Mask  # whether any prominent face has its eyes shut
    matches: Mask  # whether it shows what a query or a person asks for; no other frame is picked
    faces: Ints  # how many prominent faces there are
    reasons: NDArray[np.object_]  # a tuple of phrases for each frame
    palette: Pixels  # (N, 64) colour histogram; this and the rest tell frames apart
    layout: Pixels  # (N, 144) coarse brightness
    content: Floats  # (N, 32) the leading terms of the content
    scene: Floats  # (N, 64) and of the scene embedding
    screen: Mask  # whether it is a slide or a screen, where other words make another picture
    smile: Floats  # how widely the largest face smiles, from 0 to 1; NaN where no face is large enough to tell
    moment_kind: NDArray[np.str_]  # a MomentKind where the frame is a moment's peak, and otherwise empty
    moment_seconds: Floats  # (N, 2) when that moment starts and ends

    def __post_init__(self) -> None:
        lengths = {column.name: len(getattr(self, column.name)) for column in fields(self)}
        if len(set(lengths.values())) != 1:
            raise ValueError(f"The columns differ in length: {lengths}.")

    def __len__(self) -> int:
        return len(self.frame_index)

    def take(self, rows: Ints | Mask) -> Self:
        """The rows given by an array of positions or a mask."""
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """All the rows in frame order. Where a frame appears twice, the earlier part's row is kept."""
        whole = cls(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)))
        return whole.take(np.unique(whole.frame_index, return_index=True)[1])


@dataclass(frozen=True, slots=True)
class VideoScores:
    """The result of `score_video`. `pick_peaks` picks from it without decoding."""

    video: VideoInfo
    model: str
    frames: FrameScores
    warnings: tuple[str, ...]
    mode: Mode = "best"
    pictures: Pictures | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class SavedFile:
    """One file that was made from a video, and the picks that it holds."""

    path: AnyPath
    picks: tuple[Pick, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Tiles:
    """The tiles of a video's sprite sheets. Tile `n` stands for the time from `n * every_seconds`."""

    every_seconds: Fraction
    width: int
    height: int
    columns: int
    rows: int
    frame_indices: tuple[int | None, ...]  # None where nothing could be decoded
    warnings: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class SavedSprites:
    path: AnyPath  # the WebVTT file, or the folder that holds Jellyfin's sheets
    sheets: tuple[AnyPath, ...]
    vtt: AnyPath | None
    tiles: Tiles
    removed: tuple[AnyPath, ...] = ()  # the last sheets of an earlier run that had more


@dataclass(frozen=True, slots=True)
class PhotoScore:
    """One photo of a burst. `score` is None, and `error` says why, where it could not be read."""

    path: Path
    score: float | None
    reasons: tuple[str, ...] = ()
    error: str | None = None


@dataclass(frozen=True, slots=True)
class BurstScores:
    """The result of `score_burst`, in the order that the photos were given."""

    model: str
    photos: tuple[PhotoScore, ...]
    warnings: tuple[str, ...]
