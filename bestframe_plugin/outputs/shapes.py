"""Shapes and sizes of stills, as people type them."""

import re
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from bestframe_plugin.errors import OptionError
from bestframe_plugin.outputs.presets import PRESETS

MOST_SIDE = 16384
_MOST_CROPS, _MOST_ASPECT = 12, 10
_LEAST_SIDE = 32  # `16x9` is a shape, and `64x64` a size
_LEAST_BYTES = 1000
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30}
_SIDE = r"\s*(\d{1,5}(?:\.\d{1,4})?)\s*"
_CROP = re.compile(f"{_SIDE}([:/x\N{MULTIPLICATION SIGN}]){_SIDE}", re.ASCII | re.IGNORECASE)


class Crop(NamedTuple):
    name: str  # in a file's name. A preset's is its own
    shape: Fraction
    width: int | None = None  # in pixels, where a size was given


def parse_crops(crops: str | Sequence[str] | None) -> tuple[Crop, ...]:
    """From `16:9,1080x1920`, or a list of such texts. Raises OptionError."""
    found: dict[tuple[Fraction, int | None], Crop] = {}
    for part in split_list(crops):
        crop = _parse_crop(part)
        found.setdefault(crop[1:], crop)
    if len(found) > _MOST_CROPS:
        raise OptionError(f"Give at most {_MOST_CROPS} shapes.")
    return tuple({crop.name: crop for crop in found.values()}.values())


def split_list(texts: str | Sequence[str] | None) -> list[str]:
    """The parts of a text with commas, or of several."""
    return [part for text in ([texts] if isinstance(texts, str) else texts or ()) for part in str(text).split(",")]


def preset_crop(name: str) -> Crop:
    width, height = PRESETS[name].size
    return Crop(name, Fraction(width, height), width)


def parse_bytes(size: int | str | None) -> int | None:
    if size is None:
        return None
    found = re.fullmatch(r"(\d{1,12}(?:\.\d{1,6})?) ?(|[kmg]i?)b?", str(size).strip().lower(), re.ASCII)
    if not found or Fraction(found[1]) * _UNITS[found[2]] < _LEAST_BYTES:
        raise OptionError(f"{size!r} is not a size of 1 kB or more, such as 200000, 200k or 2MB.")
    return int(Fraction(found[1]) * _UNITS[found[2]])


def _parse_crop(text: str) -> Crop:
    found = _CROP.fullmatch(text)
    width, height = (Fraction(found[1]), Fraction(found[3])) if found else (Fraction(0), Fraction(0))
    if not found or not height or not Fraction(1, _MOST_ASPECT) <= width / height <= _MOST_ASPECT:
        raise OptionError(
            f"{text!r} is not a shape such as 16:9 or 1280x720, from 1:{_MOST_ASPECT} to {_MOST_ASPECT}:1."
        )
    is_size = found[2] not in ":/" and "." not in text and min(width, height) >= _LEAST_SIDE
    if is_size and max(width, height) > MOST_SIDE:
        raise OptionError(f"{text!r} is too large. A side may have {MOST_SIDE} pixels.")
    return Crop(f"{found[1]}x{found[3]}", width / height, int(width) if is_size else None)
