"""Pick from a video or a folder, draw sheets of the picks, and compare the search with the exhaustive pass."""

from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageDraw
from rich.progress import track

from bestframe_plugin import find_best_frames, read_frames, score_video
from bestframe_plugin.jobs.finding import find_videos

_CELL, _CAPTION, _COLUMNS, _ROWS = (270, 180), 14, 7, 6


@click.command(help=__doc__)
@click.argument("footage", type=click.Path(exists=True, path_type=Path))
@click.argument("sheets", type=click.Path(file_okay=False, path_type=Path))
@click.option("--exhaustive", is_flag=True, help="Also score every frame, which takes five times as long.")
def main(footage: Path, sheets: Path, exhaustive: bool) -> None:
    cells, places, losses = [], [], []
    for path, _ in track(list(find_videos(footage)) if footage.is_dir() else [(footage, None)], "Picking"):
        picks = find_best_frames(path)
        for warning in picks.warnings:
            click.echo(f"{path.name}: {warning}")
        [(number, pixels)] = read_frames(path, [picks[0].frame_index], width=_CELL[0])
        cells.append((f"{path.stem}  {number}", Image.fromarray(pixels)))
        if exhaustive:
            scores = score_video(path).frames.score
            places.append((scores > picks[0].score).mean())
            losses.append(scores.max() - picks[0].score)
    sheets.mkdir(parents=True, exist_ok=True)
    for page, start in enumerate(range(0, len(cells), _COLUMNS * _ROWS), 1):
        _sheet(cells[start : start + _COLUMNS * _ROWS]).save(sheets / f"picks-{page}.png")
    click.echo(f"{len(cells)} clips picked")
    if exhaustive:
        place = np.array(places)
        click.echo(f"top frame: {(place == 0).sum()}; in the top 5%: {(place < 0.05).sum()}")
        click.echo(f"share of frames that score higher: median {np.median(place):.2%}, most {place.max():.2%}")
        click.echo(f"score given up: mean {np.mean(losses):.3f}, most {max(losses):.3f}")


def _sheet(cells: list[tuple[str, Image.Image]]) -> Image.Image:
    sheet = Image.new("RGB", (_COLUMNS * _CELL[0], _ROWS * (_CELL[1] + _CAPTION)), "#333")
    for place, (caption, picture) in enumerate(cells):
        left, top = place % _COLUMNS * _CELL[0], place // _COLUMNS * (_CELL[1] + _CAPTION)
        picture.thumbnail(_CELL)
        sheet.paste(picture, (left, top + _CAPTION))
        ImageDraw.Draw(sheet).text((left, top), caption)
    return sheet


if __name__ == "__main__":
    main()
