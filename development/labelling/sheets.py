"""Draw sheets for a rater, and turn the answers into a ratings file. See ../data/README.md."""

import csv
import json
import re
import string
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import click
import numpy as np

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.video.source import Video
from development.labelling.draw import draw_sheet, evenly, pictures

_RANKED_FRAMES = 19
_KEEP_FRAMES = 12
_PEAK_OFFSETS_SECONDS = (-0.6, -0.3, -0.13, 0, 0.13, 0.3, 0.6)
_DENSE_RATE, _DENSE_FRAMES, _DENSE_SHEET = 10, 72, 24  # a second, a clip and a sheet
_FOLDER = click.Path(file_okay=False, path_type=Path)

Sheet = tuple[str, dict[str, int], dict[int, Pixels]]  # a rater or part, each tile's frame, and the pictures


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("task", type=click.Choice(["keep", "rank", "dense"]))
@click.argument("out", type=_FOLDER)
@click.argument("videos", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--passes", default=3, help="How many shuffles of a `rank` sheet to draw.")
@click.option("--peaks", type=click.File(encoding="utf-8"), help="A peaks.csv: `keep` crowds its frames around these.")
def draw(task: str, out: Path, videos: tuple[Path, ...], passes: int, peaks: TextIO | None) -> None:
    """Sheets go in OUT under names that tell nothing, and which tile is which frame in OUT/key."""
    (out / "key").mkdir(parents=True, exist_ok=True)
    peak_of = {row["video"]: int(row["frame"]) for row in csv.DictReader(peaks or [])}
    for path in videos:
        name = f"{path.parent.name}/{path.name}"
        seed = zlib.crc32(name.encode())
        with Video(path) as video:
            sheets = {
                "keep": keep_sheets(video, peak_of.get(name), seed),
                "rank": _ranked(video, path.parent.name == "portrait", passes, seed),
                "dense": _dense(video),
            }[task]
            for part, frames, shown in sheets:
                sheet = f"{seed:08x}-{part}"
                tiles = [(tile, shown[frame]) for tile, frame in frames.items()]
                draw_sheet(sheet, tiles, out / f"{sheet}.png", 1 if task == "keep" else np.inf)
                (out / "key" / sheet).write_text(json.dumps({"video": name, "frames": frames}), encoding="utf-8")


@main.command()
@click.argument("sheets", type=_FOLDER)
@click.argument("answers", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--five-point", is_flag=True, help="The answers run from 1 to 5: write them as half steps from 1 to 3.")
def collect(sheets: Path, answers: tuple[Path, ...], five_point: bool) -> None:
    """Print the ratings. An answer file is named RATER.ANYTHING, and has lines such as `SHEET A3 B1 ...`."""
    rows: dict[tuple[str, int, str], str] = {}
    for path in answers:
        for line in filter(str.strip, path.read_text(encoding="utf-8").splitlines()):
            sheet, _, rest = line.strip().partition(" ")
            key = json.loads((sheets / "key" / sheet).read_bytes())
            given = dict(re.findall(r"\b([A-Z])(\d)\b", rest))
            if given.keys() != key["frames"].keys():
                raise click.ClickException(f"{path}: the answer for {sheet} does not rate each tile.")
            rows |= {
                (
                    key["video"],
                    key["frames"][tile],
                    path.name.split(".")[0],
                ): f"{(int(given[tile]) + five_point) / (1 + five_point):g}"
                for tile in given
            }
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows([("video", "frame", "rater", "rating"), *((*row, rows[row]) for row in sorted(rows))])


def keep_sheets(video: Video, peak: int | None, seed: int) -> Iterator[Sheet]:
    """Whole frames in a random order: some close around the peak, if there is one, and the rest evenly spaced."""
    count = video.info.frame_count
    near = [] if peak is None else [peak + round(offset * float(video.info.rate)) for offset in _PEAK_OFFSETS_SECONDS]
    near = [frame for frame in near if 0 <= frame < count]
    shown = pictures(video, [*near, *evenly(0, count, _KEEP_FRAMES - len(near))])
    order = np.random.default_rng(seed).permutation(list(shown)).tolist()
    yield "keep", dict(zip(string.ascii_uppercase, order, strict=False)), shown


def _ranked(video: Video, is_portrait: bool, passes: int, seed: int) -> Iterator[Sheet]:
    """Evenly spaced frames, as in Ren et al., in a new order for each pass."""
    shown = pictures(video, evenly(0, video.info.frame_count, _RANKED_FRAMES), 2.2 if is_portrait else None)
    random = np.random.default_rng(seed)
    for rater in string.ascii_lowercase[:passes]:
        yield rater, dict(zip(string.ascii_uppercase, random.permutation(list(shown)).tolist(), strict=False)), shown


def _dense(video: Video) -> Iterator[Sheet]:
    """Every second or third frame from the start, in order, as in Fiss et al."""
    step = int(np.clip(round(video.info.rate / _DENSE_RATE), 2, 3))
    shown = pictures(video, range(0, video.info.frame_count, step)[:_DENSE_FRAMES], 1.7)
    for part, frames in enumerate(np.array_split(list(shown), -(-len(shown) // _DENSE_SHEET)), 1):
        yield str(part), dict(zip(string.ascii_uppercase, frames.tolist(), strict=False)), shown


if __name__ == "__main__":
    main()
