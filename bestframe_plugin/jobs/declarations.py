"""What each job can be asked for. A new option is a field here, and its use in the module that does the job."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from bestframe_plugin.addresses import has_scheme, is_place_for_outputs
from bestframe_plugin.buckets.paths import AnyPath, ObjectPath, folder_of, name_of, path_of
from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs import design_options
from bestframe_plugin.jobs.options import (
    FLAG,
    LENGTH,
    PERIOD,
    TIME,
    TIMES,
    Kind,
    Read,
    choice,
    file,
    length_seconds,
    option,
    whole,
)
from bestframe_plugin.jobs.settings import PathInput, PerPerson, Reading, Scoring
from bestframe_plugin.outputs.editors import EDITOR_FORMATS, MARKER_FORMATS
from bestframe_plugin.outputs.naming import IMAGE_FORMATS, MOST_ALTERNATES, Destination, Encoding, format_of
from bestframe_plugin.outputs.presets import PRESETS, Fit, Preset, StyleName
from bestframe_plugin.outputs.servers import SERVERS
from bestframe_plugin.outputs.shapes import MOST_SIDE, Crop, parse_bytes
from bestframe_plugin.outputs.user_file import UserFile
from bestframe_plugin.timecode import LABEL, exact_rate, timeline_rate

if TYPE_CHECKING:
    from bestframe_plugin.compose.design import Design
    from bestframe_plugin.results import Side
    from bestframe_plugin.times import Time

Out = PathInput | ObjectPath | None

SHOOT_FOLDER = "best/"
TIMELINE_FORMATS = {".otio": "otio", ".xml": "xmeml"}
REEL_SUFFIXES = (".otio", ".fcpxml", ".xml")
_PREVIEW_FORMATS = ("webp", "gif", "mp4")


@dataclass(frozen=True, slots=True)
class Place:
    """Where one output goes: beside its video, unless one of these is given."""

    folder: AnyPath | None = None
    file: AnyPath | None = None

    @classmethod
    def of(cls, out: "str | Place | None") -> "Place":
        """What -o names. A name without a suffix is a folder."""
        if not isinstance(out, str):
            return out or cls()
        path = path_of(out)
        is_folder = path.is_dir() or out.endswith(("/", os.sep)) or not path.suffix
        return cls(folder=folder_of(out)) if is_folder else cls(file=path)

    @property
    def suits_many_videos(self) -> bool:
        return not self.file


def _read_out(out: Any) -> Any:
    """Its text, which the job goes on to read."""
    if isinstance(out, Destination | Place):
        return out
    text = name_of(out)
    if not is_place_for_outputs(text):
        raise OptionError("This must lead to a file, a folder or s3://BUCKET/KEY, not to an address.")
    return text


def _read_start(start: str) -> str:
    if not LABEL.fullmatch(start.strip()):
        raise OptionError(f"{start!r} is not a timecode such as 01:00:00:00.")
    return start.strip()


def _read_rate(given: Any) -> Fraction:
    rate = exact_rate(str(given))
    if rate != timeline_rate(rate):
        raise OptionError(f"No timeline runs at {given}. Give a whole number, or a rate such as 23.976 or 29.97.")
    return rate


def _read_reel(given: PathInput) -> Path:
    if (path := Path(given)).suffix.lower() not in REEL_SUFFIXES:
        raise OptionError(f"{path.name} names no timeline format. End it in .otio, .fcpxml or .xml (Premiere).")
    return path


def _out(help: str) -> Any:
    return option(None, help, Kind(_read_out, "PATH"), name="output", short="o")


def _count(default: int | None, help: str, most: int = 1000) -> Any:
    return option(default, help, whole(1, most), short="n")


MARKER_FORMAT = choice(*EDITOR_FORMATS, *MARKER_FORMATS, aliases=EDITOR_FORMATS)._replace(metavar="FORMAT")


class Job(Reading):
    """Something to make from a video."""

    COMMAND: ClassVar[str]

    out: Any = None  # each job declares its own
    also: "tuple[Job, ...]" = ()  # what else to make while the video is open

    @property
    def parts(self) -> "tuple[Job, ...]":
        return self, *self.also

    @property
    def is_chosen(self) -> bool:
        """Whether a person chose its frames. No automatic pick replaces those."""
        return False

    def check_inputs(self, names: Sequence[str]) -> None:
        """Raises OptionError for options that do not suit inputs of these names, whatever they hold."""

    def require_file(self, is_file: bool) -> None:
        """Raises OptionError if it needs a video that other programs can find by its path."""
        for other in self.also:
            other.require_file(is_file)

    def absolute(self, folder: AnyPath | None = None) -> Self:
        """For another process to run. With a folder, all its outputs go there."""
        own = folder or self.out.folder
        also = tuple(other.absolute(folder) for other in self.also)
        return replace(self, out=replace(self.out, folder=own and own.absolute()), also=also)


class FileJob(Job):
    """Makes one file, or one set of files with fixed names."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("out", Place.of(self.out))


class StillJob(Job, PerPerson):
    """The options for stills, which `pick` and `best` share."""

    format: str | None = option(
        None,
        "Image format. By default it follows the extension of -o, or is JPEG.",
        choice(*dict.fromkeys(IMAGE_FORMATS.values()), aliases={"jpg": "jpeg"}),
    )
    crop: Read[str | Sequence[str] | tuple[Crop, ...] | None, tuple[Crop, ...]] = option(
        (),
        "Crop around the subject to a shape, such as 16:9, or a size, such as 1080x1920. Each gives a still.",
        design_options.CROPS,
    )
    size: Read[str | Sequence[str] | tuple[Crop, ...] | None, tuple[Crop, ...]] = option(
        (), "Make a still of exactly this size, such as 1280x720.", design_options.SIZES
    )
    preset: Read[str | Sequence[str] | tuple[Crop, ...] | None, tuple[Crop, ...]] = option(
        (), "Make a still for this site, in its size and within its limit on bytes.", design_options.SITES
    )
    width: int | None = option(None, "Resize stills to this width.", whole(1, MOST_SIDE, "PIXELS"))
    trim_bars: bool = option(False, "Remove black bars from the edges.", FLAG)
    fit: Fit | None = option(
        None,
        "Crop to the shape, or pad the whole frame. auto pads where a crop would cut something, and is the default "
        "with --preset or --title.",
        design_options.FIT,
    )
    background: str = option("blur", "What lies around a padded picture.", design_options.BACKGROUND)
    zoom: bool = option(False, "Move in on a small subject, as far as the pixels allow.", FLAG)
    title: str | None = option(None, "Write this on the still. {name} is the video's name.", design_options.TITLE)
    title_style: StyleName = option("shade", "How the title looks.", design_options.STYLE)
    font: Read[PathInput | UserFile | None, UserFile | None] = option(
        None, "A .ttf or .otf file for the title.", design_options.FONT, by_operator=True
    )
    logo: Read[PathInput | UserFile | None, UserFile | None] = option(
        None, "Put this picture in a free corner.", design_options.LOGO, by_operator=True
    )
    text_room: "Side | None" = option(
        None,
        "Put the title on this side. Without --title, move the subject aside to leave room for one.",
        choice("left", "right", "top", "bottom"),
    )
    enhance: bool = option(False, "Lessen noise with the neighbouring frames, then set levels and sharpen.", FLAG)
    quality: int | None = option(None, "Image quality. By default 92, and 75 for AVIF.", whole(1, 100, "1-100"))
    max_bytes: Read[int | str | None, int | None] = option(
        None, "Keep each file under this size, such as 200k.", Kind(parse_bytes, "SIZE")
    )
    keep_date: bool = option(False, "Write the date and time of filming into each still's EXIF.", FLAG)
    min_gap_seconds: "Time | None" = option(
        None, "The least time between two picks. By default 1 s, or less in a short video.", TIME, name="min-gap"
    )
    budget: Read["Time | None", float | None] = option(
        None,
        "Stop searching a video after this long, and take the best frame so far.",
        Kind(lambda time: float(length_seconds(time)), "TIME"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.title and "{name}" not in self.title:
            self._check_title()
        self.refuse_with("budget", "person", "per_person", "mode", "query")
        if self.budget and self.uses_siglip:
            raise OptionError("--budget does not go with a large model.")
        for other in self.also if self.budget else ():
            if isinstance(other, Scoring):
                raise OptionError(f"--budget does not go with --{other.COMMAND}.")

    @property
    def shapes(self) -> tuple[Crop, ...]:
        """Its crops, sizes and presets, each of which gives a still."""
        return tuple({crop.name: crop for crop in (*self.crop, *self.size, *self.preset)}.values())

    @property
    def encoding(self) -> Encoding:
        """A preset's limit holds for a job of that one shape."""
        limits = [site.max_bytes for site in self._sites if len(self.shapes) == 1]
        return Encoding(self.quality, min(filter(None, [self.max_bytes, *limits]), default=None))

    def design(self, crop: Crop | None) -> "Design | None":
        """For one of its shapes. None where the still is just the frame or a crop of it."""
        site = PRESETS.get(crop.name) if crop else None
        fit = self.fit or ("auto" if site or self.title else "crop")
        if fit == "crop" and not (self.zoom or self.title or self.logo or self.text_room or self.enhance):
            return None
        from bestframe_plugin.compose.design import Design

        return Design(
            shape=crop.shape if crop else None,
            width=(crop.width if crop else None) or self.width,
            fit=fit,
            zoom=self.zoom,
            title=self.title,
            style=self.title_style,
            font=self.font,
            logo=self.logo,
            background=None if self.background == "blur" else self.background,
            text_room=self.text_room,
            badges=site.badges if site else (),
            enhance=self.enhance,
        )

    @property
    def _sites(self) -> list[Preset]:
        return [PRESETS[crop.name] for crop in self.shapes if crop.name in PRESETS]

    def _check_format(self, image_format: str) -> None:
        for site in self._sites:
            if image_format not in site.formats:
                raise OptionError(f"That site does not take {image_format}. Use {' or '.join(site.formats)}.")

    def _check_title(self) -> None:
        """As far as can be told without a video."""
        from bestframe_plugin.compose.titles import Title

        for design in filter(None, map(self.design, self.shapes or (None,))):
            title = Title.of(design)
            if design.shape:
                title.settings(float(design.shape), 1)


class PosterJob(StillJob):
    COMMAND = "pick"

    count: int = _count(1, "How many different frames to save.")
    out: Read[Out | Destination, Destination] = _out(
        "A file, a folder, or a pattern with {stem}, {rank}, {frame}, {time} or {crop}. - is standard output."
    )
    every: "Time | None" = option(None, "Save the best frame of each period of this length.", LENGTH)
    near: "Time | None" = option(None, "Save the best frame within half a second of this time.", TIME)
    frame: int | None = option(None, "Save exactly this frame, counted from 0.", whole(0, sys.maxsize))
    alternates: int = option(
        0, "Also save up to this many of the best frames within half a second of each pick.", whole(0, MOST_ALTERNATES)
    )
    naming: str | None = option(None, "Use this media server's file names and shapes.", choice(*SERVERS))
    # These are not options.
    saves: bool = True  # if not, it finds the picks and makes no still
    printed: str | None = None  # a value for ffmpeg, to answer with in place of the paths

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.out, Destination):
            self._set("out", Destination.parse(self.out, self.format, 2 if self.every else self.count))
        self._check_format(self.out.image_format)
        self.refuse_with("every", "count", "near", "min_gap_seconds", "budget", "naming")
        self.refuse_with("frame", "count", "every", "near", "per_person")
        self.refuse_with("alternates", "naming", "budget")
        self.refuse_with("naming", "count", "crop", "size", "preset", "per_person")
        if self.naming and not self.out.has_default_name:
            raise OptionError("--naming chooses the files' names itself, so -o can only be a folder.")

    @property
    def is_chosen(self) -> bool:
        return self.near is not None or self.frame is not None


class ShootJob(StillJob):
    """The best stills of many videos together."""

    COMMAND = "best"

    count: Read[int | None, int] = _count(None, "How many stills to save. By default 20, or 3 of each person.")
    out: Read[Out | Destination, Destination] = _out(
        f"A folder, or a pattern with {{rank}}. By default {SHOOT_FOLDER}."
    )
    timeline: Read[PathInput | None, Path | None] = option(
        None, "Also write a timeline of the best moments: .otio, .fcpxml, or .xml for Premiere.", file(_read_reel)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("count", self.count or (3 if self.per_person else 20))
        if not isinstance(self.out, Destination):
            self._set("out", Destination.parse(self.out or SHOOT_FOLDER, self.format, self.count))
        self._check_format(self.out.image_format)

    def check_inputs(self, names: Sequence[str]) -> None:
        if "-" in names:
            raise OptionError("These videos are read twice, so none can be standard input.")
        if self.timeline and any(map(has_scheme, names)):
            raise OptionError("A timeline can hold only files on this machine. Download the videos first.")


class MarkerJob(FileJob, PerPerson):
    COMMAND = "markers"

    count: int | None = _count(None, "How many markers. By default more for a longer video.")
    out: Read[Out | Place, Place] = _out("A file or a folder. - is standard output.")
    format: str | None = option(
        None,
        f"{', '.join(MARKER_FORMAT.choices)}. By default it follows the extension of -o, or is edl.",
        MARKER_FORMAT,
    )
    per_shot: bool = option(False, "Mark the best frame of each shot.", FLAG)
    every: "Time | None" = option(None, "Mark the best frame of each period of this length.", LENGTH)
    min_gap_seconds: "Time | None" = option(
        None, "The least time between two markers. By default they are spread over the video.", TIME, name="min-gap"
    )
    moments: "Sequence[Time]" = option((), "Also mark the best frame around this time.", TIMES, name="moment")
    start: str | None = option(
        None, "Where your timeline starts. By default as the video, or 01:00:00:00.", Kind(_read_start, "TIMECODE")
    )
    rate: Read[str | float | Fraction | None, Fraction | None] = option(
        None, "Your timeline's frame rate. By default the video's.", Kind(_read_rate, "FPS")
    )
    drop_frame: bool | None = option(
        None,
        "Whether your timeline uses drop-frame timecode. By default as the video.",
        FLAG,
        opposite="non-drop-frame",
    )
    moment_frames: tuple[int, ...] = ()  # not an option: OBS's key presses. Negative ones count from the end

    def __post_init__(self) -> None:
        from bestframe_plugin.outputs import markers

        super().__post_init__()
        if self.out.file and not self.format:
            self._set("format", markers.format_of(self.out.file))
        self.refuse_with("per_shot", "every", "count", "min_gap_seconds")
        self.refuse_with("every", "count", "min_gap_seconds")
        self.refuse_with("per_person", "moments")
        if self.per_person and self.format == "resolve-lua":
            raise OptionError("--per-person writes a file for each person, and Resolve's script reads only one.")
        if self.format == "otio":
            markers.otio.require_opentimelineio()

    @property
    def file_format(self) -> str:
        return self.format or "edl"

    @property
    def is_chosen(self) -> bool:
        return bool(self.moments or self.moment_frames)

    def check_inputs(self, names: Sequence[str]) -> None:
        cutting = ("ranges", "per_shot", "every", "min_gap_seconds", "moments", "start", "rate", "drop_frame")
        people = self.person if isinstance(self.person, tuple) else (self.person,)
        for own_format in filter(None, map(timeline_format, names)):
            for keyword in filter(self.is_set, cutting):
                raise OptionError(
                    f"A timeline has its own cuts and timecode. Leave out --{self.OPTIONS[keyword].name}."
                )
            if self.format not in (None, own_format):
                raise OptionError(
                    "A timeline's copy keeps its format. Leave out --format, and keep its extension in -o."
                )
            if self.per_person or any(isinstance(who, int) for who in people):
                raise OptionError("People are numbered in videos and folders. For a timeline, give the person's photo.")

    def require_file(self, is_file: bool) -> None:
        from bestframe_plugin.outputs.markers import POINTING_FORMATS

        if self.format in POINTING_FORMATS and not is_file:
            raise OptionError(f"The {self.format} format points to its video, which must then be a file.")


class SheetJob(FileJob, Scoring):
    COMMAND = "sheet"

    count: int = _count(12, "How many frames to show.", most=200)
    out: Read[Out | Place, Place] = _out("A .jpg, .png or .webp file, or a folder.")
    columns: int | None = option(None, "Frames in each row. By default it suits their number.", whole(1, 20))
    width: int = option(1920, "The width of the whole sheet.", whole(320, 8192, "PIXELS"))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.out.file:
            format_of(self.out.file)


class PreviewJob(FileJob, Scoring):
    COMMAND = "preview"

    count: int = _count(3, "How many moments to show.", most=20)
    out: Read[Out | Place, Place] = _out("A .webp, .gif or .mp4 file, or a folder.")
    format: Read[str | None, str] = option(
        None, "File format. By default it follows the extension of -o, or is WebP.", choice(*_PREVIEW_FORMATS)
    )
    length_seconds: Read["Time | None", float | None] = option(
        None,
        "How long each part lasts. By default as long as its moment, such as a jump or a laugh, or else 1.2 s.",
        Kind(lambda time: float(length_seconds(time, least=0.2, most=10)), "TIME"),
        name="length",
    )
    width: int | None = option(None, "The loop's width. By default its long side is 480.", whole(16, 3840, "PIXELS"))

    def __post_init__(self) -> None:
        super().__post_init__()
        chosen = self.out.file.suffix.lower()[1:] if self.out.file else self.format or _PREVIEW_FORMATS[0]
        if chosen not in _PREVIEW_FORMATS or self.format not in (None, chosen):
            raise OptionError(f"{self.out.file} does not end in .{self.format or 'webp, .gif or .mp4'}.")
        self._set("format", chosen)


class SpriteJob(FileJob):
    COMMAND = "sprites"

    out: Read[Out | Place, Place] = _out("The folder to write in.")
    every: Read["Time | None", Fraction | None] = option(
        None, "The time between two tiles. By default 10 s, or less in a short video.", PERIOD
    )
    width: int | None = option(None, "A tile's width. By default its long side is 320.", whole(16, 1280, "PIXELS"))
    naming: str | None = option(None, "Write this media server's trickplay folder.", choice("jellyfin"))

    def __post_init__(self) -> None:
        super().__post_init__()
        folder = self.out.folder or self.out.file
        if folder and folder.suffix.lower() in (".vtt", *IMAGE_FORMATS) and not folder.is_dir():
            raise OptionError(f"Sprites are several files, so {folder} will not do. Name a folder.")
        self._set("out", Place(folder and folder_of(str(folder))))


class CoverJob(FileJob, Scoring):
    """A copy of a video with its best frame as cover art."""

    COMMAND = "embed"

    out: Read[Out | Place, Place] = _out("A file or a folder.")
    chapters: bool = option(False, "Also add a chapter at each of the best moments.", FLAG)
    markers: bool = option(False, "Also add clip markers there, for Premiere. MP4 and MOV only.", FLAG)
    count: int | None = _count(None, "How many chapters or markers. By default more for a longer video.", most=250)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.count and not (self.chapters or self.markers):
            raise OptionError("--count counts chapters or markers. Add --chapters or --markers.")

    def check_inputs(self, names: Sequence[str]) -> None:
        if "-" in names or any(map(has_scheme, [*names, str(self.out.folder or self.out.file)])):
            raise OptionError("Only a file on this machine can be copied with a cover, and only to such a file.")


def timeline_format(name: str) -> str | None:
    """Of an input that is an editor's timeline, and no video."""
    return None if has_scheme(name) else TIMELINE_FORMATS.get(Path(name).suffix.lower())
