"""The identity network's last layers, and its file.

    python -m development.distillation.identity_balance WORK MODEL_FOLDER

The teacher confuses some groups' strangers more than others', and so does its student. These layers move each embedding
as little as they can, while they push apart the most alike strangers within each group.
"""

from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bestframe_plugin.features.faces.identity import EMBEDDING_SIZE, NETWORK_FILE
from bestframe_plugin.features.onnx import OnnxNetwork
from development.distillation.identity import DEVELOPMENT_FACES, Student
from development.distillation.identity_label import TODDLERS
from development.training.export import as_onnx

_HIDDEN, _LENGTH = 64, 8  # the second is an embedding's, as the hidden layer gets it
_STEPS, _FACES_OF_GROUP, _RATE = 500, 192, 0.004
_HARD = 0.28  # the cosine from which a pair of strangers counts
_LEAST_WEIGHT, _MOST_WEIGHT, _ADAPTING = 1.0, 20.0, 0.05
_TODDLERS_WEIGHT = 0.03  # they do look alike, and a harder push could split one child in two


class Mirrored(nn.Module):
    """The mean for a face and its mirror image, through `balance`."""

    def __init__(self, student: Student) -> None:
        super().__init__()
        self.student = student
        self.balance: nn.Module = nn.Identity()

    def forward(self, crops: Tensor) -> Tensor:
        both = self.student(torch.cat([crops, crops.flip(2)])).unflatten(0, (2, -1))
        return self.balance(both.mean(0))


class Balance(nn.Module):
    """Centres an embedding, and adds a correction that starts as none."""

    def __init__(self, examples: Tensor) -> None:
        super().__init__()
        self.register_buffer("centre", examples.mean(0))
        self.register_buffer("spread", (examples - self.centre).norm(dim=1).mean() / _LENGTH)
        self.hidden = nn.Linear(EMBEDDING_SIZE, _HIDDEN)
        self.correction = nn.Linear(_HIDDEN, EMBEDDING_SIZE)
        for own in self.correction.parameters():
            nn.init.zeros_(own)

    def forward(self, embeddings: Tensor) -> Tensor:
        centred = (embeddings - self.centre) / self.spread
        return (centred + self.correction(self.hidden(centred).relu())) / _LENGTH


def fitted(embeddings: Tensor, groups: np.ndarray) -> Balance:
    """Each step takes as many faces of every group. A group's hard pairs weigh more until they are as few as any's."""
    balance, names = Balance(embeddings), np.unique(groups).tolist()
    members = [np.flatnonzero(groups == name) for name in names]
    weights = torch.full((len(names),), _LEAST_WEIGHT)
    adam, random = torch.optim.Adam(balance.parameters()), np.random.default_rng(0)
    for step in range(_STEPS):
        given = embeddings[np.stack([random.choice(rows, _FACES_OF_GROUP, replace=False) for rows in members])]
        directions = functional.normalize(balance(given), dim=-1)
        moved = 1 - functional.cosine_similarity(directions, given - balance.centre, dim=-1).mean(1)
        excess = ((directions @ directions.mT).triu(1) - _HARD).relu()
        confused = excess.square().sum((1, 2)) / _FACES_OF_GROUP
        weights[names.index(TODDLERS)] = _TODDLERS_WEIGHT
        adam.param_groups[0]["lr"] = _RATE * (1 - step / _STEPS)
        adam.zero_grad()
        (moved + weights * confused).mean().backward()
        adam.step()
        gaps = confused.detach() / confused[names.index("White")].detach()
        weights = (weights * gaps**_ADAPTING).clamp(_LEAST_WEIGHT, _MOST_WEIGHT)
    return balance


@click.command()
@click.argument("work", type=Path)
@click.argument("folder", type=Path)
def main(work: Path, folder: Path) -> None:
    crops, groups = (np.load(work / f"{name}.npy", "r")[:-DEVELOPMENT_FACES] for name in ("crops", "groups"))
    student = Student(torch.tensor(crops[:2]))
    student.load_state_dict(torch.load(work / "student.pt"))
    network = Mirrored(student).eval()
    example = (torch.tensor(crops[:1]),)
    session = OnnxNetwork(as_onnx(network, example, ["crops"]))
    embeddings = torch.from_numpy(np.concatenate([session(crop[None])[0] for crop in crops]))
    torch.manual_seed(0)
    network.balance = fitted(embeddings, groups)
    folder.mkdir(exist_ok=True)
    (folder / NETWORK_FILE.name).write_bytes(as_onnx(network.eval(), example, ["crops"]))


if __name__ == "__main__":
    main()
