"""Draw the README's picture: each clip's pick above the frame that ffmpeg's `thumbnail` chooses from the whole clip.

\b
python -m development.labelling.gather development/data/readme/clips.csv CLIPS
python -m development.benchmarks.readme_picture CLIPS
"""

import csv
from pathlib import Path

import click
from PIL import Image, ImageDraw, ImageFont, ImageOps

from bestframe_plugin import find_best_frames, read_frames
from development.labelling.pairs import thumbnail_frame

_ROOT = Path(__file__).parents[2]
_LABELS = ("bestframe", "ffmpeg -vf thumbnail")
_WIDTH, _HEIGHT = 320, 180  # of a tile
_GAP = 4
_LABEL_HEIGHT = 32
_BACKGROUND = "#181818"


@click.command(help=__doc__)
@click.argument("folder", metavar="CLIPS", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    with (_ROOT / "development/data/readme/clips.csv").open(encoding="utf-8", newline="") as file:
        videos = [folder / row["video"] for row in csv.DictReader(file)]
    row_height = _LABEL_HEIGHT + _HEIGHT
    sheet = Image.new("RGB", (len(videos) * (_WIDTH + _GAP) + _GAP, 2 * row_height + _GAP), _BACKGROUND)
    for row, label in enumerate(_LABELS):
        ImageDraw.Draw(sheet).text((2 * _GAP, row * row_height + _GAP), label, "white", ImageFont.load_default(20))
    for column, video in enumerate(videos):
        picks = find_best_frames(video)
        numbers = picks[0].frame_index, thumbnail_frame(video, picks.video.frame_count)
        pictures = dict(read_frames(video, numbers))
        for row, number in enumerate(numbers):
            tile = ImageOps.pad(Image.fromarray(pictures[number]), (_WIDTH, _HEIGHT), Image.Resampling.LANCZOS)
            sheet.paste(tile, (_GAP + column * (_WIDTH + _GAP), row * row_height + _LABEL_HEIGHT))
        click.echo(f"{video.name}: frame {numbers[0]}, and {numbers[1]} by thumbnail")
    sheet.save(_ROOT / "docs/picks.jpg", quality=85, optimize=True)


if __name__ == "__main__":
    main()
