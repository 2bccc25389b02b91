"""What a job is asked to do, as plain values that can be sent to another process."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple, Self, get_args

from bestframe_plugin import times
from bestframe_plugin.buckets.paths import AnyPath, folder_of, path_of
from bestframe_plugin.errors import OptionError
from bestframe_plugin.outputs import servers
from bestframe_plugin.outputs.editors import EDITOR_FORMATS, MARKER_FORMATS
from bestframe_plugin.outputs.naming import IMAGE_FORMATS, Destination, Encoding
from bestframe_plugin.outputs.shapes import MOST_SIDE, Crop, parse_bytes, parse_crops
from bestframe_plugin.ranking.model_spec import ModelSpec
from bestframe_plugin.results import Mode, Side, check_mode, check_person, check_query
from bestframe_plugin.timecode import LABEL, exact_rate, timeline_rate
from bestframe_plugin.times import Range, Time

if TYPE_CHECKING:
    from bestframe_plugin.features.cache import Row
    from bestframe_plugin.features.devices import Device
    from bestframe_plugin.ranking.identity import Photographed, Who
    from bestframe_plugin.ranking.taste import Taste
    from bestframe_plugin.video.colours.lut import LutChoice

PREVIEW_FORMATS = ("webp", "gif", "mp4")
TIMELINE_HAS_NO_NUMBERS = "People are numbered in videos and folders. For a timeline, give the person's photo."
TIMELINE_HAS_CUTS = "A timeline has its own cuts and timecode: of the marker options, only -n applies."
_MOST_COUNT = 1000
_LEAST_TILE_SECONDS = Fraction(1, 10)


@dataclass(frozen=True, slots=True)
class Scoring:
    ranges: tuple[Range, ...] = ()
    mode: Mode = "best"
    model: str = "small"
    device: "Device" = "auto"
    faces: bool = True
    cache: bool = True
    taste: "Taste | None" = None
    query: str | None = None
    person: "Who | None" = None
    photo: "Photographed | None" = None  # that `person` was found by, which stays the same as videos are added
    lut: "LutChoice" = None
    # For a job that opens its videos twice: by name and version, the features that the cache does not keep.
    memory: "dict[tuple[str, str | None], list[Row]] | None" = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        times.check(self.ranges)
        check_mode(self.mode, self.faces)
        check_query(self.query)
        check_person(self.person, self.faces)

    @property
    def uses_siglip(self) -> bool:
        return ModelSpec.of(self.model).uses_siglip or bool(self.query)


@dataclass(frozen=True, slots=True)
class Posters:
    destination: Destination
    count: int = 1
    width: int | None = None
    near: str | None = None
    min_gap: str | None = None
    crops: tuple[Crop, ...] = ()
    naming: str | None = None  # a media server
    budget_seconds: float | None = None
    encoding: Encoding = field(default_factory=Encoding)
    keep_date: bool = False
    every: str | None = None
    text_room: Side | None = None
    trim_bars: bool = False

    def __post_init__(self) -> None:
        times.check((), self.near, self.min_gap)
        _check_every(self.every)
        check_range("The width", self.width, MOST_SIDE)
        check_range("The quality", self.encoding.quality, 100)
        _check_choice("a side", self.text_room, get_args(Side))
        _check_choice("a media server", self.naming, servers.SERVERS)
        if self.every and (self.count > 1 or self.near or self.min_gap or self.budget_seconds or self.naming):
            raise OptionError("--every gives one frame a stretch. Leave out -n, --near, --min-gap, --budget, --naming.")
        if self.naming and (self.count > 1 or self.crops or not self.destination.has_default_name):
            raise OptionError(
                "--naming chooses the names and shapes itself. Leave out -n and --crop; -o may be a folder."
            )

    @classmethod
    def of(
        cls,
        out: str | None = None,
        *,
        count: int = 1,
        format: str | None = None,
        crop: str | Sequence[str] | None = None,
        width: int | None = None,
        quality: int | None = None,
        max_bytes: int | str | None = None,
        keep_date: bool = False,
        trim_bars: bool = False,
        text_room: Side | None = None,
        naming: str | None = None,
        budget: Time | None = None,
        near: Time | None = None,
        min_gap: Time | None = None,
        every: Time | None = None,
    ) -> Self:
        """From `pick`'s options, by their names. Raises OptionError."""
        check_range("The count", count, _MOST_COUNT)
        _check_choice("a format", format, tuple(dict.fromkeys(IMAGE_FORMATS.values())))
        seconds = None if budget is None else times.parse_time(budget)
        if isinstance(seconds, str) or seconds == 0:
            raise OptionError(f"{budget!r} is not a length of time, such as 5 or 1m30s.")
        return cls(
            Destination.parse(out, format, count + (every is not None)),
            *(count, width, time_text(near), time_text(min_gap), parse_crops(crop), naming),
            None if seconds is None else float(seconds),
            Encoding(quality, parse_bytes(max_bytes)),
            *(keep_date, time_text(every), text_room, trim_bars),
        )


class Place(NamedTuple):
    """Where one output goes: beside its video, unless one of these is given."""

    folder: AnyPath | None = None
    file: AnyPath | None = None

    @classmethod
    def of(cls, out: str | None) -> "Place":
        """What -o names. A name without a suffix is a folder."""
        if out is None:
            return cls()
        is_folder = (path := path_of(out)).is_dir() or out.endswith(("/", os.sep)) or not path.suffix
        return cls(folder=folder_of(out)) if is_folder else cls(file=path)


@dataclass(frozen=True, slots=True)
class Preview:
    place: Place
    format: str
    count: int
    seconds_each: float
    width: int | None

    @classmethod
    def of(
        cls,
        place: Place,
        format: str | None = None,
        count: int = 3,
        length: Time = 1.2,
        width: int | None = None,
    ) -> Self:
        _check_choice("a preview's format", format, PREVIEW_FORMATS)
        check_range("The count", count, 20)
        check_range("The width", width, 3840, 16)
        chosen = place.file.suffix.lower()[1:] if place.file else format or PREVIEW_FORMATS[0]
        if chosen not in PREVIEW_FORMATS or format not in (None, chosen):
            raise OptionError(f"{place.file} does not end in .{format or 'webp, .gif or .mp4'}.")
        if isinstance(seconds := times.parse_time(length), str) or not 0.2 <= float(seconds) <= 10:
            raise OptionError(f"A moment may last from 0.2 to 10 s, not {length}.")
        return cls(place, chosen, count, float(seconds), width)


@dataclass(frozen=True, slots=True)
class Sprites:
    folder: AnyPath | None = None  # beside the video if not given
    every_seconds: Fraction | None = None
    width: int | None = None
    naming: str | None = None

    @classmethod
    def of(
        cls,
        folder: AnyPath | None = None,
        every: Time | None = None,
        width: int | None = None,
        naming: str | None = None,
    ) -> Self:
        """From the options of `sprites`, by their names. Raises OptionError."""
        _check_every(text := time_text(every))
        check_range("The width", width, 1280, 16)
        if naming not in (None, "jellyfin"):
            raise OptionError(f"Sprites can be named for jellyfin, but not for {naming!r}.")
        if folder and folder.suffix.lower() in (".vtt", *IMAGE_FORMATS) and not folder.is_dir():
            raise OptionError(f"Sprites are several files, so {folder} will not do. Name a folder.")
        seconds = None if text is None else Fraction(times.parse_time(text))
        if seconds is not None and seconds < _LEAST_TILE_SECONDS:
            raise OptionError(f"A tile stands for at least {float(_LEAST_TILE_SECONDS)} s, not {every}.")
        return cls(folder, seconds, width, naming)


@dataclass(frozen=True, slots=True)
class Marking:
    """`start`, `rate` and `drop_frame` describe the editor's timeline, and follow the video where they are None."""

    format: str = "edl"
    folder: AnyPath | None = None  # beside the video if neither this nor `file` is given
    file: AnyPath | None = None
    count: int | None = None
    per_shot: bool = False
    moments: tuple[str, ...] = ()
    moment_frames: tuple[int, ...] = ()  # negative ones count from the end
    start: str | None = None
    rate: Fraction | None = None
    drop_frame: bool | None = None
    every: str | None = None
    min_gap: str | None = None

    def __post_init__(self) -> None:
        times.check((), self.min_gap, *self.moments)
        _check_every(self.every)
        check_range("The count", self.count, _MOST_COUNT)
        if sum(map(bool, (self.count or self.min_gap, self.per_shot, self.every))) > 1:
            raise OptionError("Choose one of --per-shot, --every, and -n or --min-gap.")
        if self.format == "otio":
            from bestframe_plugin.outputs.markers.otio import require_opentimelineio

            require_opentimelineio()

    def require_file(self, is_file: bool) -> None:
        from bestframe_plugin.outputs.markers import POINTING_FORMATS

        if self.format in POINTING_FORMATS and not is_file:
            raise OptionError(f"The {self.format} format points to its video, which must then be a file.")

    @classmethod
    def of(
        cls,
        place: Place,
        format: str | None = None,
        *,
        count: int | None = None,
        per_shot: bool = False,
        every: Time | None = None,
        min_gap: Time | None = None,
        moments: Sequence[Time] = (),
        start: str | None = None,
        rate: str | float | Fraction | None = None,
        drop_frame: bool | None = None,
        timeline: str | None = None,
    ) -> Self:
        """From the options of `markers`, by their names. `timeline` is the format of an input that is a timeline."""
        from bestframe_plugin.outputs.markers import format_of

        _check_choice("a marker format", format, (*EDITOR_FORMATS, *MARKER_FORMATS))
        fps = None if rate is None else exact_rate(str(rate))
        if fps and fps != timeline_rate(fps):
            raise OptionError(f"No timeline runs at {rate}. Give a whole number, or a rate such as 23.976 or 29.97.")
        if start is not None and not LABEL.fullmatch(start := start.strip()):
            raise OptionError(f"{start!r} is not a timecode such as 01:00:00:00.")
        form = EDITOR_FORMATS.get(format, format) if format else format_of(place.file) if place.file else None
        if timeline and (per_shot or every or min_gap or moments or start or rate or drop_frame is not None):
            raise OptionError(TIMELINE_HAS_CUTS)
        if timeline and form not in (None, timeline):
            raise OptionError("A timeline's copy keeps its format. Leave out --format, and keep its extension in -o.")
        texts = tuple(str(time_text(moment)) for moment in moments)
        return cls(
            form or "edl",
            *place,
            count,
            per_shot,
            texts,
            (),
            start,
            fps,
            drop_frame,
            time_text(every),
            time_text(min_gap),
        )


@dataclass(frozen=True, slots=True)
class Job:
    scoring: Scoring
    posters: Posters | None = None
    marking: Marking | None = None
    force: bool = False
    keeps_others: bool = False  # a file of the user's under an output's name stands in for it, and is no failure
    mirrored: bool = False  # this and the next are those of `Claim`
    has_siblings: bool = True
    sprites: Sprites | None = None
    preview: Preview | None = None

    def __post_init__(self) -> None:
        scoring = self.scoring
        is_plain = scoring.mode == "best" and not scoring.uses_siglip and not self.marking
        if self.posters and self.posters.budget_seconds and self.preview:
            raise OptionError("--budget cannot cut short --preview.")
        if self.posters and self.posters.budget_seconds and not is_plain:
            raise OptionError("--budget cannot cut short candid mode, the large model, --query or --markers.")
        if self.posters and self.posters.budget_seconds and scoring.person:
            raise OptionError("People are found by a whole survey, which --budget would cut short. Leave it out.")


def time_text(time: Time | None) -> str | None:
    """Settings hold times as text, which is how they are compared between runs."""
    return time if time is None or isinstance(time, str) else f"{float(times.parse_time(time)):.9f}"


def _check_every(every: str | None) -> None:
    if every is not None and not (isinstance(length := times.parse_time(every), Fraction) and length):
        raise OptionError(f"{every!r} is not a length of time, such as 10 or 1m30s.")


def check_range(what: str, number: int | None, most: int, least: int = 1) -> None:
    if number is not None and not (isinstance(number, Integral) and least <= number <= most):
        raise OptionError(f"{what} is {number!r}. Ask for {least} to {most}.")


def _check_choice(what: str, given: str | None, choices: Sequence[str]) -> None:
    if given is not None and given not in choices:
        raise OptionError(f"{given!r} is not {what}. Choose {', '.join(choices[:-1])} or {choices[-1]}.")
