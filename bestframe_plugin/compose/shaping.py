"""One line of text as glyphs, and as pixels. HarfBuzz does both, so every machine draws a font alike."""

import io
import math
import unicodedata
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import uharfbuzz as hb
from PIL import Image
from unicode_segmentation_rs import graphemes

from bestframe_plugin.compose.colours import Colour
from bestframe_plugin.compose.fonts import Fonts

_RIGHT_TO_LEFT = ("R", "AL")
_NUMBERS = ("EN", "AN")
_NUMBER_MARKS = ("ES", "ET", "CS")  # such as the point in 1.5 and the sign in 20%


class Glyph(NamedTuple):
    font: hb.Font
    number: int
    x: float  # in font sizes, from the line's left end
    y: float  # and up from its baseline


@dataclass(frozen=True, slots=True)
class Line:
    """Lengths are in font sizes."""

    glyphs: tuple[Glyph, ...]
    width: float
    ascent: float  # how far its ink reaches above the baseline
    descent: float

    def draw(self, layer: Image.Image, x: float, baseline: float, size: float, colour: Colour) -> None:
        """Onto an RGBA image."""
        for glyph in self.glyphs:
            if drawn := _drawn(glyph, x + glyph.x * size, baseline - glyph.y * size, size, colour):
                layer.alpha_composite(*drawn)


def is_right_to_left(text: str) -> bool:
    """By its first letter that has a direction."""
    kinds = (unicodedata.bidirectional(letter) for letter in text)
    return next((kind for kind in kinds if kind in ("L", *_RIGHT_TO_LEFT)), "L") != "L"


def shape(text: str, fonts: Fonts, right_to_left: bool) -> Line:
    """`right_to_left` is the direction of the whole title."""
    clusters = graphemes(text, True)
    levels = _levels(clusters, right_to_left)
    keys = [(level, fonts.for_cluster(own), _script(own[0])) for own, level in zip(clusters, levels, strict=True)]
    keys = _with_neighbours_scripts(keys)
    grouped = groupby(zip(keys, clusters, strict=True), lambda pair: pair[0])
    runs = [(level, font, "".join(cluster for _, cluster in group)) for (level, font, _), group in grouped]
    glyphs, x = [], 0.0
    for place in _visual_order([level for level, _, _ in runs]):
        level, font, letters = runs[place]
        buffer = hb.Buffer()
        buffer.add_str(letters)
        buffer.direction = "rtl" if level % 2 else "ltr"
        buffer.language = "und"  # or else it would follow the machine's locale
        buffer.guess_segment_properties()
        hb.shape(font, buffer)
        unit = font.face.upem
        for info, position in zip(buffer.glyph_infos, buffer.glyph_positions, strict=True):
            glyphs.append(Glyph(font, info.codepoint, x + position.x_offset / unit, position.y_offset / unit))
            x += position.x_advance / unit
    reaches = [_reach(glyph) for glyph in glyphs] or [(0, 0)]
    return Line(tuple(glyphs), x, max(up for up, _ in reaches), max(down for _, down in reaches))


def _script(letter: str) -> str:
    """Empty for one that several scripts share."""
    buffer = hb.Buffer()
    buffer.add_str(letter)
    buffer.guess_segment_properties()
    return buffer.script or ""


def _with_neighbours_scripts(keys: list[tuple[int, hb.Font, str]]) -> list[tuple[int, hb.Font, str]]:
    """Spaces, digits and punctuation join the run before them, so that they are kerned with it."""
    joined, last = [], "Latn"
    for level, font, own in keys:
        last = own or last
        joined.append((level, font, last))
    return joined


def _levels(clusters: list[str], right_to_left: bool) -> list[int]:
    """Unicode's bidirectional levels, without its explicit controls. An odd level runs from right to left."""
    base = "R" if right_to_left else "L"
    classes = [unicodedata.bidirectional(cluster[0]) for cluster in clusters]
    kinds, strong = [], base  # L, R, D for a number among R, and N for what has no direction
    for place, own in enumerate(classes):
        before = place > 0 and classes[place - 1] in _NUMBERS
        after = place + 1 < len(classes) and classes[place + 1] in _NUMBERS
        if own == "L" or own in _RIGHT_TO_LEFT:
            strong = "L" if own == "L" else "R"
            kinds.append(strong)
        elif own in _NUMBERS or (own in _NUMBER_MARKS and ((before or after) if own == "ET" else (before and after))):
            kinds.append("D" if strong == "R" else "L")
        else:
            kinds.append("N")
    sides = "".join(kinds).replace("D", "R")
    levels = []
    for place, kind in enumerate(kinds):
        if kind == "N":
            previous = (base + sides[:place]).rstrip("N")[-1]
            following = (sides[place:] + base).lstrip("N")[0]
            kind = previous if previous == following else base
        levels.append({"R": 1, "D": 2, "L": 2 if right_to_left else 0}[kind])
    return levels


def _visual_order(levels: list[int]) -> list[int]:
    order = list(range(len(levels)))
    for least in (2, 1):
        is_deep = [level >= least for level in levels]
        groups = groupby(order, is_deep.__getitem__)
        order = [place for is_turned, group in groups for place in list(group)[:: -1 if is_turned else 1]]
    return order


def _reach(glyph: Glyph) -> tuple[float, float]:
    extents, unit = glyph.font.get_glyph_extents(glyph.number), glyph.font.face.upem
    if extents is None:
        return 0, 0
    top = glyph.y + extents.y_bearing / unit
    return top, -top - extents.height / unit


def _drawn(glyph: Glyph, x: float, y: float, size: float, colour: Colour) -> tuple[Image.Image, tuple[int, int]] | None:
    """The glyph with its origin at (x, y), and where the image's corner goes."""
    font, scale = glyph.font, size / glyph.font.face.upem
    extents = font.get_glyph_extents(glyph.number)
    if not extents or not extents.width:
        return None
    if font.face.has_color_png and (png := font.get_glyph_color_png(glyph.number).data):
        picture = Image.open(io.BytesIO(png)).convert("RGBA")
        sides = math.ceil(extents.width * scale), math.ceil(-extents.height * scale)
        corner = round(x + extents.x_bearing * scale), round(y - extents.y_bearing * scale)
        return picture.resize(sides, Image.Resampling.LANCZOS), corner
    painter = hb.RasterPaint()
    painter.transform = (scale, 0, 0, -scale, x, y)  # turned over, since HarfBuzz stores rows from the bottom up
    painter.foreground = hb.Color(*colour, 255)
    painter.set_glyph_extents(extents)
    painter.paint_glyph(font, glyph.number)
    painted = painter.render()
    if painted is None:
        return None
    left, top, width, height, stride = painted.extents
    return Image.frombytes("RGBA", (width, height), painted.buffer, "raw", "BGRa", stride), (left, top)
