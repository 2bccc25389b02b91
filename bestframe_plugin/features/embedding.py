"""What the ranking network of Ren et al. and its trunk make of each frame."""

import numpy as np

from bestframe_plugin.arrays import Floats, Records
from bestframe_plugin.features.backends import HEATMAP_SIDE, Backend
from bestframe_plugin.features.extractor import Extractor, FrameBatch
from bestframe_plugin.features.faces.extractor import FaceExtractor

CONTENT_SIZE = 61
EMBEDDING = np.dtype(
    [
        ("title_logit", "<f4"),
        ("ranker_score", "<f4"),
        ("image_quality", "<f4"),
        ("content", "<f4", CONTENT_SIZE),  # principal components of the trunk's features; a usual clip's spread is 1
    ]
)
"""The network's outputs, in their order."""


class EmbeddingExtractor(Extractor):
    """A frame whose faces were tracked keeps the embedding of its run's first."""

    name, dtype = "embedding", EMBEDDING

    def __init__(self, backend: Backend, weights: str, faces: FaceExtractor) -> None:
        self.version, self.requires, self.stride = repr((1, backend.name, weights)), (faces,), faces.stride
        self._backend, self._faces = backend, faces

    def __call__(self, batch: FrameBatch) -> Records:
        faces = batch[self._faces]
        if batch.earlier and faces["tracked"].any():
            return batch.earlier[self]
        embedded = self._backend.embed(batch, *face_inputs(faces))
        return np.ascontiguousarray(embedded, "<f4").view(EMBEDDING)[:, 0]


def face_inputs(faces: Records) -> tuple[Floats, Floats]:
    """Each frame's face heatmap, and the mean of its faces' features. Both are zeros where it has no face."""
    found = [own[own["size"] > 0] for own in faces]
    means = [own["features"].sum(0) / max(len(own), 1) for own in found]
    return np.array([_heatmap(own) for own in found], np.float32), np.array(means, np.float32)


def _heatmap(faces: Records) -> Floats:
    """(7, 7): a Gaussian for each face, as wide as the face, averaged over each cell."""
    steps = (np.arange(4 * HEATMAP_SIDE) + 0.5) / (4 * HEATMAP_SIDE)
    across, down = np.exp(-2 * np.square((steps - faces["centre"].T[..., None]) / faces["size"][:, None]))
    fine = (down[:, :, None] * across[:, None]).max(0, initial=0)
    return np.asarray(fine.reshape(HEATMAP_SIDE, 4, HEATMAP_SIDE, 4).mean((1, 3)))
