"""The work on a frame's own planes behind the scan and the measure of focus."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.detail import Triple
from bestframe_plugin.features.gpu import pixels, transfers


def small_copies(frames: Sequence[Sequence[Tensor]], sizes: Sequence[tuple[int, int]]) -> list[Any]:
    """As `detail.small_copy`."""

    def scaled(places: list[int]) -> list[Tensor]:
        planes = (_whole_numbers(torch.stack(own)) for own in zip(*(frames[n] for n in places), strict=True))
        shape = sizes[places[0]][::-1]
        small = [functional.interpolate(own[:, None].float(), shape, mode="bilinear")[:, 0] for own in planes]
        return list((torch.stack(small, 3) + 0.5).int())

    kinds = [(*(plane.shape for plane in own), own[0].dtype, size) for own, size in zip(frames, sizes, strict=True)]
    copies = pixels.in_groups(kinds, [own[0].numel() for own in frames], scaled)
    types = [np.uint8 if own[0].dtype == torch.uint8 else np.uint16 for own in frames]
    is_deep = np.uint16 in types
    fetched = pixels.by_shape(copies, lambda stack: transfers.download(stack if is_deep else stack.to(torch.uint8)))
    return [copy.astype(kind) for copy, kind in zip(fetched, types, strict=True)]


def energies(measured: Sequence[Sequence[Triple]]) -> list[Floats]:
    """As `detail.energies`."""
    triples = [triple for own in measured for triple in own]

    def sums(places: list[int]) -> Tensor:
        before, at, after = (_whole_numbers(torch.stack([triples[n][part] for n in places])) for part in range(3))
        return pixels.total((before - 2 * at + after).long().square())

    counts = [max(at.numel(), 1) for _, at, _ in triples]
    totals = torch.stack(pixels.in_groups([(at.shape, at.dtype) for _, at, _ in triples], counts, sums))
    return np.split(transfers.download(totals) / counts, np.cumsum([len(own) for own in measured])[:-1])


def _whole_numbers(planes: Tensor) -> Tensor:
    """Deep planes come as signed."""
    return planes.int() & 0xFFFF
