"""Where people look: OSIE's fixations, and the measure of a crop."""

from pathlib import Path

import numpy as np
import torch
from scipy.io import loadmat
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, interpolate
from torchvision.transforms.functional import gaussian_blur

from development.distillation.stacks import DEVICE, Stacks, read_stacks

_HEIGHT, _WIDTH = 600, 800
_HELD_OUT = range(1401, 1501)
_CROP_WIDTH = round(_HEIGHT * 9 / 16)
_SPREAD = 0.6  # cells; with the cell's own width, about a degree of vision


def read_osie(work: Path) -> tuple[Stacks, Tensor, Tensor]:
    """The photos, their fixations counted by pixel (N, 1, 600, 800), and which are held out."""
    stacks = read_stacks(work / "osie" / "frames")
    names = [Path(photo).name for stack in stacks.about.values() for photo in stack["photos"]]
    records = loadmat(work / "osie" / "fixations.mat", simplify_cells=True)["fixations"]
    people = {record["img"]: record["subjects"] for record in records}
    counts = np.zeros((len(names), 1, _HEIGHT, _WIDTH), np.float32)
    for count, name in zip(counts, names, strict=True):
        x, y = (np.hstack([person[axis] for person in people[name]]).astype(int) for axis in ("fix_x", "fix_y"))
        np.add.at(count[0], (y.clip(0, _HEIGHT - 1), x.clip(0, _WIDTH - 1)), 1)
    held_out = torch.tensor([int(Path(name).stem) in _HELD_OUT for name in names], device=DEVICE)
    return stacks, torch.from_numpy(counts).to(DEVICE), held_out


def kept_by_crop(maps: Tensor, counts: Tensor) -> Tensor:
    """(N,): the fixations in the 9:16 crop that holds most of each (N, 1, H, W) map, over those in the best one."""

    def in_crops(values: Tensor) -> Tensor:
        return values.sum((1, 2)).unfold(1, _CROP_WIDTH, 1).sum(2)

    chosen = in_crops(interpolate(maps, (maps.shape[2], _WIDTH), mode="bilinear")).argmax(1, keepdim=True)
    kept = in_crops(counts)
    return kept.gather(1, chosen)[:, 0] / kept.amax(1)


def density(counts: Tensor, side: int) -> Tensor:
    """(N, 1, side, side), each summing to 1."""
    spread: Tensor = gaussian_blur(adaptive_avg_pool2d(counts, side), [5, 5], [_SPREAD, _SPREAD])
    return spread / spread.sum((2, 3), keepdim=True)
