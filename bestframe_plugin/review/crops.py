"""The crops that people have placed by hand, in a JSON file beside the ratings."""

import json
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from bestframe_plugin import ratings
from bestframe_plugin.errors import RatingsError
from bestframe_plugin.files import text_of, write_whole
from bestframe_plugin.results import Box

SHAPES = {"16:9": Fraction(16, 9), "1:1": Fraction(1), "4:5": Fraction(4, 5), "9:16": Fraction(9, 16)}
_FORMAT = 1


class CropKey(NamedTuple):
    video: str
    rater: str
    frame: int
    shape: str


class PlacedCrop(NamedTuple):
    box: Box
    size: tuple[int, int]  # of the frame; in a video that has another size now, the box means nothing


def parse_crop(fields: object) -> PlacedCrop:
    """Raises ValueError unless the box has its shape, to a pixel, and lies inside its frame."""
    match fields:
        case {"shape": str(shape), "box": [int(x), int(y), int(w), int(h)], "size": [int(width), int(height)]}:
            is_inside = 0 <= x < x + w <= width and 0 <= y < y + h <= height
            if is_inside and shape in SHAPES and min(abs(w - h * SHAPES[shape]), abs(h - w / SHAPES[shape])) <= 1:
                return PlacedCrop(Box(x, y, w, h), (width, height))
    raise ValueError(f"a crop has a box inside its frame's size, in one of the shapes {', '.join(SHAPES)}")


def read_crops(path: Path) -> dict[CropKey, PlacedCrop]:
    """Raises RatingsError."""
    try:
        match json.loads(text_of(path.read_bytes()) or "null"):
            case {"format": int(version)} if version > _FORMAT:
                raise RatingsError(f"{path} was written by a later bestframe. Upgrade to use it.")
            case {"format": int(), "crops": list(entries)}:
                return {_key(entry): parse_crop(entry) for entry in entries}
        raise ValueError("it has no format and crops")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise RatingsError(
            f"{path} cannot be read: {error}. Mend it, or delete it and place the crops again."
        ) from error


def write_crops(path: Path, crops: Mapping[CropKey, PlacedCrop]) -> None:
    lines = ",\n".join(json.dumps(key._asdict() | crop._asdict()) for key, crop in sorted(crops.items()))
    write_whole(path, f'{{"format": {_FORMAT}, "crops": [\n{lines}\n]}}\n'.encode())


def _key(entry: object) -> CropKey:
    match entry:
        case {"video": str(video), "rater": str(rater), "frame": int(frame), "shape": str(shape)}:
            return CropKey(ratings.plain_name(video), ratings.plain_rater(rater), frame, shape)
    raise ValueError("a crop names its video, rater, frame and shape")
