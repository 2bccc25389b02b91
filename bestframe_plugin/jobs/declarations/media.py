"""The options of `sheet`, `preview`, `sprites` and `embed`."""

from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

from bestframe_plugin.addresses import has_scheme
from bestframe_plugin.buckets.paths import folder_of
from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs.declarations.base import FileJob, Out, Place, count_option, out_option
from bestframe_plugin.jobs.options import FLAG, PERIOD, Kind, Read, choice, length_seconds, option, whole
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.outputs.naming import IMAGE_FORMATS, format_of

if TYPE_CHECKING:
    from bestframe_plugin.times import Time

_PREVIEW_FORMATS = ("webp", "gif", "mp4")


class SheetJob(FileJob, Scoring):
    COMMAND = "sheet"

    count: int = count_option(12, "How many frames to show.", most=200)
    out: Read[Out | Place, Place] = out_option("A .jpg, .png or .webp file, or a folder.")
    columns: int | None = option(None, "Frames in each row. By default it suits their number.", whole(1, 20))
    width: int = option(1920, "The width of the whole sheet.", whole(320, 8192, "PIXELS"))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.out.file:
            format_of(self.out.file)


class PreviewJob(FileJob, Scoring):
    COMMAND = "preview"

    count: int = count_option(3, "How many moments to show.", most=20)
    out: Read[Out | Place, Place] = out_option("A .webp, .gif or .mp4 file, or a folder.")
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

    out: Read[Out | Place, Place] = out_option("The folder to write in.")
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

    out: Read[Out | Place, Place] = out_option("A file or a folder.")
    chapters: bool = option(False, "Also add a chapter at each of the best moments.", FLAG)
    markers: bool = option(False, "Also add clip markers there, for Premiere. MP4 and MOV only.", FLAG)
    count: int | None = count_option(
        None, "How many chapters or markers. By default more for a longer video.", most=250
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.count and not (self.chapters or self.markers):
            raise OptionError("--count counts chapters or markers. Add --chapters or --markers.")

    def check_inputs(self, names: Sequence[str]) -> None:
        if "-" in names or any(map(has_scheme, [*names, str(self.out.folder or self.out.file)])):
            raise OptionError("Only a file on this machine can be copied with a cover, and only to such a file.")
