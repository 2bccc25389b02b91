"""The options of `markers`."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bestframe_plugin.addresses import has_scheme
from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs.declarations.base import FileJob, Out, Place, count_option, out_option
from bestframe_plugin.jobs.options import FLAG, LENGTH, TIME, TIMES, Kind, Read, choice, option
from bestframe_plugin.jobs.settings import PerPerson
from bestframe_plugin.outputs.editors import EDITOR_FORMATS, MARKER_FORMATS
from bestframe_plugin.timecode import LABEL, exact_rate, timeline_rate

if TYPE_CHECKING:
    from bestframe_plugin.times import Time

TIMELINE_FORMATS = {".otio": "otio", ".xml": "xmeml"}
MARKER_FORMAT = choice(*EDITOR_FORMATS, *MARKER_FORMATS, aliases=EDITOR_FORMATS)._replace(metavar="FORMAT")


def _read_start(start: str) -> str:
    if not LABEL.fullmatch(start.strip()):
        raise OptionError(f"{start!r} is not a timecode such as 01:00:00:00.")
    return start.strip()


def _read_rate(given: Any) -> Fraction:
    rate = exact_rate(str(given))
    if rate != timeline_rate(rate):
        raise OptionError(f"No timeline runs at {given}. Give a whole number, or a rate such as 23.976 or 29.97.")
    return rate


class MarkerJob(FileJob, PerPerson):
    COMMAND = "markers"

    count: int | None = count_option(None, "How many markers. By default more for a longer video.")
    out: Read[Out | Place, Place] = out_option("A file or a folder. - is standard output.")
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


def timeline_format(name: str) -> str | None:
    """Of an input that is an editor's timeline, and no video."""
    return None if has_scheme(name) else TIMELINE_FORMATS.get(Path(name).suffix.lower())
