"""A contact sheet: the picks in order of time, each with its rank, timecode and reasons."""

import math
from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.outputs.lettering import lettering
from bestframe_plugin.results import Picks
from bestframe_plugin.video.pictures.picture import without_alpha

BACKGROUND, _TEXT, FAINT, ACCENT = "#17191d", "#f2f3f5", "#a3a9b3", "#59d98e"
_SHEET_ASPECT = 1.6  # which the number of columns aims at
_TILE_EMS, _SHEET_EMS, _LEAST_FONT_SIZE = 26, 70, 11  # the least widths, in font sizes


class Sheet:
    def __init__(self, picks: Picks, width: int, columns: int | None) -> None:
        video, self._picks, self._width = picks.video, picks, width
        balanced = math.ceil(math.sqrt(len(picks) * _SHEET_ASPECT * video.height / video.width))
        self._columns = min(columns or math.ceil(len(picks) / math.ceil(len(picks) / balanced)), len(picks))
        self._gap = max(width // (16 + 20 * self._columns), 2)
        self.tile_width = max((width - self._gap) // self._columns - self._gap, 1)
        self._tile_height = max(round(self.tile_width * video.height / video.width), 1)
        self._text = min(
            max(self.tile_width // _TILE_EMS, _LEAST_FONT_SIZE), max(width // _SHEET_EMS, _LEAST_FONT_SIZE)
        )

    @property
    def size(self) -> tuple[int, int]:
        return self._width, self._corner(math.ceil(len(self._picks) / self._columns) * self._columns)[1]

    def draw(self, pictures: Iterable[tuple[int, Pixels]]) -> Pixels:
        """From each pick's frame number and its picture, `tile_width` wide."""
        canvas, video, text = Image.new("RGB", self.size, BACKGROUND), self._picks.video, self._text
        draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(text)
        minutes, seconds = divmod(round(video.duration_seconds), 60)
        facts = f"{video.width} x {video.height}   {float(video.rate):.5g} fps   {minutes}:{seconds:02}"
        room = self._width - 3 * self._gap - font.getlength(facts)
        title = lettering(video.path.name, text * 1.4, room, _TEXT)
        canvas.paste(title, (self._gap, self._gap + text - title.height // 2), title)
        draw.text((self._width - self._gap, self._gap + text), facts, FAINT, font, "rm")
        in_time = sorted(self._picks, key=lambda pick: pick.frame_index)
        places = {pick.frame_index: place for place, pick in enumerate(in_time)}
        for number, pixels in pictures:
            pick, (x, y) = in_time[places[number]], self._corner(places[number])
            canvas.paste(Image.fromarray(without_alpha(pixels)).resize((self.tile_width, self._tile_height)), (x, y))
            y += self._tile_height + text // 2
            draw.text((x, y), pick.timecode, _TEXT, font)
            draw.text((x + self.tile_width, y), f"#{pick.rank}", ACCENT if pick.rank == 1 else _TEXT, font, "ra")
            draw.text((x, y + 1.35 * text), _fitted(", ".join(pick.reasons), font, self.tile_width), FAINT, font)
        return np.asarray(canvas)

    def _corner(self, place: int) -> tuple[int, int]:
        row, column = divmod(place, self._columns)
        top = 2 * (self._gap + self._text) + row * (self._tile_height + 3 * self._text + self._gap)
        return self._gap + column * (self.tile_width + self._gap), top


def _fitted(text: str, font: ImageFont.FreeTypeFont | ImageFont.ImageFont, width: float) -> str:
    """Shortened by whole reasons while there are several, and then by letters."""
    while font.getlength(text) > width and ", " in text:
        text = text.rpartition(", ")[0]
    while font.getlength(text) > width and len(text) > 4:
        text = text[:-4] + "..."
    return text
