"""Training the identity network on a CPU: `python -m distillation.identity WORK MODEL_FOLDER`.

It learns the teacher's last maps as well as its embedding, since those say forty times as much about each face.
"""

import time
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor, multiprocessing, nn
from torch.nn import functional

from bestframe_plugin.features.faces.identity import EMBEDDING_SIZE, SIDE
from bestframe_plugin.features.trunk import Stages
from bestframe_plugin.training.backbone import pretrained_trunk
from bestframe_plugin.training.export import as_onnx

_DEPTH, _CHANNELS, _WIDE, _NEW_BLOCKS, _TEACHER_CHANNELS = 16, 96, 256, 3, 128
_TOP = 16  # rows of the crop that are left out, since the photos end below the hair
_CELLS = ((SIDE - _TOP) // 16, SIDE // 16)
_SHARE, _SHIFT_PIXELS = 16, 2  # faces for each worker in a step
_MATRIX_RATE, _OTHER_RATE, _MOMENTUM, _WARM_SHARE = 0.025, 0.008, 0.85, 0.02
_SETTLING_BATCHES, _WHITENING_FLOOR = 6, 0.1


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

    def forward(self, crops: Tensor) -> Tensor:
        return self.embedding(self.features(crops))

    def features(self, crops: Tensor) -> Tensor:
        features = self.layers(self.normalise(crops[:, _TOP:]))
        for block in self.blocks:
            features = features + block(features)
        return self.widen(features)

    def embedding(self, features: Tensor) -> Tensor:
        return self.embed((features * self.places).mean((2, 3)) * 4)


class Finished(nn.Module):
    """The mean for a face and its mirror image, partly whitened, or age and sex would outweigh all else."""

    def __init__(self, student: Student, examples: Tensor) -> None:
        super().__init__()
        variances, axes = torch.linalg.eigh(examples.T.cov())
        matrix = axes * (variances + _WHITENING_FLOOR * variances.mean()) ** -0.25
        self.student = student
        self.register_buffer("centre", examples.mean(0))
        self.register_buffer("matrix", matrix / ((examples - self.centre) @ matrix).norm(dim=1).mean())

    def forward(self, crops: Tensor) -> Tensor:
        both = self.student(torch.cat([crops, crops.flip(2)])).unflatten(0, (2, -1))
        return (both.mean(0) - self.centre) @ self.matrix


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


class Lessons:
    """The crops, and the teacher's outputs scaled to a variance of 1."""

    def __init__(self, work: Path) -> None:
        self.crops, self._maps = (np.load(work / f"{name}.npy", "r") for name in ("crops", "maps"))
        embeddings = np.load(work / "embeddings.npy")
        embeddings -= embeddings.mean(0)
        leading = embeddings @ np.linalg.eigh(embeddings.T @ embeddings)[1][:, -EMBEDDING_SIZE:]
        self._embeddings = torch.from_numpy(leading / leading.std())
        some = torch.tensor(self._maps[:1000, :, -_CELLS[0] :]).float()
        self._map_mean, self._map_spread = some.mean(0), (some - some.mean(0)).std((0, 2, 3))[:, None, None]

    def loss(self, student: Student, random: np.random.Generator) -> Tensor:
        rows = random.choice(len(self.crops), _SHARE, replace=False)
        features = student.features(_altered(self.crops[rows], random))
        maps = (torch.from_numpy(self._maps[rows, :, -_CELLS[0] :]).float() - self._map_mean) / self._map_spread
        pairs = (student.maps(features), maps), (student.embedding(features), self._embeddings[rows])
        return torch.stack([functional.mse_loss(*pair) for pair in pairs])


def _altered(crops: np.ndarray, random: np.random.Generator) -> Tensor:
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


def _work(student: Student, lessons: Lessons, seed: int, gradient: Tensor, pipe) -> None:
    random = np.random.default_rng(seed)
    while True:  # a gradient is worked out while the last is being applied
        losses = lessons.loss(student, random)
        parts = torch.autograd.grad(losses.sum(), list(student.parameters()))
        pipe.recv()
        torch.cat([part.flatten() for part in parts], out=gradient)
        pipe.send(losses.tolist())


def train(student: Student, lessons: Lessons, seconds: float, workers: int) -> None:
    parameters = list(student.share_memory().parameters())
    sizes, context = [own.numel() for own in parameters], multiprocessing.get_context("fork")
    gradients, pipes = torch.zeros(workers, sum(sizes)).share_memory_(), [context.Pipe() for _ in range(workers)]
    processes = [
        context.Process(target=_work, args=(student, lessons, seed, gradients[seed], theirs), daemon=True)
        for seed, (_, theirs) in enumerate(pipes)
    ]
    for process in processes:
        process.start()
    speeds = {own: torch.zeros_like(own) for own in parameters if own.dim() in (2, 4) and own.shape[1] > 1}
    adam = torch.optim.Adam([own for own in parameters if own not in speeds], betas=(0.9, 0.98), fused=True)
    began, losses = time.monotonic(), []
    while (done := (time.monotonic() - began) / seconds) < 1:
        for ours, _ in pipes:
            ours.send(True)
        losses.append(np.mean([ours.recv() for ours, _ in pipes], 0))
        for own, gradient in zip(parameters, gradients.mean(0).split(sizes), strict=True):
            own.grad = gradient.view(own.shape)
        rate = min(done / _WARM_SHARE, 1 - done)
        adam.param_groups[0]["lr"] = _OTHER_RATE * rate
        adam.step()
        for own, speed in speeds.items():
            step = _orthogonal(own.grad.lerp(speed.lerp_(own.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1))
            own.data -= step.reshape(own.shape) * (_MATRIX_RATE * rate * own.data.norm() / (step.norm() + 1e-9))
        if not len(losses) % 25:
            print(f"{done:.2f} {len(losses) * workers * _SHARE} faces", np.mean(losses[-25:], 0).round(3), flush=True)


@torch.no_grad()
def export(student: Student, batches: list[Tensor], folder: Path) -> None:
    finished = Finished(student.eval(), torch.cat(list(map(student, batches)))).eval()
    folder.mkdir(exist_ok=True)
    (folder / "network.onnx").write_bytes(as_onnx(finished, (batches[0][:1],), ["crops"]))


@click.command()
@click.argument("work", type=Path)
@click.argument("folder", type=Path)
@click.option("--seconds", default=960.0)
@click.option("--workers", default=5)
def main(work: Path, folder: Path, seconds: float, workers: int) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    lessons = Lessons(work)
    student = Student(torch.tensor(lessons.crops[:128]))
    train(student, lessons, seconds, workers)
    batches = [torch.tensor(lessons.crops[batch::_SETTLING_BATCHES][:128]) for batch in range(_SETTLING_BATCHES)]
    torch.optim.swa_utils.update_bn(batches, student)
    torch.save(student.state_dict(), work / "student.pt")
    export(student, batches, folder)


if __name__ == "__main__":
    main()
