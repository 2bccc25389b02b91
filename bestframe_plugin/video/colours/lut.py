"""A colour look-up table from a `.cube` file, as Adobe and DaVinci Resolve each define it."""

import hashlib
import os
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Pixels
from bestframe_plugin.errors import OptionError
from bestframe_plugin.files import text_of
from bestframe_plugin.video.colours.colour import VIDEO_BLACK, VIDEO_SPAN, in_strips

_MOST_BYTES = 100 << 20
_MOST_POINTS = {"1D": 65536, "3D": 129}  # along an axis. Editors write up to 65 in 3D
_NUMBER_COUNTS = {
    "LUT_1D_SIZE": 1,
    "LUT_3D_SIZE": 1,
    "LUT_1D_INPUT_RANGE": 2,
    "LUT_3D_INPUT_RANGE": 2,
    "DOMAIN_MIN": 3,
    "DOMAIN_MAX": 3,
    "LUT_IN_VIDEO_RANGE": 0,
    "LUT_OUT_VIDEO_RANGE": 0,
}
_LARGEST_NUMBER = 1e30  # so that sums of them fit in 32 bits
_LARGEST_USUAL_OUTPUT = 16  # a table that mostly lies above this holds integer codes

Header = dict[str, list[float]]


class _Table(NamedTuple):
    rows: Floats  # (N, 3); in a 3D table red changes fastest
    points: int  # along each axis
    low: Floats  # (3,) the input of the first point, and then of the last
    high: Floats

    def positions(self, inputs: Floats) -> Floats:
        """Where (N, 3) inputs lie along the axes, counted in points."""
        return np.asarray(np.clip((inputs - self.low) / (self.high - self.low), 0, 1) * (self.points - 1))


class Lut:
    """Curves, a cube, or curves and then a cube. As text it is a hash of its numbers, whatever its file is called."""

    def __init__(self, header: Header, curves: _Table | None, cube: _Table | None) -> None:
        self._curves, self._cube = curves, cube
        self._takes_video_range = "LUT_IN_VIDEO_RANGE" in header
        self._gives_video_range = "LUT_OUT_VIDEO_RANGE" in header
        digest = hashlib.sha256(repr(sorted(header.items())).encode())
        for table in filter(None, (curves, cube)):
            digest.update(table.rows.tobytes())
        self._digest = digest.hexdigest()[:16]

    def __repr__(self) -> str:
        return f"Lut({self._digest})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lut) and other._digest == self._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def to_sdr(self, signal: Ints, full_range: bool) -> Pixels:
        """(H, W, 3) uint16 R'G'B' to uint8. As in an editor, a LUT gets the levels that the file's range tag gives."""
        return in_strips(self._strip_to_sdr, signal)

    def _strip_to_sdr(self, signal: Ints) -> Pixels:
        red, green, blue = (self._by_code[channel].take(signal[..., channel]) for channel in range(3))
        values = _interpolate(self._cube, red, green, blue) if self._cube else np.dstack([red, green, blue])
        if self._gives_video_range:
            values = (values - VIDEO_BLACK) / VIDEO_SPAN
        return np.asarray(np.clip(values, 0, 1) * 255 + 0.5).astype(np.uint8)

    @cached_property
    def _by_code(self) -> Floats:
        """(3, 65536): for each channel and 16-bit code, the position in the cube, or without one the output."""
        values: Floats = np.linspace((0, 0, 0), (1, 1, 1), 65536)
        if self._takes_video_range:
            values = VIDEO_BLACK + VIDEO_SPAN * values
        if curves := self._curves:
            channels = zip(curves.positions(values).T, curves.rows.T, strict=True)
            values = np.column_stack([np.interp(at, np.arange(curves.points), outputs) for at, outputs in channels])
        if self._cube:
            values = self._cube.positions(values)
        return np.ascontiguousarray(values.T, np.float32)


LutChoice = Lut | Literal["none"] | None
"""The user's table; `none`, which leaves log footage as it was recorded; or None, which follows the file's tags."""

LutInput = str | os.PathLike[str] | None


def load_lut(given: LutInput) -> LutChoice:
    """From the value of `--lut`. Raises OptionError."""
    if given is None:
        return None
    if isinstance(given, str) and given.lower() == "none":
        return "none"
    path = Path(given)
    try:
        if not path.is_file():
            raise OptionError(f"There is no file {path}. Give a .cube file as the LUT, or `none`.")
        if path.stat().st_size > _MOST_BYTES or (text := text_of(path.read_bytes())) is None:
            raise ValueError("It is not a .cube file of up to 100 MB")
        return _parse(text)
    except OSError as error:
        raise OptionError(f"The LUT {path} cannot be read: {error.strerror}.") from error
    except ValueError as error:
        if isinstance(error, OptionError):
            raise
        raise OptionError(f"The LUT {path} cannot be used. {error}.") from error


def _interpolate(cube: _Table, red: Floats, green: Floats, blue: Floats) -> Floats:
    """Trilinear. The cube's planes of equal blue lie one below the other in an image, which OpenCV samples."""
    planes = cube.rows.reshape(cube.points**2, cube.points, 3)
    plane = np.minimum(np.floor(blue), cube.points - 2)
    row = plane * cube.points + green
    lower = cv2.remap(planes, red, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    upper = cv2.remap(planes, red, row + cube.points, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(lower + (upper - lower) * (blue - plane)[..., None])


def _parse(text: str) -> Lut:
    """Raises ValueError with a sentence for the user."""
    header: Header = {}
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        words = line.partition("#")[0].split()
        keyword = words[0].upper() if words else ""
        if keyword in header:
            raise ValueError(f"Line {number} gives {keyword} a second time")
        if keyword in _NUMBER_COUNTS:
            header[keyword] = _numbers(words[1:], _NUMBER_COUNTS[keyword], number)
        elif words and keyword != "TITLE":
            rows.append(_numbers(words, 3, number))
    curve_points, cube_points = _points(header, "1D"), _points(header, "3D")
    if not (expected := curve_points + cube_points**3):
        raise ValueError("It has no LUT_3D_SIZE or LUT_1D_SIZE. Export it as a .cube file")
    if len(rows) != expected:
        raise ValueError(f"Its size calls for {expected:,} rows of numbers, and it has {len(rows):,}")
    table = np.array(rows, np.float32)
    curves = _table(header, "1D", table[:curve_points]) if curve_points else None
    cube = _table(header, "3D", table[curve_points:]) if cube_points else None
    if np.median(table[curve_points:] if cube else table) > _LARGEST_USUAL_OUTPUT:
        raise ValueError("Its outputs run far above 1, which is white. Export it with values from 0 to 1")
    return Lut(header, curves, cube)


def _numbers(words: list[str], count: int, line_number: int) -> list[float]:
    try:
        numbers = [float(word) for word in words]
        if len(numbers) == count and all(abs(number) < _LARGEST_NUMBER for number in numbers):
            return numbers
    except ValueError:
        pass
    found = " ".join(words)[:60]
    raise ValueError(f"Line {line_number} has {found!r} in place of {count} numbers, such as 0.5, between spaces")


def _points(header: Header, kind: str) -> int:
    """0 where the file has no table of this kind."""
    if (keyword := f"LUT_{kind}_SIZE") not in header:
        return 0
    [points] = header[keyword]
    if not (points.is_integer() and 2 <= points <= _MOST_POINTS[kind]):
        raise ValueError(f"{keyword} is {points:g}, and must be from 2 to {_MOST_POINTS[kind]}")
    return int(points)


def _table(header: Header, kind: str, rows: Floats) -> _Table:
    """Adobe's DOMAIN is that of the file's input, and so of its first table. Resolve gives each table a range."""
    is_first = kind == "1D" or "LUT_1D_SIZE" not in header
    stated = header if is_first else {}
    low, high = header.get(f"LUT_{kind}_INPUT_RANGE", (0, 1))
    lows, highs = np.array(stated.get("DOMAIN_MIN", [low] * 3)), np.array(stated.get("DOMAIN_MAX", [high] * 3))
    if not (lows < highs).all():
        raise ValueError("Its range of inputs does not end above its start")
    return _Table(rows, _points(header, kind), lows, highs)
