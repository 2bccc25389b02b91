"""Finding the user's own artwork, which a media server would pass over for ours."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Container
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from bestframe_plugin.outputs import servers
from bestframe_plugin.outputs.naming import VIDEO_SUFFIXES
from bestframe_plugin.outputs.ownership import owners
from bestframe_plugin.outputs.places import has_name
from bestframe_plugin.outputs.tags import POSTERS, Purpose

_EXTRA = re.compile(
    r"(^|[ ._-])(trailer|sample)$|-(scene|clip|interview|behindthescenes|deleted(scene)?|featurette|short|extra|other)$"
)
_PART = re.compile(r"[ ._-]+(cd|dvd|part|pt|dis[ck])[ ._-]*[0-9a-d]$")


class LibraryFolder:
    """A folder as a server sees it, listed once. Servers disregard case."""

    def __init__(self, server: str, folder: Path) -> None:
        self._server, self._folder = server, folder
        self._images: dict[str, list[str]] = defaultdict(list)
        self.videos: list[str] = []
        with suppress(OSError):
            for name in sorted(os.listdir(folder)):  # noqa: PTH208
                stem, suffix = os.path.splitext(name.casefold())  # noqa: PTH122
                if suffix in servers.suffixes(server):
                    self._images[stem].append(name)
                    self._images[stem + suffix].append(name)
                elif suffix in VIDEO_SUFFIXES and not name.startswith("."):
                    self.videos.append(name)

    def users_artwork(self, video: Path, known_as_ours: Container[str] = ()) -> dict[str, Path]:
        """By the ending of our picture whose place it takes."""
        found = {}
        for kind in servers.kinds(self._server, video):
            stems = [video.stem.casefold() + ending for ending in kind.endings]
            stems += kind.plain_names if self._holds_one_film else ()
            for path in (self._folder / name for stem in stems for name in self._images.get(stem, ())):
                if str(path) not in known_as_ours and path.is_file() and not _is_automatic_poster(path):
                    found[kind.endings[0]] = path
                    break
        return found

    def is_hidden_by(self, video: Path, ours: Collection[str]) -> bool:
        """Whether one of these pictures of the video is of a kind that the user has brought too."""
        endings = self.users_artwork(video, ours)
        wanted = {name for ending in endings for name in (video.stem + ending, ending.removeprefix("-"))}
        return any(path.stem in wanted and path.exists() for path in map(Path, ours))

    @cached_property
    def _holds_one_film(self) -> bool:
        """Its extras, its parts and its versions, which are named after the folder, do not count."""
        version = re.compile(rf"{re.escape(self._folder.resolve().name.casefold())}($| ?[-_.\[])")
        stems = (Path(name).stem.casefold() for name in self.videos)
        films = {"" if version.match(stem) else _PART.sub("", stem) for stem in stems if not _EXTRA.search(stem)}
        return len(films) < 2


def _is_automatic_poster(path: Path) -> bool:
    """A still that was renamed, or chosen by a person, or made by another command, is the user's artwork."""
    purposes = (owner.purpose or Purpose(POSTERS) for owner in owners(path) if has_name(owner, path))
    return any(purpose.kind == POSTERS and not purpose.is_chosen for purpose in purposes)
