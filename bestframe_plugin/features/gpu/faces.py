"""The batched forms of what finding and measuring faces asks of pixels. The face models given to them are unused."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bestframe_plugin import assets
from bestframe_plugin.arrays import Floats, Ints
from bestframe_plugin.features.faces import detect, measure, pose
from bestframe_plugin.features.faces.landmarks import EYE_SIDE, MESH_SIDE
from bestframe_plugin.features.faces.measure import CROP_SIDE, FACE_IN_CROP, MIDDLE_OF_CROP, Look
from bestframe_plugin.features.faces.torch_network import TorchFaceNetwork
from bestframe_plugin.features.gpu import pixels, transfers
from bestframe_plugin.features.gpu.networks import FixedBatch, pictures_of_side


class FaceModels:
    """In single precision, since a blink is a fraction of a pixel."""

    def __init__(self, folder: Path, device: torch.device, batch_size: int) -> None:
        def load(name: str, side: int, size: int) -> FixedBatch:
            network = TorchFaceNetwork((folder / name).with_suffix(".safetensors")).to(device)
            return FixedBatch(network, pictures_of_side(side, size, device)).recorded()

        self._detector = load(assets.DETECTOR, detect.SIDE, batch_size)
        self._mesh, self._iris = load(assets.MESH, MESH_SIDE, batch_size), load(assets.IRIS, EYE_SIDE, 2 * batch_size)

    def likely_boxes(self, _: Any, pictures: Sequence[Tensor]) -> list[tuple[Ints, Floats, Floats]]:
        boxes, logits = self._detector(torch.stack(pixels.by_shape(pictures, _detector_input)))
        owners, anchors = (logits > detect.HINT).nonzero().unbind(1)
        likely = boxes.view(len(pictures), -1, 16)[owners, anchors], logits[owners, anchors][:, None]
        rows = transfers.download(torch.cat([torch.stack([owners, anchors], 1).float(), *likely], 1))
        found = (rows[rows[:, 0] == place] for place in range(len(pictures)))
        return [(own[:, 1].astype(int), own[:, 2:-1], own[:, -1]) for own in found]

    def mesh_points(self, _: Any, pictures: Sequence[Tensor], maps: Sequence[Floats]) -> list[tuple[Any, ...]]:
        crops = torch.cat(pixels.by_shape(pictures, lambda stack, own: pixels.warp(stack, own, MESH_SIDE), maps))
        points, presences = transfers.download_rows(*self._mesh(crops))
        return list(zip(points.reshape(len(crops), -1, 3), presences.ravel().tolist(), crops, strict=True))

    def eye_points(
        self, _: Any, pictures: Sequence[Tensor], left: Sequence[Floats], right: Sequence[Floats]
    ) -> list[tuple[Floats, ...]]:
        maps = list(np.stack([left, right], 1))
        crops = torch.stack(pixels.by_shape(pictures, lambda stack, own: pixels.warp(stack, own, EYE_SIDE), maps))
        found = transfers.download_rows(*self._iris(torch.stack([crops[:, 0], crops[:, 1].flip(2)], 1).flatten(0, 1)))
        return list(zip(*(own.reshape(len(crops), 2, -1) for own in found), strict=True))


def looks(crops: Sequence[Tensor]) -> list[Look]:
    stack = torch.stack(list(crops))
    grey = pixels.grey(stack[:, MIDDLE_OF_CROP, MIDDLE_OF_CROP])
    sums, appearances = transfers.download_rows(
        pixels.power_sums(grey, pixels.filtered(grey, pixels.LAPLACIAN)),
        pixels.block_means(stack, MESH_SIDE // measure.APPEARANCE_SIDE).long(),
    )
    means, spreads = pixels.mean_and_spread(sums, grey[0].numel())
    smaller: Any = pixels.resize(stack[:, FACE_IN_CROP, FACE_IN_CROP], (CROP_SIDE, CROP_SIDE))
    return list(map(Look, means[:, 0], spreads[:, 0], spreads[:, 1], appearances, smaller))


def resampled(
    pictures: Sequence[Tensor], turns: Sequence[complex], shifts: Sequence[complex], sides: Sequence[int]
) -> list[Tensor]:
    """As `pose.resample`."""
    plans = [pose.resampling(turn, shift) for turn, shift in zip(turns, shifts, strict=True)]

    def some(places: list[int]) -> Iterator[Tensor]:
        stack = torch.stack([pictures[n] for n in places])
        for _ in range(plans[places[0]][0]):
            stack = pixels.pyramid_down(stack)
        maps = [np.asarray(cv2.invertAffineTransform(plans[n][1]), float) for n in places]
        yield from pixels.warp(stack, maps, sides[places[0]])[:, 0]

    kinds = [(own.shape, halvings, side) for own, (halvings, _), side in zip(pictures, plans, sides, strict=True)]
    return pixels.in_groups(kinds, [own.shape[0] * own.shape[1] for own in pictures], some)


def with_borders(pictures: Sequence[Tensor]) -> list[Tensor]:
    return [functional.pad(own, (0, 0, *[detect.border_width(own.shape)] * 4)) for own in pictures]


def _detector_input(pictures: Tensor) -> Tensor:
    _, (width, height), (left, top) = detect.placement(pictures.shape[1:])
    margins = 0, 0, left, detect.SIDE - width - left, top, detect.SIDE - height - top
    return functional.pad(pixels.shrink(pictures, (width, height)).float(), margins).to(torch.uint8)
