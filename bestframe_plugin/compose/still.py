"""Making the pixels of a finished picture, once it has been planned."""

from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from typing import cast

import numpy as np
from PIL import ImageColor

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.compose.background import on_canvas
from bestframe_plugin.compose.colours import Colour, Palette, blended, palette_of
from bestframe_plugin.compose.design import Design
from bestframe_plugin.compose.layout import Layout
from bestframe_plugin.compose.logos import read_logo, with_logo
from bestframe_plugin.compose.merging import REACH, merge
from bestframe_plugin.compose.rects import Rect, intersection
from bestframe_plugin.compose.styles import STYLES, Placed
from bestframe_plugin.compose.titles import Title
from bestframe_plugin.compose.tone import sharpened, with_levels
from bestframe_plugin.errors import DecodeError, OptionError
from bestframe_plugin.results import Box, Frames, VideoInfo
from bestframe_plugin.video.pictures.picture import to_size, without_alpha

_MERGED_PIXELS = (2 * REACH + 1) * 1920 * 1080  # a larger picture takes fewer neighbours
_LEAST_REACH = 2
_MOST_PIXELS = 40 * 10**6  # drawing takes about 60 bytes for each
_LEAST_TITLED_SIDE = 32
_MOTION_MARGIN = 0.05  # of the box's longer side: around it, from where things may have moved in


@dataclass(frozen=True, slots=True)
class Composition:
    """It holds no picture and no font, so a pick can keep it and be sent to another process."""

    design: Design
    layout: Layout
    logo: Rect | None  # in shares of the canvas
    sets_tone: bool = False

    @property
    def enlargement(self) -> float:
        return self.layout.enlargement

    def render(self, frames: Frames, video: VideoInfo, frame_index: int, width: int | None = None) -> Pixels:
        """RGB. At another `width` it is the same picture, drawn afresh."""
        design, layout = self.design, self.layout
        if width and width != layout.size[0]:
            layout = layout.resized((width, max(round(width * layout.size[1] / layout.size[0]), 1)))
        check_canvas(layout.size, design)
        if design.enhance:
            picture = merged(frames, video, frame_index, layout.box)
        else:
            [(_, pixels)] = frames([frame_index], None)
            picture = cut(pixels, layout.box)
        if self.sets_tone:
            picture = sharpened(to_size(with_levels(picture), layout.slot[2:]), layout.enlargement)
        else:
            picture = to_size(picture, layout.slot[2:])
        palette = palette_of(picture)
        colour = cast(Colour, ImageColor.getcolor(design.background, "RGB")) if design.background else None
        canvas = on_canvas(picture, layout, colour, palette.dark)
        if design.title:
            canvas, letters = title_layers(canvas, layout, Title.of(design), palette)
            canvas = blended(canvas, letters[..., :3], letters[..., 3] / np.float32(255))
        if design.logo and self.logo:
            canvas = with_logo(canvas, read_logo(design.logo), self.logo, palette.dark)
        return canvas


def check_canvas(size: tuple[int, int], design: Design) -> None:
    width, height = size
    if width * height > _MOST_PIXELS:
        raise OptionError(f"{width} x {height} is too large to finish. Ask for at most 40 megapixels, with --width.")
    if design.title and min(size) < _LEAST_TITLED_SIDE:
        raise OptionError(f"{width} x {height} is too small for a title. Ask for a larger size.")


def merged(frames: Frames, video: VideoInfo, frame_index: int, box: Box) -> Pixels:
    """That part of a frame, with the noise lessened by its neighbours."""
    wider = Rect.of(box).grown(_MOTION_MARGIN * max(box[2:]))
    around = Rect(*intersection(wider, (0, 0, video.width, video.height)).tolist()).box()
    reach = int(np.clip((_MERGED_PIXELS / (around.width * around.height) - 1) // 2, _LEAST_REACH, REACH))
    numbers = range(max(frame_index - reach, 0), min(frame_index + reach + 1, video.frame_count))
    with closing(_parts_in_order(frames, numbers, around)) as parts:
        earlier = [*islice(parts, frame_index - numbers.start + 1)]
        if len(earlier) <= frame_index - numbers.start:  # a frame before it is damaged
            [(_, pixels)] = frames([frame_index], None)
            return cut(pixels, box)
        frame = earlier.pop()
        before = (earlier.pop() for _ in range(len(earlier)))  # each is let go as soon as it has been aligned
        return cut(merge(frame, before, parts), box._replace(x=box.x - around.x, y=box.y - around.y))


def _parts_in_order(frames: Frames, numbers: range, box: Box) -> Generator[Pixels, None, None]:
    """That part of each frame, as far as any damage."""
    waiting, wanted = {}, numbers.start
    with suppress(DecodeError):
        for number, pixels in frames(numbers, None):
            waiting[number] = cut(pixels, box)
            while wanted in waiting:
                yield waiting.pop(wanted)
                wanted += 1


def title_layers(canvas: Pixels, layout: Layout, title: Title, palette: Palette) -> tuple[Pixels, Pixels]:
    """The canvas as it lies behind the letters, and those in RGBA."""
    setting, side, style = layout.title, layout.arrangement.side, STYLES[title.design.style]
    assert setting is not None and side is not None
    block, size = title.blocks[setting.line_count], setting.size * layout.size[0]
    text = setting.rect.scaled(*layout.size).grown(-style.padding * size)
    text = text._replace(top=text.top + style.headroom * size)
    alignment = 0.5 if style.is_centred else float(block.right_to_left)
    behind, letters = style.draw(canvas, Placed(block, size, text, side, alignment, palette))
    if layout.arrangement.edge in ("hard", "card"):  # the title is beside the picture, which needs no shade
        x, y, width, height = layout.slot
        behind[y : y + height, x : x + width] = canvas[y : y + height, x : x + width]
    return behind, letters


def cut(pixels: Pixels, box: Box) -> Pixels:
    return np.ascontiguousarray(without_alpha(pixels)[box.y : box.y + box.height, box.x : box.x + box.width])
