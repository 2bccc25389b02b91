"""A clip that shows at a glance whether a marker is on the right frame: one picture, and black everywhere else."""

from collections.abc import Iterator
from fractions import Fraction

import cv2
import numpy as np

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.timecode import Timecode
from bestframe_plugin.video.encode import encode_clip

TIMECODE = Timecode.starting_at("10:00:00:00", Fraction(24))  # not zero, which would hide a missing offset
FRAMES, PICTURE_AT = 120, 61
_WIDTH, _HEIGHT = 960, 540


def clip() -> bytes:
    """In ProRes, which every edition of Resolve reads on every system."""
    return encode_clip(_frames(), TIMECODE.rate, "mov", "prores", "yuv422p10le", tags={"timecode": TIMECODE.label(0)})


def _frames() -> Iterator[Pixels]:
    for number in range(FRAMES):
        yield _hills() if number == PICTURE_AT else np.zeros((_HEIGHT, _WIDTH, 3), np.uint8)


def _hills() -> Pixels:
    """A landscape, since plain lettering would be passed over as a title."""
    random, rows = np.random.default_rng(0), np.arange(_HEIGHT)[:, None]

    def clouds() -> Pixels:
        layers = [random.normal(size=(side, 2 * side)) / side**0.5 for side in (3, 8, 24, 70, 200)]
        return np.asarray(sum(cv2.resize(layer, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_CUBIC) for layer in layers))

    picture = (110, 160, 225) + clouds()[..., None].clip(0) * (110, 75, 25)
    for level, colour in ((230, (95, 105, 135)), (330, (60, 110, 60)), (430, (150, 150, 60))):
        ground = rows > level + 55 * clouds()[0]
        picture[ground] = (colour * (1 + 0.3 * clouds()[..., None]))[ground]
    return np.asarray(picture.clip(0, 255), np.uint8)
