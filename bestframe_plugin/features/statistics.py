"""Image statistics: what can be measured in a picture without a network, in about a millisecond."""

import cv2
import numpy as np

from bestframe_plugin.arrays import Pixels, Records
from bestframe_plugin.features.cards import card_flaw
from bestframe_plugin.features.extractor import Extractor, Frame, FrameBatch
from bestframe_plugin.video.picture import shrink

SIGNATURE_SOURCE_SIZE = (128, 72)
THUMBNAIL_SHAPE = (18, 32)

SIGNATURE = np.dtype(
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

_CRUSHED_LEVEL, _BLOWN_LEVEL = 16, 245
_CENTRE = np.s_[14:58, 32:96]
# Second differences across, down and along both diagonals. Motion blur empties one of them.
_DIRECTIONS = [
    np.array(kernel, np.float32)
    for kernel in ([[1, -2, 1]], [[1], [-2], [1]], np.diag([1, -2, 1]), np.diag([1, -2, 1])[::-1])
]


class _Statistics(Extractor):
    name, version = "statistics", "1"
    dtype = np.dtype(
        [
            ("flaw", "u1"),  # BLANK, BARS or NONE
            ("damaged", "?"),
            ("mixed", "?"),  # woven from two frames by telecine
            ("window", "<f4", 4),  # what lies inside any black bars
            ("signature", SIGNATURE),
            ("palette", "u1", 64),  # roots of a colour histogram, so that plain distance between two is Hellinger's
            *((name, "<f4") for name in MEASURES),
        ]
    )

    def __call__(self, batch: FrameBatch) -> Records:
        return np.array([_measure(frame) for frame in batch.frames], self.dtype)


STATISTICS = _Statistics()


def signature(small: Pixels) -> Records:
    """The SIGNATURE of a picture of SIGNATURE_SOURCE_SIZE."""
    luma, red, blue = cv2.split(cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb))
    mean, contrast = (value.item() for value in cv2.meanStdDev(luma))
    detail = np.hypot(_spread(cv2.Sobel(luma, cv2.CV_16S, 1, 0)), _spread(cv2.Sobel(luma, cv2.CV_16S, 0, 1))) / 8
    thumbnail = cv2.resize(luma, THUMBNAIL_SHAPE[::-1], interpolation=cv2.INTER_AREA)
    return np.array((thumbnail, (mean, contrast, detail, np.hypot(_spread(red), _spread(blue)))), SIGNATURE)


def palette(small: Pixels) -> Pixels:
    shares = cv2.calcHist([small], [0, 1, 2], None, [4, 4, 4], [0, 256] * 3).ravel() / small[..., 0].size
    return np.asarray(np.rint(255 * np.sqrt(shares)), np.uint8)


def _measure(frame: Frame) -> tuple[object, ...]:
    """The constants under the logarithms keep noise in a flat picture from counting."""
    image, small = frame.image, shrink(frame.rgb, SIGNATURE_SOURCE_SIZE)
    own = signature(small)
    mean, contrast, detail, colour = own["levels"]
    grey, small_grey = (cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in (frame.rgb, small))
    fine = [_spread(cv2.filter2D(grey, cv2.CV_16S, kernel)) for kernel in _DIRECTIONS]
    edges = np.abs(cv2.Laplacian(small_grey, cv2.CV_16S))
    measures = {
        "brightness": np.log(mean + 8),
        "contrast": np.log(contrast + 2),
        "colour": np.log(colour + 2),
        "crushed": (small_grey < _CRUSHED_LEVEL).mean(),
        "blown": (small_grey > _BLOWN_LEVEL).mean(),
        "detail": np.log(np.mean(fine) + 0.2),
        "sharpness": np.log((np.mean(fine) + 0.2) / (detail + 1)),
        "weakest_direction": np.log((min(fine) + 0.2) / (detail + 1)),
        "centre_detail": np.log((edges[_CENTRE].mean() + 1) / (edges.mean() + 1)),
        "centre_light": np.log((small_grey[_CENTRE].mean() + 8) / (mean + 8)),
    }
    flaw, colours = card_flaw(np.asarray(cv2.pyrDown(frame.rgb))), palette(small)
    return flaw, image.damaged, image.mixed, image.window, own, colours, *(measures[name] for name in MEASURES)


def _spread(plane: cv2.typing.MatLike) -> float:
    return float(cv2.meanStdDev(plane)[1].item())
