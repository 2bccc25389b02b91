"""Running a network on batches of one size."""

import threading
from collections.abc import Callable, Sequence
from typing import Self

import torch
from torch import Tensor

_WARM_UP_RUNS = 2


class FixedBatch:
    """Kernels are chosen by shape, so only batches of one size give the same bits for the same picture.

    `inputs` are where each batch is put. Safe to call from several threads.
    """

    def __init__(self, network: Callable[..., Tensor | Sequence[Tensor]], *inputs: Tensor) -> None:
        self._network, self._inputs, self._lock = network, inputs, threading.Lock()
        self._recording: tuple[torch.cuda.CUDAGraph, list[Tensor]] | None = None

    def recorded(self) -> Self:
        """On CUDA, its hundreds of kernels become one launch. Call it before any other thread uses the device."""
        if self._inputs[0].is_cuda:
            stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()  # type: ignore[no-untyped-call]
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                for _ in range(_WARM_UP_RUNS):
                    self._forward()
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                self._recording = graph, self._forward()
        return self

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        """Any number of rows, from one up."""
        size, outputs = len(self._inputs[0]), []
        with self._lock:
            for start in range(0, len(inputs[0]), size):
                count = min(size, len(inputs[0]) - start)
                for place, given in zip(self._inputs, inputs, strict=True):
                    place[:count] = given[start : start + count]
                if self._recording:
                    self._recording[0].replay()
                found = self._recording[1] if self._recording else self._forward()
                outputs.append([part[:count].clone() for part in found])
        return [torch.cat(parts) for parts in zip(*outputs, strict=True)]

    def _forward(self) -> list[Tensor]:
        found = self._network(*self._inputs)
        return [found] if isinstance(found, Tensor) else list(found)


def pictures_of_side(side: int, count: int, device: torch.device) -> Tensor:
    return torch.zeros(count, side, side, 3, dtype=torch.uint8, device=device)
