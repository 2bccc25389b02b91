"""The one batched interface to the networks, and its back end for the CPU."""

from collections.abc import Hashable, Sequence
from concurrent.futures import Future
from typing import Protocol

import numpy as np

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.features.extractor import Frame, FrameBatch, Runner
from bestframe_plugin.features.networks import ONNX_FILE, Networks
from bestframe_plugin.features.onnx import OnnxNetwork
from bestframe_plugin.features.siglip import load_siglip
from bestframe_plugin.steps import run_each
from bestframe_plugin.video.hardware import Accelerator
from bestframe_plugin.video.pictures.picture import Image

HEATMAP_SIDE = 7
INPUT_NAMES = ("images", "heatmaps", "faces")

FACE_FEATURES = 32
READOUTS = ("quality", "shut", "smiling")
"""The columns that the face-quality network fills in: a quality from 0 to 1, and two logits."""
NOT_RATED = np.empty((0, FACE_FEATURES), np.float32), np.empty((0, len(READOUTS)), np.float32)


class Gpu(Accelerator, Protocol):
    """A device that keeps pictures, and measures those of all the videos in this process together."""

    batch_size: int

    @property
    def run(self) -> Runner: ...

    def submit(self, frames: Sequence[Frame]) -> Future[None]:
        """Fills in their records."""

    def square_of(self, frame: Frame) -> Image:
        """What stands in for a measured frame, where only its square is looked at."""


class Backend(Hashable, Protocol):
    """A frame's results never depend on the others in its batch. Safe to call from several threads."""

    name: str

    @property
    def gpu(self) -> Gpu | None: ...

    @property
    def run(self) -> Runner: ...

    def rate_faces(self, crops: Sequence[Pixels]) -> tuple[Floats, Floats]:
        """Any number of face crops, as `run` gave them, to their features (N, FACE_FEATURES) and their READOUTS."""

    def embed(self, batch: FrameBatch, heatmaps: Floats, faces: Floats) -> Floats:
        """The frames' squares, with each one's face heatmap and mean face features, to (N, D) float32."""

    def see_scene(self, batch: FrameBatch) -> list[Floats]:
        """The same squares to the scene network's embeddings, concepts, maps and pooled features."""

    def see_finalists(self, batch: FrameBatch) -> Floats:
        """And to the finalist network's embeddings."""

    def describe(self, batch: FrameBatch) -> Floats:
        """By SigLIP 2, which is loaded on first use, since a portrait or a cached video does not need it."""


class OnnxBackend:
    """Each network is loaded by the first thread that needs it, while decoding goes on. A cached video needs none.

    A CPU gains nothing from batches. Frames run side by side on threads instead.
    """

    name, gpu, run = "ONNX Runtime on the CPU", None, staticmethod(run_each)

    def __init__(self, networks: Networks) -> None:
        self._face_network = OnnxNetwork(networks.face.path)
        self._scene_network = OnnxNetwork(networks.scene.path.with_name(ONNX_FILE), networks.scene.path, singly=True)
        self._ranker = OnnxNetwork(networks.ranker.path) if networks.ranker else None
        self._finalist = OnnxNetwork(networks.finalist.path, singly=True) if networks.finalist else None

    def rate_faces(self, crops: Sequence[Pixels]) -> tuple[Floats, Floats]:
        rated = [NOT_RATED, *(self._face_network(crop[np.newaxis]) for crop in crops)]
        return np.concatenate([features for features, _ in rated]), np.concatenate([own for _, own in rated])

    def embed(self, batch: FrameBatch, heatmaps: Floats, faces: Floats) -> Floats:
        assert self._ranker
        rows = zip(batch.squares[:, np.newaxis], heatmaps[:, np.newaxis], faces[:, np.newaxis], strict=True)
        return np.concatenate([self._ranker(*row)[0] for row in rows])

    def see_scene(self, batch: FrameBatch) -> list[Floats]:
        seen = map(self._scene_network, batch.squares[:, np.newaxis])
        return [np.concatenate(parts) for parts in zip(*seen, strict=True)]

    def see_finalists(self, batch: FrameBatch) -> Floats:
        assert self._finalist
        return np.concatenate([self._finalist(square)[0] for square in batch.squares[:, np.newaxis]])

    def describe(self, batch: FrameBatch) -> Floats:
        return load_siglip().describe(batch.squares)
