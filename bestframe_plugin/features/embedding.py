"""The title logit, image quality and content of each frame, from the one trunk that a model has them from."""

import numpy as np

from bestframe_plugin.arrays import Floats, Records
from bestframe_plugin.features.backends import HEATMAP_SIDE, Backend
from bestframe_plugin.features.extractor import Extractor, FrameBatch
from bestframe_plugin.features.faces.extractor import FaceExtractor
from bestframe_plugin.features.networks import Network
from bestframe_plugin.features.scene import READOUTS, SceneExtractor


class SceneReadouts(Extractor):
    """Those that came with the scene network's record."""

    name, version, dtype = "readouts", "1", READOUTS

    def __init__(self, scene: SceneExtractor) -> None:
        self.requires, self._scene = (scene,), scene

    def __call__(self, batch: FrameBatch) -> Records:
        return batch[self._scene]["readouts"]


class RankerReadouts(Extractor):
    """Those of the network of Ren et al. A frame whose faces were tracked keeps those of its run's first."""

    dtype = READOUTS

    def __init__(self, backend: Backend, network: Network, faces: FaceExtractor, name: str = "readouts") -> None:
        self.name, self.version = name, repr((1, backend.name, network.sha256))
        self.requires, self.stride = (faces,), faces.stride
        self._backend, self._faces = backend, faces

    def __call__(self, batch: FrameBatch) -> Records:
        faces = batch[self._faces]
        if batch.earlier and faces["tracked"].any():
            return batch.earlier[self]
        embedded = self._backend.embed(batch, *face_inputs(faces))
        return np.ascontiguousarray(embedded, "<f4").view(READOUTS)[:, 0]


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
