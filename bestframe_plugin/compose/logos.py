"""Reading a logo, finding it a corner, and drawing it there."""

import io
import math
from itertools import product

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.compose.colours import WHITE, Colour, contrast
from bestframe_plugin.compose.contents import Contents, Kind
from bestframe_plugin.compose.layout import Layout
from bestframe_plugin.compose.rects import Rect, area, covered, intersection, mapped
from bestframe_plugin.errors import OptionError
from bestframe_plugin.outputs.presets import Badge
from bestframe_plugin.outputs.user_file import UserFile

_FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "GIF", "BMP", "TIFF")
_MOST_PIXELS = 40 * 10**6
_SIDE, _MOST_WIDTH, _MOST_HEIGHT = 0.12, 0.3, 0.11  # of the canvas's shorter side. It has the area of that square
_MARGIN_ACROSS, _MARGIN_DOWN = 0.055, 0.055  # of the canvas's width, and of its shorter side
_GAP = 0.008
_HIDING_COSTS = np.array([100.0, 10.0, 1.0, 0.3, 5.0, 5.0, 1.0])  # by kind of thing
_SOLID_SHARE, _MOST_LOST = 0.7, 0.15  # a logo that fills more of its rectangle is its own plate
_LEAST_CONTRAST = 2.4  # under which a logo's pixel is lost in what lies behind it
_PLATE_MARGIN = 0.16  # of the logo's height


def read_logo(file: UserFile) -> Image.Image:
    """RGBA, without a transparent border. Raises OptionError."""
    try:
        with Image.open(io.BytesIO(file.data), formats=_FORMATS) as image:
            if image.width * image.height > _MOST_PIXELS:
                raise OptionError(f"{file.name} is too large. Give one of at most 40 megapixels.")
            logo = ImageOps.exif_transpose(image).convert("RGBA")
    except OptionError:
        raise
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise OptionError(f"{file.name} is not a picture that can be read. Give a PNG, JPEG or WebP.") from error
    if (shown := logo.getbbox()) is None:
        raise OptionError(f"{file.name} is wholly transparent.")
    return logo.crop(shown)


def place_logo(shape: float, layout: Layout, contents: Contents, covers: tuple[Badge, ...]) -> Rect:
    """The corner in which it hides least, in shares of the canvas. It is never on the title or under a badge."""
    badges = [Rect(*cover) for cover in covers]
    height = min(_SIDE / math.sqrt(shape), _MOST_HEIGHT, _MOST_WIDTH / shape) * min(layout.size)
    across, down = height * shape / layout.size[0], height / layout.size[1]
    margin = _MARGIN_DOWN * min(layout.size) / layout.size[1]
    tops = [margin, 1 - margin - down]
    tops += [badge.bottom + _GAP for badge in badges if badge.top == 0]
    tops += [badge.top - _GAP - down for badge in badges if badge.bottom == 1]
    lefts = [_MARGIN_ACROSS, 1 - _MARGIN_ACROSS - across]
    lefts += [badge.left - _GAP - across for badge in badges if badge.right == 1 and badge.left > 0]
    if layout.arrangement.side == "right":
        lefts[:2] = lefts[1::-1]
    places = np.array([(left, top, left + across, top + down) for top, left in product(tops, lefts)])
    costs = 0.01 * np.arange(len(places))
    things = layout.on_canvas(contents.things)
    hidden = covered(places, things).T
    faces = contents.of_kind(Kind.FACE)
    hidden[:, faces] = hidden[:, faces] > 0
    costs += hidden @ _HIDING_COSTS[contents.kinds.astype(int)]
    in_frame = mapped(intersection(places, layout.arrangement.slot), layout.arrangement.slot, Rect.of(layout.box))
    costs += 10 * contents.share_in(contents.subject, in_frame)
    for taken in (*badges, *([layout.title.rect.grown(_GAP)] if layout.title else [])):
        costs[area(intersection(places, taken)) > 0] = np.inf
    if not np.isfinite(costs.min()):
        raise OptionError("The title leaves no corner for the logo. Shorten it.")
    return Rect(*places[costs.argmin()].tolist())


def with_logo(canvas: Pixels, logo: Image.Image, place: Rect, dark: Colour) -> Pixels:
    """One that would be lost against the picture gets a plate behind it."""
    image = Image.fromarray(canvas)
    x, y, width, height = place.scaled(*image.size).box()
    small = logo.resize((width, height), Image.Resampling.LANCZOS)
    pixels = np.asarray(small)
    is_ink = pixels[..., 3] > 127
    ink, behind = pixels[is_ink][:, :3], canvas[y : y + height, x : x + width][is_ink]

    def lost(ground: Pixels | Colour) -> int:
        return int((contrast(ink, ground) < _LEAST_CONTRAST).sum())

    colour = min((WHITE, dark), key=lost)
    if is_ink.mean() < _SOLID_SHARE and lost(behind) - lost(colour) > _MOST_LOST * len(ink):
        margin = _PLATE_MARGIN * height
        ImageDraw.Draw(image).rounded_rectangle(Rect(x, y, x + width, y + height).grown(margin), margin, colour)
    image.paste(small, (x, y), small)
    return np.asarray(image)
