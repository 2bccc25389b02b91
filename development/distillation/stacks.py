"""Reads the stacks of square frames that `pack` wrote."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


@dataclass(frozen=True, slots=True)
class Stacks:
    about: dict[str, dict[str, Any]]  # each stack's description, by its name, in the order of the frames
    pictures: Tensor  # (N, side, side, 3) uint8 RGB, on DEVICE
    aspects: Tensor  # (N,) width over height before squeezing

    @property
    def lengths(self) -> list[int]:
        return [len(about["aspects"]) for about in self.about.values()]


def read_stacks(folder: Path) -> Stacks:
    about = {path.stem: json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))}

    def decode(name: str) -> Tensor:
        capture = cv2.VideoCapture(str(folder / f"{name}.mp4"), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        frames = [cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2RGB) for _ in about[name]["aspects"]]
        return torch.from_numpy(np.stack(frames)).to(DEVICE)

    with ThreadPoolExecutor() as pool:
        pictures = torch.cat(list(pool.map(decode, about)))
    aspects = [aspect for stack in about.values() for aspect in stack["aspects"]]
    return Stacks(about, pictures, torch.tensor(aspects, device=DEVICE))


def as_floats(pictures: Tensor) -> Tensor:
    """(N, H, W, 3) uint8 to (N, 3, H, W) from 0 to 1."""
    return pictures.permute(0, 3, 1, 2) / 255
