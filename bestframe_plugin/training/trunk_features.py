"""The frozen trunk's own features, which the ranking network and the read-outs are trained on."""

from collections.abc import Sequence

import numpy as np
import torch

from bestframe_plugin.arrays import Floats, Pixels, Records
from bestframe_plugin.features.backends import HEATMAP_SIDE
from bestframe_plugin.features.embedding import face_inputs
from bestframe_plugin.features.extractor import Extractor, FrameBatch
from bestframe_plugin.features.table import Features
from bestframe_plugin.features.trunk import MAP_CHANNELS, POOLED_SIZE, Trunk
from bestframe_plugin.training.siamese import Frames

_BATCH = 16


class TrunkExtractor(Extractor):
    """Of each frame as it is, and mirrored."""

    name, version = "trunk", "1"
    dtype = np.dtype([("pooled", "<f4", (2, POOLED_SIZE)), ("maps", "<f2", (2, MAP_CHANNELS, *[HEATMAP_SIDE] * 2))])

    def __init__(self, trunk: Trunk) -> None:
        torch.set_num_threads(1)
        self._trunk = trunk

    def __call__(self, batch: FrameBatch) -> Records:
        squares = batch.squares
        return np.array([run_trunk(self._trunk, [square, square[:, ::-1]]) for square in squares], self.dtype)


def run_trunk(trunk: Trunk, squares: Sequence[Pixels]) -> tuple[Floats, Floats]:
    """Pooled features, and maps."""
    with torch.inference_mode():
        outputs = [
            trunk(torch.from_numpy(np.stack(squares[at : at + _BATCH]))) for at in range(0, len(squares), _BATCH)
        ]
    pooled, maps = (torch.cat(part).numpy() for part in zip(*outputs, strict=True))
    return pooled, maps


def ranker_inputs(features: Features, mirrored: bool = False) -> Frames:
    heatmaps, faces = face_inputs(features["faces"])
    parts = (
        *(features["trunk"][name][:, int(mirrored)] for name in ("pooled", "maps")),
        heatmaps[..., :: 1 - 2 * mirrored],
        faces,
    )
    return Frames(*(torch.from_numpy(part.copy()) for part in parts))
