"""The one batched interface to the networks, and its back end for the CPU."""

from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.assets import shipped_folder
from bestframe_plugin.features.faces.measure import FACE_FEATURES, READOUTS
from bestframe_plugin.features.onnx import OnnxNetwork
from bestframe_plugin.features.siglip import Describer, load_siglip

SCENE_FOLDER = shipped_folder("models") / "scene-1"
HEATMAP_SIDE = 7
INPUT_NAMES = ("images", "heatmaps", "faces")
ONNX_FILE, FACE_ONNX_FILE = "network.onnx", "face.onnx"
TORCH_FILE, FACE_TORCH_FILE = "network.safetensors", "face.safetensors"

NOT_RATED = np.empty((0, FACE_FEATURES), np.float32), np.empty((0, len(READOUTS)), np.float32)


class Weights(NamedTuple):
    """Where a model's networks are, and which they are."""

    folder: Path
    ranker_sha256: str
    face_sha256: str

    @property
    def sha256(self) -> str:
        return self.ranker_sha256 + self.face_sha256


class Backend(Protocol):
    """An image's embedding never depends on the others in its batch. Safe to call from several threads."""

    name: str
    device: str  # as torch names it
    batch_size: int

    def rate_faces(self, crops: Pixels) -> tuple[Floats, Floats]:
        """Any number of face crops to their features (N, FACE_FEATURES) and their READOUTS."""

    def embed(self, images: Pixels, heatmaps: Floats, faces: Floats) -> Floats:
        """(N, 224, 224, 3) uint8 RGB, with each image's face heatmap and mean face features, to (N, D) float32."""

    def see_scene(self, images: Pixels) -> list[Floats]:
        """The same images to the scene network's embeddings, concepts and maps."""

    def siglip(self) -> Describer:
        """Loaded on first use, since a portrait or a cached video does not need it."""


class OnnxBackend:
    """Each network is loaded by the first thread that needs it, while decoding goes on. A cached video needs none."""

    name, device = "ONNX Runtime on the CPU", "cpu"
    batch_size = 1  # a CPU gains nothing from more; frames run side by side on threads instead

    def __init__(self, folder: Path) -> None:
        self._network, self._face_network = OnnxNetwork(folder / ONNX_FILE), OnnxNetwork(folder / FACE_ONNX_FILE)
        self._scene_network = OnnxNetwork(SCENE_FOLDER / ONNX_FILE, SCENE_FOLDER / TORCH_FILE)

    def rate_faces(self, crops: Pixels) -> tuple[Floats, Floats]:
        rated = [NOT_RATED, *(self._face_network(crop[np.newaxis]) for crop in crops)]
        return np.concatenate([features for features, _ in rated]), np.concatenate([own for _, own in rated])

    def embed(self, images: Pixels, heatmaps: Floats, faces: Floats) -> Floats:
        rows = zip(images[:, np.newaxis], heatmaps[:, np.newaxis], faces[:, np.newaxis], strict=True)
        return np.concatenate([self._network(*row)[0] for row in rows])

    def see_scene(self, images: Pixels) -> list[Floats]:
        return [np.concatenate(parts) for parts in zip(*map(self._scene_network, images[:, np.newaxis]), strict=True)]

    def siglip(self) -> Describer:
        return load_siglip(self.device)
