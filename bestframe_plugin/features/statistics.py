"""What can be measured on a picture without a network, in about a millisecond."""

import cv2
import numpy as np

from bestframe_plugin.results import Array
from bestframe_plugin.scoring.cards import card_flaw
from bestframe_plugin.video.borders import WHOLE, Window
from bestframe_plugin.video.picture import shrink

TRACE_SOURCE_SIZE = (128, 72)
THUMBNAIL_SHAPE = (18, 32)

TRACE = np.dtype(
    [
        ("thumbnail", "u1", THUMBNAIL_SHAPE),
        ("levels", "<f4", 4),  # mean brightness, contrast, detail and colourfulness, each of 255
    ]
)
"""The little that is needed to see how a frame relates to those around it."""

MEASURES = (
    "brightness",
    "contrast",
    "colour",
    "crushed",
    "blown",
    "detail",
    "sharpness",
    "weakest_direction",
    "centre_detail",
    "centre_light",
)
GLANCE = np.dtype(
    [
        ("flaw", "u1"),
        ("trace", TRACE),
        ("palette", "u1", 64),
        ("measures", "<f4", len(MEASURES)),
        ("window", "<f4", 4),
        ("mixed", "?"),
    ]
)

# Second differences across, down and along both diagonals. Motion blur empties one of them.
_DIRECTIONS = [
    np.array(kernel, np.float32)
    for kernel in ([[1, -2, 1]], [[1], [-2], [1]], np.diag([1, -2, 1]), np.diag([1, -2, 1])[::-1])
]


def trace(small: Array) -> Array:
    """The TRACE of a (72, 128, 3) uint8 picture."""
    luma, red, blue = cv2.split(cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb))
    mean, contrast = (value.item() for value in cv2.meanStdDev(luma))
    detail = np.hypot(_spread(cv2.Sobel(luma, cv2.CV_16S, 1, 0)), _spread(cv2.Sobel(luma, cv2.CV_16S, 0, 1))) / 8
    thumbnail = cv2.resize(luma, THUMBNAIL_SHAPE[::-1], interpolation=cv2.INTER_AREA)
    return np.array((thumbnail, (mean, contrast, detail, np.hypot(_spread(red), _spread(blue)))), TRACE)


def glance(rgb: Array, window: Window = WHOLE, mixed: bool = False) -> Array:
    """The GLANCE of an (H, W, 3) uint8 picture that fits ANALYSIS_SIDE, and is that window of its frame."""
    small = shrink(rgb, TRACE_SOURCE_SIZE)
    traced = trace(small)
    mean, contrast, detail, colour = traced["levels"]
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    fine = [_spread(cv2.filter2D(grey, cv2.CV_16S, kernel)) for kernel in _DIRECTIONS]
    small_grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    edges = np.abs(cv2.Laplacian(small_grey, cv2.CV_16S))
    centre = np.s_[14:58, 32:96]
    measures = {
        "brightness": np.log(mean + 8),
        "contrast": np.log(contrast + 2),
        "colour": np.log(colour + 2),
        "crushed": (small_grey < 16).mean(),
        "blown": (small_grey > 245).mean(),
        "detail": np.log(np.mean(fine) + 0.2),
        "sharpness": np.log((np.mean(fine) + 0.2) / (detail + 1)),
        "weakest_direction": np.log((min(fine) + 0.2) / (detail + 1)),
        "centre_detail": np.log((edges[centre].mean() + 1) / (edges.mean() + 1)),
        "centre_light": np.log((small_grey[centre].mean() + 8) / (mean + 8)),
    }
    shares = cv2.calcHist([small], [0, 1, 2], None, [4, 4, 4], [0, 256] * 3).ravel() / small_grey.size
    palette = np.rint(255 * np.sqrt(shares))  # roots, so that plain distance between two is Hellinger's
    flaw = card_flaw(cv2.pyrDown(rgb))
    return np.array((flaw, traced, palette, [measures[name] for name in MEASURES], window, mixed), GLANCE)


def _spread(plane: Array) -> float:
    return float(cv2.meanStdDev(plane)[1].item())
