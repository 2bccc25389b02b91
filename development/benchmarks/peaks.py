"""How often the first pick in the output of `pick --json` lies near a labelled peak of action."""

import csv
import json
from fractions import Fraction
from pathlib import Path

import click

from development.labelling.audit import share

_NEAR_SECONDS = Fraction(1, 5)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(help=__doc__)
@click.argument("peaks", type=_FILE)
@click.argument("results", metavar="PICKS.jsonl...", nargs=-1, required=True, type=_FILE)
def main(peaks: Path, results: tuple[Path, ...]) -> None:
    with peaks.open(encoding="utf-8") as file:
        peak_of = {Path(row["video"]).name: int(row["frame"]) for row in csv.DictReader(file)}
    for path in results:
        found = [
            one for one in map(json.loads, path.read_text("utf-8").splitlines()) if Path(one["video"]).name in peak_of
        ]
        pickers = {path.stem: [one["picks"][0]["frame"] for one in found]}
        pickers |= {"middle frame": [one["frame_count"] // 2 for one in found]} if path == results[-1] else {}
        for name, frames in pickers.items():
            near = [
                abs(frame - peak_of[Path(one["video"]).name]) <= _NEAR_SECONDS * Fraction(one["rate"])
                for frame, one in zip(frames, found, strict=True)
            ]
            click.echo(f"{name}: {share(sum(near), len(near))}")


if __name__ == "__main__":
    main()
