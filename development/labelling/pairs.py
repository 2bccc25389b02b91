"""Blind pairs: what `pick` returns beside the frame of ffmpeg's `thumbnail` over the whole clip, or a rival's."""

import csv
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from bestframe_plugin import read_frames
from bestframe_plugin.arrays import Pixels
from bestframe_plugin.search import sampling
from development.labelling.audit import share
from development.labelling.draw import save_sheet

_LARGE, _SMALL, _CAPTION = (690, 640), (172, 130), 30
_RATERS = ("model-a", "model-b")  # who see each pair on opposite sides
_PATH = click.Path(path_type=Path)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("results", metavar="PICKS.jsonl", type=_PATH)
@click.argument("out", type=_PATH)
@click.option("--rival", type=_PATH, help="Another output of `pick --json`, in place of `thumbnail`.")
def draw(results: Path, out: Path, rival: Path | None) -> None:
    """A sheet in OUT/RATER for each video. Both frames come from one decoder, so only the choice differs."""
    ours, theirs, random, key = _read(results), _read(rival) if rival else {}, np.random.default_rng(0), {}
    for place, name in enumerate(random.permutation(sorted(ours)).tolist()):
        pick, count = ours[name]
        frames = pick, theirs[name][0] if rival else thumbnail_frame(Path(name), count)
        overview = sampling.spread(np.arange(count), 8).tolist()
        shown, ours_on = dict(read_frames(name, [*frames, *overview])), int(random.integers(2))
        key[f"p{place:02}"] = {"video": name, "frames": frames, "ours": "LR"[ours_on]}
        for turn, rater in enumerate(_RATERS):
            order = frames[::-1] if ours_on ^ turn else frames
            sheet = _sheet([shown[number] for number in order], [shown[number] for number in overview])
            save_sheet(sheet, out / rater / f"p{place:02}.png")
    (out / "key").write_text(json.dumps(key), encoding="utf-8")


@main.command()
@click.argument("out", type=_PATH)
def collect(out: Path) -> None:
    """Print each verdict as CSV, and the tally on stderr. OUT/RATER.txt has lines such as `p07 L`, R or T."""
    key, writer = json.loads((out / "key").read_bytes()), csv.writer(sys.stdout, lineterminator="\n")
    said = [dict(re.findall(r"(p\d+) ([LRT])", (out / f"{rater}.txt").read_text("utf-8"))) for rater in _RATERS]
    writer.writerow(["video", "bestframe", "rival", *_RATERS])
    tally: Counter[str] = Counter()
    for name, pair in sorted(key.items(), key=lambda item: item[1]["video"]):
        votes = [
            0 if own[name] == "T" else 1 if (own[name] == pair["ours"]) != turn else -1 for turn, own in enumerate(said)
        ]
        words = ("tie", "bestframe", "rival")
        writer.writerow([pair["video"], *pair["frames"], *(words[vote] for vote in votes)])
        tally[words[np.sign(sum(votes))]] += 1
    click.echo(f"{tally['tie']} ties; won {share(tally['bestframe'], tally.total() - tally['tie'])}", err=True)


def _read(results: Path) -> dict[str, tuple[int, int]]:
    """Each video's first pick and its number of frames."""
    found = map(json.loads, results.read_text("utf-8").splitlines())
    return {one["video"]: (one["picks"][0]["frame"], one["frame_count"]) for one in found}


def thumbnail_frame(video: Path, frame_count: int) -> int:
    command = ["ffmpeg", "-nostdin", "-v", "verbose", "-i", str(video), "-an", "-vf", f"thumbnail={frame_count}"]
    log = subprocess.run([*command, "-frames:v", "1", "-f", "null", "-"], capture_output=True, check=True).stderr
    return int(re.findall(rb"frame id #(\d+)", log)[0])


def _sheet(pair: list[Pixels], overview: list[Pixels]) -> Image.Image:
    sheet = Image.new("RGB", (2 * _LARGE[0] + 20, _LARGE[1] + _SMALL[1] + 2 * _CAPTION), "#222")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(22)
    for side, pixels in enumerate(pair):
        pen.text((side * (_LARGE[0] + 20), 2), "LR"[side], "yellow", font)
        sheet.paste(ImageOps.contain(Image.fromarray(pixels), _LARGE), (side * (_LARGE[0] + 20), _CAPTION))
    pen.text((0, _LARGE[1] + _CAPTION + 2), "The whole video", "cyan", font)
    for place, pixels in enumerate(overview):
        sheet.paste(ImageOps.contain(Image.fromarray(pixels), _SMALL), (place * 175, _LARGE[1] + 2 * _CAPTION))
    return sheet


if __name__ == "__main__":
    main()
