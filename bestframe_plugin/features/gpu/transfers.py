"""The only ways to the device and back."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def upload(data: NDArray[Any] | Tensor, device: torch.device) -> Tensor:
    """What lies there already is not copied."""
    return (data if isinstance(data, Tensor) else torch.from_numpy(np.array(data, order="C"))).to(device)


def download(tensor: Tensor) -> NDArray[Any]:
    """It waits for all the work that the device has been given."""
    return tensor.cpu().numpy()


def download_rows(*parts: Tensor) -> list[NDArray[Any]]:
    """Tensors of one kind that share their first axis, in one transfer."""
    rows = download(torch.cat([part.reshape(len(part), -1) for part in parts], 1))
    ends = np.cumsum([part[0].numel() for part in parts])
    return [own.reshape(part.shape) for own, part in zip(np.split(rows, ends[:-1], 1), parts, strict=True)]
