"""Make the thumbnails and vertical covers of the publishing audit, and measure their titles' contrast.

CLIPS holds the folders `sealed`, `sealed2` and `sealed-long`. Each picture is saved in OUT, to be looked at.
"""

import csv
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image

from bestframe_plugin import Pick, save_posters
from bestframe_plugin.compose.colours import contrast, palette_of
from bestframe_plugin.compose.still import Composition, title_layers
from bestframe_plugin.compose.titles import Title

_AUDIT = Path(__file__).parents[1] / "data" / "audit-publishing.csv"


def least_contrast(pick: Pick) -> float:
    """In the saved file: between the letters' usual colour and the worst pixel that lies 3 or 4 pixels from one."""
    composition = pick.composition
    assert isinstance(composition, Composition)
    saved = np.asarray(Image.open(str(pick.path)))
    _, letters = title_layers(saved.copy(), composition.layout, Title.of(composition.design), palette_of(saved))
    distance = cv2.distanceTransform((letters[..., 3] == 0).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    ink = np.median(saved[letters[..., 3] == 255], 0)
    return float(contrast(saved[(distance >= 3) & (distance <= 4)], ink).min())


@click.command(help=__doc__)
@click.argument("clips", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--round", "audit_round", default=2, show_default=True, help="Which of the sets of 40 videos.")
def main(clips: Path, out: Path, audit_round: int) -> None:
    with _AUDIT.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["round"] == str(audit_round)]
    contrasts = []
    for number, row in enumerate(rows):
        path = out / f"{number:02}-{row['preset']}.jpg"
        title = row["title"] or None
        picks = save_posters(clips / row["video"], path, preset=row["preset"], title=title, zoom=row["zoom"] == "1")
        contrasts += [least_contrast(picks[0])] if title else []
        click.echo(f"{path.name}: frame {picks[0].frame_index}" + (f", contrast {contrasts[-1]:.1f}" if title else ""))
    click.echo(f"The least contrast of {len(contrasts)} titles is {min(contrasts):.1f} to 1.")


if __name__ == "__main__":
    main()
