"""Finding the videos in a folder, or under a prefix in a bucket."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from bestframe_plugin.buckets import client
from bestframe_plugin.buckets.paths import ODD_PARTS, ObjectPath, path_of
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.jobs.companions import Companions
from bestframe_plugin.outputs.documents import is_our_object, is_our_video
from bestframe_plugin.outputs.naming import VIDEO_SUFFIXES

# In lower case, since Windows, Samba and camera cards each spell them in their own way.
_SYSTEM_FOLDERS = frozenset(
    (
        *("@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "lost+found", "network trash folder"),
        *("$recycle.bin", "recycler", "system volume information"),
    )
)
_SUFFIXES = frozenset(suffix[1:] for suffix in VIDEO_SUFFIXES)
# The end of a proxy's path, without its suffix, and that of its original in the same folder.
_PROXIES = (
    (r"sub/(?P<name>[^/]+)s\d\d", ("CLIP/{name}", "Clip/{name}")),  # Sony's cards
    (r"prox(?:y|ies)/(?P<name>[^/]+?)(?:[_ -]?proxy)?", ("{name}", "VIDEO/{name}")),  # editors, Blackmagic, P2 cards
    (r"proxy media/(?P<name>[^/]+)", ("Original Media/{name}",)),  # Final Cut
    (r"(?P<name>[^/]+)_proxy", ("{name}",)),  # Premiere's, when they are put beside their originals
    (r"lrv_(?P<name>\d{8}_\d{6})_\d\d_(?P<take>\d+)", ("VID_{name}_00_{take}",)),  # Insta360
)
_MAY_BE_PROXY = re.compile(r"prox|lrv_|s\d\d\.", re.IGNORECASE)


def is_folder(name: str) -> bool:
    """A prefix may be named without its slash, unless it ends as a video does or is an object too."""
    if isinstance(path := path_of(name), ObjectPath):
        if path.is_dir() or path.suffix.lower() in VIDEO_SUFFIXES:
            return path.is_dir()
        with suppress(OSError):  # reading it will tell why
            return not client.version_of(path) and client.holds_objects(path.as_folder())
        return False
    return name != "-" and os.path.isdir(name)  # noqa: PTH112  (Path raises for an address that is too long for a name)


def expand_folders(inputs: Iterable[str]) -> Iterator[tuple[str, DecodeError | None]]:
    """Each input, with the videos of a folder in its place."""
    for name in inputs:
        if not is_folder(name):
            yield name, None
        elif found := list(_videos_in(name)):
            yield from found
        else:
            yield name, DecodeError("The folder holds no videos.")


def _videos_in(name: str) -> Iterable[tuple[str, DecodeError | None]]:
    if isinstance(path := path_of(name), Path):
        return walk_videos(str(path))
    prefix = path.as_folder()
    try:
        versions = {key.removeprefix(prefix.key): version for key, version in client.listing(prefix)}
    except OSError as error:
        return [(name, DecodeError(f"The bucket cannot be listed: {error.strerror}."))]
    return ((str(prefix / inside), error) for inside, error in videos_among(prefix, versions))


def videos_among(prefix: ObjectPath, versions: Mapping[str, str]) -> Iterator[tuple[str, DecodeError | None]]:
    """By the rules for a folder. `versions` has what follows the prefix in each key."""
    companions = Companions(prefix, versions)
    for inside, version in versions.items():
        is_shown = not any(is_hidden(part) and part not in ODD_PARTS for part in inside.split("/"))
        try:
            is_video = is_shown and _is_original(inside, versions.__contains__) and inside not in companions
            if is_video and not is_our_object(prefix / inside, version):
                yield inside, None
        except OSError as error:
            yield inside, DecodeError(f"The object cannot be read: {error.strerror}.")


def find_videos(folder: Path) -> Iterator[tuple[Path, DecodeError | None]]:
    """Videos at any depth, by name, and folders that cannot be listed with why. Links and hidden files are left out."""
    return ((Path(path), error) for path, error in walk_videos(str(folder)))


def walk_videos(top: str, folder: str | None = None) -> Iterator[tuple[str, DecodeError | None]]:
    """As `find_videos`, in plain text, which is several times quicker. `folder` is the part of `top` to walk."""
    to_visit, companions = [(folder or top, True)], Companions(Path(top))
    while to_visit:
        path, is_folder = to_visit.pop()
        if not is_folder:
            yield path, None
            continue
        try:
            with os.scandir(path) as listing:
                entries = [entry for entry in listing if not is_hidden(entry.name)]
            companions.note(_inside(top, path), [entry.name for entry in entries])
            found = [
                (entry.path, is_folder)
                for entry in entries
                if (is_folder := entry.is_dir(follow_symlinks=False))
                or (entry.is_file(follow_symlinks=False) and is_footage(top, entry.path, companions))
            ]
            to_visit += sorted(found, reverse=True)
        except OSError as error:
            yield path, DecodeError(f"The folder cannot be read: {error.strerror}.")


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_FOLDERS


def is_footage(top: str, path: str, companions: Companions | None = None) -> bool:
    """Not `clip.mp4.part`, yt-dlp's `clip.temp.mp4`, a preview or copy of ours, or a proxy or companion in `top`."""
    inside = _inside(top, path)
    is_original = _is_original(inside, lambda name: os.path.isfile(Path(top, name)))  # noqa: PTH113
    return is_original and inside not in (companions or Companions(Path(top))) and not is_our_video(path)


def _inside(top: str, path: str) -> str:
    return path[len(top) :].lstrip(os.sep).replace(os.sep, "/")


def _is_original(inside: str, is_file: Callable[[str], bool]) -> bool:
    stem, _, suffix = inside.rpartition(".")
    if suffix.lower() not in _SUFFIXES or stem.endswith(".temp") or not stem:
        return False
    for pattern, originals in _PROXIES if _MAY_BE_PROXY.search(inside) else ():
        if proxy := re.fullmatch(f"(?P<folder>(?:.*/)?){pattern}", stem, re.IGNORECASE):
            stems = [proxy["folder"] + original.format_map(proxy.groupdict()) for original in originals]
            names = (f"{each}{cased}" for each in stems for end in VIDEO_SUFFIXES for cased in (end, end.upper()))
            if any(map(is_file, names)):
                return False
    return True
