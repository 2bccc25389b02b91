"""What `-o` means: the paths that a video's stills are given."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from bestframe_plugin.buckets.paths import AnyPath, ObjectPath, path_of
from bestframe_plugin.errors import OptionError
from bestframe_plugin.files import fit_name

if TYPE_CHECKING:
    from bestframe_plugin.results import Pick

IMAGE_FORMATS = {".jpg": "jpeg", ".jpeg": "jpeg", ".png": "png", ".webp": "webp", ".avif": "avif"}
# Among videos that differ only in suffix, the earliest here gets the plain poster name.
VIDEO_SUFFIXES = (
    *(".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mxf", ".mts", ".m2ts", ".ts", ".m2t", ".mpg", ".mpeg", ".vob"),
    *(".wmv", ".asf", ".flv", ".f4v", ".3gp", ".3g2", ".ogv", ".dv", ".mod", ".tod", ".rm", ".rmvb", ".qt", ".divx"),
    *(".m2v", ".wtv", ".insv", ".360", ".osv", ".mk3d", ".y4m", ".ivf", ".nut", ".h264", ".264", ".h265", ".265"),
    *(".hevc", ".gif", ".dav", ".m3u8"),
)
MOST_ALTERNATES = 6
_FIELD = re.compile(r"\{(\w*)(?::(0?\d)d?)?\}")
_DEFAULT_NAME = "{stem}-poster"


class Encoding(NamedTuple):
    quality: int | None = None
    max_bytes: int | None = None


@dataclass(frozen=True, slots=True)
class Destination:
    """`pattern` lies under `folder`, or beside each video where that is None."""

    folder: AnyPath | None
    pattern: str
    image_format: str

    @classmethod
    def parse(cls, option: str | None, image_format: str | None, count: int) -> Self:
        """From the text of `-o`: a file, a folder or a pattern. With a count above 1, each pick gets its own name."""
        folder, pattern = (None, "") if option is None else _split_existing(option)
        suffix = Path(pattern).suffix
        if not suffix or (option or "").endswith(("/", os.sep)):
            suffix = next(key for key, name in IMAGE_FORMATS.items() if name == (image_format or "jpeg"))
            pattern = str(Path(pattern, _DEFAULT_NAME + suffix))
        found = format_of(Path(pattern))
        if image_format not in (None, found):
            raise OptionError(f"{option} is not the name of a {image_format} file.")
        fields = {match[1] for match in _FIELD.finditer(pattern)}
        if unknown := fields - {"stem", "rank", "frame", "time", "crop"}:
            raise OptionError(
                f"{{{min(unknown)}}} is not a field. Use {{stem}}, {{rank}}, {{frame}}, {{time}} or {{crop}}."
            )
        if count > 1 and fields <= {"stem", "crop"}:
            pattern = f"{pattern.removesuffix(suffix)}-{{rank}}{suffix}"
        return cls(folder, pattern, found)

    @property
    def suits_many_videos(self) -> bool:
        return any(match[1] == "stem" for match in _FIELD.finditer(self.pattern))

    @property
    def has_default_name(self) -> bool:
        return Path(self.pattern).stem == _DEFAULT_NAME

    def with_default_name(self, name: str) -> Self:
        """With this pattern in place of the default name, where -o gave none."""
        is_default = Path(self.pattern).stem.removesuffix("-{rank}") == _DEFAULT_NAME
        return replace(self, pattern=str(Path(self.pattern).with_stem(name))) if is_default else self

    def with_name(self, name: str) -> Self:
        """With this pattern in place of its file's name, less the suffix."""
        return replace(self, pattern=str(Path(self.pattern).with_stem(name)))

    def for_crop(self, name: str, among_several: bool) -> Self:
        pattern, suffix = self.pattern, Path(self.pattern).suffix
        if among_several and "{crop}" not in pattern:
            pattern = f"{pattern.removesuffix(suffix)}-{{crop}}{suffix}"
        return replace(self, pattern=_FIELD.sub(lambda field: name if field[1] == "crop" else field[0], pattern))

    def for_person(self, number: int | str) -> Self:
        """With the person at the end of the name, but before a rank there."""
        stem = Path(self.pattern).stem
        start = stem.removesuffix("-{rank}")
        return replace(self, pattern=str(Path(self.pattern).with_stem(f"{start}-person{number}{stem[len(start) :]}")))

    def with_fixed_folders(self) -> Self:
        """With every folder before the first field in `folder`, whether or not it exists yet."""
        *folders, name = Path(self.pattern).parts
        fixed = list(takewhile(lambda part: not _FIELD.search(part), folders))
        folder = (self.folder or Path()).joinpath(*map(fit_name, fixed))
        return replace(self, folder=folder, pattern=Path(*folders[len(fixed) :], name).as_posix())

    def matcher(self, stems: Iterable[str] | None = None) -> re.Pattern[str]:
        """Matches the paths under `folder` that this gives, for these stems or for any. The group `rank` has that."""
        expression, end = "", 0
        for field in _FIELD.finditer(self.pattern):
            if field[1] == "stem":
                value = "[^/]+" if stems is None else "|".join(map(re.escape, stems))
            else:
                value = rf"[\d.]{{{int(field[2] or 1)},}}" if field[1] == "time" else rf"\d{{{int(field[2] or 1)},}}"
            group = "P<rank>" if field[1] == "rank" and "<rank>" not in expression else ":"
            expression += f"{re.escape(self.pattern[end : field.start()])}(?{group}{value})"
            end = field.end()
        return re.compile(expression + re.escape(self.pattern[end:]))

    def path(self, default_folder: AnyPath, stem: str, pick: "Pick") -> AnyPath:
        values = {"stem": stem, "rank": pick.rank, "frame": pick.frame_index, "time": f"{float(pick.time_seconds):.3f}"}

        def filled(match: re.Match[str]) -> str:
            return str(values[match[1]]).rjust(int(match[2] or 0), "0")

        parts = (fit_name(_FIELD.sub(filled, part)) for part in Path(self.pattern).parts)
        return (self.folder or default_folder).joinpath(*parts)


def alternate_path(still: AnyPath, number: int) -> AnyPath:
    return still.with_name(fit_name(f"{still.stem}-alt{number}{still.suffix}"))


def as_key(name: str) -> str:
    """A file's name need not be text, and a key must."""
    return re.sub("[\ud800-\udfff]", "_", name)


def format_of(path: AnyPath) -> str:
    if path.suffix.lower() not in IMAGE_FORMATS:
        raise OptionError(f"{path.name} does not end in .jpg, .png, .webp or .avif. End a folder's name with a slash.")
    return IMAGE_FORMATS[path.suffix.lower()]


def _split_existing(option: str) -> tuple[AnyPath, str]:
    """The leading folders that exist, whose braces are only text, and the rest. In a bucket, those before a field."""
    if isinstance(path := path_of(option), ObjectPath):
        start = path.key.rfind("/", 0, field.start() if (field := _FIELD.search(path.key)) else None) + 1
        return ObjectPath(path.bucket, path.key[:start]), path.key[start:]
    if path.is_dir():
        return path, ""
    folder = next((parent for parent in path.parents if parent.is_dir()), Path())
    return folder, str(path.relative_to(folder))
