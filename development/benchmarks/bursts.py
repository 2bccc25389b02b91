"""Where the first photo of `score --burst` stands in sharpness, in the real bursts of Delbracio and Sapiro.

Sharpness is the whole photo's mean squared gradient: the Dirichlet energy, by which they too choose a best shot.
"""

from pathlib import Path

import click
import cv2
import numpy as np

from bestframe_plugin import score_burst

_BURSTS = ("anthropologie", "auvers", "bookshelf", "parking_night", "tequila", "woods")
_NOISE_SIGMA = 1.0  # in pixels; finer detail in these dark photos is mostly noise


def energy(path: Path) -> float:
    grey = cv2.GaussianBlur(np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), np.float32), (0, 0), _NOISE_SIGMA)
    return float(sum(np.square(np.diff(grey, axis=axis)).mean() for axis in (0, 1)))


@click.command(help=__doc__)
@click.argument("images", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(images: Path) -> None:
    for name in _BURSTS:
        paths = sorted((images / name).glob("REG_*.jpg"))
        first = int(np.argmax([photo.score or 0 for photo in score_burst(paths).photos]))
        energies = np.array([energy(path) for path in paths])
        place, share = 1 + (energies > energies[first]).sum(), energies[first] / energies.max()
        click.echo(f"{name}: {paths[first].name} is number {place} of {len(paths)}, with {share:.0%} of the most")


if __name__ == "__main__":
    main()
