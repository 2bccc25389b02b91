"""Putting the chosen part of a frame on its canvas, and filling what it leaves."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.compose.arrangements import FADE
from bestframe_plugin.compose.colours import WHITE, Colour, blended, blurred, luminance, ramp
from bestframe_plugin.compose.layout import Layout
from bestframe_plugin.compose.rects import Rect, area
from bestframe_plugin.results import Box
from bestframe_plugin.video.pictures.picture import shrink

_BLUR, _WIDE_BLUR, _BACKDROP_BLUR = 0.045, 0.12, 0.022  # of the canvas's longer side
_CORNER, _SHADOW, _RIM = 0.022, 0.025, 0.004  # of its shorter side
_RIM_OPACITY = 0.35
_SMALL_PICTURE = 0.45  # of the canvas
_TINT, _TINT_UNDER_TITLE = 0.5, 0.66
_BRIGHTEST_UNDER_TITLE = 0.03  # its mean luminance


def on_canvas(picture: Pixels, layout: Layout, colour: Colour | None, tint: Colour) -> Pixels:
    """`picture` has the slot's size. Around it goes the colour, or else a blurred and tinted copy of it."""
    edge, slot, (width, height) = layout.arrangement.edge, layout.slot, layout.size
    if picture.shape[:2] == (height, width):
        return picture
    margins = (slot.y, height - slot.y - slot.height, slot.x, width - slot.x - slot.width)
    extended = np.asarray(cv2.copyMakeBorder(picture, *margins, cv2.BORDER_REPLICATE), np.uint8)
    if colour:
        ground = np.full_like(extended, colour)
    elif edge == "soft":
        ground = _continued(extended, layout)
    else:
        ground = _backdrop(picture, layout, tint)
    opacity = _opacity(layout)
    if edge == "card":
        shadow = blurred((255 * opacity).astype(np.uint8), _SHADOW * min(layout.size))
        ground = blended(ground, (0, 0, 0), np.roll(shadow, round(0.5 * _SHADOW * min(layout.size)), 0) * (0.5 / 255))
        if not colour:  # a dark slide would be lost on a dark ground
            ground = blended(ground, WHITE, _RIM_OPACITY * _rim(layout))
    return blended(ground, extended, opacity)


def _continued(extended: Pixels, layout: Layout) -> Pixels:
    """The picture's edge, carried on. Farther out it is blurred more, or it would run in streaks."""
    near, far = (blurred(extended, share * max(layout.size)) for share in (_BLUR, _WIDE_BLUR))
    return blended(far, near, _fade(layout, -FADE / 2))


def _backdrop(picture: Pixels, layout: Layout, tint: Colour) -> Pixels:
    """Around a small picture, one can still tell what it shows. Beside a large one, a card or a title, it is calm."""
    is_dark = layout.title is not None or layout.arrangement.edge == "card"
    if not is_dark and area(layout.arrangement.slot) < _SMALL_PICTURE:
        filling = np.asarray(ImageOps.fit(Image.fromarray(picture), layout.size, Image.Resampling.NEAREST))
        ground = blurred(filling, _BACKDROP_BLUR * max(layout.size))
    else:
        ground = blurred(shrink(picture, layout.size), _WIDE_BLUR * max(layout.size))
    if not is_dark:
        return blended(ground, tint, np.array(_TINT))
    sample = ground[::16, ::16]
    strengths = np.linspace(_TINT_UNDER_TITLE, 0.9, 8)
    dark = (own for own in strengths if luminance(blended(sample, tint, own)).mean() <= _BRIGHTEST_UNDER_TITLE)
    return blended(ground, tint, next(dark, strengths[-1]))


def _opacity(layout: Layout) -> Floats:
    """Of the picture, at each pixel of the canvas."""
    edge = layout.arrangement.edge
    if edge == "soft":
        return _fade(layout)
    return _rounded(layout.slot, layout.size, _CORNER * min(layout.size) if edge == "card" else 0)


def _fade(layout: Layout, inset: float = 0) -> Floats:
    """Rising from 0 to 1, from `inset` within the picture's soft edge."""
    arrangement, (width, height) = layout.arrangement, layout.size
    left, top, right, bottom = arrangement.slot.grown(-inset)
    across, down = np.linspace(0, 1, width)[None], np.linspace(0, 1, height)[:, None]
    ramps = {
        "left": ramp(across, left, left + FADE),
        "right": ramp(across, right, right - FADE),
        "top": ramp(down, top, top + FADE),
        "bottom": ramp(down, bottom, bottom - FADE),
    }
    assert arrangement.side is not None
    return np.broadcast_to(ramps[arrangement.side], (height, width))


def _rim(layout: Layout) -> Floats:
    width = max(round(_RIM * min(layout.size)), 1)
    return _rounded(Rect.of(layout.slot).grown(width).box(), layout.size, _CORNER * min(layout.size) + width)


def _rounded(slot: Box, size: tuple[int, int], radius: float) -> Floats:
    """Drawn at twice the size, for smooth corners."""
    mask = Image.new("L", (2 * size[0], 2 * size[1]))
    corners = (2 * slot.x, 2 * slot.y, 2 * (slot.x + slot.width) - 1, 2 * (slot.y + slot.height) - 1)
    ImageDraw.Draw(mask).rounded_rectangle(corners, 2 * radius, 255)
    return np.asarray(mask.reduce(2), np.float32) / 255
