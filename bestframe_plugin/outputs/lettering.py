"""A line of users' text as a picture, in whichever of the system's fonts have its letters."""

import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import cast

from PIL import Image, ImageDraw, ImageFont, features

from bestframe_plugin.errors import one_line

_SIZE = 109  # text is drawn this large and shrunk, since Noto's emoji come in no other size
_APPLE_EMOJI_SIZE = 96
_LINE_HEIGHT, _BASELINE = 1.7, 1.2  # in font sizes, with room for stacked vowel signs
_JOINERS = "\u200c\u200d"
_SILENT = re.compile(f"[{_JOINERS}\ufe00-\ufe0f]")  # they guide shaping, and fonts need not list them
_RIGHT_TO_LEFT = ("R", "AL")

Font = ImageFont.FreeTypeFont
Run = tuple[str, Font]


def lettering(text: str, size: float, width: float, colour: str) -> Image.Image:
    """RGBA, shortened to fit `width`. What no font can draw is spelled in Latin letters."""
    clusters, scale = [_drawable(cluster) for cluster in _clusters(text)], size / _SIZE
    runs = _runs(clusters)
    while sum(map(_length, runs)) * scale > width and len(clusters) > 1:
        clusters.pop()
        runs = [*_runs(clusters), ("...", _own_font())]
    line = Image.new("RGBA", (math.ceil(sum(map(_length, runs)) + _SIZE / 4), round(_LINE_HEIGHT * _SIZE)))
    draw, x = ImageDraw.Draw(line), 0.0
    for letters, font in _in_visual_order(runs):
        draw.text((x, _BASELINE * _SIZE), letters, colour, font, "ls", embedded_color=True)
        x += _length((letters, font))
    return line.resize((math.ceil(line.width * scale), math.ceil(line.height * scale)), Image.Resampling.LANCZOS)


def _length(run: Run) -> float:
    return run[1].getlength(run[0])


def _clusters(text: str) -> list[str]:
    """Each letter with the marks that belong to it, which must come from one font."""
    clusters: list[str] = []
    for letter in unicodedata.normalize("NFC", text):
        kind = unicodedata.category(letter)
        if clusters and (kind.startswith("M") or letter in _JOINERS):
            clusters[-1] += letter
        elif kind != "Cf":  # such as the direction marks that Windows puts around dates
            clusters += " " if kind == "Zs" else one_line(letter) if kind in ("Cc", "Cs") else letter
    return clusters


def _drawable(cluster: str) -> Run:
    if cluster.isascii():
        return cluster, _own_font()
    letters = _SILENT.sub("", cluster)
    # Without FriBiDi, Pillow sets letters one by one from the left, which garbles these scripts.
    needs_shaping = len(letters) > 1 or unicodedata.bidirectional(cluster[0]) in _RIGHT_TO_LEFT
    can_shape = features.check("raqm")
    if (can_shape or not needs_shaping) and (font := _font_for(letters)):
        return cluster if can_shape else letters, font
    from anyascii import anyascii

    unspelled = "'" if _direction(cluster) == "R" else "?"  # alef has no Latin letter
    return anyascii(letters) or unspelled, _own_font()


def _runs(clusters: list[Run]) -> list[Run]:
    """Neighbours that share a font and a direction, joined so that they are shaped together."""
    groups = groupby(clusters, lambda cluster: (cluster[1], _direction(cluster[0])))
    return [("".join(letters for letters, _ in group), font) for (font, _), group in groups]


def _direction(text: str) -> str:
    """R or L, D for a digit, and N for what takes its direction from its neighbours."""
    kind = unicodedata.bidirectional(text[0])
    return "R" if kind in _RIGHT_TO_LEFT else "D" if kind in ("EN", "AN") else "L" if kind == "L" else "N"


def _in_visual_order(runs: list[Run]) -> list[Run]:
    """Pillow orders the letters within a run. A right-to-left phrase's runs are turned round here."""
    directions, ordered = "".join(_direction(letters) for letters, _ in runs), list(runs)
    for phrase in re.finditer("R(N*[RD])*", directions):
        parts = re.finditer("D(N?D)*|.", phrase[0])  # a date or a number still reads from the left
        spans = [range(phrase.start() + part.start(), phrase.start() + part.end()) for part in parts]
        ordered[phrase.start() : phrase.end()] = [runs[place] for span in reversed(spans) for place in span]
    return ordered


@cache
def _own_font() -> Font:
    return cast(Font, ImageFont.load_default(_SIZE))


def _font_for(letters: str) -> Font | None:
    for path in system_fonts():
        if all(ord(letter) in _coverage(path) for letter in letters):
            font = _opened(path)
            if font and font.getmask(letters, "RGBA").getbbox():  # Pillow draws some kinds of colour font blank
                return font
    return None


@cache
def system_fonts() -> list[Path]:
    """Plain sans-serif ones first. LastResort, on macOS, has a box for every letter."""
    from find_system_fonts_filename import FindSystemFontsFilenameException, get_system_fonts_filename

    def preference(path: Path) -> Iterator[object]:
        name = path.stem.lower()
        yield bool(re.search("bold|italic|oblique|light|thin|black|medium|mono|condensed", name))
        yield not re.search("sans|emoji|arial|segoe|helvetica", name)
        yield from (len(name), path)

    try:
        paths = map(Path, get_system_fonts_filename())
    except FindSystemFontsFilenameException:  # a bare container has no fontconfig
        return []
    return sorted((path for path in paths if "LastResort" not in path.name), key=lambda path: tuple(preference(path)))


@cache
def _coverage(path: Path) -> frozenset[int]:
    import uharfbuzz as hb

    with suppress(hb.HarfBuzzError):  # the file cannot be read
        return frozenset(hb.Face(hb.Blob.from_file_path(path)).unicodes)
    return frozenset()


@cache
def _opened(path: Path) -> Font | None:
    for size in (_SIZE, _APPLE_EMOJI_SIZE):
        with suppress(OSError):
            return Font(path, size)
    return None
