"""Draw numbered frames in time order, for a rater to find the peaks of the action.

Each line of standard input asks for one sheet. `VIDEO` gives an overview, and `VIDEO START STOP` that of a stretch.
`VIDEO START STOP LEFT TOP RIGHT BOTTOM` zooms in on the subject, whose box is given in percent of the picture.
A stretch of up to 30 frames shows every one.
"""

import shlex
import sys
from pathlib import Path

import click

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.video.source import Video
from development.labelling.draw import draw_sheet, evenly

_MOST_TILES = 30
_PICTURE_SIDE = 1280
_MOST_ENLARGEMENT = 3
_WHOLE = (0, 0, 100, 100)


@click.command(help=__doc__)
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
def main(out: Path) -> None:
    for line in filter(str.strip, sys.stdin):
        name, *words = shlex.split(line)
        numbers = [int(word) for word in words]
        click.echo(_draw(Path(name), numbers[:2], tuple(numbers[2:]) or _WHOLE, out))


def _draw(path: Path, stretch: list[int], box: tuple[int, ...], out: Path) -> Path:
    with Video(path) as video:
        count = video.info.frame_count
        start, stop = stretch or (0, count)
        start = max(start, 0)
        stop = min(stop, count)
        frames = evenly(start, stop, min(stop - start, _MOST_TILES))
        tiles = [(str(one.frame_index), _zoomed(one.rgb(_PICTURE_SIDE), box)) for one in video.read(frames)]
        title = f"{path.stem}: {count} frames, {float(video.info.rate):.0f} a second"
    sheet = out / f"{path.stem}-{start}-{stop}.jpg"
    draw_sheet(title, tiles, sheet, _MOST_ENLARGEMENT)
    return sheet


def _zoomed(pixels: Pixels, box: tuple[int, ...]) -> Pixels:
    left, top, right, bottom = box
    height, width = pixels.shape[:2]
    return pixels[height * top // 100 : height * bottom // 100, width * left // 100 : width * right // 100]


if __name__ == "__main__":
    main()
