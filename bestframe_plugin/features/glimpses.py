"""The least by which a cut can be seen, cheap enough to take from every frame."""

import cv2
import numpy as np

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.features.statistics import SIGNATURE_SOURCE_SIZE, palette
from bestframe_plugin.video.borders import find_window
from bestframe_plugin.video.picture import Picture, shrink

KEY = "glimpses 1"
GLIMPSE = np.dtype([("frame_index", "<i8"), ("palette", "u1", 64), ("layout", "u1", 144)])

_SIDE, _LAYOUT_SIZE = 256, (16, 9)


def glimpse(picture: Picture) -> tuple[int, Pixels, Pixels]:
    rgb = picture.sampled(_SIDE)
    small = shrink(find_window(rgb).cut(rgb), SIGNATURE_SOURCE_SIZE)
    layout = cv2.resize(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), _LAYOUT_SIZE, interpolation=cv2.INTER_AREA)
    return picture.frame_index, palette(small), np.ravel(layout)
