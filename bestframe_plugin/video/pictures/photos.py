"""Still photos, read so that they can be scored like frames."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.video.containers.container import TOO_LARGE, check_size, regular_file
from bestframe_plugin.video.pictures.borders import WHOLE, Window
from bestframe_plugin.video.pictures.picture import fit, without_alpha

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")
_KEPT_SIDE, _KEPT_GREY_SIDE = 1920, 8192  # only the measure of focus looks closer than the first


@dataclass(frozen=True, slots=True, eq=False)
class Photo:
    """An upright RGB array that serves wherever a decoded frame does."""

    pixels: Pixels
    damaged: bool = False
    window: Window = WHOLE
    mixed: bool = False
    grey: Pixels | None = None  # at its own resolution, where `pixels` are a smaller copy

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def memory_bytes(self) -> int:
        return self.pixels.nbytes

    def rgb(self, longest_side: int) -> Pixels:
        return np.asarray(cv2.resize(self.pixels, fit(self.size, longest_side), interpolation=cv2.INTER_AREA))


def _formats_for(path: Path) -> tuple[str, ...]:
    """The library for HEIC is loaded only when a photo may need it."""
    with path.open("rb") as file:
        if file.read(8)[4:] != b"ftyp":
            return _FORMATS
    import pillow_heif

    pillow_heif.register_heif_opener()
    return (*_FORMATS, "HEIF")


def read_photo(path: Path) -> Photo:
    regular_file(path)
    try:
        # Pillow warns about sizes that check_size allows, and about odd metadata.
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_formats_for(path)) as image:
            check_size(*image.size)
            image.draft(None, fit(image.size, _KEPT_GREY_SIDE))
            upright = ImageOps.exif_transpose(image)
    except Image.DecompressionBombError as error:
        raise DecodeError(TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise DecodeError(
            "This is not a JPEG, HEIC, PNG, WebP, TIFF, BMP, GIF or AVIF photo. Export it as one."
        ) from error
    except (OSError, EOFError, RuntimeError, SyntaxError, ValueError) as error:
        raise DecodeError(f"The photo cannot be read: {error}.") from error
    if upright.mode.startswith("I;16"):  # Pillow clips 16-bit grey instead of scaling it
        upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
    whole = without_alpha(np.asarray(upright.convert("RGBA")))
    return Photo(Photo(whole).rgb(_KEPT_SIDE), grey=np.asarray(cv2.cvtColor(whole, cv2.COLOR_RGB2GRAY)))
