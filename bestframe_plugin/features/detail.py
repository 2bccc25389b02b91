"""Fine detail: the mean square of luma's second differences. Blur lessens it long before it shows at 640 pixels."""

from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.extractor import Frame
from bestframe_plugin.video.pictures.samples import Samples, samples_of

_PIXELS_PER_LAG = 1920

Triple = tuple[Any, Any, Any]
"""Three views of one shape into a plane: pixels before, at and after the places that are measured."""


def usual_lag(samples: Samples) -> int:
    """The pixels between those that are compared. It is even, so that an interlaced frame's fields are not mixed."""
    return 2 * max(round(max(samples.luma.shape) / _PIXELS_PER_LAG), 1)


def triples(luma: Any, lag: int, most_rows: int) -> Iterator[Triple]:
    """Across, and then down. They are empty where the plane is too small."""
    height, width = luma.shape
    rows = max(height - 2 * lag, 0)
    columns = max(width - 2 * lag, 0)
    step = max(rows // most_rows, 1)
    above, middle, below = (luma[start : start + rows : step] for start in (0, lag, 2 * lag))
    yield middle[:, :columns], middle[:, lag : lag + columns], middle[:, 2 * lag : 2 * lag + columns]
    yield above, middle, below


def energies(measured: Sequence[Triple]) -> Floats:
    """For `call`: each one's mean square of `before - 2 * at + after`, which is 0 for an empty one."""
    found = np.zeros(len(measured))
    for place, (before, at, after) in enumerate(measured):
        if at.size:  # three sums of squares give the same as one of second differences, and need no array
            near = cv2.norm(before, at, cv2.NORM_L2SQR) + cv2.norm(at, after, cv2.NORM_L2SQR)
            found[place] = (2 * near - cv2.norm(before, after, cv2.NORM_L2SQR)) / at.size
    return found


def frame_samples(frame: Frame) -> Samples:
    """For `call`. On a GPU the planes are tensors, of which only slices may be given to other calls."""
    return samples_of(frame.image)


def small_copy(planes: Sequence[Any], size: tuple[int, int]) -> Any:
    """For `call`: (height, width, planes). Each value is the mean of a few pixels, not of its cell."""
    return np.atleast_3d(cv2.merge([cv2.resize(plane, size) for plane in planes]))
