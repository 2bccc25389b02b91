"""Record the picks and scores of the rated footage through the public functions, or compare them with a record."""

import csv
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import click
import numpy as np

from bestframe_plugin import find_best_frames, score_video

_SAME_SCORE = 0.005  # runtimes and processors differ by less
_CANDID_ONE_IN, _LARGE_ONE_IN = 11, 55  # of the clips; both are slow


def record(video: Path, rated: list[int], place: int) -> dict[str, Any]:
    found: dict[str, Any] = {}
    variants: dict[str, dict[str, Any]] = {"": {}}
    variants |= (
        {"candid ": {"mode": "candid"}} if video.parent.name == "portrait" and not place % _CANDID_ONE_IN else {}
    )
    variants |= {"large ": {"model": "large"}} if not place % _LARGE_ONE_IN else {}
    for name, options in variants.items():
        found[f"{name}pick"] = find_best_frames(video, **options)[0].frame_index
        found[f"{name}three"] = [pick.frame_index for pick in find_best_frames(video, 3, **options)]
        found[f"{name}scores"] = score_video(video, frames=rated, **options).frames.score.round(3).tolist()
    return found


@click.command(help=__doc__)
@click.argument("footage", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("golden", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--write", is_flag=True, help="Write the record, in place of comparing with it.")
def main(footage: Path, golden: Path, write: bool) -> None:
    rated = defaultdict(set)
    with (footage / "ratings.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            rated[row["video"]].add(int(row["frame"]))
    found = {name: record(footage / name, sorted(rated[name]), place) for place, name in enumerate(sorted(rated))}
    if write:
        golden.write_text("".join(json.dumps({"video": name} | own) + "\n" for name, own in found.items()))
        return
    changed = 0
    for before in map(json.loads, golden.read_text().splitlines()):
        now = found[name := before.pop("video")]
        differing = [
            key
            for key, value in before.items()
            if np.shape(value) != np.shape(now[key]) or np.abs(np.subtract(value, now[key])).max() > _SAME_SCORE
        ]
        changed += bool(differing)
        for key in differing:
            click.echo(f"{name}: {key} was {before[key]}, is {now[key]}")
    click.echo(f"{changed} of {len(found)} clips changed.")


if __name__ == "__main__":
    main()
