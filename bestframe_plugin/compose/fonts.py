"""Choosing a font for each letter of a title: the user's, then Inter, then one of the system's."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import uharfbuzz as hb

from bestframe_plugin.errors import OptionError, SetupError
from bestframe_plugin.outputs.lettering import system_fonts
from bestframe_plugin.outputs.user_file import UserFile

_DISPLAY_SIZE = 32  # on the optical-size axis, where a font has one: its cut for headlines
_EMOJI_SELECTOR = "\ufe0f"
_SILENT = re.compile("[\u200b-\u200f\u2060\ufe00-\ufe0f\U000e0020-\U000e007f]")  # fonts need not list these


class Fonts:
    def __init__(self, own: UserFile | None, weight: int) -> None:
        self._weight = weight
        self._own = [self._font(hb.Blob(own.data))] if own else []
        self._opened: dict[Path, hb.Font] = {}

    def for_cluster(self, cluster: str) -> hb.Font:
        """The font for a letter with its marks. Raises OptionError where there is none, so no empty box is drawn."""
        letters = _SILENT.sub("", cluster)
        fonts = (font for font in self._in_order() if _has_letters(font, letters))
        first = next(fonts, None)
        if first is None:
            name = unicodedata.name(letters[0], "an unknown character").lower()
            raise OptionError(
                f"No font on this machine has the title's {letters!r} ({name}). "
                "Name one that does with --font, or install the Noto fonts."
            )
        if _is_emoji(cluster) and not _is_in_colour(first):
            return next(filter(_is_in_colour, fonts), first)
        return first

    def _in_order(self) -> Iterator[hb.Font]:
        yield from self._own
        yield self._open(_inter())
        yield from map(self._open, sorted(system_fonts(), key=_unlike_a_headline))

    def _open(self, path: Path) -> hb.Font:
        if path not in self._opened:
            try:
                blob = hb.Blob.from_file_path(path)
            except hb.HarfBuzzError:
                blob = hb.Blob(b"")  # which makes a font without letters
            self._opened[path] = self._font(blob)
        return self._opened[path]

    def _font(self, blob: hb.Blob) -> hb.Font:
        font = hb.Font(hb.Face(blob))
        font.set_variations({"wght": self._weight, "opsz": _DISPLAY_SIZE})
        return font


def check_font(file: UserFile) -> None:
    font = hb.Font(hb.Face(hb.Blob(file.data)))
    if not any(_has_letters(font, chr(code)) for code in font.face.unicodes if chr(code).strip()):
        raise OptionError(f"{file.name} is not a font that can be read. Give a .ttf or .otf file.")


@cache
def _inter() -> Path:
    package = find_spec("fontpkg_inter")
    if package is None or package.origin is None:
        raise SetupError("The font for titles is missing. Run `pip install fontpkg-inter`.")
    return Path(package.origin).with_name("files") / "Inter[opsz,wght].ttf"


def _has_letters(font: hb.Font, letters: str) -> bool:
    glyphs = [font.get_nominal_glyph(ord(letter)) for letter in letters]
    if not all(glyphs):
        return False
    if not letters.strip():
        return True
    extents = font.get_glyph_extents(glyphs[0])  # a bitmap font of an old kind lists letters that cannot be drawn
    return bool(extents and extents.width)


def _is_emoji(cluster: str) -> bool:
    is_wide_symbol = unicodedata.category(cluster[0]) == "So" and unicodedata.east_asian_width(cluster[0]) == "W"
    return is_wide_symbol or _EMOJI_SELECTOR in cluster or unicodedata.name(cluster[0], "").startswith("REGIONAL")


def _is_in_colour(font: hb.Font) -> bool:
    return bool(font.face.has_color_png or font.face.has_color_paint or font.face.has_color_layers)


def _unlike_a_headline(path: Path) -> tuple[bool, bool, bool]:
    name = path.stem.lower()
    return bool(re.search("italic|oblique|mono|condensed", name)), "serif" in name, not re.search("bold|bd$", name)
