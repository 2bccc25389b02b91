"""What the ranking network of Ren et al. and its trunk make of each frame."""

import numpy as np

from bestframe_plugin.arrays import Floats, Pixels, Records
from bestframe_plugin.features.backends import HEATMAP_SIDE, INPUT_SIDE, Backend
from bestframe_plugin.features.extractor import Extractor, FrameBatch
from bestframe_plugin.features.faces.extractor import FaceExtractor
from bestframe_plugin.video.picture import shrink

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
        return embed(self._backend, [frame.rgb for frame in batch.frames], faces)


def embed(backend: Backend, pictures: list[Pixels], faces: Records) -> Records:
    """`faces` is the pictures' column of FACE records."""
    squares = np.stack([network_input(rgb) for rgb in pictures])
    return np.ascontiguousarray(backend.embed(squares, *face_inputs(faces)), "<f4").view(EMBEDDING)[:, 0]


def network_input(rgb: Pixels) -> Pixels:
    """The whole picture squeezed square: cropping would hide a subject that is leaving the frame."""
    return shrink(rgb, (INPUT_SIDE, INPUT_SIDE))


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
