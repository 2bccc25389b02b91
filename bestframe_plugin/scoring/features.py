"""A frame's raw features: all that is kept of its picture. Unless tracked, they are a function of it alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from bestframe_plugin.faces.measure import FACE, NO_CROPS, NO_FACES, READOUTS, FaceFinder
from bestframe_plugin.results import Array, Flaw
from bestframe_plugin.scoring.backends import HEATMAP_SIDE, INPUT_SIDE, Backend
from bestframe_plugin.scoring.glance import GLANCE, glance
from bestframe_plugin.video.picture import ANALYSIS_SIDE, Image, shrink

EXTRACTOR_VERSION = 2
"""Raise this whenever the same picture would give other features, so that cached ones are left unused."""

# The embedding's layout: three trained read-outs, then the leading principal components of the trunk's features.
EMBEDDING_SIZE = 64
TITLE_LOGIT = 0
APPEAL = 1  # the ranking network's score
IMAGE_QUALITY = 2
CONTENT = slice(3, None)
_STEADY_LEVELS = 4.0  # of 255, between two thumbnails on average
_SURE_TITLE_LOGIT = 4.0  # above this a face is taken for part of the artwork, and does not clear the frame


@dataclass(frozen=True, slots=True, eq=False)
class Features:
    """`embedding` is None where the networks were not run: the frame is blank or bars, or only a neighbour."""

    glance: Array
    damaged: bool = False
    embedding: Array | None = None
    faces: Array = field(default_factory=lambda: NO_FACES)

    @classmethod
    def of(cls, glanced: Array, damaged: bool, embedding: Array, faces: Array, readouts: Array) -> Self:
        """From the networks' outputs. `readouts` is (faces, len(READOUTS))."""
        faces = faces.copy()
        for name, column in zip(READOUTS, readouts.T, strict=True):
            faces[name] = column
        return cls(glanced, damaged, embedding, faces if embedding[TITLE_LOGIT] < _SURE_TITLE_LOGIT else NO_FACES)

    @property
    def complete(self) -> bool:
        """Whether the frame can be scored."""
        return self.embedding is not None or self.flaw != Flaw.NONE

    @property
    def flaw(self) -> Flaw:
        """Any flaw that this frame shows by itself. Seeing a transition takes its neighbours."""
        if self.embedding is None:
            return Flaw(int(self.glance["flaw"]))
        if self.embedding[TITLE_LOGIT] > 0 and not len(self.faces):
            return Flaw.TITLE
        return Flaw.DAMAGED if self.damaged else Flaw.NONE

    def to_row(self) -> tuple[bytes, bool, bytes | None, bytes]:
        embedding = None if self.embedding is None else self.embedding.astype("<f4").tobytes()
        return self.glance.tobytes(), self.damaged, embedding, self.faces.tobytes()

    @classmethod
    def from_row(cls, glanced: bytes, damaged: bool, embedding: bytes | None, faces: bytes) -> Self:
        vector = None if embedding is None else np.frombuffer(embedding, "<f4")
        return cls(np.frombuffer(glanced, GLANCE).reshape(()), bool(damaged), vector, np.frombuffer(faces, FACE))


class Look(NamedTuple):
    """What is known of a picture before the project's own networks see it, and their input."""

    glance: Array
    square: Array
    faces: Array
    crops: Array


def look(image: Image, rgb: Array, glanced: Array, face_finder: FaceFinder | None) -> Look:
    """`rgb` is the image at ANALYSIS_SIDE. Without a face finder, no picture has faces."""
    return Look(glanced, network_input(rgb), *(face_finder.find(image, rgb) if face_finder else (NO_FACES, NO_CROPS)))


@dataclass(frozen=True, slots=True)
class Extractor:
    """Safe to call from several threads."""

    backend: Backend
    face_finder: FaceFinder | None
    stride: int = 1
    """Above 1, frames go in runs of this many, and a run's later frames are tracked from its first."""

    def track(self, images: Sequence[Image], in_full: Sequence[bool]) -> list[Features]:
        """Features for one run. A later frame that has hardly changed keeps the first's face boxes and embedding.

        Its faces are still measured, so a blink or a smile shows in every frame.
        """
        [first] = found = self.extract(images[:1], in_full[:1])
        for image, wanted in zip(images[1:], in_full[1:], strict=True):
            tracked = self._tracked(image, first) if wanted and len(first.faces) else None
            found += [tracked] if tracked else self.extract([image], [wanted])
        return found

    def _tracked(self, image: Image, first: Features) -> Features | None:
        glanced = glance(rgb := image.rgb(ANALYSIS_SIDE), image.window, image.mixed)
        moved = np.abs(glanced["trace"]["thumbnail"] - first.glance["trace"]["thumbnail"].astype(np.int16))
        if (
            not self.face_finder
            or first.embedding is None
            or moved.mean() > _STEADY_LEVELS
            or glanced["flaw"] != Flaw.NONE
        ):
            return None
        faces, crops = self.face_finder.find(image, rgb, first.faces)
        if len(faces) < len(first.faces):
            return None
        return Features.of(glanced, image.damaged, first.embedding, faces, self.backend.rate_faces(crops)[1])

    def extract(self, images: Sequence[Image], in_full: Sequence[bool]) -> list[Features]:
        """Features for a batch. The networks see only the images marked `in_full`."""
        pictures = [image.rgb(ANALYSIS_SIDE) for image in images]
        found = [
            Features(glance(rgb, image.window, image.mixed), image.damaged)
            for rgb, image in zip(pictures, images, strict=True)
        ]
        if rows := [row for row, features in enumerate(found) if in_full[row] and not features.complete]:
            looks = [look(images[row], pictures[row], found[row].glance, self.face_finder) for row in rows]
            face_features, readouts = self.backend.rate_faces(np.concatenate([seen.crops for seen in looks]))
            ends = np.cumsum([len(seen.faces) for seen in looks])[:-1]
            embeddings = self.backend.embed(
                np.stack([seen.square for seen in looks]),
                np.stack([heatmap(seen.faces) for seen in looks]),
                np.stack([mean_face(part) for part in np.split(face_features, ends)]),
            )
            for row, seen, embedding, own in zip(rows, looks, embeddings, np.split(readouts, ends), strict=True):
                found[row] = Features.of(seen.glance, found[row].damaged, embedding, seen.faces, own)
        return found


def network_input(rgb: Array) -> Array:
    """The whole picture squeezed square: cropping would hide a subject that is leaving the frame."""
    return shrink(rgb, (INPUT_SIDE, INPUT_SIDE))


def heatmap(faces: Array) -> Array:
    """(7, 7): a Gaussian for each face, as wide as the face, averaged over each cell."""
    steps = (np.arange(4 * HEATMAP_SIDE) + 0.5) / (4 * HEATMAP_SIDE)
    across, down = np.exp(-2 * np.square((steps - faces["centre"].T[..., None]) / faces["size"][:, None]))
    fine = (down[:, :, None] * across[:, None]).max(0, initial=0)
    return np.asarray(fine.reshape(HEATMAP_SIDE, 4, HEATMAP_SIDE, 4).mean((1, 3)), np.float32)


def mean_face(face_features: Array) -> Array:
    """The face-quality network's features averaged over a frame's faces, or zeros without any."""
    return np.asarray(face_features.sum(0) / max(len(face_features), 1), np.float32)
