"""Levels and sharpening, both gentle. One curve serves the whole picture, and hues are kept."""

import cv2
import numpy as np

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.video.pictures.picture import fit, shrink

_CLIPPED_SHARE = 0.001  # at each end
_MOST_BLACK, _LEAST_WHITE = 20, 170  # of 255: the levels that may become black and white
_DIM_LEVEL, _LEAST_GAMMA = 0.36, 0.75  # a darker picture is lifted towards that mean, by this power at most
_BRIGHT_LEVEL = 0.58  # no picture is stretched beyond this mean
_SHARPENING = 0.45
_GRAIN, _MOST_HALO = 1.5, 12  # of 255


def with_levels(rgb: Pixels) -> Pixels:
    """Stretched to use the whole range, and brighter if it is dim."""
    sample = shrink(rgb, fit((rgb.shape[1], rgb.shape[0]), 480))
    black = min(float(np.quantile(sample.min(2), _CLIPPED_SHARE)), _MOST_BLACK)
    white = max(float(np.quantile(sample.max(2), 1 - _CLIPPED_SHARE)), _LEAST_WHITE)
    white = max(white, min(black + (float(sample.mean()) - black) / _BRIGHT_LEVEL, 255))
    stretch = ((np.arange(256) - black) / (white - black)).clip(0, 1)
    mean = float(stretch[sample.max(2)].mean())
    gamma = np.clip(np.log(_DIM_LEVEL) / np.log(np.clip(mean, 0.01, 0.99)), _LEAST_GAMMA, 1)
    gains = (np.maximum(stretch, 0.02) ** (gamma - 1)).astype(np.float32)  # by a pixel's brightest channel
    red, green, blue = cv2.split(rgb)
    gain = cv2.LUT(cv2.max(cv2.max(red, green), blue), gains)
    stretched = cv2.LUT(rgb, (255 * stretch).astype(np.float32))
    return np.asarray(cv2.multiply(stretched, cv2.merge([gain] * 3), dtype=cv2.CV_8U), np.uint8)


def sharpened(rgb: Pixels, enlargement: float) -> Pixels:
    """An unsharp mask on brightness, which leaves grain alone and limits halos."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    detail = grey - cv2.GaussianBlur(grey, (0, 0), 0.9 * max(enlargement, 1))
    detail -= detail.clip(-_GRAIN, _GRAIN)
    added = (_SHARPENING * detail).clip(-_MOST_HALO, _MOST_HALO)
    return np.asarray(cv2.add(rgb, cv2.merge([added] * 3), dtype=cv2.CV_8U), np.uint8)
