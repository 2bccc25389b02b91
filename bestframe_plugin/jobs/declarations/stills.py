"""The options of `pick` and `best`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from bestframe_plugin.addresses import has_scheme
from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs.declarations import design_options
from bestframe_plugin.jobs.declarations.base import Job, Out, count_option, out_option
from bestframe_plugin.jobs.options import FLAG, LENGTH, TIME, Kind, Read, choice, file, length_seconds, option, whole
from bestframe_plugin.jobs.settings import PathInput, PerPerson, Scoring
from bestframe_plugin.outputs.naming import IMAGE_FORMATS, MOST_ALTERNATES, Destination, Encoding
from bestframe_plugin.outputs.presets import PRESETS, Fit, Preset, StyleName
from bestframe_plugin.outputs.servers import SERVERS
from bestframe_plugin.outputs.shapes import MOST_SIDE, Crop, parse_bytes
from bestframe_plugin.outputs.user_file import UserFile

if TYPE_CHECKING:
    from bestframe_plugin.compose.design import Design
    from bestframe_plugin.results import Side
    from bestframe_plugin.times import Time

SHOOT_FOLDER = "best/"
REEL_SUFFIXES = (".otio", ".fcpxml", ".xml")


def _read_reel(given: PathInput) -> Path:
    if (path := Path(given)).suffix.lower() not in REEL_SUFFIXES:
        raise OptionError(f"{path.name} names no timeline format. End it in .otio, .fcpxml or .xml (Premiere).")
    return path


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
        if fit == "crop" and not (site or self.zoom or self.title or self.logo or self.text_room or self.enhance):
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
            is_for_site=site is not None,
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

    count: int = count_option(1, "How many different frames to save.")
    out: Read[Out | Destination, Destination] = out_option(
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

    count: Read[int | None, int] = count_option(None, "How many stills to save. By default 20, or 3 of each person.")
    out: Read[Out | Destination, Destination] = out_option(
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
