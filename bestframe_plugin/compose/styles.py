"""The looks that a title can have. Each keeps the letters in contrast with all that lies behind them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.compose.colours import WHITE, Colour, Palette, blended, blurred, contrast, luminance, ramp
from bestframe_plugin.compose.rects import Rect
from bestframe_plugin.compose.wrapping import Block
from bestframe_plugin.outputs.presets import StyleName
from bestframe_plugin.results import Side

_CONTRAST = 5.5  # so that 4.5 to 1 is left after compression
_SHADE_STRENGTHS, _MORE_SHADE = (0.5, 0.88), 0.1  # opacities: of the gradient, and beyond what contrast needs
_SHADE_REACH = 0.2  # of the canvas, beyond the title
_LIGHT_MEAN, _LIGHT_LEAST = 0.55, 0.3  # luminances of a background that suits dark letters
_RULE_WIDTH, _RULE_HEIGHT = 0.95, 0.11  # in font sizes, as are the next four
_OUTLINE = 0.085
_LABEL_PADDING = 0.26
_CLEARANCE = 0.12
_SHADOW_BLUR = 0.8


@dataclass(frozen=True, slots=True)
class Placed:
    """A title on a canvas, in pixels."""

    block: Block
    size: float  # of the font
    text: Rect
    side: Side
    alignment: float  # 0 sets lines to the left, and 1 to the right
    palette: Palette

    def starts(self) -> list[tuple[float, float]]:
        """Each line's left end and baseline."""
        lefts = [self.alignment * (self.text.width - line.width * self.size) for line in self.block.lines]
        pairs = zip(lefts, self.block.baselines, strict=True)
        return [(self.text.left + left, self.text.top + baseline * self.size) for left, baseline in pairs]

    def letters(self, canvas: Pixels, inks: Sequence[Colour]) -> Pixels:
        """RGBA, of the canvas's size. There is an ink for each line."""
        layer = Image.new("RGBA", (canvas.shape[1], canvas.shape[0]))
        for line, start, ink in zip(self.block.lines, self.starts(), inks, strict=True):
            line.draw(layer, *start, self.size, ink)
        return np.asarray(layer)


class Style(NamedTuple):
    """Lengths are in font sizes."""

    draw: Callable[[Pixels, Placed], tuple[Pixels, Pixels]]  # gives the canvas, ready for the letters, and those
    weight: int
    leading: float
    padding: float = 0.0  # around the text
    headroom: float = 0.0  # and more above it
    is_centred: bool = False


def _shade(canvas: Pixels, title: Placed) -> tuple[Pixels, Pixels]:
    """Heavy letters under a short rule, on a gradient from the picture's edge."""
    ink, ground = _ink_and_ground(canvas, title)
    letters = title.letters(canvas, [ink] * len(title.block.lines))
    canvas = _shaded(canvas, title, letters, ink, ground)
    width = _RULE_WIDTH * title.size
    left = title.text.left + title.alignment * (title.text.width - width) + 0.04 * title.size
    top = title.text.top - STYLES["shade"].headroom * title.size
    return _filled(
        canvas, [Rect(left, top, left + width, top + _RULE_HEIGHT * title.size)], title.palette.accent
    ), letters


def _cinema(canvas: Pixels, title: Placed) -> tuple[Pixels, Pixels]:
    """Lighter letters, centred, as on a film's poster."""
    letters = title.letters(canvas, [WHITE] * len(title.block.lines))
    return _shaded(canvas, title, letters, WHITE, (8, 8, 10)), letters


def _label(canvas: Pixels, title: Placed) -> tuple[Pixels, Pixels]:
    """Each line on a strip of colour."""
    padding, strips = _LABEL_PADDING * title.size, []
    for line, (left, baseline) in zip(title.block.lines, title.starts(), strict=True):
        top = baseline - max(line.ascent + 0.1, 0.98) * title.size
        bottom = baseline + max(line.descent + 0.08, 0.3) * title.size
        strips.append(Rect(left - padding, top, left + line.width * title.size + padding, bottom))
    letters = title.letters(canvas, [title.palette.dark] * len(strips))
    return _filled(canvas, strips, title.palette.accent, 0.1 * title.size), letters


def _outline(canvas: Pixels, title: Placed) -> tuple[Pixels, Pixels]:
    """The heaviest letters with a dark edge and a shadow. The last of several lines is in colour."""
    count = len(title.block.lines)
    letters = title.letters(canvas, [WHITE] * (count - 1) + [title.palette.accent if count > 1 else WHITE])
    distance = cv2.distanceTransform((letters[..., 3] < 128).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    edge = (_OUTLINE * title.size + 1 - cv2.GaussianBlur(distance, (0, 0), 0.8)).clip(0, 1)
    shadow = np.roll(blurred((255 * edge).astype(np.uint8), 0.12 * title.size), round(0.06 * title.size), 0)
    return blended(canvas, title.palette.dark, np.maximum(edge, shadow * (0.6 / 255))), letters


def _ink_and_ground(canvas: Pixels, title: Placed) -> tuple[Colour, Colour]:
    """Shading a white wall would turn it grey, so that gets dark letters."""
    x, y, width, height = title.text.box()
    light = luminance(canvas[y : y + height : 4, x : x + width : 4])
    is_light = light.mean() > _LIGHT_MEAN and np.quantile(light, 0.1) > _LIGHT_LEAST
    return (title.palette.dark, WHITE) if is_light else (WHITE, title.palette.dark)


def _shaded(canvas: Pixels, title: Placed, letters: Pixels, ink: Colour, ground: Colour) -> Pixels:
    """With a gradient of the ground that suits most of the title, and a soft shadow for whatever that leaves.

    Every pixel around the letters then has its contrast.
    """
    near = cv2.dilate(letters[..., 3], np.ones((round(_CLEARANCE * title.size) | 1,) * 2, np.uint8)) > 0
    if not near.any():
        return canvas
    needed = _needed_opacity(canvas[near], ink, ground)
    profile = _gradient(canvas.shape[1], canvas.shape[0], title)
    gradient = profile * np.clip(np.quantile(needed / profile[near], 0.97) + _MORE_SHADE, *_SHADE_STRENGTHS)
    lacking = ((needed - gradient[near]) / (1 - gradient[near])).clip(0)
    shadow = blurred(near.astype(np.uint8) * 255, _SHADOW_BLUR * title.size).astype(np.float32)
    shadow = ramp(shadow, 0, max(float(np.quantile(shadow[near], 0.3)), 1))
    shadow = (shadow * (lacking / np.maximum(shadow[near], 1e-3)).max()).clip(0, lacking.max())
    return blended(canvas, ground, 1 - (1 - gradient) * (1 - shadow))


def _needed_opacity(colours: Pixels, ink: Colour, ground: Colour) -> Floats:
    """For each colour, the least of the ground that gives it enough contrast with the ink."""
    coarse, places = np.unique((colours >> 3) @ np.array([1 << 10, 1 << 5, 1]), return_inverse=True)
    is_light_ink = luminance(ink) > luminance(ground)
    worst = ((coarse[:, None] >> [10, 5, 0] & 31) << 3) + (7 if is_light_ink else 0)
    opacities = np.linspace(0, 1, 33)
    shaded = blended(worst[:, None], ground, opacities)
    is_enough = (contrast(shaded, ink) >= _CONTRAST) & ((luminance(shaded) < luminance(ink)) == is_light_ink)
    return np.asarray(opacities[is_enough.argmax(1)][places])


def _gradient(width: int, height: int, title: Placed) -> Floats:
    """1 from the canvas's edge to the title, and falling to 0 beyond it."""
    left, top, right, bottom = title.text
    across, down = np.arange(width, dtype=np.float32)[None], np.arange(height, dtype=np.float32)[:, None]
    reach = _SHADE_REACH * (width if title.side in ("left", "right") else height)
    ramps = {
        "left": ramp(across, right + reach, right - 0.65 * reach),
        "right": ramp(across, left - reach, left + 0.65 * reach),
        "top": ramp(down, bottom + 0.9 * reach, bottom - 0.55 * reach),
        "bottom": ramp(down, top - 0.9 * reach, top + 0.55 * reach),
    }
    return np.broadcast_to(ramps[title.side], (height, width))


def _filled(canvas: Pixels, rects: Sequence[Rect], colour: Colour, radius: float = 0) -> Pixels:
    mask = Image.new("L", (canvas.shape[1], canvas.shape[0]))
    for rect in rects:
        ImageDraw.Draw(mask).rounded_rectangle(rect, radius, 255)
    return blended(canvas, colour, cv2.GaussianBlur(np.asarray(mask), (3, 3), 0.6) / np.float32(255))


STYLES: dict[StyleName, Style] = {
    "shade": Style(_shade, weight=800, leading=1.06, headroom=0.42),
    "label": Style(_label, weight=750, leading=1.36, padding=_LABEL_PADDING),
    "outline": Style(_outline, weight=900, leading=1.06, padding=_OUTLINE),
    "cinema": Style(_cinema, weight=500, leading=1.12, is_centred=True),
}
