"""Files with a video's suffix that only go with something else: a disc's film, a playlist, a photo or a picture."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from bestframe_plugin.buckets import client
from bestframe_plugin.buckets.paths import AnyPath, ObjectPath
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.files import file_version
from bestframe_plugin.video.containers import discs, hls
from bestframe_plugin.video.containers.container import is_sound_atom, open_stream
from bestframe_plugin.video.io.origin import Location, opened_origin

_PHOTO_SUFFIXES = (".heic", ".heif", ".jpg", ".jpeg")
_LIVE_PHOTO_TAG = "com.apple.quicktime.content.identifier"
_MOST_LIVE_PHOTO_BYTES = 30 << 20  # its three seconds take a few megabytes
_SEGMENT_NUMBER = re.compile(r"\d+(?=\.ts$)")
_ANY_NUMBER = "\0"  # which no name holds


class _Folder(NamedTuple):
    photo_stems: set[str]  # in lower case
    listed: set[str]  # by its playlists


class Companions:
    """For one search, since it remembers what each folder held. Paths are from `top`, with forward slashes.

    `versions` has each object of a bucket. There, discs and playlists are not read as videos.
    """

    def __init__(self, top: AnyPath, versions: Mapping[str, str] | None = None) -> None:
        self._top, self._versions = top, versions
        self._folders: dict[str, _Folder] = {}
        self._films: dict[Path, str | None] = {}

    def note(self, folder: str, names: Collection[str]) -> None:
        """Take a folder's names from a caller that has just listed it."""
        photos = {lower.rpartition(".")[0] for name in names if (lower := name.lower()).endswith(_PHOTO_SUFFIXES)}
        playlists = [posixpath.join(folder, name) for name in names if name.lower().endswith(hls.PLAYLIST_SUFFIX)]
        listed = {name for playlist in playlists for name in self._listed_by(playlist)}
        self._folders[folder] = _Folder(photos, listed)

    def __contains__(self, inside: str) -> bool:
        """Raises OSError for an object that cannot be read."""
        folder, _, name = inside.rpartition("/")
        stem, _, suffix = name.rpartition(".")
        suffix = suffix.lower()
        if suffix == "mp4" and self._is_mp4_segment(folder, inside):
            return True
        if suffix in ("ts", "m3u8") and self._is_listed(folder, inside):
            return True
        if suffix == "m3u8":
            return not (isinstance(playlist := self._top / inside, Path) and hls.is_video(playlist))
        if suffix == "mxf":
            return _is_sound_atom(self._top / inside, self._version(inside))
        if suffix in ("mov", "mp4") and self._has_photo(folder, stem):
            return _is_live_photo(self._top / inside, self._version(inside))
        if suffix in ("vob", "m2ts") and isinstance(path := self._top / inside, Path):
            return self._is_beside_film(path)
        return False

    def _has_photo(self, folder: str, stem: str) -> bool:
        if self._is_known(folder):
            return stem.lower() in self._folder(folder).photo_stems
        names = (stem + cased for suffix in _PHOTO_SUFFIXES for cased in (suffix, suffix.upper()))
        return any(file_version(str(self._top / folder / name)) for name in names)

    def _is_mp4_segment(self, folder: str, inside: str) -> bool:
        """The cheaper question comes first."""
        if self._is_known(folder) and not self._is_listed(folder, inside):
            return False
        with suppress(DecodeError):
            is_segment = not isinstance(path := self._top / inside, Path) or hls.is_segment(path)
            return is_segment and self._is_listed(folder, inside)
        return False

    def _is_known(self, folder: str) -> bool:
        """Whether its names are at hand. A folder may hold too many to list it for each ordinary video that arrives."""
        return folder in self._folders or self._versions is not None

    def _is_listed(self, folder: str, inside: str) -> bool:
        """By a playlist in its folder or above it."""
        while True:
            listed = self._folder(folder).listed
            if listed and (inside in listed or _SEGMENT_NUMBER.sub(_ANY_NUMBER, inside) in listed):
                return True
            if not folder:
                return False
            folder = folder.rpartition("/")[0]

    def _is_beside_film(self, path: Path) -> bool:
        if not discs.disc_folder(path):
            return discs.continues_a_title(path)
        if path.parent not in self._films:
            self._films[path.parent] = discs.film_in(path.parent)
        return self._films[path.parent] != path.name

    def _folder(self, folder: str) -> _Folder:
        if folder not in self._folders:
            names = self._objects.get(folder, [])
            with suppress(OSError):
                names = os.listdir(self._top / folder) if isinstance(self._top, Path) else names  # noqa: PTH208
            self.note(folder, names)
        return self._folders[folder]

    @cached_property
    def _objects(self) -> dict[str, list[str]]:
        """The names in each of a bucket's folders."""
        names = defaultdict(list)
        for folder, _, name in (inside.rpartition("/") for inside in self._versions or ()):
            names[folder].append(name)
        return names

    def _version(self, inside: str) -> str:
        return (file_version(str(self._top / inside)) if self._versions is None else self._versions[inside]) or "0:"

    def _listed_by(self, inside: str) -> list[str]:
        """A live playlist lists only its latest segments, so there any number counts."""
        playlist = _playlist(self._top / inside, self._version(inside))
        if playlist.is_one_mp4:
            return []
        names = filter(None, (*playlist.variants, *playlist.renditions, *playlist.headers, *playlist.segments))
        paths = [posixpath.join(posixpath.dirname(inside), name) for name in names]
        return paths if playlist.is_finished else [_SEGMENT_NUMBER.sub(_ANY_NUMBER, path) for path in paths]


@lru_cache(1 << 8)
def _playlist(path: AnyPath, version: str) -> hls.Playlist:
    if isinstance(path, Path):
        return hls.read_playlist(path)
    return (
        hls.parse_playlist(client.read(path).data) if 0 < _size(version) <= hls.MOST_PLAYLIST_BYTES else hls.Playlist()
    )


@lru_cache(1 << 16)
def _is_live_photo(path: AnyPath, version: str) -> bool:
    """A photo of the same name may be only a video's thumbnail, so Apple's tag decides."""
    if _size(version) > _MOST_LIVE_PHOTO_BYTES:
        return False
    with suppress(DecodeError), _opened(path) as location:
        container, _ = open_stream(location)
        with container:
            return _LIVE_PHOTO_TAG in container.metadata
    return False


@lru_cache(1 << 16)
def _is_sound_atom(path: AnyPath, version: str) -> bool:
    with suppress(DecodeError), _opened(path) as location:
        return is_sound_atom(location)
    return False


@contextmanager
def _opened(path: AnyPath) -> Iterator[Location]:
    with opened_origin(str(path)) if isinstance(path, ObjectPath) else nullcontext(path) as origin:
        yield origin if isinstance(origin, Path) else origin.location


def _size(version: str) -> int:
    return int(version.partition(":")[0])
