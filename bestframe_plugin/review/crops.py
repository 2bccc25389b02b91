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
_FORMAT = 2  # which added `face`


class CropPlace(NamedTuple):
    frame: int
    shape: str
    # For one person's crop, the centre of their face in this frame. Unlike a number, it holds as videos are added.
    face: tuple[int, ...] = ()


class CropKey(NamedTuple):
    video: str
    rater: str
    place: CropPlace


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


def parse_place(fields: object) -> CropPlace:
    """Raises ValueError."""
    match fields:
        case {"frame": int(frame), "shape": str(shape), "face": [int(x), int(y)]}:
            return CropPlace(frame, shape, (x, y))
        case {"frame": int(frame), "shape": str(shape), **rest} if not rest.get("face"):
            return CropPlace(frame, shape)
    raise ValueError("a crop names its frame and shape, and any face by its x and y")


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
            f"{path} cannot be read: {error}. Correct it, or delete it and place the crops again."
        ) from error


def write_crops(path: Path, crops: Mapping[CropKey, PlacedCrop]) -> None:
    """Without a face it is still in format 1, which earlier releases read."""
    entries = []
    for key, crop in sorted(crops.items()):
        entry = {"video": key.video, "rater": key.rater} | key.place._asdict() | crop._asdict()
        entries.append(json.dumps({name: value for name, value in entry.items() if value != ()}))
    version = _FORMAT if any(key.place.face for key in crops) else 1
    lines = ",\n".join(entries)
    write_whole(path, f'{{"format": {version}, "crops": [\n{lines}\n]}}\n'.encode())


def _key(entry: object) -> CropKey:
    match entry:
        case {"video": str(video), "rater": str(rater)}:
            return CropKey(ratings.plain_name(video), ratings.plain_rater(rater), parse_place(entry))
    raise ValueError("a crop names its video and rater")
