"""The videos that are watched and the place of their outputs, each in a folder or in a bucket."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bestframe_plugin.buckets import client
from bestframe_plugin.buckets.paths import ODD_PARTS, AnyPath, ObjectPath, path_of
from bestframe_plugin.errors import DecodeError, SetupError, os_errors_as
from bestframe_plugin.files import fit_name
from bestframe_plugin.jobs.finding import is_footage, videos_among, walk_videos
from bestframe_plugin.outputs.naming import as_key
from bestframe_plugin.video.containers.discs import named_as_film
from bestframe_plugin.video.containers.parts import video_version
from bestframe_plugin.video.io.origin import plain_name


class Tree:
    """A video's `path` is relative to `folder`, which is resolved. Any thread may ask.

    What a bucket held at its last listing is taken to be there still, unless the answer must be `fresh`.
    """

    def __init__(self, folder: AnyPath, out: AnyPath | None) -> None:
        """Raises SetupError for a bucket that cannot be listed."""
        self.folder = folder
        self.out = out
        self.is_local = isinstance(folder, Path)
        self._listed: dict[str, str] = {}  # each object's address and version
        self.list_buckets()

    def list_buckets(self) -> None:
        """Raises SetupError, and then the last listing holds."""
        listed, is_inside = dict[str, str](), str(self.out).startswith(str(self.folder))
        for prefix in (self.folder, None if is_inside else self.out):
            if isinstance(prefix, ObjectPath):
                with os_errors_as(SetupError, f"{prefix} cannot be listed"):
                    listed |= {str(ObjectPath(prefix.bucket, key)): version for key, version in client.listing(prefix)}
        self._listed = listed

    def videos(self) -> Iterator[tuple[str, str | DecodeError]]:
        """Each one's path and version, and the whole name of whatever cannot be read, with why."""
        if isinstance(self.folder, ObjectPath):
            start = len(top := str(self.folder))
            versions = {name[start:]: version for name, version in self._listed.copy().items() if name.startswith(top)}
            for path, error in videos_among(self.folder, versions):
                yield (top + path, error) if error else (path, versions[path])
            return
        start = len(os.path.join(self.folder, ""))  # noqa: PTH118
        for name, error in walk_videos(str(self.folder)):
            if error:
                yield name, error
            elif version := video_version(name):
                yield name[start:], version

    def version(self, path: str, *, fresh: bool = False) -> str | None:
        """None too where a link has taken the place of the video, or of a folder above it."""
        if isinstance(video := self.folder / path, Path):
            return video_version(video) if os.path.realpath(video) == str(video) else None
        with suppress(OSError):
            return self._look_up(video) if fresh else self._listed.get(str(video))
        return self._listed.get(str(video))

    def is_footage(self, path: str) -> bool:
        """Whether it still is. Its playlist, its photo or a larger title may have come since it was seen."""
        return not self.is_local or is_footage(str(self.folder), str(self.folder / path))

    def exists(self, name: str, *, fresh: bool = False) -> bool:
        """An object that cannot be reached is not taken for gone."""
        if not isinstance(path := path_of(name), ObjectPath):
            return os.path.lexists(name)
        with suppress(OSError):
            return (name in self._listed and not fresh) or bool(self._look_up(path))
        return True

    def out_folder(self, path: str) -> AnyPath | None:
        """Never outside `out`, whatever a key holds."""
        if isinstance(self.folder, Path) and (film := named_as_film(self.folder / path)).is_relative_to(self.folder):
            path = str(film.relative_to(self.folder))
        parts = path.split(os.sep if self.is_local else "/")[:-1]
        parts = ["_" if part in ODD_PARTS else part for part in parts]
        if isinstance(self.out, ObjectPath):
            return self.out.joinpath(*map(as_key, parts)).as_folder()
        if not self.is_local:
            parts = [fit_name(plain_name(part)) for part in parts]
        return self.out and self.out.joinpath(*parts)

    def _look_up(self, path: ObjectPath) -> str | None:
        if version := client.version_of(path):
            self._listed[str(path)] = version
        else:
            self._listed.pop(str(path), None)
        return version
