"""What is usual in a video. Every signal says how a frame differs from this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bestframe_plugin.faces.track import STRANGER, People
from bestframe_plugin.results import Array
from bestframe_plugin.scoring.features import CONTENT, IMAGE_QUALITY, Features
from bestframe_plugin.scoring.glance import MEASURES

# Each measure's least spread: a difference smaller than this is noise, however steady the video is.
_LEAST_SPREAD = {
    **dict.fromkeys(MEASURES, 0.04),
    "crushed": 0.02,
    "blown": 0.02,
    "palette_oddity": 0.02,
    "content_oddity": 0.03,
    "loneliness": 0.03,
    "face_size": 0.03,
    "image_quality": 0.02,
}
SCENE_MEASURES = tuple(_LEAST_SPREAD)
FACE_SPREAD = {
    "brows": 0.008,
    "mouth_open": 0.02,
    "mouth_width": 0.015,
    "smile": 0.012,
    "pitch": 0.05,
    "sharpness": 0.06,
    "brightness": 0.03,
    "quality": 0.06,
    "smiling": 0.6,
}
_OPEN_EYES = 0.30  # the median over the rated portraits; it stands in for a person who was hardly seen
_OPEN_EYES_WEIGHT = 1.5  # in sightings
_NARROWEST_OPEN_EYES = 0.2  # eyes that are usually narrower than this are usually shut
_OPEN_QUANTILE = 0.75  # of a person's own sightings, so that blinks and glances down do not count as usual
_PORTRAIT_SIZES = (0.1, 0.3)  # face sizes over which a video goes from a scene with people to a portrait
_FAINT_LEVEL = 110  # of 255; a picture faded to 40% of its strength lies within this of black or white
_FAINT_SHARE = 0.55  # of the video's full span from dark to light
_LEAST_VARIETY = 0.25  # of embeddings; it keeps a motionless video's noise from being magnified


@dataclass(frozen=True, slots=True, eq=False)
class Person:
    """Someone's usual open eyes, and the centre and spread of their FACE_SPREAD measures."""

    faces: Array  # their sightings, and the time of each
    seconds: Array
    eyes: float
    centre: Array
    spread: Array

    @classmethod
    def of(cls, faces: Array, seconds: Array) -> Self:
        seen = len(faces) * float(np.quantile(faces["eyes"], _OPEN_QUANTILE))
        eyes = (seen + _OPEN_EYES_WEIGHT * _OPEN_EYES) / (len(faces) + _OPEN_EYES_WEIGHT)
        usual = _centre_and_spread(face_measures(faces), list(FACE_SPREAD.values()))
        return cls(faces, seconds, max(eyes, _NARROWEST_OPEN_EYES), *usual)


class Context:
    """Made from the least flawed of the survey's frames, given in order as (seconds, features).

    At least one of them must have an embedding.
    """

    def __init__(self, survey: Sequence[tuple[float, Features]]) -> None:
        best = max(features.flaw for _, features in survey)
        self.frames = [(seconds, features) for seconds, features in survey if features.flaw == best]
        spans = sorted(np.ptp(features.glance["trace"]["thumbnail"]) for _, features in self.frames)
        self._full_span = float(spans[-2:][0])  # the second widest, so that one flash does not set the standard
        self.frames = [(seconds, features) for seconds, features in self.frames if not self.is_faint(features)]
        usable = [features for _, features in self.frames]
        embeddings = np.stack([embedding_of(features) for features in usable])
        self.embedding: Array = embeddings.mean(0)
        self.contents = embeddings[:, CONTENT]
        self.variety = float(np.sqrt(self.contents.var(0).sum())) + _LEAST_VARIETY
        self.seconds = np.array([seconds for seconds, _ in self.frames])
        self.thumbnails = np.array([features.glance["trace"]["thumbnail"] for features in usable], np.float32)
        self.movement = float(np.median(np.abs(self.thumbnails - np.roll(self.thumbnails, 1, 0)).mean((1, 2))))
        self._palette = np.mean([features.glance["palette"] for features in usable], 0)
        self._centre, self._spread = _centre_and_spread(
            np.stack([self._scene_measures(features) for features in usable]), list(_LEAST_SPREAD.values())
        )
        self.portrait = float(np.mean([np.interp(_face_size(f), _PORTRAIT_SIZES, (0, 1)) for f in usable]))
        self.face_count = float(np.quantile([len(features.faces) for features in usable], 0.75))
        self.people = People.track([(seconds, features.faces) for seconds, features in self.frames])
        self._persons = {
            int(number): Person.of(self.people.faces[own], self.people.seconds[own])
            for number in np.unique(self.people.person)
            for own in [self.people.person == number]
        }

    def is_faint(self, features: Features) -> bool:
        """Whether the frame is sunk toward black or white, in a video that elsewhere is not."""
        thumbnail = features.glance["trace"]["thumbnail"]
        at_one_end = thumbnail.max() < _FAINT_LEVEL or thumbnail.min() > 255 - _FAINT_LEVEL
        return bool(at_one_end and np.ptp(thumbnail) < _FAINT_SHARE * self._full_span)

    def scene_deviations(self, features: Features) -> dict[str, float]:
        """Each of SCENE_MEASURES, in spreads from the usual."""
        deviations = (self._scene_measures(features) - self._centre) / self._spread
        return dict(zip(SCENE_MEASURES, deviations.tolist(), strict=True))

    def persons(self, seconds: float, faces: Array) -> list[Person]:
        """Whose each face is. A stranger has only this one sighting to go by."""
        return [
            Person.of(faces[row : row + 1], np.array([seconds])) if number == STRANGER else self._persons[number]
            for row, number in enumerate(self.people.identify(seconds, faces).tolist())
        ]

    def _scene_measures(self, features: Features) -> Array:
        content = embedding_of(features)[CONTENT]
        derived = (
            np.linalg.norm(features.glance["palette"] - self._palette) / 255,
            np.linalg.norm(content - self.embedding[CONTENT]) / self.variety,
            np.quantile(np.linalg.norm(self.contents - content, axis=1), 0.25) / self.variety,
            _face_size(features),
            embedding_of(features)[IMAGE_QUALITY],
        )
        return np.append(features.glance["measures"], derived)


def embedding_of(features: Features) -> Array:
    if features.embedding is None:
        raise ValueError("The networks were not run on this frame.")
    return features.embedding


def face_measures(faces: Array) -> Array:
    """(faces, len(FACE_SPREAD))."""
    return np.column_stack([faces[name] for name in FACE_SPREAD])


def _face_size(features: Features) -> float:
    """The side of a square with the area of all the faces."""
    return float(np.linalg.norm(features.faces["size"]))


def _centre_and_spread(rows: Array, least_spread: Sequence[float]) -> tuple[Array, Array]:
    centre = np.median(rows, 0)
    return centre, np.hypot(1.25 * np.abs(rows - centre).mean(0), least_spread)
