"""Who is in some videos, from their surveys: grouping faces into people, numbering those, and finding a photo's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Mask, Records
from bestframe_plugin.errors import DecodeError, OptionError
from bestframe_plugin.features.extraction import extract
from bestframe_plugin.features.extractor import column_of
from bestframe_plugin.features.faces.extractor import FaceExtractor
from bestframe_plugin.features.faces.identity import EMBEDDING_SIZE, IdentityExtractor
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.identity import Person, Photographed, Someone, cluster, directions, packed, unit, unpacked
from bestframe_plugin.results import Box, VideoInfo
from bestframe_plugin.video.pictures.borders import Window
from bestframe_plugin.video.pictures.photos import Photo, read_photo

MOST_PEOPLE = 48
_FEWEST_SIGHTINGS = 3  # of someone who recurs
_PHOTO_MATCH = 0.41  # the least cosine with its person; about 1 pair of strangers in 700 is as alike
_PHOTO_NEARLY_BEST = 0.08  # someone whose faces fell into two groups is about as like the photo in each
_ALIKE_IN_SIZE = 0.7  # of the largest face's width
_CROP_WIDTHS = 1.9  # of the face, so that the hair shows
_FULL_PIXELS = 110  # a wider face is no better on a sheet


class Face(NamedTuple):
    """A frame that shows someone well, and the square around their head."""

    video: str
    frame_index: int
    time_seconds: Fraction
    timecode: str
    box: Box


class Group(NamedTuple):
    """One person's faces in one video."""

    mean: Floats  # of their directions
    frames: frozenset[int]
    seconds: float
    size: float  # of the faces together
    face: Face
    merit: float  # of that face
    weight: float  # toward recurring, which takes 1


@dataclass(frozen=True, slots=True)
class PersonSeen:
    """Someone who recurs. Times are estimates, from the frames of each video's survey."""

    number: int
    seconds: float
    share: float  # of all the videos' time
    videos: Mapping[str, float]  # the seconds in each, by its name
    face: Face
    person: Person  # what to rank by


def groups_in(survey: Features, video: VideoInfo, name: str = "") -> list[Group]:
    faces, row, vectors = survey.faces, survey.face_row, directions(survey["identity"][survey.has_face])
    labels = cluster(vectors, np.ones(len(faces), np.float32), row[:, None] == row)
    merits, groups = _merits(faces), []
    for own in (np.flatnonzero(labels == label) for label in np.unique(labels)):
        mean = vectors[own].mean(0)
        best = own[(merits[own] + 2 * vectors[own] @ mean).argmax()]  # a typical one, which is surely theirs
        number = int(survey.frame_index[row[best]])
        box = _head_box(faces[best], survey.window(row[best]), video)
        groups.append(
            Group(
                mean,
                frozenset(survey.frame_index[row[own]].tolist()),
                float(video.duration_seconds) * len(own) / len(survey),
                float(faces["size"][own].sum()),
                Face(name, number, video.time_of(number), video.timecode_of(number), box),
                float(merits[best]),
                len(own) / min(_FEWEST_SIGHTINGS, len(survey)),
            )
        )
    return groups


class Cast:
    """Everyone in the videos whose groups are given, and which last `total_seconds` together."""

    def __init__(self, groups: Sequence[Group], total_seconds: float) -> None:
        self._groups, self._total_seconds = groups, total_seconds
        self._means = np.array([group.mean for group in groups], np.float32).reshape(-1, EMBEDDING_SIZE)
        self._counts, self._together = np.array([len(group.frames) for group in groups], np.float32), _together(groups)
        labels = cluster(self._means, self._counts, self._together)
        self._members = sorted((np.flatnonzero(labels == label) for label in np.unique(labels)), key=self._rank)

    def people(self) -> tuple[PersonSeen, ...]:
        """Those who recur, the most seen first."""
        weights = np.array([group.weight for group in self._groups])
        recurring = [rows for rows in self._members if weights[rows].sum().round(6) >= 1]
        return tuple(self._seen(number, rows) for number, rows in enumerate(recurring[:MOST_PEOPLE], 1))

    def find(self, who: Someone | tuple[Someone, ...]) -> Person:
        """Someone who is not there matches no frame. Raises OptionError for a number that nobody has."""
        if isinstance(who, tuple):
            first, *others = map(self.find, who)
            return replace(first, companions=tuple(others))
        if isinstance(who, Person):
            return who
        if isinstance(who, Photographed):
            return self._person(None, self._like(unpacked(who.look)[0]))
        if who > len(people := self.people()):
            known = f"`bestframe people` finds {len(people)}" if people else "nobody recurs"
            raise OptionError(f"There is no person {who}: {known} here.")
        return people[who - 1].person

    def _like(self, look: Floats) -> Ints:
        """The groups of the person most like this face, and of any nearly as like who is never seen beside them."""
        likeness = np.array([unit(self._counts[rows] @ self._means[rows]) @ look for rows in self._members])
        least, found = max(_PHOTO_MATCH, likeness.max(initial=0) - _PHOTO_NEARLY_BEST), np.arange(0)
        for place in np.argsort(-likeness, kind="stable")[: np.count_nonzero(likeness >= least)]:
            if not self._together[np.ix_(found, self._members[place])].any():
                found = np.append(found, self._members[place])
        return found

    def _person(self, number: int | None, rows: Ints) -> Person:
        return Person.of(number, unit(self._means[rows]), unit(np.delete(self._means, rows, 0)))

    def _rank(self, rows: Ints) -> tuple[float, float]:
        own = [self._groups[row] for row in rows]
        return -round(sum(group.seconds for group in own), 6), -sum(group.size for group in own)

    def _seen(self, number: int, rows: Ints) -> PersonSeen:
        own, videos = [self._groups[row] for row in rows], dict[str, float]()
        for group in own:
            videos[group.face.video] = videos.get(group.face.video, 0) + group.seconds
        seconds, best = sum(videos.values()), max(own, key=lambda group: (min(group.weight, 1), group.merit))
        return PersonSeen(number, seconds, seconds / self._total_seconds, videos, best.face, self._person(number, rows))


def cast_of(survey: Features, video: VideoInfo) -> Cast:
    """Of one video by itself."""
    return Cast(groups_in(survey, video), float(video.duration_seconds))


def read_face(path: Path, faces: FaceExtractor) -> Photographed:
    """The main face of a photo. Raises OptionError."""
    try:
        photo, identity = read_photo(path), IdentityExtractor(faces)
    except DecodeError as error:
        raise OptionError(f"A person is a number from `bestframe people`, or a photo. {path}: {error}") from error
    margin = max(photo.size) // 3  # the detector misses a face that fills its picture
    for picture in (photo, Photo(np.pad(photo.pixels, ((margin,) * 2, (margin,) * 2, (0, 0))))):
        record = extract(picture, [identity])
        [sizes] = column_of(faces, [record])["size"]
        if (count := np.count_nonzero(sizes > _ALIKE_IN_SIZE * sizes.max())) > 1:
            raise OptionError(f"{path} shows {count} faces of about one size. Crop it to the person that you mean.")
        if count:
            return Photographed(packed(directions(column_of(identity, [record]))[0, sizes.argmax()]))
    raise OptionError(f"No face was found in {path}. Choose a photo that shows the person's face from the front.")


def _together(groups: Sequence[Group]) -> Mask:
    """Which groups share a frame, and so are two people."""
    seen, together = dict[tuple[str, int], list[int]](), np.zeros((len(groups),) * 2, bool)
    for row, group in enumerate(groups):
        for number in group.frames:
            seen.setdefault((group.face.video, number), []).append(row)
    for rows in seen.values():
        together[np.ix_(rows, rows)] = True
    return together


def _merits(faces: Records) -> Floats:
    """How well each face would stand for its person."""
    size = np.minimum(faces["pixels"] / _FULL_PIXELS, 1)
    return np.asarray(faces["quality"] + size + faces["inside"] - np.abs(faces["yaw"]) - (faces["shut"] > 0))


def _head_box(face: np.void, window: Window, video: VideoInfo) -> Box:
    inside, whole = window.box(video.width, video.height), np.array([video.width, video.height])
    side = int(np.clip(_CROP_WIDTHS * face["size"] * np.sqrt(inside.width * inside.height), 1, whole.min()))
    corner = inside[:2] + face["centre"] * inside[2:] - side * np.array([0.5, 0.55])
    x, y = corner.clip(0, whole - side).astype(int).tolist()
    return Box(x, y, side, side)
