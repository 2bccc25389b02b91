"""A frame's raw features: all that is kept of its picture, and a function of that picture alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from bestframe_plugin.faces.measure import FACE, NO_FACES, FaceFinder
from bestframe_plugin.results import Array, Flaw
from bestframe_plugin.scoring.backends import INPUT_SIDE, Backend
from bestframe_plugin.scoring.glance import ANALYSIS_SIDE, GLANCE, glance
from bestframe_plugin.video.picture import Image, shrink

EXTRACTOR_VERSION = 1
"""Raise this whenever the same picture would give other features, so that cached ones are left unused."""

# The embedding's layout: three trained read-outs, then the leading principal components of the trunk's features.
TITLE_LOGIT = 0
APPEAL = slice(1, 3)  # of any frame, and the extra for portraits
CONTENT = slice(3, None)
_SURE_TITLE_LOGIT = 4.0  # above this it is not worth looking for a face that would clear the frame


@dataclass(frozen=True, slots=True, eq=False)
class Features:
    """`embedding` is None where the networks were not run: the frame is blank or bars, or only a neighbour."""

    glance: Array
    damaged: bool = False
    embedding: Array | None = None
    faces: Array = field(default_factory=lambda: NO_FACES)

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


@dataclass(frozen=True, slots=True)
class Extractor:
    """Safe to call from several threads. Without a face finder, no picture has faces."""

    backend: Backend
    face_finder: FaceFinder | None

    def extract(self, images: Sequence[Image], in_full: Sequence[bool]) -> list[Features]:
        """Features for a batch. The networks see only the images marked `in_full`."""
        pictures = [image.rgb(ANALYSIS_SIDE) for image in images]
        found = [Features(glance(rgb), image.damaged) for rgb, image in zip(pictures, images, strict=True)]
        if rows := [row for row, features in enumerate(found) if in_full[row] and not features.complete]:
            embeddings = self.backend.embed(np.stack([network_input(pictures[row]) for row in rows]))
            for row, embedding in zip(rows, embeddings, strict=True):
                faces = NO_FACES
                if self.face_finder and embedding[TITLE_LOGIT] < _SURE_TITLE_LOGIT:
                    faces = self.face_finder.find(images[row], pictures[row])
                found[row] = Features(found[row].glance, found[row].damaged, embedding, faces)
        return found


def network_input(rgb: Array) -> Array:
    """The whole picture squeezed square: cropping would hide a subject that is leaving the frame."""
    return shrink(rgb, (INPUT_SIDE, INPUT_SIDE))
