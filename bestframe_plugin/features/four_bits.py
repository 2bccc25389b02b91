"""Reading the finalist network's 4-bit matrices. Building the package uses this too, so it needs only NumPy."""

from typing import Any

import numpy as np


def widened(packed: Any, scales: Any) -> Any:
    """(outputs, inputs) floats from blocks of 4-bit steps around 8, two to a byte, the low one first."""
    steps = np.stack([packed & 15, packed >> 4], -1).reshape(*packed.shape[:2], -1).astype(np.float32) - 8
    return (steps * scales.reshape(*packed.shape[:2], 1)).reshape(len(packed), -1)
