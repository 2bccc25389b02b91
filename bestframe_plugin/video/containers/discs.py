"""The folders of DVDs and Blu-ray discs: which file starts the film, and which files continue it."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from bestframe_plugin.buckets.paths import AnyPath

_TITLE_PART = re.compile(r"(VTS_\d\d_)(\d)(\.VOB)", re.IGNORECASE)  # part 0 is the title's menu
_DISC_FILE = re.compile(rf"{_TITLE_PART.pattern}|VIDEO_TS\.VOB|\d{{5}}\.m2ts", re.IGNORECASE)
_MOST_PARTS = 9
_Place = TypeVar("_Place", Path, AnyPath)


def title_parts(path: Path) -> list[Path]:
    """A DVD's title is cut into files of 1 GB. Given the first, all of them; given any other file, itself."""
    parts = [path]
    if (name := _TITLE_PART.fullmatch(path.name)) and name[2] == "1":
        for number in range(2, _MOST_PARTS + 1):
            part = path.with_name(f"{name[1]}{number}{name[3]}")
            if part.is_symlink() or not part.is_file():
                break
            parts.append(part)
    return parts


def continues_a_title(path: Path) -> bool:
    if not (name := _TITLE_PART.fullmatch(path.name)):
        return False
    first = path.with_name(f"{name[1]}1{name[3]}")
    return first.is_file() and path in title_parts(first)[1:]


def disc_folder(path: Path) -> Path | None:
    """The folder that holds the disc of which this is a file. A camcorder's card has BDMV too, but is no disc."""
    if not _DISC_FILE.fullmatch(path.name):
        return None
    folder = Path(os.path.abspath(path)).parent  # noqa: PTH100  (resolving would follow a link out of the library)
    if path.suffix.lower() == ".m2ts":
        disc = folder.parent.parent
        is_blu_ray = (folder.parent.name.upper(), folder.name.upper()) == ("BDMV", "STREAM")
        return disc if is_blu_ray and disc.name.upper() != "AVCHD" else None
    if folder.name.upper() == "VIDEO_TS":
        return folder.parent
    return folder if any((folder / name).exists() for name in ("VIDEO_TS.IFO", "video_ts.ifo")) else None


def film_in(folder: Path) -> str | None:
    """The name of the first file of the largest title among a disc's files."""
    with suppress(OSError):
        starts = sorted(path for path in folder.iterdir() if _starts_a_title(path))
        sizes = {path.name: sum(part.lstat().st_size for part in title_parts(path)) for path in starts}
        return max(sizes, key=sizes.__getitem__, default=None)
    return None


def named_as_film(path: _Place) -> _Place:
    """What a video's outputs are named after and placed beside: for a disc's film, a file named as its folder is."""
    if not isinstance(path, Path):  # in a bucket, no disc is read as a film
        return path
    if not (disc := disc_folder(path)) or film_in(path.parent) != path.name:
        return path
    film = disc / f"{disc.name or 'disc'}{path.suffix.lower()}"
    return film if path.is_absolute() else Path(os.path.relpath(film))


def _starts_a_title(path: Path) -> bool:
    if name := _TITLE_PART.fullmatch(path.name):
        return name[2] == "1"
    return path.suffix.lower() == ".m2ts" and _DISC_FILE.fullmatch(path.name) is not None
