"""What the options for a finished picture take. Fonts and pictures are loaded only where one is given."""

import unicodedata
from collections.abc import Callable
from typing import Any, get_args

from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs.options import Kind, choice, file
from bestframe_plugin.outputs.presets import PRESETS, Fit, StyleName
from bestframe_plugin.outputs.shapes import Crop, parse_crops, preset_crop, split_list
from bestframe_plugin.outputs.user_file import UserFile

_LONGEST_TITLE = 200
_SITE = choice(*PRESETS)


def _is_read(given: Any) -> bool:
    return isinstance(given, tuple) and all(isinstance(crop, Crop) for crop in given)


def _read_crops(given: Any) -> tuple[Crop, ...]:
    return tuple(given) if _is_read(given) else parse_crops(given)


def _read_sizes(given: Any) -> tuple[Crop, ...]:
    sizes = _read_crops(given)
    for shape in (size for size in sizes if not size.width):
        raise OptionError(f"{shape.name.replace('x', ':')} is a shape. Give pixels, such as 1280x720, or use --crop.")
    return sizes


def _read_presets(given: Any) -> tuple[Crop, ...]:
    if _is_read(given):
        return tuple(given)
    return tuple(preset_crop(_SITE.check(name.strip())) for name in split_list(given))


def _read_title(title: Any) -> str:
    if not isinstance(title, str) or not any(unicodedata.category(letter)[0] in "LNPS" for letter in title):
        raise OptionError("A title is some text, such as 'Our trip' or '{name}'.")
    if len(title) > _LONGEST_TITLE:
        raise OptionError(f"The title is too long. It may have {_LONGEST_TITLE} characters, and fewer will be legible.")
    for letter in title:
        if unicodedata.category(letter) in ("Cc", "Cs") and letter not in "\r\n\t":
            raise OptionError(f"The title holds {letter!a}, which is not text.")
    return title


def _user_file(check: Callable[[UserFile], None]) -> Kind:
    """`check` raises OptionError for a file of the wrong kind."""

    def read(given: Any) -> UserFile:
        if isinstance(given, UserFile):
            return given
        user_file = UserFile.read(given)
        check(user_file)
        return user_file

    return file(read)


def _check_font(font: UserFile) -> None:
    from bestframe_plugin.compose.fonts import check_font

    check_font(font)


def _check_logo(logo: UserFile) -> None:
    from bestframe_plugin.compose.logos import read_logo

    read_logo(logo)


def _read_background(given: Any) -> str:
    from PIL import ImageColor

    text = str(given).lower()
    try:
        return text if text == "blur" else "#{:02x}{:02x}{:02x}".format(*ImageColor.getrgb(text)[:3])
    except ValueError:
        raise OptionError(f"{given!r} is not blur, or a colour such as black or '#1a2b3c'.") from None


CROPS = Kind(_read_crops, "SHAPE,...", repeats=True)
SIZES = Kind(_read_sizes, "WIDTHxHEIGHT", repeats=True)
SITES = Kind(_read_presets, _SITE.metavar, repeats=True)
FIT = choice(*get_args(Fit))
BACKGROUND = Kind(_read_background, "blur|COLOUR")
TITLE = Kind(_read_title, "TEXT")
STYLE = choice(*get_args(StyleName))
FONT = _user_file(_check_font)
LOGO = _user_file(_check_logo)
