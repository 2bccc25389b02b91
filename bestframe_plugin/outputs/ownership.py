"""Whose output a file is, and so which name an output gets and what it may replace.

An output belongs to a video's place and to its content. Only an output that is kept with its video, beside it or in a
mirror of its folder, follows the place alone: there it shows whatever the video has become. Elsewhere, other content at
the same place is another video, as when camera cards are mounted in turn.
"""

import hashlib
import os
import posixpath
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from bestframe_plugin.assets import sha256_of
from bestframe_plugin.buckets import client
from bestframe_plugin.buckets.paths import ODD_PARTS, AnyPath, ObjectPath
from bestframe_plugin.errors import OccupiedError, OutputError
from bestframe_plugin.files import InUse, staging_label, true_case, when_free
from bestframe_plugin.outputs import notes, objects, tags
from bestframe_plugin.outputs.naming import IMAGE_FORMATS, VIDEO_SUFFIXES, as_key
from bestframe_plugin.outputs.tags import Owner
from bestframe_plugin.video import fingerprints
from bestframe_plugin.video.origin import Location, Origin
from bestframe_plugin.video.remote import Remote, RemoteObject

_LARGEST_IMAGE_BYTES = 1 << 29
_UPLOAD_TRIES = 3


class Occupant(Enum):
    """What holds a name."""

    FREE = auto()
    OURS = auto()  # an unedited output of this video
    ANOTHERS = auto()  # an unedited output of another video
    USERS = auto()  # any other regular file
    LINK = auto()  # or a folder, pipe or device: never followed, and never taken for an output


class Choice(NamedTuple):
    stem: str
    superseded: list[AnyPath]  # this video's outputs under a name that it no longer needs


class Claim:
    """One video's right to the names of its outputs.

    With `mirrored`, outputs in any folder count as kept with the video. Without `has_siblings`, `clip.mkv` and
    `clip.mp4` are known to be one recording, so neither leaves the plain name to the other.
    """

    def __init__(
        self, origin: Origin, *, force: bool = False, mirrored: bool = False, has_siblings: bool = True
    ) -> None:
        self._typed = origin if isinstance(origin, Path) else origin.name
        self.video = true_case(origin) if isinstance(origin, Path) else origin.name
        self._location: Location = origin if isinstance(origin, Path) else origin.location
        in_bucket = self._location.path if isinstance(self._location, RemoteObject) else None
        self._is_borrowed, self.force = not isinstance(origin, Path) and not in_bucket, force
        self._place: AnyPath = in_bucket or self.video
        self.mirrored, self._has_siblings = mirrored, has_siblings
        self.label = staging_label(in_bucket or self._typed)
        self.default_folder: AnyPath = Path() if self._is_borrowed else self._place.parent
        self._objects: dict[ObjectPath, objects.Stored | None] = {}  # as last seen

    def owner(self, output: AnyPath) -> Owner:
        """What to mark an output at this path with."""
        return Owner(
            _hashed(self.video.as_posix()) if self._is_borrowed else route(self._place, output), self._fingerprint
        )

    def owner_beside(self, name: Path) -> Owner:
        """Of an output that lies under this name beside the video, or would if the video were a file."""
        return Owner(route(self.video, self.video.parent / name), self._fingerprint)

    def occupant(self, path: AnyPath) -> Occupant:
        """Raises OutputError while another program keeps the file from being read, or a bucket cannot be asked."""
        if isinstance(path, ObjectPath):
            return self._occupant_among(stored.owners, path) if (stored := self._stored(path)) else Occupant.FREE
        try:
            if not stat.S_ISREG(path.lstat().st_mode):
                return Occupant.LINK
        except OSError:
            return Occupant.FREE
        try:
            when_free(lambda: path.open("rb").close())
        except InUse as error:
            raise OutputError(f"Cannot write {path}: {error.strerror}.") from error
        except OSError:
            return Occupant.USERS
        return self._occupant_among(owners(path), path)

    def choose(self, paths_for: Callable[[str], Sequence[AnyPath]]) -> Choice:
        """`clip`, or `clip.mov` where that name is taken, or failing that `clip.mov-` and a hash."""
        video: AnyPath = self.video
        if isinstance(paths_for(video.name)[0], ObjectPath):  # where a key's name need not be made fit for a file
            video = ObjectPath("", as_key(self._place.name))
        plain = video.stem if video.stem.strip(".") else video.name
        owner = self.owner(first := paths_for(plain)[0])
        hashes = owner.route[:8], _hashed(owner.text())[:8]
        stems = dict.fromkeys([plain, video.name, *(f"{video.name}-{digest}" for digest in hashes)])
        occupants = {stem: {path: self.occupant(path) for path in paths_for(stem)} for stem in stems}
        barred = {Occupant.ANOTHERS} if self.force else {Occupant.ANOTHERS, Occupant.LINK}
        usable = [stem for stem in stems if barred.isdisjoint(occupants[stem].values())]
        earlier = [stem for stem in usable if Occupant.OURS in occupants[stem].values()]
        if plain != video.name and plain in usable and plain not in earlier and self._yields_to_sibling():
            usable.remove(plain)
        elif self.follows_place(first) and plain in usable and Occupant.USERS not in occupants[plain].values():
            # Media servers read only the plain name, so it is taken up as soon as it is to be had.
            others = [path for stem in earlier for path, by in occupants[stem].items() if by == Occupant.OURS]
            return Choice(plain, [path for path in others if path not in occupants[plain]])
        return Choice([*earlier, *usable, *reversed(stems)][0], [])

    def check(self, path: AnyPath, *, unchanged: bool = False) -> bool:
        """Whether there is a file to replace. Raises OutputError for one to keep, unless it would be `unchanged`."""
        with suppress(OSError):
            place = self._place
            is_same = path.samefile(place) if isinstance(path, Path) and isinstance(place, Path) else path == place
            if is_same and not self._is_borrowed:
                raise OutputError(f"{path} is the input itself. Choose another name with -o.")
        if self.force or unchanged:
            return os.path.lexists(path) if isinstance(path, Path) else bool(self._stored(path))
        if (occupant := self.occupant(path)) not in (Occupant.FREE, Occupant.OURS):
            why = {Occupant.ANOTHERS: "was made from another video", Occupant.LINK: "is a link, or not a plain file"}
            raise OccupiedError(path, why.get(occupant))
        if occupant == Occupant.OURS and path.suffix.lower() in VIDEO_SUFFIXES and self._holds_other_video(path):
            raise OccupiedError(path, "holds another video, perhaps its only copy")
        return occupant == Occupant.OURS

    def upload(self, path: ObjectPath, data: bytes) -> None:
        """Write an object, if `check` allows it at this moment. Raises OutputError."""
        digest = hashlib.sha256(data).hexdigest()
        for _ in range(_UPLOAD_TRIES):
            self._objects.pop(path, None)
            if (stored := self._stored(path)) and stored.digest == digest and self.occupant(path) != Occupant.OURS:
                return
            self.check(path)
            try:
                with suppress(FileExistsError):  # perhaps by this very write, whose first answer was lost
                    self._objects[path] = objects.write(path, data, self.owner(path), stored)
                    return
            except OSError as error:
                raise OutputError(f"Cannot write {path}: {error.strerror}.") from error
        raise OutputError(f"Cannot write {path}: something else keeps changing it.")

    def digest_of(self, output: AnyPath) -> str | None:
        if isinstance(output, Path):
            return sha256_of(output)
        return stored.digest if (stored := self._stored(output)) else None

    def remove(self, path: AnyPath) -> bool:
        """Delete a file if it is an unedited output of this video, and say whether it was."""
        with suppress(OSError, OutputError):
            if isinstance(path, ObjectPath):
                self._objects.pop(path, None)
            if self.occupant(path) == Occupant.OURS and path.suffix.lower() not in VIDEO_SUFFIXES:
                if isinstance(path, Path):
                    when_free(path.unlink)
                elif stored := self._objects.pop(path):
                    client.delete(path, stored.etag)
                return True
        return False

    def follows_place(self, output: AnyPath) -> bool:
        """Whether an output there is kept with its video."""
        return not self._is_borrowed and (self.mirrored or output.parent.resolve() == self._place.parent.resolve())

    def siblings(self) -> list[AnyPath]:
        """The videos beside this one that differ from it only in suffix."""
        if isinstance(place := self._place, ObjectPath):
            try:
                keys = dict(client.listing(place.with_name(f"{place.stem}."), deep=False))
            except OSError as error:
                raise OutputError(f"{place.parent} cannot be listed: {error.strerror}.") from error
            listed = {ObjectPath(place.bucket, key) for key in keys}
            return [sibling for sibling in self._sibling_names() if sibling in listed]
        # Not Path.is_file, which raises for a name that the longer suffix makes too long.
        return [sibling for sibling in self._sibling_names() if os.path.isfile(str(sibling))]  # noqa: PTH113

    @cached_property
    def _fingerprint(self) -> str | None:
        fingerprint = fingerprints.of_file(self._location)
        if isinstance(self._location, Remote) and self._location.failure:  # after which every read is empty
            raise self._location.failure
        return fingerprint

    def _stored(self, path: ObjectPath) -> objects.Stored | None:
        if path not in self._objects:
            try:
                self._objects[path] = objects.look(path)
            except OSError as error:
                raise OutputError(f"Cannot write {path}: {error.strerror}.") from error
        return self._objects[path]

    def _occupant_among(self, found: list[Owner], path: AnyPath) -> Occupant:
        if not found:
            return Occupant.USERS
        return Occupant.OURS if any(self._owns(owner, path) for owner in found) else Occupant.ANOTHERS

    def _owns(self, owner: Owner, path: AnyPath) -> bool:
        if owner.route in (self.owner(path).route, route(self._typed, path)):  # the second is from earlier releases
            if self.force or self.follows_place(path) or owner.fingerprint in (None, self._fingerprint):
                return True
            return fingerprints.has_grown_from(self._location, str(owner.fingerprint))
        is_same = owner.fingerprint is not None and owner.fingerprint == self._fingerprint
        if is_same and isinstance(path, Path) and true_case(path).name != path.name:
            return True  # the video was renamed in case alone
        if not self.follows_place(path):
            return False
        for sibling in self._sibling_names():
            if route(sibling, path) == owner.route:
                return sibling not in self.siblings()  # `clip.mkv` succeeds a `clip.mp4` that is gone
        return is_same  # both were renamed

    def _sibling_names(self) -> Iterator[AnyPath]:
        """In order of their right to the plain name."""
        others = (suffix for suffix in VIDEO_SUFFIXES if suffix != self.video.suffix.lower())
        return (self._place.with_name(self._place.stem + cased) for each in others for cased in (each, each.upper()))

    def _yields_to_sibling(self) -> bool:
        own = self.video.suffix.lower()
        preferred = VIDEO_SUFFIXES[: VIDEO_SUFFIXES.index(own)] if own in VIDEO_SUFFIXES else VIDEO_SUFFIXES
        return self._has_siblings and any(sibling.suffix.lower() in preferred for sibling in self.siblings())

    def _holds_other_video(self, path: AnyPath) -> bool:
        """By every packet, since no tag or sample of a file is proof enough to delete a video on."""
        if not isinstance(path, Path):  # no copy is ever written to a bucket
            return False
        return fingerprints.has_cover(path) and not fingerprints.have_same_streams(path, self._location)


def shoot_claim(path: Path, force: bool) -> Claim:
    """For a file made from many videos. It has no one video, and they change between runs, so it owns its name."""
    return Claim(path.with_name(f"{path.name}.shoot"), force=force, mirrored=True, has_siblings=False)


def owners(path: AnyPath) -> list[Owner]:
    """Of a regular file that bestframe wrote and nobody changed since."""
    with suppress(OSError):
        if isinstance(path, ObjectPath):
            return stored.owners if (stored := objects.look(path)) else []
        is_image = path.suffix.lower() in IMAGE_FORMATS and path.stat().st_size < _LARGEST_IMAGE_BYTES
        if is_image and (owner := tags.owner(path.read_bytes())):
            return [owner]
    return notes.owners(path) if isinstance(path, Path) else []


def route(video: AnyPath, output: AnyPath) -> str:
    """Names the video as seen from the output. Outputs keep their owners when a folder is copied to a bucket."""
    if isinstance(video, ObjectPath):
        is_near = isinstance(output, ObjectPath) and output.bucket == video.bucket
        keys = video.key, output.key if isinstance(output, ObjectPath) else ""
        if not is_near or any(part in ODD_PARTS for key in keys for part in key.split("/")):
            return _hashed(str(video))
        return _hashed(posixpath.relpath(f"/{keys[0]}", posixpath.dirname(f"/{keys[1]}")))
    if isinstance(output, ObjectPath):
        return _hashed((video.parent.resolve() / video.name).as_posix())
    whole, folder = video.parent.resolve() / video.name, output.parent.resolve()
    return _hashed((os.path.relpath(whole, folder) if whole.drive == folder.drive else str(whole)).replace(os.sep, "/"))


def _hashed(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
