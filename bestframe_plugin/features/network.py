"""The networks of Ren et al. in torch: the one definition that training, CUDA, MPS and the ONNX export share."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from bestframe_plugin.features.backends import FACE_FEATURES, HEATMAP_SIDE, READOUTS
from bestframe_plugin.features.faces.measure import CROP_SIDE
from bestframe_plugin.features.networks import FACE_TORCH_FILE, TORCH_FILE
from bestframe_plugin.features.scene import READOUTS as FRAME_READOUTS
from bestframe_plugin.features.trunk import MAP_CHANNELS, POOLED_SIZE, Stages, Trunk

EMBEDDING_SIZE, _RANKER_COLUMN = FRAME_READOUTS.itemsize // 4, 1
FACE_SIDE = 112
_FACE_DEPTH, _FACE_CHANNELS = 16, 96  # the trunk up to the end of its third stage
_HEAT_CHANNELS, _LAST_CHANNELS, _FACE_UNITS = 16, 32, 32
FROZEN_SIZE = POOLED_SIZE + 3 * MAP_CHANNELS
_LEARNED_GAIN = 0.2  # brings the new layers' outputs to about the size of the scaled frozen features


class FaceNetwork(Stages):
    """Face crops to the second-to-last layer (N, FACE_FEATURES) and READOUTS. It sees the middle of a larger crop."""

    def __init__(self) -> None:
        super().__init__(_FACE_DEPTH)
        self.hidden = nn.Sequential(
            nn.Conv2d(_FACE_CHANNELS, 16, 1),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.Flatten(),
            nn.Dropout(0.3),
            nn.Linear(16 * (FACE_SIDE // 16) ** 2, FACE_FEATURES),
            nn.BatchNorm1d(FACE_FEATURES),
            nn.ReLU(),
        )
        self.readouts = nn.Linear(FACE_FEATURES, len(READOUTS))

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        start = (CROP_SIDE - FACE_SIDE) // 2
        return self.rate(self.normalise(crops[:, start : start + FACE_SIDE, start : start + FACE_SIDE]))

    def rate(self, normalised: Tensor) -> tuple[Tensor, Tensor]:
        features = self.hidden(self.layers(normalised).float())
        return features, self.readouts(features)


class Ranker(nn.Module):
    """A frame's score (N,) from the trunk's outputs, its face heatmap and its faces' mean features.

    With zeros for the heatmap and the faces it is the paper's Siamese CNN, and with zeros for the faces alone its
    Face Heatmap CNN. The paper retrains its whole trunk on 10,000 videos. A few hundred cannot do that, so the
    pretrained features go straight to the last layer, beside those of the new last module.
    """

    centre: Tensor
    scale: Tensor
    map_scale: Tensor
    places: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.heatmap = nn.Conv2d(1, _HEAT_CHANNELS, 1)
        self.last_module = nn.Conv2d(MAP_CHANNELS + _HEAT_CHANNELS, _LAST_CHANNELS, 1)
        self.face = nn.Linear(FACE_FEATURES, _FACE_UNITS)
        self.score = nn.Linear(FROZEN_SIZE + 2 * _LAST_CHANNELS + _FACE_UNITS, 1, bias=False)
        self.register_buffer("centre", torch.zeros(FROZEN_SIZE))
        self.register_buffer("scale", torch.ones(FROZEN_SIZE))
        self.register_buffer("map_scale", torch.ones(MAP_CHANNELS, 1, 1))
        y, x = torch.cartesian_prod(*[torch.linspace(-1, 1, HEATMAP_SIDE)] * 2).T
        even, middle = torch.full_like(x, 1 / len(x)), (-2 * (x**2 + y**2)).softmax(0)
        # Ways to pool a map: evenly, the middle against the whole, and the bottom against the top.
        self.register_buffer("places", torch.stack([even, middle - even, y * even], 1), persistent=False)

    def forward(self, pooled: Tensor, maps: Tensor, heatmaps: Tensor, faces: Tensor) -> Tensor:
        score: Tensor = self.score(self.describe(pooled, maps, heatmaps, faces))
        return score[:, 0]

    def describe(self, pooled: Tensor, maps: Tensor, heatmaps: Tensor, faces: Tensor) -> Tensor:
        """The last layer's input."""
        return torch.cat([self.frozen(pooled, maps), self.learned(maps, heatmaps, faces)], 1)

    def frozen(self, pooled: Tensor, maps: Tensor) -> Tensor:
        cells = maps.flatten(2)
        layout = [(cells @ self.places[:, 1:]).flatten(1), cells.abs() @ self.places[:, 1]]
        return (torch.cat([pooled, *layout], 1) - self.centre) / self.scale

    def learned(self, maps: Tensor, heatmaps: Tensor, faces: Tensor) -> Tensor:
        joined = torch.cat([maps / self.map_scale, self.heatmap(4 * heatmaps[:, None]).relu()], 1)
        last = self.last_module(joined).relu().flatten(2) @ self.places[:, :2]
        return _LEARNED_GAIN * torch.cat([last.flatten(1), self.face(faces).relu()], 1)


class Network(nn.Module):
    """A batch of frames to their embeddings: read-outs of the trunk's features, and the ranker's score."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk, self.ranker = Trunk(), Ranker()
        self.projection = nn.Linear(POOLED_SIZE, EMBEDDING_SIZE)

    def forward(self, images: Tensor, heatmaps: Tensor, faces: Tensor) -> Tensor:
        pooled, maps = self.trunk(images)
        embedding, score = self.projection(pooled), self.ranker(pooled, maps, heatmaps, faces)
        return torch.cat([embedding[:, :_RANKER_COLUMN], score[:, None], embedding[:, _RANKER_COLUMN + 1 :]], 1)


def load_network(folder: Path) -> Network:
    network = Network()
    network.load_state_dict(load_file(folder / TORCH_FILE))
    return network.eval().requires_grad_(False)


def load_face_network(folder: Path) -> FaceNetwork:
    network = FaceNetwork()
    network.load_state_dict(load_file(folder / FACE_TORCH_FILE))
    return network.eval().requires_grad_(False)
