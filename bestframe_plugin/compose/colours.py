"""Colours taken from a picture, and contrast as WCAG 2 defines it."""

import colorsys
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.video.pictures.picture import shrink

Colour = tuple[int, int, int]
WHITE: Colour = (255, 255, 255)

_COOL_HUES = (0.42, 0.95)  # turns. Skin, wood and grass turn muddy when dark, so they do not count
_NIGHT_BLUE = 0.61
_AMBER: Colour = (255, 204, 51)
_LEAST_COLOUR = 0.012  # the mean saturation of the leading hue, under which a picture has no colour of its own
_HUES = 18


class Palette(NamedTuple):
    dark: Colour
    accent: Colour  # light enough to be read on `dark`


def palette_of(rgb: Pixels) -> Palette:
    """A deep shade of the picture's leading hue, and amber, which stands out from any such shade."""
    hsv = cv2.cvtColor(shrink(rgb, (48, 48)).astype(np.float32) / 255, cv2.COLOR_RGB2HSV).reshape(-1, 3)
    hues, strengths = hsv[:, 0] / 360, hsv[:, 1] * hsv[:, 2]
    strengths[(hues < _COOL_HUES[0]) | (hues > _COOL_HUES[1])] = 0
    totals = np.bincount((hues * _HUES).astype(int) % _HUES, strengths, _HUES) / len(hues)
    hue = (totals.argmax() + 0.5) / _HUES if totals.max() > _LEAST_COLOUR else _NIGHT_BLUE
    return Palette(_from_hsv(hue, 0.68, 0.14), _AMBER)


def luminance(rgb: ArrayLike) -> Floats:
    """Of sRGB colours from 0 to 255, on the last axis."""
    levels = np.asarray(rgb, np.float32) / 255
    linear = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    return np.asarray(linear @ np.array([0.2126, 0.7152, 0.0722], np.float32))


def contrast(first: ArrayLike, second: ArrayLike) -> Floats:
    one, other = luminance(first) + 0.05, luminance(second) + 0.05
    return np.asarray(np.maximum(one, other) / np.minimum(one, other))


def blended(under: ArrayLike, over: ArrayLike, opacity: Floats) -> Pixels:
    """`opacity` lacks the axis of the colours."""
    base = np.asarray(under, np.float32)
    mixed = base + (np.asarray(over, np.float32) - base) * opacity[..., None].astype(np.float32)
    return np.asarray((mixed + 0.5).astype(np.uint8))


def ramp(values: Floats, start: float, end: float) -> Floats:
    """0 up to `start`, and rising smoothly to 1 at `end`, which may lie on either side."""
    share = ((values - start) / (end - start)).clip(0, 1)
    return np.asarray(share * share * (3 - 2 * share))


def blurred(pixels: Pixels, sigma: float) -> Pixels:
    """A wide blur, worked out on a small copy."""
    height, width = pixels.shape[:2]
    step = max(sigma / 4, 1)
    small = cv2.resize(
        pixels, (max(round(width / step), 1), max(round(height / step), 1)), interpolation=cv2.INTER_AREA
    )
    soft = cv2.GaussianBlur(small.astype(np.float32), (0, 0), sigma / step)
    return np.asarray((cv2.resize(soft, (width, height), interpolation=cv2.INTER_CUBIC) + 0.5).clip(0, 255), np.uint8)


def _from_hsv(hue: float, saturation: float, value: float) -> Colour:
    red, green, blue = (round(255 * level) for level in colorsys.hsv_to_rgb(hue, saturation, value))
    return red, green, blue
