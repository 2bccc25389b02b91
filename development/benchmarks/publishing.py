"""Make the thumbnails and vertical covers of the publishing audit, and measure their titles' contrast.

CLIPS holds the folders that the audit's rows name. OUT gets each picture, to be looked at. Beside them, `small-*.png`
show them 168 pixels wide, `overview-*.jpg` show each video as a whole, and `pictures.csv` has a row for each verdict.
"""

import csv
from collections import defaultdict
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image

from bestframe_plugin import Pick, save_posters
from bestframe_plugin.compose.colours import contrast, palette_of
from bestframe_plugin.compose.still import Composition, title_layers
from bestframe_plugin.compose.titles import Title
from bestframe_plugin.video.pictures.picture import to_width
from bestframe_plugin.video.source import Video
from development.labelling.draw import draw_sheet, evenly, pictures

_AUDIT = Path(__file__).parents[1] / "data" / "audit-publishing.csv"
_VERDICTS = ("publishable", "text_on_face", "cut", "note")
_SMALL_WIDTH, _SMALL_PER_SHEET = 168, 16
_OVERVIEW_FRAMES = 16


def least_contrast(pick: Pick) -> float:
    """In the saved file: between the letters' usual colour and the worst pixel that lies 3 or 4 pixels from one."""
    composition = pick.composition
    assert isinstance(composition, Composition)
    saved = np.asarray(Image.open(str(pick.path)))
    _, letters = title_layers(saved.copy(), composition.layout, Title.of(composition.design), palette_of(saved))
    distance = cv2.distanceTransform((letters[..., 3] == 0).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    ink = np.median(saved[letters[..., 3] == 255], 0)
    return float(contrast(saved[(distance >= 3) & (distance <= 4)], ink).min())


def draw_small(paths: list[Path], out: Path) -> None:
    """The pictures have one shape."""
    for start in range(0, len(paths), _SMALL_PER_SHEET):
        own = paths[start : start + _SMALL_PER_SHEET]
        tiles = [(path.stem, to_width(np.asarray(Image.open(path)), _SMALL_WIDTH)) for path in own]
        draw_sheet(f"{_SMALL_WIDTH} pixels wide", tiles, out / f"small-{own[0].stem}.png", most_scale=1)


def draw_overview(path: Path, sheet: Path) -> None:
    with Video(path) as video:
        frames = pictures(video, evenly(0, video.info.frame_count, _OVERVIEW_FRAMES))
        heading = f"{path.name}, {video.info.width} x {video.info.height}"
    draw_sheet(heading, [(str(number), pixels) for number, pixels in frames.items()], sheet)


@click.command(help=__doc__)
@click.argument("clips", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--round", "audit_round", type=click.IntRange(1, 4), default=4, help="Which set of 40 videos.")
def main(clips: Path, out: Path, audit_round: int) -> None:
    with _AUDIT.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["round"] == str(audit_round)]
    overviews: dict[str, str] = {}
    by_preset: dict[str, list[Path]] = defaultdict(list)
    contrasts, made = [], []
    for number, row in enumerate(rows):
        video, title = row["video"], row["title"] or None
        path = out / f"{number:02}-{row['preset']}.jpg"
        [pick] = save_posters(clips / video, path, preset=row["preset"], title=title, zoom=row["zoom"] == "1")
        by_preset[row["preset"]].append(path)
        if title:
            contrasts.append(least_contrast(pick))
        if video not in overviews:
            overviews[video] = f"overview-{number:02}.jpg"
            draw_overview(clips / video, out / overviews[video])
        unjudged = row | dict.fromkeys(_VERDICTS, "") | {"frame": pick.frame_index}
        made.append(unjudged | {"picture": path.name, "overview": overviews[video]})
        click.echo(f"{path.name}: frame {pick.frame_index}" + (f", contrast {contrasts[-1]:.1f}" if title else ""))
    for paths in by_preset.values():
        draw_small(paths, out)
    with (out / "pictures.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(made[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(made)
    click.echo(f"The least contrast of {len(contrasts)} titles is {min(contrasts):.1f} to 1.")


if __name__ == "__main__":
    main()
