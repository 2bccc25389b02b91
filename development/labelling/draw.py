"""Laying pictures out on a sheet, and cropping portraits to the head."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from statistics import mode

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from bestframe_plugin import assets
from bestframe_plugin.arrays import Pixels
from bestframe_plugin.features.faces.detect import detect_faces
from bestframe_plugin.features.onnx import OnnxNetwork
from bestframe_plugin.video.pictures.picture import ANALYSIS_SIDE
from bestframe_plugin.video.source import Video

_SHEET_SIZE = (1460, 800)  # the rating model shrinks a picture of over 1.2 megapixels
_CAPTION, _GAP = 20, 5


def draw_sheet(title: str, tiles: Sequence[tuple[str, Pixels]], path: Path, most_scale: float = np.inf) -> None:
    """Captioned pictures in reading order, as large as they fit. Tiles take the commonest shape."""
    height, width = mode(pixels.shape[:2] for _, pixels in tiles)

    def scale(columns: int) -> float:
        rows = -(-len(tiles) // columns)
        return float(min((_SHEET_SIZE[0] / columns - _GAP) / width, (_SHEET_SIZE[1] / rows - _CAPTION) / height))

    columns = max(range(1, len(tiles) + 1), key=scale)
    zoom = min(scale(columns), most_scale)
    size = round(width * zoom), round(height * zoom)
    across, down = size[0] + _GAP, size[1] + _CAPTION
    sheet = Image.new("RGB", (columns * across, -(-len(tiles) // columns) * down + _CAPTION), "#222")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    pen.text((2, 0), title, "cyan", font)
    for place, (caption, pixels) in enumerate(tiles):
        left, top = place % columns * across, place // columns * down + _CAPTION
        pen.text((left + 2, top + 2), caption, "yellow", font)
        sheet.paste(ImageOps.pad(Image.fromarray(pixels), size), (left, top + _CAPTION))
    save_sheet(sheet, path)


def save_sheet(sheet: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(path, quality=92, compress_level=1)  # each format takes the setting that it knows


def evenly(start: int, stop: int, count: int) -> list[int]:
    """The middle frame of each of `count` equal parts."""
    return [start + int((part + 0.5) * (stop - start) / count) for part in range(count)]


def pictures(video: Video, frames: Iterable[int], head_widths: float | None = None) -> dict[int, Pixels]:
    """Whole frames or, given a crop's side in widths of the face, squares that follow the largest face."""
    found = {picture.frame_index: picture.rgb(ANALYSIS_SIDE) for picture in video.read(frames)}
    if head_widths is None:
        return found
    faces = {number: seen[0] for number, rgb in found.items() if (seen := detect_faces(_detector(), rgb))}
    if not faces:
        return found
    side = round(head_widths * float(np.median([face.width for face in faces.values()])))
    crops = {}
    for number, rgb in found.items():
        side = min(side, *rgb.shape[:2])
        centre = faces[min(faces, key=lambda seen: abs(seen - number))].centre
        centre = np.clip(centre, side / 2, np.array(rgb.shape[1::-1]) - side / 2)
        crops[number] = np.asarray(cv2.getRectSubPix(rgb, (side, side), centre.tolist()), np.uint8)
    return crops


@cache
def _detector() -> OnnxNetwork:
    return OnnxNetwork(assets.require_face_models() / assets.DETECTOR)
