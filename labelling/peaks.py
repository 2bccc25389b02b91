"""Draw numbered frames in time order, for a rater to find the peak of the action, and again to narrow it down."""

from pathlib import Path

import click

from bestframe_plugin.video.source import Video
from labelling.draw import draw_sheet, evenly, pictures

_FRAMES = 30


@click.command(help=__doc__)
@click.argument("video", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("sheet", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--start", default=0, help="The first frame.")
@click.option("--stop", type=int, help="The frame after the last.")
def main(video: Path, sheet: Path, start: int, stop: int | None) -> None:
    with Video(video) as opened:
        count = opened.info.frame_count
        shown = pictures(opened, evenly(start, min(stop or count, count), _FRAMES))
        title = f"{sheet.stem}: {float(opened.info.rate):.0f} frames a second"
    draw_sheet(title, [(str(number), pixels) for number, pixels in shown.items()], sheet, 1)


if __name__ == "__main__":
    main()
