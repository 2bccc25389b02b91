"""Training the identity network on a CPU: `python -m development.distillation.identity WORK`.

It learns the teacher's last maps as well as its embedding, since those say forty times as much about each face.
"""

from functools import partial
from pathlib import Path

import click
import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from bestframe_plugin.features.faces.identity import EMBEDDING_SIZE, SIDE
from bestframe_plugin.features.trunk import Stages
from development.training.backbone import pretrained_trunk

_DEPTH, _CHANNELS, _WIDE, _NEW_BLOCKS, _TEACHER_CHANNELS = 16, 96, 256, 3, 128
_TOP = 16  # rows of the crop that are left out, since the photos end below the hair
_CELLS = ((SIDE - _TOP) // 16, SIDE // 16)
_SETTLED_LAYERS = 6  # these see the largest maps, so a network that goes on is quicker without training them
_BATCH, _SHIFT_PIXELS = 64, 2
_ADAM_SHARE, _MOMENTUM, _WARM_SHARE = 0.32, 0.85, 0.02
_FITTED_FACES, _RIDGE = 3072, 0.01
DEVELOPMENT_FACES = 5000  # the last ones, which nothing learns from


class Student(Stages):
    """(N, SIDE, SIDE, 3) uint8 RGB to embeddings. It starts as the first stages of the project's trunk."""

    def __init__(self, examples: Tensor) -> None:
        super().__init__(_DEPTH)
        self.layers.load_state_dict(pretrained_trunk().layers[:_DEPTH].state_dict())
        _add_batch_norms(self.layers, self.normalise(examples[:, _TOP:]))
        self.blocks = nn.ModuleList(
            nn.Sequential(
                *(*_normed(_CHANNELS, _WIDE), nn.ReLU()),
                *(*_normed(_WIDE, _WIDE, 3, _WIDE), nn.ReLU()),
                *_normed(_WIDE, _CHANNELS, gain=0.3),
            )
            for _ in range(_NEW_BLOCKS)
        )
        self.widen = nn.Sequential(*_normed(_CHANNELS, 2 * _WIDE), nn.ReLU(), nn.BatchNorm2d(2 * _WIDE, affine=False))
        self.maps = nn.Conv2d(2 * _WIDE, _TEACHER_CHANNELS, 1)
        self.places = nn.Parameter(torch.randn(2 * _WIDE, *_CELLS) * 0.7)
        self.embed = nn.Linear(2 * _WIDE, EMBEDDING_SIZE, bias=False)

    @torch.no_grad()
    def start_from(self, network: Path, examples: Tensor) -> None:
        """Takes the convolutions and places of an exported network, whose batch norms were folded away."""
        graph = onnx.load(network).graph
        saved = {own.name: torch.tensor(onnx.numpy_helper.to_array(own)) for own in graph.initializer}
        filters = [[saved[name] for name in node.input[1:]] for node in graph.node if node.op_type == "Conv"]
        parts = [own for part in (self.layers, self.blocks, self.widen) for own in part.modules()]
        convolutions = [own for own in parts if isinstance(own, nn.Conv2d)]
        norms = [own for own in parts if isinstance(own, nn.BatchNorm2d) and own.affine]
        for convolution, norm, (weight, bias) in zip(convolutions, norms, filters, strict=True):
            lengths = weight.norm(2, (1, 2, 3)) + 1e-8
            convolution.weight.copy_(weight / lengths[:, None, None, None])
            norm.register_forward_pre_hook(partial(_imitate, lengths, bias))
        self.places.copy_(saved["student.places"])
        self.features(examples)
        for norm in norms:
            norm._forward_pre_hooks.clear()

    def forward(self, crops: Tensor) -> Tensor:
        return self.embedding(self.features(crops))

    def features(self, crops: Tensor) -> Tensor:
        features = self.layers(self.normalise(crops[:, _TOP:]))
        for block in self.blocks:
            features = features + block(features)
        return self.widen(features)

    def embedding(self, features: Tensor) -> Tensor:
        return self.embed(self.pooled(features))

    def pooled(self, features: Tensor) -> Tensor:
        cells, places = features.permute(0, 2, 3, 1), self.places.permute(1, 2, 0)  # as they lie in memory
        return (cells * places.to(cells.dtype)).mean((1, 2)) * 4


def _normed(inputs: int, outputs: int, kernel: int = 1, groups: int = 1, gain: float = 1) -> list[nn.Module]:
    norm = nn.BatchNorm2d(outputs)
    nn.init.constant_(norm.weight, gain)
    return [nn.Conv2d(inputs, outputs, kernel, 1, kernel // 2, groups=groups, bias=False), norm]


@torch.no_grad()
def _add_batch_norms(layers: nn.Sequential, examples: Tensor) -> None:
    """After each convolution, without changing what it gives. Its filters then all have one size, and one rate fits."""
    seen = {}
    convolutions = {name: own for name, own in layers.named_modules() if isinstance(own, nn.Conv2d)}
    hooks = [
        own.register_forward_hook(lambda own, _, result: seen.update({own: torch.std_mean(result, (0, 2, 3))}))
        for own in convolutions.values()
    ]
    layers(examples)
    for hook, (name, own) in zip(hooks, convolutions.items(), strict=True):
        hook.remove()
        norm = nn.BatchNorm2d(own.out_channels)
        norm.weight.data, norm.bias.data = seen[own]
        own.weight /= own.weight.norm(2, (1, 2, 3), keepdim=True) + 1e-8
        own.bias = None
        layers.set_submodule(name, nn.Sequential(own, norm))


def _imitate(gain: Tensor, bias: Tensor, norm: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
    """Sets a batch norm so that, for these inputs, it multiplies by `gain` and adds `bias`."""
    variance, mean = torch.var_mean(inputs[0], (0, 2, 3), correction=0)
    norm.weight.copy_(gain * (variance + norm.eps).sqrt())
    norm.bias.copy_(gain * mean + bias)


class Lessons:
    """The training crops, and the teacher's outputs scaled to a variance of 1."""

    def __init__(self, work: Path) -> None:
        self.crops = np.load(work / "crops.npy", "r")[:-DEVELOPMENT_FACES]
        self._maps = np.load(work / "maps.npy", "r")[:, :, -_CELLS[0] :]
        embeddings = np.load(work / "embeddings.npy")[:-DEVELOPMENT_FACES]
        embeddings -= embeddings.mean(0)
        leading = embeddings @ np.linalg.eigh(embeddings.T @ embeddings)[1][:, -EMBEDDING_SIZE:]
        leading /= np.sqrt(leading.std(0))  # partly whitened, or age and sex would outweigh all else
        self.embeddings = torch.from_numpy(leading / leading.std())
        some = torch.tensor(self._maps[:1000]).float()
        self._map_mean = some.mean(0)
        self._map_spread = (some - self._map_mean).std((0, 2, 3))[:, None, None]

    def maps(self, rows: np.ndarray) -> Tensor:
        return (torch.from_numpy(self._maps[rows]).float() - self._map_mean) / self._map_spread

    def loss(self, student: Student, random: np.random.Generator) -> Tensor:
        rows = random.choice(len(self.crops), _BATCH, replace=False)
        with torch.autocast("cpu"):
            features = student.features(altered(self.crops[rows], random))
            pairs = (student.maps(features), self.maps(rows)), (student.embedding(features), self.embeddings[rows])
        return torch.stack([functional.mse_loss(found.float(), wanted) for found, wanted in pairs])


def altered(crops: np.ndarray, random: np.random.Generator) -> Tensor:
    """Moved a little and lit otherwise, while what the teacher said stays."""
    moved = np.stack([np.roll(crop, random.integers(-_SHIFT_PIXELS, _SHIFT_PIXELS + 1, 2), (0, 1)) for crop in crops])
    gains = np.exp(random.normal(0, 0.2, (len(crops), 1, 1, 1)) + random.normal(0, 0.07, (len(crops), 1, 1, 3)))
    return (torch.from_numpy(moved) * torch.from_numpy(gains).float()).clamp_(0, 255)


def _orthogonal(matrix: Tensor) -> Tensor:
    """With its singular values all near 1, by the iteration of Muon (Jordan et al. 2024)."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


def least_squares(inputs: Tensor, targets: Tensor) -> Tensor:
    """(outputs, inputs) weights, by ridge regression."""
    gram = inputs.T @ inputs
    return torch.linalg.solve(gram + _RIDGE * gram.diag().mean() * torch.eye(len(gram)), inputs.T @ targets).T


@torch.no_grad()
def fit_outputs(student: Student, lessons: Lessons) -> None:
    """An exported network has no layer for the maps, and its embedding has other axes than these lessons'."""
    rows = np.arange(_FITTED_FACES)
    features = torch.cat([student.features(batch) for batch in torch.tensor(lessons.crops[rows]).split(_BATCH)])
    student.embed.weight.copy_(least_squares(student.pooled(features), lessons.embeddings[rows]))
    cells, wanted = (own.permute(0, 2, 3, 1).flatten(0, 2) for own in (features, lessons.maps(rows)))
    student.maps.weight.copy_(least_squares(cells, wanted)[..., None, None])
    student.maps.bias.zero_()


def _in_single_precision(convolution: nn.Conv2d, features: Tensor) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        return nn.Conv2d.forward(convolution, features.float()).to(features.dtype)


def train(student: Student, lessons: Lessons, steps: int, top_rate: float) -> None:
    student.to(memory_format=torch.channels_last)
    for own in student.modules():
        if isinstance(own, nn.Conv2d) and own.groups > 1 and own.stride[0] > 1:
            own.forward = partial(_in_single_precision, own)  # in bfloat16 it takes as long as all the rest
    parameters = [own for own in student.parameters() if own.requires_grad]
    speeds = {own: torch.zeros_like(own) for own in parameters if own.dim() in (2, 4) and own.shape[1] > 1}
    adam = torch.optim.Adam([own for own in parameters if own not in speeds], betas=(0.9, 0.98))
    random, losses = np.random.default_rng(0), []
    for done in np.arange(1, steps + 1) / steps:
        loss = lessons.loss(student, random)
        student.zero_grad()
        loss.sum().backward()
        rate = top_rate * min(done / _WARM_SHARE, 1 - done)
        adam.param_groups[0]["lr"] = _ADAM_SHARE * rate
        adam.step()
        for own, speed in speeds.items():
            step = _orthogonal(own.grad.lerp(speed.lerp_(own.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1))
            own.data -= step.reshape(own.shape) * (rate * own.data.norm() / (step.norm() + 1e-9))
        losses.append(loss.tolist())
        if not len(losses) % 100:
            print(f"{done:.2f} {len(losses) * _BATCH} faces", np.mean(losses[-100:], 0).round(3), flush=True)


@click.command()
@click.argument("work", type=Path)
@click.option("--start", type=Path, help="An exported network to go on from.")
@click.option("--steps", default=10_000)
@click.option("--rate", default=0.012, help="The largest step of a matrix, as a share of its size.")
def main(work: Path, start: Path | None, steps: int, rate: float) -> None:
    torch.manual_seed(0)
    lessons = Lessons(work)
    examples = torch.tensor(lessons.crops[:512])
    student = Student(examples)
    if start:
        student.start_from(start, examples)
        student.layers[:_SETTLED_LAYERS].requires_grad_(False)
        fit_outputs(student, lessons)
    train(student, lessons, steps, rate)
    torch.optim.swa_utils.update_bn(torch.tensor(lessons.crops[:_FITTED_FACES]).split(128), student)
    torch.save(student.state_dict(), work / "student.pt")


if __name__ == "__main__":
    main()
