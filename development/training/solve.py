"""Solvers for the small convex fits."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from bestframe_plugin.arrays import Floats


def ridge(inputs: Floats, target: Floats, penalty: float) -> Floats:
    return np.linalg.solve(inputs.T @ inputs + penalty * np.eye(inputs.shape[1]), inputs.T @ target)


def minimise(loss: Callable[[], Tensor], parameters: list[Tensor]) -> None:
    optimiser = torch.optim.LBFGS(parameters, max_iter=300, history_size=30, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        value = loss()
        torch.autograd.backward(value)
        return value

    optimiser.step(step)  # type: ignore[no-untyped-call]
