"""Frames that no network need look at: one flat colour, or colour bars."""

from collections.abc import Iterable, Iterator
from typing import Any

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.results import Flaw
from bestframe_plugin.video.pictures.picture import shrink

COARSE_SIZE = (160, 90)

# Levels are of 255. The limits were set on test patterns, against the rated footage.
_BLANK_RANGE = 20  # between the darkest and brightest parts, once grain is averaged away
BARS_LEVEL = 16  # how far a bar's colour may wander down the picture
_BARS_STEADY_SHARE = 0.75  # leaves room for a caption or a clock over the bars


def card_flaw(rgb: Pixels) -> Flaw:
    """BLANK or BARS for an (H, W, 3) uint8 picture a few hundred pixels across, and otherwise NONE."""
    coarse = shrink(rgb, COARSE_SIZE)
    return flaw_of(max(int(np.ptp(channel)) for channel in cv2.split(cv2.blur(coarse, (2, 2)))), _stripes(coarse))


def flaw_of(level_range: float, stripes: Iterable[tuple[Floats, float]]) -> Flaw:
    """For each of the `tops`, `stripes` has its median line, and its share within BARS_LEVEL of that."""
    if level_range <= _BLANK_RANGE:
        return Flaw.BLANK
    return Flaw.BARS if any(steady >= _BARS_STEADY_SHARE and _is_bars(line) for line, steady in stripes) else Flaw.NONE


def tops(coarse: Any) -> list[Any]:
    """Of (..., H, W, 3) pictures, upright and on their side. Test patterns put other things lower down."""
    return [own[..., 2 : own.shape[-3] * 11 // 20, :, :] for own in (coarse, coarse.swapaxes(-3, -2))]


def _stripes(coarse: Pixels) -> Iterator[tuple[Floats, float]]:
    for top in tops(coarse):
        halves = cv2.absdiff(top[: len(top) // 2], top[len(top) - len(top) // 2 :])
        if np.count_nonzero(halves <= 2 * BARS_LEVEL) < (2 * _BARS_STEADY_SHARE - 1) * halves.size:
            continue  # too few pairs are alike for that share to lie near any line
        line = np.median(top[::4], axis=0)
        yield line, (np.abs(top - line.astype(np.float32)) <= BARS_LEVEL).mean()


def _is_bars(stripes: Floats) -> bool:
    """Stripes of flat colour, at least five of them vivid and each of another hue."""
    flat = np.abs(stripes[4:] - stripes[:-4]).max(1) <= BARS_LEVEL / 2
    colours = stripes[2:-2][flat]
    vivid = colours[np.ptp(colours, axis=1) > np.maximum(0.6 * colours.max(1), _BLANK_RANGE)]
    hues = (vivid > (vivid.max(1, keepdims=True) + vivid.min(1, keepdims=True)) / 2) @ (1, 2, 4)
    return bool(flat.mean() > 0.4 and len(set(hues)) >= 5)
