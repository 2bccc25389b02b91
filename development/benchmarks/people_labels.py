"""How well `score --burst` agrees with labels by people, for each bestframe COMMAND.

STILLS holds `ChallengeDB_release` (LIVE In the Wild), `genki4k`, `closed_eyes_dataset` (Closed Eyes in the Wild)
and `user-summary` (VSUMM). Each figure is a mean of Spearman correlations, one for each burst.
"""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from scipy.stats import spearmanr

from development.training.stills import GENKI, live_opinions

_BURSTS, _SIZE = 10, 24
_SAME_VIEW_FRAMES = 45

Burst = dict[Path, float]  # each photo's label


@click.command(help=__doc__)
@click.argument("stills", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("commands", metavar="COMMAND...", nargs=-1, required=True)
def main(stills: Path, commands: tuple[str, ...]) -> None:
    faces = sorted((stills / GENKI / "files").glob("*.jpg"))
    closed = sorted((stills / "closed_eyes_dataset").glob("*.jpg"))
    sets = {
        "LIVE, quality": _bursts(dict(zip(*live_opinions(stills), strict=True))),
        "GENKI, smiles": _bursts(dict(zip(faces, np.loadtxt(stills / GENKI / "labels.txt", usecols=0), strict=True))),
        "CEW against GENKI, open eyes": _bursts(dict.fromkeys(closed, 0) | dict.fromkeys(faces[::3], 1)),
        "VSUMM, how many people chose a view": list(_summaries(stills / "user-summary")),
    }
    for name, bursts in sets.items():
        found = np.array([[_agreement(command, burst) for burst in bursts] for command in commands])
        errors = np.std(found - found[0], 1) / np.sqrt(len(bursts))
        figures = [f"{own:.2f} (difference ± {error:.2f})" for own, error in zip(found.mean(1), errors, strict=True)]
        click.echo(f"{name}: {'; '.join(figures)}")


def _bursts(labels: Burst) -> list[Burst]:
    photos = list(labels)
    drawn = np.random.default_rng(0).choice(len(photos), (_BURSTS, _SIZE), replace=False)
    return [{photos[number]: labels[photos[number]] for number in own} for own in drawn]


def _summaries(folder: Path) -> Iterator[Burst]:
    for video in sorted(folder.glob("v[0-9]*"))[::2]:
        chosen = {path: int(path.stem.removeprefix("Frame")) for path in sorted(video.glob("user*/Frame*.jpeg"))}
        views = {frame // _SAME_VIEW_FRAMES: path for path, frame in chosen.items()}
        yield {
            view: len({path.parent for path, frame in chosen.items() if abs(frame - chosen[view]) <= _SAME_VIEW_FRAMES})
            for view in views.values()
        }


def _agreement(command: str, burst: Burst) -> float:
    done = subprocess.run([command, "score", "--burst", "--json", *burst], capture_output=True, check=True)
    photos = json.loads(done.stdout)["frames"]
    return float(spearmanr([own["score"] for own in photos], [burst[Path(own["image"])] for own in photos])[0])


if __name__ == "__main__":
    main()
