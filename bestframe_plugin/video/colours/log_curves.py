"""Cameras' log curves and gamuts, with the numbers that their makers publish, and how such footage is shown."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Pixels
from bestframe_plugin.video.colours.colour import VIDEO_BLACK, VIDEO_SPAN, in_strips, with_rolled_off_highlights

Primaries = tuple[tuple[float, float], ...]
"""The x and y of red, green and blue. Every gamut here has D65 for its white."""

_D65 = (0.3127, 0.3290)
BT709: Primaries = ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060))
BT2020: Primaries = ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046))
APPLE_WIDE_GAMUT: Primaries = ((0.725, 0.301), (0.221, 0.814), (0.068, -0.076))
ARRI_WIDE_GAMUT_3: Primaries = ((0.6840, 0.3130), (0.2210, 0.8480), (0.0861, -0.1020))
D_GAMUT: Primaries = ((0.71, 0.31), (0.21, 0.88), (0.09, -0.08))
S_GAMUT: Primaries = ((0.730, 0.280), (0.140, 0.855), (0.100, -0.050))  # and S-Gamut3
S_GAMUT3_CINE: Primaries = ((0.766, 0.275), (0.225, 0.800), (0.089, -0.087))
V_GAMUT: Primaries = ((0.730, 0.280), (0.165, 0.840), (0.100, -0.030))
_LIGHT_STEPS = 16383


class Curve(NamedTuple):
    light: Callable[[Floats], Floats]  # the scene's, from the signal; 0.18 is mid grey
    counts_all_codes: bool = False  # its signal is the 10-bit code over 1023, whatever range the file is tagged with


def _apple_log(signal: Floats) -> Floats:
    toe = np.sqrt(signal / 47.28711236) - 0.05641088
    return np.asarray(np.where(toe < 0.01, toe, 2 ** ((signal - 0.69336945) / 0.08550479) - 0.00964052))


def _d_log(signal: Floats) -> Floats:
    return np.where(signal <= 0.14, (signal - 0.0929) / 6.025, (10 ** (3.89616 * signal - 2.27752) - 0.0108) / 0.9892)


def _log_c3(signal: Floats) -> Floats:
    """At an exposure index of 800. Mid grey and black are the same at the others."""
    toe = (signal - 0.092809) / 5.367655
    return np.where(toe <= 0.010591, toe, (10 ** ((signal - 0.385537) / 0.247190) - 0.052272) / 5.555556)


def _s_log2(signal: Floats) -> Floats:
    level = (signal - VIDEO_BLACK) / VIDEO_SPAN
    toe = (level - 0.030001222851889303) / 5
    return np.where(toe < 0, toe, 10 ** ((level - 0.646596) / 0.432699) - 0.037584) * 0.9 * 219 / 155


def _s_log3(signal: Floats) -> Floats:
    code = 1023 * signal
    toe = (code - 95) * 0.01125 / (171.2102946929 - 95)
    return np.where(toe < 0.01125, toe, 10 ** ((code - 420) / 261.5) * 0.19 - 0.01)


def _v_log(signal: Floats) -> Floats:
    return np.where(signal < 0.181, (signal - 0.125) / 5.6, 10 ** ((signal - 0.598206) / 0.241514) - 0.00873)


APPLE_LOG, D_LOG, LOG_C3 = Curve(_apple_log), Curve(_d_log), Curve(_log_c3)
S_LOG2, S_LOG3, V_LOG = Curve(_s_log2, True), Curve(_s_log3, True), Curve(_v_log, True)


class LogEncoding(NamedTuple):
    curve: Curve
    gamut: Primaries

    def to_sdr(self, signal: Ints, full_range: bool) -> Pixels:
        """(H, W, 3) uint16 R'G'B' to uint8, as a BT.709 camera would have filmed the scene, with softer highlights."""
        return in_strips(partial(_strip_to_sdr, _light_table(self.curve, full_range), _to_bt709(self.gamut)), signal)


def _strip_to_sdr(light_table: Floats, to_bt709: Floats, signal: Ints) -> Pixels:
    light = with_rolled_off_highlights(np.maximum(cv2.transform(light_table.take(signal), to_bt709), 0))
    return np.asarray(_bt709_codes().take((light * _LIGHT_STEPS + 0.5).astype(np.uint16)))


@cache
def _light_table(curve: Curve, full_range: bool) -> Floats:
    """For each 16-bit code. A frame that is tagged with video range has been stretched on its way to RGB."""
    signal = np.linspace(0, 1, 65536)
    if curve.counts_all_codes and not full_range:
        signal = VIDEO_BLACK + VIDEO_SPAN * signal
    return np.asarray(curve.light(signal), np.float32)


@cache
def _to_bt709(gamut: Primaries) -> Floats:
    return np.asarray(np.linalg.solve(_to_xyz(BT709), _to_xyz(gamut)))


def _to_xyz(gamut: Primaries) -> Floats:
    """By SMPTE RP 177: each primary is scaled so that together they give white."""
    *primaries, white = (np.array([x, y, 1 - x - y]) for x, y in (*gamut, _D65))
    columns = np.column_stack(primaries)
    return np.asarray(columns * np.linalg.solve(columns, white / white[1]))


@cache
def _bt709_codes() -> Pixels:
    """BT.709's camera curve, for even steps of light up to white."""
    light = np.linspace(0, 1, _LIGHT_STEPS + 1)
    signal: Floats = np.where(light < 0.018, 4.5 * light, 1.099 * light**0.45 - 0.099)
    return np.asarray(np.rint(255 * signal), np.uint8)
