"""Draw the sheets on which a long video's frames are rated. `sheets collect` reads the answers."""

import json
import string
import zlib
from pathlib import Path
from statistics import mode

import click
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from bestframe_plugin.arrays import Ints
from bestframe_plugin.video.source import Video
from development.labelling.draw import pictures, save_sheet

_FRAMES, _TILES = 48, 16  # a video and a sheet
_SHEET_PIXELS = 1_190_000  # the rating model shrinks a larger picture
_END_SECONDS = 1.5  # from each end to the outermost frame, which falls in the intro or the credits
_GAP = 4


@click.command(help=__doc__)
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.argument("path", metavar="VIDEO", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("picks", nargs=-1, type=click.IntRange(0))
def main(out: Path, path: Path, picks: tuple[int, ...]) -> None:
    name = f"{path.parent.name}/{path.name}"
    seed = zlib.crc32(name.encode())
    with Video(path) as video:
        margin, count = round(_END_SECONDS * video.info.rate), video.info.frame_count
        keyframes = video.keyframes if picks else np.empty(0, int)  # frames for evaluation stay evenly spread
        shown = pictures(video, [*picks, *spread(margin, count - 1 - margin, picks, keyframes)])
    order = np.random.default_rng(seed).permutation(list(shown)).tolist()
    (out / "key").mkdir(parents=True, exist_ok=True)
    for part, start in enumerate(range(0, len(order), _TILES), 1):
        sheet, frames = f"{seed:08x}-{part}", dict(zip(string.ascii_uppercase[:_TILES], order[start:], strict=False))
        save_sheet(_sheet({tile: shown[frame] for tile, frame in frames.items()}), out / f"{sheet}.png")
        (out / "key" / sheet).write_text(json.dumps({"video": name, "frames": frames}), encoding="utf-8")


def spread(first: int, last: int, picks: tuple[int, ...], keyframes: Ints) -> list[int]:
    """The frames that fill the sheets beside the picks. An inner one gives way to a keyframe close by, for speed."""
    evenly, step = np.linspace(first, last, _FRAMES - len(picks), retstep=True)
    frames: list[int] = []
    for frame in evenly.round().astype(int).tolist():
        near = keyframes[abs(keyframes - frame) < step / 3].tolist() if first < frame < last else []
        choices = [*sorted(near, key=lambda key: abs(key - frame)), frame, frame + 1]
        frames.append(next(choice for choice in choices if choice not in picks))
    return frames


def _sheet(tiles: dict[str, Ints]) -> Image.Image:
    """Letters go over the corners, so that the pictures get all the pixels."""
    height, width = mode(pixels.shape[:2] for pixels in tiles.values())
    columns = 4 if width >= height else 8
    zoom = (_SHEET_PIXELS / _TILES / width / height) ** 0.5
    across, down = int(width * zoom), int(height * zoom)
    sheet = Image.new("RGB", (columns * across, _TILES // columns * down), "#555")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    for place, (letter, pixels) in enumerate(tiles.items()):
        corner = place % columns * across, place // columns * down
        sheet.paste(ImageOps.pad(Image.fromarray(pixels), (across - _GAP, down - _GAP)), corner)
        pen.text(corner, letter, "yellow", font, stroke_width=2, stroke_fill="black")
    return sheet


if __name__ == "__main__":
    main()
