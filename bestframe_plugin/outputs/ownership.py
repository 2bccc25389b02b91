"""Whose output a file is, and so which name an output gets and what it may replace or remove.

The rule: a file is replaced or removed only if the same kind of job, for the same selection, wrote it at that very
path, and it is unchanged. A frame that a person chose never gives way to an automatic pick. Removals wait until the job
has succeeded, and are handed back to be reported.

An output belongs to a video's place and to its content. Only an output that is kept with its video, beside it or in a
mirror of its folder, follows the place alone: there it shows whatever the video has become. Elsewhere, other content at
the same place is another video, as when camera cards are mounted in turn.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from enum import IntEnum, auto
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeGuard

from bestframe_plugin.assets import sha256_of
from bestframe_plugin.buckets import client
from bestframe_plugin.buckets.paths import AnyPath, ObjectPath, path_of
from bestframe_plugin.errors import OccupiedError, OutputError, os_errors_as
from bestframe_plugin.files import Access, InUse, true_case, when_free
from bestframe_plugin.outputs import notes, objects, tags
from bestframe_plugin.outputs.naming import IMAGE_FORMATS, VIDEO_SUFFIXES, as_key
from bestframe_plugin.outputs.places import folder_mark, has_name, name_mark, route
from bestframe_plugin.outputs.tags import UNSAVED, Owner, Purpose, hashed
from bestframe_plugin.storage import is_plain_file, staging_label
from bestframe_plugin.video import fingerprints
from bestframe_plugin.video.containers.discs import named_as_film
from bestframe_plugin.video.io.origin import Location, Origin
from bestframe_plugin.video.io.remote import Remote, RemoteObject

_LARGEST_IMAGE_BYTES = 1 << 29
_UPLOAD_TRIES = 3


class Occupant(IntEnum):
    """What holds a name. Where a file has several notes, the earliest of these counts."""

    FREE = auto()
    OURS = auto()  # an unedited output of this job and video, where it was written
    CHOSEN = auto()  # one of this video whose frame a person chose, while this job's is automatic
    OTHER_JOBS = auto()  # one of this video from another kind of job, or for another selection
    MOVED = auto()  # one of this video that was renamed or copied, and so is the user's
    ANOTHERS = auto()  # an unedited output of another video
    USERS = auto()  # any other regular file
    LINK = auto()  # or a folder, pipe or device: never followed, and never taken for an output


KEPT_OUTPUTS = frozenset((Occupant.CHOSEN, Occupant.OTHER_JOBS, Occupant.MOVED))
"""Of this video, and not this job's to replace. One may already show what the job would write."""

_STAND_INS = KEPT_OUTPUTS | {Occupant.USERS}
_WHY_KEPT = {
    Occupant.CHOSEN: "holds what a person chose with --near, --moment or the review page",
    Occupant.OTHER_JOBS: "was made by another command, or for another selection (a different person, query or inputs)",
    Occupant.MOVED: "was renamed or copied there",
    Occupant.ANOTHERS: "was made from another video",
    Occupant.USERS: "is not bestframe's own, or has been edited",
    Occupant.LINK: "is a link, or not a plain file",
}


class Choice(NamedTuple):
    stem: str
    superseded: list[AnyPath]  # this video's outputs under a name that it no longer needs


class Claim:
    """One video's right to the names of its outputs.

    With `mirrored`, outputs in any folder count as kept with the video. Without `has_siblings`, `clip.mkv` and
    `clip.mp4` are known to be one recording, so neither leaves the plain name to the other. Each job writes through
    its own `for_job`.
    """

    is_lasting = True  # whether its outputs outlive the process

    def __init__(
        self, origin: Origin, *, force: bool = False, mirrored: bool = False, has_siblings: bool = True
    ) -> None:
        self._typed = origin if isinstance(origin, Path) else origin.name
        self.video = named_as_film(true_case(origin)) if isinstance(origin, Path) else origin.name
        self._location: Location = origin if isinstance(origin, Path) else origin.location
        in_bucket = self._location.path if isinstance(self._location, RemoteObject) else None
        self._is_borrowed, self.force = not isinstance(origin, Path) and not in_bucket, force
        self._place: AnyPath = in_bucket or self.video
        self.mirrored, self._has_siblings = mirrored, has_siblings
        self.label = staging_label(in_bucket or self._typed)
        self.default_folder: AnyPath = Path() if self._is_borrowed else self._place.parent
        self.purpose = UNSAVED
        self._sources = [origin] if isinstance(origin, Path) else []
        self._is_private = False
        self._inherited: Mapping[AnyPath, Owner] = {}
        # These four are shared with every `for_job`.
        self.fingerprint = cache(self._read_fingerprint)
        self._objects: dict[ObjectPath, objects.Stored | None] = {}  # as last seen
        self._siblings_seen: set[AnyPath] = set()
        self._discarded: list[tuple[Claim, AnyPath]] = []

    def for_job(self, purpose: Purpose) -> "Claim":
        other = copy(self)
        other.purpose = purpose
        return other

    def inheriting(self, earlier: Mapping[AnyPath, Owner]) -> "Claim":
        """With the right to these outputs of the same job and selection, whichever of its videos they show."""
        other = copy(self)
        other._inherited = earlier
        return other

    def private(self, videos: Sequence[Path] | None = None) -> "Claim":
        """For outputs that are no more readable than the video, or than any of these, wherever they lie."""
        other = copy(self)
        other._is_private = True
        other._sources = self._sources if videos is None else list(videos)
        return other

    def access(self, output: Path) -> Access:
        """Who may read an output. In the video's folder, or under it, nobody who may not read the video."""
        folder = output.parent.resolve()
        is_near = any(folder.is_relative_to(named_as_film(video).parent.resolve()) for video in self._sources)
        return Access.of(self._sources) if self._is_private or is_near else Access()

    def owner(self, output: AnyPath) -> Owner:
        """What to mark an output at this path with."""
        folder = folder_mark(None if self._is_borrowed else self._place, output)
        return Owner(self._route(output), self.fingerprint(), name_mark(output.name), folder, self.purpose)

    def owner_beside(self, name: Path) -> Owner:
        """Of an output that lies under this name beside the video, or would if the video were a file."""
        output = self.video.parent / name
        folder = folder_mark(self.video, output)
        return Owner(route(self.video, output), self.fingerprint(), name_mark(name.name), folder, self.purpose)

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
        first = paths_for(plain)[0]
        source = Owner(self._route(first), self.fingerprint())  # alone, so that every job finds the same names
        hashes = source.route[:8], hashed(source.text())
        stems = dict.fromkeys([plain, video.name, *(f"{video.name}-{digest}" for digest in hashes)])
        occupants = {stem: {path: self.occupant(path) for path in paths_for(stem)} for stem in stems}
        barred = {Occupant.ANOTHERS} if self.force else {Occupant.ANOTHERS, Occupant.LINK}
        usable = [stem for stem in stems if barred.isdisjoint(occupants[stem].values())]
        earlier = [stem for stem in usable if Occupant.OURS in occupants[stem].values()]
        if plain != video.name and plain in usable and plain not in earlier and self._yields_to_sibling():
            usable.remove(plain)
        elif self.follows_place(first) and plain in usable and _STAND_INS.isdisjoint(occupants[plain].values()):
            # Media servers read only the plain name, so it is taken up as soon as it is to be had.
            others = [path for stem in earlier for path, by in occupants[stem].items() if by == Occupant.OURS]
            return Choice(plain, [path for path in others if path not in occupants[plain]])
        return Choice([*earlier, *usable, *reversed(stems)][0], [])

    def check(self, path: AnyPath, *, unchanged: bool = False) -> bool:
        """Whether there is a file to replace. Raises OutputError for one to keep, unless it would be `unchanged`."""
        with suppress(OSError):
            place = self._typed if isinstance(self._place, Path) else self._place
            is_same = path.samefile(place) if isinstance(path, Path) and isinstance(place, Path) else path == place
            if is_same and not self._is_borrowed:
                raise OutputError(f"{path} is the input itself. Choose another name with -o.")
        if self.force or unchanged:
            return os.path.lexists(path) if isinstance(path, Path) else bool(self._stored(path))
        occupant = self.occupant(path)
        is_output = occupant in (Occupant.OURS, Occupant.OTHER_JOBS)
        if is_output and path.suffix.lower() in VIDEO_SUFFIXES and self._holds_other_video(path):
            raise OccupiedError(path, "holds another video, perhaps its only copy")
        if occupant not in (Occupant.FREE, Occupant.OURS):
            raise OccupiedError(path, _WHY_KEPT[occupant], is_users=occupant in _STAND_INS)
        return occupant == Occupant.OURS

    def is_on_disk(self, output: AnyPath) -> TypeGuard[Path]:
        """Such an output is staged and then renamed. Any other goes to `upload`."""
        return isinstance(output, Path)

    def read(self, output: AnyPath) -> bytes:
        return output.read_bytes()

    def upload(self, path: AnyPath, data: bytes) -> None:
        """Write an object, if `check` allows it at this moment. Raises OutputError."""
        assert isinstance(path, ObjectPath)
        digest = hashlib.sha256(data).hexdigest()
        for _ in range(_UPLOAD_TRIES):
            self._objects.pop(path, None)
            if (stored := self._stored(path)) and stored.digest == digest and self.occupant(path) != Occupant.OURS:
                return
            self.check(path)
            # The key may have been taken meanwhile, even by this very write, whose first answer was lost.
            with os_errors_as(OutputError, f"Cannot write {path}"), suppress(FileExistsError):
                self._objects[path] = objects.write(path, data, self.owner(path), stored)
                return
        raise OutputError(f"Cannot write {path}: something else keeps changing it.")

    def digest_of(self, output: AnyPath) -> str | None:
        if isinstance(output, Path):
            return sha256_of(output)
        return stored.digest if (stored := self._stored(output)) else None

    def wrote(self, path: AnyPath) -> Owner | None:
        """The tag of a file that is ours, and that names this very video, as that of a twin beside it does not.

        This is the test for a file that was found by listing a folder.
        """
        with suppress(OutputError):
            if self.occupant(path) == Occupant.OURS:
                own = (owner for owner in owners(path) if self._occupant_by(owner, path) == Occupant.OURS)
                return next((owner for owner in own if owner.route == self._route(path)), None)
        return None

    def discard(self, path: AnyPath) -> None:
        """Leave a file that is no longer wanted to `remove_discarded`, which removes it only if it is ours."""
        self._discarded.append((self, path))

    def remove_discarded(self) -> tuple[AnyPath, ...]:
        """For when all the video's outputs are saved. Returns what was removed, which the user must be told."""
        self._raise_failed_read()
        removed = [path for claim, path in self._discarded if remove(path, claim._may_remove)]
        self._discarded.clear()
        return tuple(removed)

    def follows_place(self, output: AnyPath) -> bool:
        """Whether an output there is kept with its video."""
        return not self._is_borrowed and (self.mirrored or output.parent.resolve() == self._place.parent.resolve())

    def siblings(self) -> list[AnyPath]:
        """The videos beside this one that differ from it only in suffix, as far as the user may see them.

        One that went after a name was left to it is still among them, so that the watcher comes back for that name.
        """
        self._listed_siblings()
        return sorted(self._siblings_seen, key=str)

    def _listed_siblings(self) -> list[AnyPath] | None:
        """None in a bucket that may be read but not listed."""
        if isinstance(place := self._place, ObjectPath):
            try:
                keys = dict(client.listing(place.with_name(f"{place.stem}."), deep=False))
            except PermissionError:
                return None
            except OSError as error:
                raise OutputError(f"{place.parent} cannot be listed: {error.strerror}.") from error
            listed = {ObjectPath(place.bucket, key) for key in keys}
            found: list[AnyPath] = [sibling for sibling in self._sibling_names() if sibling in listed]
        else:  # not by Path.is_file, which raises for a name that the longer suffix makes too long
            found = [sibling for sibling in self._sibling_names() if os.path.isfile(str(sibling))]  # noqa: PTH113
        self._siblings_seen.update(found)
        return found

    def _route(self, output: AnyPath) -> str:
        return hashed(self.video.as_posix(), 16) if self._is_borrowed else route(self._place, output)

    def _read_fingerprint(self) -> str | None:
        fingerprint = fingerprints.of_file(self._location)
        self._raise_failed_read()
        return fingerprint

    def _raise_failed_read(self) -> None:
        if isinstance(self._location, Remote) and self._location.failure:  # after which every read is empty
            raise self._location.failure

    def _stored(self, path: ObjectPath) -> objects.Stored | None:
        if path not in self._objects:
            with os_errors_as(OutputError, f"Cannot write {path}"):
                self._objects[path] = objects.look(path)
        return self._objects[path]

    def _may_remove(self, owner: Owner, path: AnyPath) -> bool:
        return self._occupant_by(owner, path) == Occupant.OURS

    def _occupant_among(self, found: list[Owner], path: AnyPath) -> Occupant:
        return min((self._occupant_by(owner, path) for owner in found), default=Occupant.USERS)

    def _occupant_by(self, owner: Owner, path: AnyPath) -> Occupant:
        """The rule. Tags of formats 1 and 2 name no job or place, so they go by their video alone."""
        if self._inherited.get(path) == owner:
            return Occupant.OURS
        if not has_name(owner, path):
            return Occupant.MOVED if owner.fingerprint == self.fingerprint() else Occupant.USERS
        if not self._is_source_of(owner, path):
            return Occupant.ANOTHERS
        if owner.folder not in ("", self.owner(path).folder):
            return Occupant.MOVED
        if owner.purpose and owner.purpose.is_chosen and not self.purpose.is_chosen:
            return Occupant.CHOSEN
        if owner.purpose and not owner.purpose.is_same_job(self.purpose):
            return Occupant.OTHER_JOBS
        return Occupant.OURS

    def _is_source_of(self, owner: Owner, path: AnyPath) -> bool:
        if owner.route in (self._route(path), route(self._typed, path)):  # the second is from earlier releases
            if self.force or self.follows_place(path) or owner.fingerprint in (None, self.fingerprint()):
                return True
            return fingerprints.has_grown_from(self._location, str(owner.fingerprint))
        is_same = owner.fingerprint is not None and owner.fingerprint == self.fingerprint()
        if is_same and isinstance(path, Path) and true_case(path).name != path.name:
            return True  # the video was renamed in case alone
        if not self.follows_place(path):
            return False
        for sibling in self._sibling_names():
            if route(sibling, path) == owner.route:
                listed = self._listed_siblings()
                return listed is not None and sibling not in listed  # `clip.mkv` succeeds a `clip.mp4` that is gone
        return is_same  # the video was renamed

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


def shoot_claim(path: Path, force: bool, purpose: Purpose) -> Claim:
    """For a file made from many videos. It has no one video, and they change between runs, so it owns its name."""
    claim = Claim(path.with_name(f"{path.name}.shoot"), force=force, mirrored=True, has_siblings=False)
    return claim.for_job(purpose).private([])


def keep_ownership(video: AnyPath, outputs: Iterable[str]) -> None:
    """Outputs that a command of the user's has rewritten, as by compressing them, stay bestframe's own."""
    video = named_as_film(video)
    for path in map(path_of, outputs):
        owner = Owner(route(video, path), None, name_mark(path.name), folder_mark(video, path))
        if isinstance(path, ObjectPath):
            with suppress(OSError):
                if (stored := objects.look(path)) and stored.digest and not stored.owners:
                    notes.write(path.read_bytes(), owner)
        elif is_plain_file(path) and not owners(path):
            notes.write(path, owner)


def remove(path: AnyPath, is_ours: Callable[[Owner, AnyPath], bool]) -> bool:
    """Delete an unedited output that has the name it was written under, and say whether it went. Never a video.

    Nothing else deletes an output. The file is read again now, since the user may have changed it during the job.
    """

    def allows(found: list[Owner]) -> bool:
        return any(has_name(owner, path) and is_ours(owner, path) for owner in found)

    if path.suffix.lower() in VIDEO_SUFFIXES:
        return False
    with suppress(OSError, OutputError):
        if isinstance(path, ObjectPath):
            if (stored := objects.look(path)) and allows(stored.owners):
                client.delete(path, stored.etag)
                return True
        elif stat.S_ISREG(path.lstat().st_mode):
            when_free(lambda: path.open("rb").close())
            if allows(owners(path)):
                when_free(path.unlink)
                return True
    return False


def owners(path: AnyPath) -> list[Owner]:
    """Of a regular file that bestframe wrote, under whatever name, and nobody changed since."""
    with suppress(OSError):
        if isinstance(path, ObjectPath):
            return stored.owners if (stored := objects.look(path)) else []
        is_image = path.suffix.lower() in IMAGE_FORMATS and path.stat().st_size < _LARGEST_IMAGE_BYTES
        if is_image and (owner := tags.owner(path.read_bytes())):
            return [owner]
    return notes.owners(path) if isinstance(path, Path) else []
