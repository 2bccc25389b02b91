"""The fixations that a 9:16 crop keeps, over those that the best possible one keeps, on OSIE's photos 1401 to 1500."""

from fractions import Fraction
from pathlib import Path

import click
import numpy as np
from scipy.io import loadmat

from bestframe_plugin.features.extraction import extract
from bestframe_plugin.features.table import Features
from bestframe_plugin.search.crops import Framing, cut_for
from bestframe_plugin.search.engine import load_engine
from bestframe_plugin.training.metrics import resamples
from bestframe_plugin.video.pictures.photos import read_photo

_SHAPE = Fraction(9, 16)


@click.command(help=__doc__)
@click.argument("osie", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--first", default=1401, show_default=True, help="The scene network was trained on those before 1401.")
def main(osie: Path, first: int) -> None:
    extractors, names = load_engine("cpu").extractors, [f"{number}.jpg" for number in range(first, first + 100)]
    people = {
        one["img"]: one["subjects"] for one in loadmat(osie / "eye/fixations.mat", simplify_cells=True)["fixations"]
    }
    shares = []
    for name in names:
        photo = read_photo(osie / "stimuli" / name)
        (width, height), across = photo.size, np.hstack([person["fix_x"] for person in people[name]])
        lefts = np.arange(width - round(height * _SHAPE) + 1)[:, None]
        kept = ((across >= lefts) & (across < lefts + round(height * _SHAPE))).sum(1)
        frame = Features.of(np.arange(1), np.zeros(1), [extract(photo, extractors)], extractors)
        ours = min(round(cut_for(frame, width / height, Framing(_SHAPE)).start * width), len(kept) - 1)
        shares.append(kept[[ours, len(kept) // 2]] / kept.max())
    for picker, means in zip(
        ("bestframe", "centre"), (resamples(names) @ np.array(shares) / len(names)).T, strict=True
    ):
        click.echo("{}: {:.1%} ({:.1%} to {:.1%})".format(picker, means[0], *np.quantile(means[1:], (0.025, 0.975))))


if __name__ == "__main__":
    main()
