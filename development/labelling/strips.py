"""Draw every frame of portraits, numbered and cropped to the face, for a rater to find the blinks and laughs."""

from pathlib import Path

import click

from bestframe_plugin.video.source import Video
from development.labelling.draw import draw_sheet, pictures

_MOST_FRAMES, _SHEET = 240, 60


@click.command(help=__doc__)
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.argument("videos", nargs=-1, type=click.Path(exists=True, path_type=Path))
def main(out: Path, videos: tuple[Path, ...]) -> None:
    for path in videos:
        with Video(path) as video:
            shown = pictures(video, range(min(video.info.frame_count, _MOST_FRAMES)), 1.15)
        tiles = [(str(number), pixels) for number, pixels in shown.items()]
        for start in range(0, len(tiles), _SHEET):
            draw_sheet(path.name, tiles[start : start + _SHEET], out / f"{path.stem}-{start // _SHEET + 1}.png")


if __name__ == "__main__":
    main()
