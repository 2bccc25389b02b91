"""Blind audits of the stills that `pick --json` wrote: which are poor, badly cropped, or near-repeats."""

import csv
import json
import re
import string
import sys
from collections import defaultdict
from pathlib import Path

import click
import numpy as np
from PIL import Image
from scipy.stats import binomtest

from bestframe_plugin.search import sampling
from bestframe_plugin.video.source import Video
from development.labelling.draw import draw_sheet, pictures

_OVERVIEW_FRAMES = 16
_PATH = click.Path(path_type=Path)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("out", type=_PATH)
@click.argument("results", metavar="PICKS.jsonl...", nargs=-1, type=_PATH)
@click.option("--beside", type=click.Choice(["overview", "frame", "nothing"]), default="nothing", show_default=True)
def draw(out: Path, results: tuple[Path, ...], beside: str) -> None:
    """A sheet for each video, with all the files' stills in a random order. Run it where `pick` ran."""
    stills: dict[str, list[tuple[str, int, int, str]]] = defaultdict(list)
    for path in results:
        for result in map(json.loads, path.read_text("utf-8").splitlines()):
            stills[result["video"]] += [(path.stem, one["rank"], one["frame"], one["image"]) for one in result["picks"]]
    random, key = np.random.default_rng(0), {}
    for place, (name, own) in enumerate(sorted(stills.items())):
        tiles = dict(zip(string.ascii_uppercase, (own[row] for row in random.permutation(len(own))), strict=False))
        shown = [(letter, np.asarray(Image.open(image))) for letter, (*_, image) in tiles.items()]
        with Video(Path(name)) as video:
            if beside == "frame":
                shown[:0] = [
                    ("The whole frame", pixels) for pixels in pictures(video, [one[2] for one in own]).values()
                ]
            elif beside == "overview":
                whole = pictures(video, sampling.spread(np.arange(video.info.frame_count), _OVERVIEW_FRAMES).tolist())
                draw_sheet("The whole video", [("", pixels) for pixels in whole.values()], out / f"v{place:02}-all.png")
        draw_sheet(f"v{place:02}", shown, out / f"v{place:02}.png", 1)
        key[f"v{place:02}"] = {"video": name, "tiles": tiles}
    (out / "key").write_text(json.dumps(key), encoding="utf-8")


@main.command()
@click.argument("out", type=_PATH)
def collect(out: Path) -> None:
    """Print each verdict as CSV, and the tallies on stderr. OUT/answers.txt names bad tiles: `v07 A C`, or `v07`."""
    said = dict(re.findall(r"^(v\d+)(.*)$", (out / "answers.txt").read_text("utf-8"), re.MULTILINE))
    rows = sorted(
        (picker, sheet["video"], rank, frame, int(letter in said[name]))
        for name, sheet in json.loads((out / "key").read_bytes()).items()
        for letter, (picker, rank, frame, _) in sheet["tiles"].items()
    )
    csv.writer(sys.stdout, lineterminator="\n").writerows([("picker", "video", "rank", "frame", "bad"), *rows])
    for picker in sorted({row[0] for row in rows}):
        own = [row for row in rows if row[0] == picker]
        videos = {row[1] for row in own}
        click.echo(
            f"{picker}: bad first picks {share(sum(row[4] for row in own if row[2] == 1), len(videos))}", err=True
        )
        click.echo(f"{picker}: bad picks {share(sum(row[4] for row in own), len(own))}", err=True)
        click.echo(f"{picker}: videos with any {share(len({row[1] for row in own if row[4]}), len(videos))}", err=True)


def share(count: int, total: int) -> str:
    """With Wilson's 95% interval."""
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return f"{count} of {total}, {count / total:.0%} ({low:.0%} to {high:.0%})"


if __name__ == "__main__":
    main()
