"""Make up shoots of 30 clips with retakes and spoiled clips, run `best -n 20` on each, and draw blind sheets.

Each sheet pair holds `best`'s stills and the picks of 20 random clips, as A and B. WORK/key.json says which is which.
"""

import json
import random
import resource
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click
import numpy as np
from PIL import Image, ImageOps

from development.benchmarks.inputs import ffmpeg
from development.labelling.draw import draw_sheet

_GOOD, _RETAKES, _SPOILED, _STILLS = 20, 5, 5, 20
_PLAIN = "scale='min(640,iw)':-2"
_RETAKE = "trim=start=0.5,setpts=PTS-STARTPTS,crop=iw*0.88:ih*0.88:iw*0.09:ih*0.03,eq=brightness=0.04:saturation=0.9"
_FAULTS = (
    "boxblur=5:2",
    "lutrgb=r=val*0.1:g=val*0.1:b=val*0.1,noise=alls=6:allf=t",
    "eq=brightness=0.55:contrast=1.3",
    "avgblur=sizeX=16:sizeY=1",
    "crop=iw/7:ih/7:0:ih*6/7,scale=iw*7:ih*7",  # the camera was left pointing at the ground
)


def make_shoot(clips: list[Path], others: list[Path], folder: Path) -> None:
    """A clip's name is its kind and the number of its original."""
    folder.mkdir(parents=True, exist_ok=True)
    takes = [(f"good-{n}", clip, "null") for n, clip in enumerate(clips)]
    takes += [(f"retake-{n}", clip, _RETAKE) for n, clip in enumerate(clips[:_RETAKES])]
    takes += [(f"spoiled-{_GOOD + n}", *spoiled) for n, spoiled in enumerate(zip(others, _FAULTS, strict=True))]
    for name, clip, change in takes:
        options = f"-t 6 -an -vf {_PLAIN},{change},crop=iw-mod(iw\\,2):ih-mod(ih\\,2)"
        ffmpeg(folder / f"{name}.mp4", "-i", clip, options, "-pix_fmt yuv420p -preset superfast")


def run(*arguments: str | Path) -> tuple[list[dict[str, Any]], float]:
    """The JSON lines, and the processor's seconds."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "bestframe_plugin", *arguments, "--json", "--no-cache", "--width=400"]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    return list(map(json.loads, lines)), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


@click.command(help=__doc__)
@click.argument("footage", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
def main(footage: Path, work: Path) -> None:
    """FOOTAGE holds at least 60 clips, in folders."""
    clips, key = sorted(footage.glob("*/*")), {}
    (shuffle := random.Random(0)).shuffle(clips)
    for number in range(3):
        turned = clips[_GOOD * number :] + clips[: _GOOD * number]
        make_shoot(turned[:_GOOD], turned[_GOOD : _GOOD + _SPOILED], folder := work / f"shoot-{number}")
        [best], best_seconds = run("best", folder, "-n", str(_STILLS), "-o", f"{folder}-best/")
        each, pick_seconds = run("pick", folder, "-o", f"{folder}-picks/")
        rival = [line["picks"][0] for line in shuffle.sample(each, _STILLS)]
        kinds, originals = zip(*(Path(pick["video"]).stem.split("-") for pick in best["picks"]), strict=True)
        click.echo(
            f"Shoot {number}: {len(kinds)} stills, {kinds.count('spoiled')} spoiled, "
            f"{sum(count - 1 for count in Counter(originals).values())} repeats, "
            f"{best_seconds / pick_seconds:.2f} of pick's processor time"
        )
        for letter, name in zip(random.SystemRandom().sample("AB", 2), ("best", "random"), strict=True):
            key[f"{number}{letter}"], picks = name, best["picks"] if name == "best" else rival
            tiles = [("", np.asarray(ImageOps.pad(Image.open(pick["image"]), (400, 260)))) for pick in picks]
            draw_sheet(f"{number}{letter}", shuffle.sample(tiles, len(tiles)), work / f"{number}{letter}.png")
    (work / "key.json").write_text(json.dumps(key))


if __name__ == "__main__":
    main()
