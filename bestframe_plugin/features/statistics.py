"""Image statistics: what can be measured in a picture without a network, in about a millisecond."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Pixels, Records
from bestframe_plugin.features.cards import card_flaw
from bestframe_plugin.features.extractor import Extractor, Frame, FrameBatch
from bestframe_plugin.results import Flaw
from bestframe_plugin.steps import call
from bestframe_plugin.video.pictures.picture import shrink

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

CRUSHED_LEVEL, BLOWN_LEVEL = 16, 245
_STEADY_LEVELS = 4.0  # of 255, between two thumbnails on average
CENTRE = np.s_[..., 14:58, 32:96]
# Second differences across, down and along both diagonals. Motion blur empties one of them.
DIRECTIONS = [
    np.array(kernel, np.float32)
    for kernel in ([[1, -2, 1]], [[1], [-2], [1]], np.diag([1, -2, 1]), np.diag([1, -2, 1])[::-1])
]


class Moments(NamedTuple):
    """What is taken from a picture's pixels. All but `fine` and `flaw` are of a copy of SIGNATURE_SOURCE_SIZE."""

    signature: Records
    fine: Sequence[float]  # the spread of each of DIRECTIONS
    crushed: float
    blown: float
    edges: float  # the mean size of the Laplacian
    centre_edges: float
    centre_light: float
    palette: Pixels
    flaw: Flaw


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
        found = batch.run(call(moments, frame) for frame in batch.frames)
        return np.array([_row(frame, own) for frame, own in zip(batch.frames, found, strict=True)], self.dtype)


STATISTICS = _Statistics()


def is_steady(now: FrameBatch, before: FrameBatch) -> bool:
    """Whether the picture has hardly changed between two frames."""
    own, earlier = (batch[STATISTICS]["signature"]["thumbnail"] for batch in (now, before))
    return bool(np.abs(own - earlier.astype(np.int16)).mean() <= _STEADY_LEVELS)


def signature(small: Pixels) -> Records:
    """The SIGNATURE of a picture of SIGNATURE_SOURCE_SIZE."""
    colours = cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb)
    means, spreads = (column.ravel().tolist() for column in cv2.meanStdDev(colours))
    luma = colours[..., 0].copy()
    slopes = [_spread(own) for own in cv2.spatialGradient(luma)]
    thumbnail = np.asarray(cv2.resize(luma, THUMBNAIL_SHAPE[::-1], interpolation=cv2.INTER_AREA), np.uint8)
    return signature_of(thumbnail, means[0], spreads[0], slopes, spreads[1:])


def signature_of(
    thumbnail: Pixels, mean: float, contrast: float, slopes: Sequence[float], colours: Sequence[float]
) -> Records:
    """`slopes` are the spreads of both Sobel filters, and `colours` those of Cr and Cb."""
    (across, down), (red, blue) = slopes, colours
    return np.array((thumbnail, (mean, contrast, np.hypot(across, down) / 8, np.hypot(red, blue))), SIGNATURE)


def palette(small: Pixels) -> Pixels:
    return palette_of(cv2.calcHist([small], [0, 1, 2], None, [4, 4, 4], [0, 256] * 3).ravel() / small[..., 0].size)


def palette_of(shares: Floats) -> Pixels:
    return np.asarray(np.rint(255 * np.sqrt(shares)), np.uint8)


def moments(frame: Frame) -> Moments:
    small = shrink(frame.rgb, SIGNATURE_SOURCE_SIZE)
    grey, small_grey = (cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in (frame.rgb, small))
    edges = np.abs(cv2.Laplacian(small_grey, cv2.CV_16S))
    return Moments(
        signature(small),
        [_spread(cv2.filter2D(grey, cv2.CV_16S, kernel)) for kernel in DIRECTIONS],
        (small_grey < CRUSHED_LEVEL).mean(),
        (small_grey > BLOWN_LEVEL).mean(),
        edges.mean(),
        edges[CENTRE].mean(),
        small_grey[CENTRE].mean(),
        palette(small),
        card_flaw(np.asarray(cv2.pyrDown(frame.rgb))),
    )


def _row(frame: Frame, own: Moments) -> tuple[object, ...]:
    """The constants under the logarithms keep noise in a flat picture from counting."""
    (mean, contrast, detail, colour), fine, view = own.signature["levels"], np.mean(own.fine), frame.view
    measures = {
        "brightness": np.log(mean + 8),
        "contrast": np.log(contrast + 2),
        "colour": np.log(colour + 2),
        "crushed": own.crushed,
        "blown": own.blown,
        "detail": np.log(fine + 0.2),
        "sharpness": np.log((fine + 0.2) / (detail + 1)),
        "weakest_direction": np.log((min(own.fine) + 0.2) / (detail + 1)),
        "centre_detail": np.log((own.centre_edges + 1) / (own.edges + 1)),
        "centre_light": np.log((own.centre_light + 8) / (mean + 8)),
    }
    return own.flaw, view.damaged, view.mixed, view.window, own.signature, own.palette, *map(measures.get, MEASURES)


def _spread(plane: cv2.typing.MatLike) -> float:
    return float(cv2.meanStdDev(plane)[1].item())
