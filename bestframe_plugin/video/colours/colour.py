"""Bringing HDR and wide-gamut pictures into the SDR, BT.709 colours that a still is shown in."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, Protocol

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Pixels

# Code points of ITU-T H.273, which FFmpeg's enumerations follow.
PQ, HLG = 16, 18
BT2020, DISPLAY_P3 = 9, 12
TO_BT709 = {
    BT2020: np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]),
    DISPLAY_P3: np.array([[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]]),
}
_WHITE_NITS = 203  # diffuse white, by ITU-R BT.2408
_HLG_PEAK_NITS = 1000
LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]])  # of BT.2020
HLG_GAMMA, HLG_GAIN = 0.2, _HLG_PEAK_NITS / _WHITE_NITS  # the display's own gamma is 1.2 on luminance at this peak
SIGNAL_STEPS = 4095
_GAMMA = 2.4  # BT.1886, which SDR video is made for
KNEE = 0.5  # share of white below which light is left alone, so that skin and midtones keep their level
_STRIP_PIXELS = 1 << 18  # floats for a whole 4K frame would take 100 MB a copy
_MOST_STRIP_ROWS = 1 << 14  # OpenCV samples an image of under 32,767 rows
VIDEO_BLACK, VIDEO_SPAN = 64 / 1023, 876 / 1023  # the part of all codes that video range uses


class Grade(Protocol):
    """What shows a video's signal in place of its colour tags: a camera's log curve, or a LUT."""

    def to_sdr(self, signal: Ints, full_range: bool) -> Pixels:
        """(H, W, 3) uint16 R'G'B' to uint8 BT.709. `full_range` is how the frame was tagged."""


def needs_mapping(transfer: int, primaries: int) -> bool:
    return transfer in (PQ, HLG) or primaries in TO_BT709


def to_sdr(signal: Ints, transfer: int, primaries: int) -> Pixels:
    """(H, W, 3) uint16 R'G'B' to uint8 BT.709. Highlights roll off, and keep their hue."""
    return in_strips(partial(_strip_to_sdr, transfer, primaries), signal)


def in_strips(convert: Callable[[Ints], Pixels], signal: Ints) -> Pixels:
    result = np.empty(signal.shape, np.uint8)
    rows = min(max(1, _STRIP_PIXELS // signal.shape[1]), _MOST_STRIP_ROWS)
    for top in range(0, len(signal), rows):
        result[top : top + rows] = convert(signal[top : top + rows])
    return result


def _strip_to_sdr(transfer: int, primaries: int, signal: Ints) -> Pixels:
    light: Floats = light_table(transfer).take(signal)
    if transfer == HLG:
        light *= cv2.pow(cv2.transform(light, LUMINANCE), HLG_GAMMA)[..., None]
        light *= HLG_GAIN
    if primaries in TO_BT709:
        light = np.maximum(cv2.transform(light, TO_BT709[primaries]), 0)
    if transfer in (PQ, HLG):
        light = with_rolled_off_highlights(light)
    steps = np.sqrt(np.minimum(light, 1)) * SIGNAL_STEPS + 0.5
    return np.asarray(signal_table().take(steps.astype(np.uint16)))


def with_rolled_off_highlights(light: Floats) -> Floats:
    """(H, W, 3) of any brightness, brought below 1."""
    peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), np.maximum(light[..., 2], KNEE))
    return np.asarray(light * roll_off(peak)[..., None])


def roll_off(peak: Any) -> Any:
    """The gain for pixels with this much light in their brightest channel, at least KNEE. An array or a tensor."""
    excess = peak - KNEE
    return (KNEE + excess / (1 + excess / (1 - KNEE))) / peak


@cache
def light_table(transfer: int) -> Floats:
    """Linear light for each 16-bit code: 1 is diffuse white, except for HLG, where it is the scene's peak."""
    code = np.linspace(0, 1, 65536)
    if transfer == PQ:
        power = code ** (1 / 78.84375)
        nits = 10000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
        light = nits / _WHITE_NITS
    elif transfer == HLG:
        light = np.where(code <= 0.5, code**2 / 3, (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    else:
        light = code**_GAMMA
    return np.asarray(light, np.float32)


@cache
def signal_table() -> Pixels:
    """8-bit codes by the square root of light, which leaves the shadows enough steps."""
    return np.rint(255 * np.linspace(0, 1, SIGNAL_STEPS + 1) ** (2 / _GAMMA)).astype(np.uint8)
