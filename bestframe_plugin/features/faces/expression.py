"""The six basic features of Fiss et al., measured on pose-normalised faces: three of motion and three of texture."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bestframe_plugin.arrays import Floats, Mask, Pixels
from bestframe_plugin.features.faces.pose import SIDE, Portrait

MOTIONS = ("eye_motion", "mouth_motion", "face_motion")
TEXTURES = ("wrinkles", "upper_wrinkles", "teeth")

_HUE_REACH_DEGREES = 3.6
_LEAST_SKIN = 0.2  # of a region; with less, as under coloured lights, the mask says nothing and the whole region counts
_GABOR_SCALES, _GABOR_ANGLES, _GABOR_SIDE = 4, 8, 7

Box = tuple[slice, slice]


def motion(before: Portrait, now: Portrait, elapsed_seconds: float) -> tuple[float, float, float]:
    """MOTIONS, in pixels a second. Each patch's flow is taken less its reference patch's, which is the head's."""
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    finder.setFinestScale(1)
    finder.setVariationalRefinementIterations(0)
    flow = finder.calc(_grey(now), _grey(before), np.zeros((SIDE, SIDE, 2), np.float32)) / elapsed_seconds
    at = now.points
    left, right = (flow[box].mean((0, 1)) for box in _reference_patches(at))
    both = (left + right) / 2

    def moved(centre: complex, across: int, down: int, reference: Floats) -> float:
        return float(np.abs(flow[_box(centre, across, down)].mean((0, 1)) - reference).sum())

    sides = (("left", left, -1), ("right", right, 1))
    eyes = [moved(_eye(at, side), 18, 9, reference) for side, reference, _ in sides]
    widths = [abs(at[f"{side}_eye_outer"] - at[f"{side}_eye_inner"]) for side, _, _ in sides]
    visible = np.array(widths) > 0.6 * max(widths)  # a turned head hides the far eye
    mouth = [moved(at["upper_lip"], 14, 7, both), moved(at["lower_lip"], 14, 7, both)]
    mouth += [moved(at[f"mouth_{side}"], 9, 9, reference) for side, reference, _ in sides]
    face = [
        moved(centre, 14, 10, reference)
        for side, reference, outward in sides
        for centre in (_eye(at, side) + 45j, at[f"mouth_{side}"] + 18 * outward, at[f"{side}_brow"])
    ]
    return float(np.mean(eyes, where=visible)), float(np.mean(mouth)), float(np.sum(face))


def texture(portrait: Portrait) -> tuple[float, float, float]:
    """TEXTURES. All three are low in a blurred face."""
    at, grey, skin = portrait.points, _grey(portrait).astype(np.float32), skin_mask(portrait)
    brows = (at["left_brow"] + at["right_brow"]) / 2
    forehead, furrow = _box(brows - 25j, 38, 12), _box(brows + 5j, 11, 12)
    wrinkling = [forehead, furrow]
    for side, outward in (("left", -1), ("right", 1)):
        crows_feet, lower_lid = at[f"{side}_eye_outer"] + 10 * outward, _eye(at, side) + 14j
        smile_line = (at[f"mouth_{side}"] + at["nose_base"]) / 2 + 20 * outward
        wrinkling += [_box(crows_feet, 7, 12), _box(lower_lid, 16, 6), _box(smile_line, 11, 16)]
    across, down = (np.abs(cv2.Sobel(grey, cv2.CV_32F, *order)) / 8 for order in ((1, 0), (0, 1)))
    middle, opening = (at["upper_lip"] + at["lower_lip"]) / 2, abs(at["lower_lip"] - at["upper_lip"])
    mouth = _box(middle, round(0.35 * abs(at["mouth_right"] - at["mouth_left"])), round(0.35 * opening))
    return (
        _gabor_energy(grey, _on_skin(wrinkling, skin)),
        float(down[_on_skin([forehead], skin)].mean() + across[_on_skin([furrow], skin)].mean()),
        float(across[mouth].mean()),
    )


def skin_mask(portrait: Portrait) -> Mask:
    """Where the hue is that of the reference patches, which leaves out hair, most beards and the background."""
    hue = cv2.cvtColor(portrait.rgb.astype(np.float32), cv2.COLOR_RGB2HSV)[..., 0]
    sample = np.concatenate([hue[box].ravel() for box in _reference_patches(portrait.points)])
    usual = np.angle(np.exp(1j * np.radians(sample)).mean(), deg=True)
    off = np.abs(hue - np.float32(usual % 360))
    # Compressed video has blotchy colour, so the reach widens to the patches' own spread.
    reach = max(_HUE_REACH_DEGREES, 2 * float(np.std((sample - usual + 180) % 360)))
    mask = ((off <= reach) | (off >= 360 - reach)).astype(np.uint8)
    return np.asarray(cv2.dilate(cv2.erode(mask, np.ones((3, 3))), np.ones((2, 2))), bool)


def _gabor_bank() -> NDArray[np.complex64]:
    """(pixels, angles) complex filters with a wavelength of four pixels, blind to brightness."""
    y, x = np.indices((_GABOR_SIDE, _GABOR_SIDE)).reshape(2, -1, 1) - _GABOR_SIDE // 2
    angles = np.arange(_GABOR_ANGLES) * np.pi / _GABOR_ANGLES
    window = np.exp(-(x**2 + y**2) / (2 * 1.7**2))
    waves = np.exp(0.5j * np.pi * (x * np.cos(angles) + y * np.sin(angles)))
    return np.asarray(window * (waves - np.average(waves, 0, window.ravel())) / window.sum(), np.complex64)


_GABOR_BANK = _gabor_bank()


def _gabor_energy(grey: Floats, mask: Mask) -> float:
    """The mean response under the mask. Only those pixels are filtered, and coarser scales come from shrinking."""
    places, total = np.argwhere(mask[::3, ::3]) * 3, 0.0
    for step in range(_GABOR_SCALES):
        scale = 2 ** (-step / 2)
        level = np.pad(cv2.resize(grey, None, fx=scale, fy=scale), _GABOR_SIDE // 2 + 1, "edge")[1:, 1:]
        rows, columns = (places * scale).astype(int).T
        patches = sliding_window_view(level, (_GABOR_SIDE, _GABOR_SIDE))[rows, columns]
        total += float(np.abs(patches.reshape(len(places), -1) @ _GABOR_BANK).mean())
    return total / _GABOR_SCALES


def _on_skin(boxes: list[Box], skin: Mask) -> Mask:
    region = np.zeros_like(skin)
    for box in boxes:
        region[box] = True
    return region & skin if skin[region].mean() >= _LEAST_SKIN else region


def _reference_patches(at: dict[str, complex]) -> tuple[Box, Box]:
    """The upper cheeks, which move with the head and hardly with an expression, and which no beard reaches."""
    return _box(_eye(at, "left") + 23j, 17, 8), _box(_eye(at, "right") + 23j, 17, 8)


def _eye(at: dict[str, complex], side: str) -> complex:
    return (at[f"{side}_eye_outer"] + at[f"{side}_eye_inner"]) / 2


def _box(centre: complex, across: int, down: int) -> Box:
    """Reaching this far to each side of the centre, which is first brought inside the picture."""
    x, y = (min(max(round(value), 3), SIDE - 4) for value in (centre.real, centre.imag))
    return np.s_[max(y - down, 0) : y + down + 1, max(x - across, 0) : x + across + 1]


def _grey(portrait: Portrait) -> Pixels:
    return np.asarray(cv2.cvtColor(portrait.rgb, cv2.COLOR_RGB2GRAY))
