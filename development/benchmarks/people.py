"""Draw what `--person` picks for the most seen people of each video, to be judged by eye, or time it on a folder.

Each row of a sheet has the person's face from `bestframe people`, and then the picks, cut square around their focus.

The figure in docs/people.md is of these clips. From sealed: chocolate_advert_jeep, extended_family_outside_house,
three_friends_on_white_sofa and two_men_chatting_in_studio. From training-long: korean_drama_ticker,
period_film_scenes, stage_show_duet, superhero_film_scene, talent_show_audition and thriller_scenes.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageDraw

from bestframe_plugin import Pick, find_best_frames, find_people, read_frames
from bestframe_plugin.arrays import Pixels

_PEOPLE, _PICKS, _SIDE, _ROWS = 3, 5, 150, 8
_AROUND_FOCUS = 0.6  # of the picture's shorter side


def tile(pixels: Pixels, label: str, centre: tuple[float, float], side: float) -> Pixels:
    left, top = (round(value - side / 2) for value in centre)
    image = Image.fromarray(pixels).crop((left, top, left + round(side), top + round(side))).resize((_SIDE, _SIDE))
    pen = ImageDraw.Draw(image)
    pen.text((2, 2), label, "yellow", stroke_width=1, stroke_fill="black")
    pen.circle((_SIDE / 2, _SIDE / 2), 1.5, "red")
    return np.asarray(image)


def pick_tile(pixels: Pixels, pick: Pick) -> Pixels:
    x, y = np.multiply(pick.focus or (0.5, 0.5), pixels.shape[1::-1])
    return tile(pixels, str(pick.frame_index), (x, y), _AROUND_FOCUS * min(pixels.shape[:2]))


def processor_seconds(*arguments: str | Path) -> float:
    """Of one command with an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "bestframe_plugin", *arguments, "-o", f"{folder}/out/", "--json"]
        done = subprocess.run(command, env=os.environ | {"BESTFRAME_CACHE": folder}, capture_output=True, check=False)
        if not any(json.loads(line).get("picks") for line in done.stdout.splitlines()):
            raise click.ClickException(done.stderr.decode())
        return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - began)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("videos", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def sheets(folder: Path, videos: tuple[Path, ...]) -> None:
    rows = []
    for video in videos:
        for seen in find_people(video).people[:_PEOPLE]:
            picks, (x, y, side, _) = find_best_frames(video, _PICKS, person=seen.number), seen.face.box
            numbers = [pick.frame_index for pick in picks]
            frames = dict(read_frames(video, [seen.face.frame_index, *numbers]))
            label = f"{seen.number} {video.stem}"
            row = [tile(frames[seen.face.frame_index], label, (x + side / 2, y + side / 2), side)]
            row += [pick_tile(frames[pick.frame_index], pick) for pick in picks]
            rows.append(np.pad(np.hstack(row), ((0, 0), (0, _SIDE * (_PICKS - len(picks))), (0, 0))))
            click.echo(f"{video.name}, person {seen.number}: {numbers}")
    folder.mkdir(parents=True, exist_ok=True)
    for start in range(0, len(rows), _ROWS):
        Image.fromarray(np.vstack(rows[start : start + _ROWS])).save(folder / f"{start // _ROWS}.png")


@main.command()
@click.argument("videos", type=click.Path(exists=True, path_type=Path))
@click.option("--rounds", default=2, show_default=True)
def time(videos: Path, rounds: int) -> None:
    runs = [[processor_seconds("pick", videos, *more) for more in ((), ("--person", "1"))] for _ in range(rounds)]
    plain, personal = np.min(runs, 0)
    click.echo(f"pick: {plain:.1f} s. With --person 1: {personal:.1f} s, which is {personal / plain:.2f} times that")


if __name__ == "__main__":
    main()
