"""Finding the videos in a folder."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.outputs.documents import is_our_video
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
    (r"prox(?:y|ies)/(?P<name>[^/]+?)(?:[_ -]?proxy)?", ("{name}",)),  # Premiere, Resolve, Blackmagic's cameras
    (r"proxy media/(?P<name>[^/]+)", ("Original Media/{name}",)),  # Final Cut
    (r"(?P<name>[^/]+)_proxy", ("{name}",)),  # Premiere's, when they are put beside their originals
    (r"lrv_(?P<name>\d{8}_\d{6})_\d\d_(?P<take>\d+)", ("VID_{name}_00_{take}",)),  # Insta360
)
_MAY_BE_PROXY = re.compile(r"prox|lrv_|s\d\d\.", re.IGNORECASE)


def is_folder(name: str) -> bool:
    return name != "-" and os.path.isdir(name)  # noqa: PTH112  (Path raises for an address that is too long for a name)


def expand_folders(inputs: Iterable[str]) -> Iterator[tuple[str, DecodeError | None]]:
    """Each input, with the videos of a folder in its place."""
    for name in inputs:
        if not is_folder(name):
            yield name, None
        elif found := list(find_videos(Path(name))):
            yield from ((str(path), error) for path, error in found)
        else:
            yield name, DecodeError("The folder holds no videos.")


def find_videos(folder: Path) -> Iterator[tuple[Path, DecodeError | None]]:
    """Videos at any depth, by name, and folders that cannot be listed with why. Links and hidden files are left out."""
    return ((Path(path), error) for path, error in walk_videos(str(folder)))


def walk_videos(top: str, folder: str | None = None) -> Iterator[tuple[str, DecodeError | None]]:
    """As `find_videos`, in plain text, which is several times quicker. `folder` is the part of `top` to walk."""
    to_visit = [(folder or top, True)]
    while to_visit:
        path, is_folder = to_visit.pop()
        if not is_folder:
            yield path, None
            continue
        try:
            with os.scandir(path) as listing:
                found = [
                    (entry.path, is_folder)
                    for entry in listing
                    if not is_hidden(entry.name)
                    if (is_folder := entry.is_dir(follow_symlinks=False))
                    or (entry.is_file(follow_symlinks=False) and is_footage(top, entry.path))
                ]
            to_visit += sorted(found, reverse=True)
        except OSError as error:
            yield path, DecodeError(f"The folder cannot be read: {error.strerror}.")


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_FOLDERS


def is_footage(top: str, path: str) -> bool:
    """Not `clip.mp4.part`, yt-dlp's `clip.temp.mp4`, a preview or copy of ours, or the proxy of a video in `top`."""
    stem, _, suffix = path.rpartition(".")
    if suffix.lower() not in _SUFFIXES or stem.endswith(".temp") or is_our_video(path):
        return False
    return not (_MAY_BE_PROXY.search(path, len(top)) and _has_original(top, stem))


def _has_original(top: str, stem: str) -> bool:
    inside = Path(stem).relative_to(top).as_posix()
    for pattern, originals in _PROXIES:
        if proxy := re.fullmatch(f"(?P<folder>(?:.*/)?){pattern}", inside, re.IGNORECASE):
            stems = [Path(top, proxy["folder"], original.format_map(proxy.groupdict())) for original in originals]
            names = (f"{each}{cased}" for each in stems for end in VIDEO_SUFFIXES for cased in (end, end.upper()))
            if any(map(os.path.isfile, names)):
                return True
    return False
