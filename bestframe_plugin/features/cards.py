"""Frames that no network need look at: one flat colour, or colour bars."""

import cv2
import numpy as np

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.results import Flaw
from bestframe_plugin.video.picture import shrink

# Levels are of 255. The limits were set on test patterns, against the rated footage.
_BLANK_RANGE = 20  # between the darkest and brightest parts, once grain is averaged away
_BARS_LEVEL = 16  # how far a bar's colour may wander down the picture
_BARS_STEADY_SHARE = 0.75  # leaves room for a caption or a clock over the bars


def card_flaw(rgb: Pixels) -> Flaw:
    """BLANK or BARS for an (H, W, 3) uint8 picture a few hundred pixels across, and otherwise NONE."""
    coarse = shrink(rgb, (160, 90))
    if max(np.ptp(channel) for channel in cv2.split(cv2.blur(coarse, (2, 2)))) <= _BLANK_RANGE:
        return Flaw.BLANK
    return Flaw.BARS if _is_bars(coarse) or _is_bars(coarse.swapaxes(0, 1)) else Flaw.NONE


def _is_bars(coarse: Pixels) -> bool:
    """Upright stripes of flat colour, at least five of them vivid and each of another hue."""
    top = coarse[2 : len(coarse) * 11 // 20].astype(np.int16)  # test patterns put other things lower down
    stripes = np.median(top[::4], axis=0)
    if (np.abs(top - stripes) <= _BARS_LEVEL).mean() < _BARS_STEADY_SHARE:
        return False
    flat = np.abs(stripes[4:] - stripes[:-4]).max(1) <= _BARS_LEVEL / 2
    colours = stripes[2:-2][flat]
    vivid = colours[np.ptp(colours, axis=1) > np.maximum(0.6 * colours.max(1), _BLANK_RANGE)]
    hues = (vivid > (vivid.max(1, keepdims=True) + vivid.min(1, keepdims=True)) / 2) @ (1, 2, 4)
    return bool(flat.mean() > 0.4 and len(set(hues)) >= 5)
