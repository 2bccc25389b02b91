"""Training the face-quality network. Besides the paper's quality it learns shut eyes and, from GENKI-4K, smiles."""

import csv
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bestframe_plugin.arrays import Floats, Mask, Pixels, Records
from bestframe_plugin.features.backends import FACE_FEATURES, READOUTS
from bestframe_plugin.features.faces.measure import CROP_SIDE, FaceFinder
from bestframe_plugin.features.network import FACE_SIDE, FaceNetwork
from bestframe_plugin.features.trunk import Trunk
from bestframe_plugin.ratings import RatedClip
from bestframe_plugin.training.work import Arrays
from bestframe_plugin.video.pictures.picture import ANALYSIS_SIDE
from bestframe_plugin.video.source import Video

_SHUT = {"open": 0.0, "laughing": 0.0, "down": 0.5, "half": 0.85, "closed": 1.0, "unseen": np.nan}
_HELD_OUT_ONE_IN = 8
_STEPS, _BATCH = 1500, 48
_LABELLED_SHARE = 0.65  # of each batch; the rest have only GENKI's label
_TRUNK_RATE, _HEAD_RATE = 2.5e-3, 3e-3
_FROZEN_LAYERS = 4
_SAME_PLACE = 0.02  # of the picture


class Crops(NamedTuple):
    pixels: Pixels
    faces: Records
    targets: Floats  # (N, len(READOUTS)), NaN where a crop has no such label
    held_out: Mask


def gather_crops(labels: Path, clips: Sequence[RatedClip], finder: FaceFinder, genki: Arrays) -> Crops:
    """All of GENKI-4K, and the faces in `labels` that are found again in these clips."""
    pixels, faces, groups = list(genki["crops"]), list(genki["faces"]), genki["name"].tolist()
    targets = [[np.nan, np.nan, smiling] for smiling in genki["smiling"]]
    photos = {name: row for row, name in enumerate(groups)}
    videos = {clip.name: clip for clip in clips}
    with labels.open(encoding="utf-8", newline="") as file:
        for label in csv.DictReader(file):
            known = [float(label["quality"]), _SHUT[label["eyes"]]]
            if label["file"] in photos:
                targets[photos[label["file"]]][:2] = known
            elif label["file"] in videos:
                with Video((clip := videos[label["file"]]).path) as video:
                    [picture] = video.read([int(label["frame"])])
                    found, crops = finder.find(picture, picture.rgb(ANALYSIS_SIDE))
                there = np.abs(found["centre"] - (float(label["x"]), float(label["y"]))).max(1) < _SAME_PLACE
                for row in np.flatnonzero(there)[:1]:
                    pixels.append(crops[row])
                    faces.append(found[row])
                    groups.append(clip.group)
                    targets.append([*known, 1.0 if label["eyes"] == "laughing" else np.nan])
    held_out = [zlib.crc32(group.encode()) % _HELD_OUT_ONE_IN == 0 for group in groups]
    return Crops(np.array(pixels), np.array(faces), np.array(targets, np.float32), np.array(held_out))


def fit_face_network(crops: Crops, trunk: Trunk, steps: int = _STEPS) -> FaceNetwork:
    """Fine-tunes a copy of the trunk's first stages on the crops that are not held out."""
    torch.manual_seed(0)
    network = FaceNetwork()
    network.layers.load_state_dict(trunk.layers[: len(network.layers)].state_dict())
    network.layers[:_FROZEN_LAYERS].requires_grad_(False)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    labelled = ~np.isnan(crops.targets[:, READOUTS.index("quality")])
    chance = np.where(labelled, _LABELLED_SHARE / labelled.sum(), (1 - _LABELLED_SHARE) / (~labelled).sum())
    chance = torch.tensor(chance * ~crops.held_out)
    # Folding the batch norms in left the layers at very different scales, so each learns at a share of its own.
    groups = [{"params": [one], "lr": _TRUNK_RATE * one.std().item()} for one in network.layers.parameters()]
    # Guessing what the landmarks measured is dropped afterwards. It shows the network where to look.
    guess = torch.nn.Linear(FACE_FEATURES, 2)
    measured = torch.tensor(np.column_stack([(crops.faces["eyes"] - 0.27) / 0.08, crops.faces["mouth_open"] / 0.08]))
    new = [*network.hidden.parameters(), *network.readouts.parameters(), *guess.parameters()]
    groups.append({"params": new, "lr": _HEAD_RATE})
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05)
    rates = [group["lr"] for group in optimiser.param_groups]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rates, total_steps=steps, pct_start=0.15)
    for _ in range(steps):
        rows = torch.multinomial(chance, _BATCH, replacement=True).numpy()
        features, readouts = network.rate(_varied(network.normalise(torch.from_numpy(crops.pixels[rows]))))
        targets = torch.from_numpy(crops.targets[rows])
        euclidean = 4 * (readouts[:, :1] - targets[:, :1].nan_to_num()).square()
        logistic = functional.binary_cross_entropy_with_logits(
            readouts[:, 1:], targets[:, 1:].nan_to_num(), reduction="none"
        )
        optimiser.zero_grad()
        loss = (torch.cat([euclidean, logistic], 1) * ~targets.isnan()).mean()
        torch.autograd.backward(loss + 0.5 * functional.smooth_l1_loss(guess(features), measured[rows]))
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return network.to(memory_format=torch.contiguous_format).eval().requires_grad_(False)  # type: ignore[call-overload,no-any-return]


def rate_crops(network: FaceNetwork, crops: Pixels) -> tuple[Floats, Floats]:
    """Features and READOUTS, for any number of crops."""
    with torch.inference_mode():
        outputs = [network(torch.from_numpy(crops[start : start + 32])) for start in range(0, max(len(crops), 1), 32)]
    features, readouts = (torch.cat(part).numpy() for part in zip(*outputs, strict=True))
    return features, readouts


def held_out_figures(network: FaceNetwork, crops: Crops) -> dict[str, float]:
    said, truth = rate_crops(network, crops.pixels[crops.held_out])[1].T, crops.targets[crops.held_out].T
    rated, sure, smiles = ~np.isnan(truth[0]), np.isin(truth[1], (0, 1)), ~np.isnan(truth[2])
    shut, opened = (said[1][truth[1] == value] for value in (1, 0))
    return {
        "labelled crops": int(rated.sum()),
        "quality, Pearson": round(float(np.corrcoef(said[0][rated], truth[0][rated])[0, 1]), 3),
        "open or closed crops": int(sure.sum()),
        "closed against open, AUC": round(float((shut[:, None] > opened).mean()), 3),
        "smile accuracy": round(float(((said[2] > 0) == truth[2])[smiles].mean()), 3),
    }


def _varied(images: Tensor) -> Tensor:
    """Cropped at random as in the paper, mirrored, and in other light, so that no skin tone or camera is the cue."""
    corners = torch.randint(CROP_SIDE - FACE_SIDE + 1, (len(images), 2)).tolist()
    images = torch.stack(
        [one[:, y : y + FACE_SIDE, x : x + FACE_SIDE] for one, (x, y) in zip(images, corners, strict=True)]
    )
    images[::2] = images[::2].flip(3)
    saturation, gain, lift = torch.rand(3, len(images), 1, 1, 1)
    grey, black = images.mean(1, keepdim=True), -2.0
    images = grey + (images - grey) * (1.8 * saturation).clamp(max=1.2) + 0.1 * torch.randn(len(images), 3, 1, 1)
    images = black + (images - black) * (0.45 + 0.75 * gain) + 0.3 * (lift - 0.5)
    return images.contiguous(memory_format=torch.channels_last)
