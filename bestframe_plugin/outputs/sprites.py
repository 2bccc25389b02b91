"""Sprite sheets for a seek bar, and the WebVTT file that says which tile stands for which time."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Self
from urllib.parse import quote

import numpy as np

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.errors import OptionError
from bestframe_plugin.files import fit_name
from bestframe_plugin.outputs.markers.vtt import clock
from bestframe_plugin.results import VideoInfo
from bestframe_plugin.video.pictures.picture import fit, without_alpha

_SIDE, _GRID, _EVERY_SECONDS = 320, 10, 10  # Jellyfin's defaults
_SHORT_EVERY_SECONDS, _MOST_SHORT_TILES = (1, 2, 5), 60
_SHORTEST_TAIL_SECONDS = Fraction(1, 4)  # that gets a tile; sound usually ends a moment after its picture
_WEB_SHEET_SIDE = 4096  # which any phone decodes at full size
_MOST_TILES, _MOST_SHEET_PIXELS, _MOST_SHEET_SIDE = 50_000, 200 * 10**6, 65_000


@dataclass(frozen=True, slots=True)
class Layout:
    """Tile `n` stands for the time from `n * every_seconds`. Tiles fill each sheet row by row."""

    duration_seconds: Fraction
    tiled_seconds: Fraction  # the last tile stands for any rest too
    every_seconds: Fraction
    tile_width: int
    tile_height: int
    columns: int
    rows: int
    is_trickplay: bool

    @classmethod
    def of(cls, video: VideoInfo, every_seconds: Fraction | None, width: int | None, is_trickplay: bool) -> Self:
        duration = video.playing_seconds
        pictured = max(duration - _SHORTEST_TAIL_SECONDS, video.lead_seconds + video.duration_seconds)
        if is_trickplay:  # Jellyfin looks for the folder of this very width
            width, usual = max(min(width or _SIDE, video.width) // 2 * 2, 2), _EVERY_SECONDS
        else:
            width = width or fit((video.width, video.height), _SIDE)[0]
            usual = next((one for one in _SHORT_EVERY_SECONDS if pictured <= one * _MOST_SHORT_TILES), _EVERY_SECONDS)
        height = max(1, round(width * video.height / video.width))
        columns, rows = (
            _GRID if is_trickplay else min(max(_WEB_SHEET_SIDE // side, 1), _GRID) for side in (width, height)
        )
        layout = cls(duration, pictured, every_seconds or Fraction(usual), width, height, columns, rows, is_trickplay)
        if layout.tile_count > _MOST_TILES:
            raise OptionError(
                f"That makes {layout.tile_count:,} tiles, and {_MOST_TILES:,} is the most. Raise --every."
            )
        if columns * width * rows * height > _MOST_SHEET_PIXELS or rows * height > _MOST_SHEET_SIDE:
            raise OptionError("The sheets would be too large. Ask for a smaller width.")
        return layout

    @property
    def tile_count(self) -> int:
        """A rest under a millisecond gets no tile, since WebVTT could not give it a cue."""
        return max(math.ceil((self.tiled_seconds - Fraction(1, 1000)) / self.every_seconds), 1)

    @property
    def sheets(self) -> list[range]:
        """The tiles of each."""
        tiles, step = range(self.tile_count), self.columns * self.rows
        return [tiles[start : start + step] for start in tiles[::step]]

    def sheet_path(self, stem: str, number: int) -> Path:
        """From the outputs' folder."""
        if self.is_trickplay:
            return Path(fit_name(f"{stem}.trickplay"), f"{self.tile_width} - {_GRID}x{_GRID}", f"{number}.jpg")
        return Path(fit_name(f"{stem}-sprites-{number}.jpg"))

    def corner(self, tile: int) -> tuple[int, int]:
        """Its x and y in its sheet."""
        row, column = divmod(tile % (self.columns * self.rows), self.columns)
        return column * self.tile_width, row * self.tile_height


def draw_sheet(layout: Layout, tiles: Sequence[Pixels | None]) -> Pixels:
    """Jellyfin takes a tenth of a sheet's height for a tile's, so its last sheet is as large as the others."""
    count = layout.columns * layout.rows if layout.is_trickplay else len(tiles)
    rows, columns = math.ceil(count / layout.columns), min(count, layout.columns)
    sheet = np.zeros((rows * layout.tile_height, columns * layout.tile_width, 3), np.uint8)
    for number, pixels in enumerate(tiles):
        if pixels is not None:
            x, y = layout.corner(number)
            sheet[y : y + layout.tile_height, x : x + layout.tile_width] = without_alpha(pixels)
    return sheet


def render_vtt(layout: Layout, sheet_names: Iterable[str]) -> str:
    """Each name becomes an address relative to the file itself."""
    cues = ["WEBVTT\n"]
    for name, tiles in zip(sheet_names, layout.sheets, strict=True):
        address = quote(os.fsencode(name), safe="")
        for tile in tiles:
            start = tile * layout.every_seconds
            end = start + layout.every_seconds if tile + 1 < layout.tile_count else layout.duration_seconds
            box = ",".join(map(str, (*layout.corner(tile), layout.tile_width, layout.tile_height)))
            cues.append(f"{clock(math.ceil(1000 * start))} --> {clock(math.ceil(1000 * end))}\n{address}#xywh={box}\n")
    return "\n".join(cues)
