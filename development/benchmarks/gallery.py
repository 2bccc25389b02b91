"""Draw the gallery of docs/publishing.md. Each tile is a first pick, with nothing but these options.

\b
python -m development.labelling.gather development/data/gallery/clips.csv CLIPS
python -m development.benchmarks.gallery CLIPS
"""

from pathlib import Path
from typing import Any

import click
from PIL import Image

from bestframe_plugin import find_best_frames

_DOCS = Path(__file__).parents[2] / "docs"
_WIDTH, _GAP = 1000, 8
_LLAMA, _BUNNY = "caminandes_llamigos.mp4", "big_buck_bunny.mp4"
_FILM, _SIGNER = "tears_of_steel.webm", "signing_thanks.mkv"

Tile = tuple[str, dict[str, Any]]
_STYLES: list[list[Tile]] = [
    [
        (_LLAMA, {"preset": "youtube", "title": "A winter in Patagonia"}),
        (_SIGNER, {"preset": "youtube", "title": "How to sign thank you", "title_style": "label", "enhance": True}),
    ],
    [
        (_BUNNY, {"preset": "youtube", "title": "Do not wake the rabbit", "title_style": "outline"}),
        (_FILM, {"preset": "youtube", "title": "Tears of Steel", "title_style": "cinema"}),
    ],
]
_SHAPES: list[list[Tile]] = [
    [
        (_LLAMA, {"preset": "shorts", "title": "A winter in Patagonia"}),
        (_FILM, {"preset": "shorts"}),
        (_SIGNER, {"preset": "instagram", "title": "How to sign thank you", "enhance": True}),
        (_BUNNY, {"size": "1000x1500", "title": "Big Buck Bunny", "title_style": "cinema"}),
    ]
]


def sheet_of(rows: list[list[Tile]], folder: Path) -> Image.Image:
    """Each row's tiles have one height, at which they fill the width."""
    sheet, top = Image.new("RGB", (_WIDTH, 2 * _WIDTH), "white"), 0
    for row in rows:
        images = [find_best_frames(folder / video, **options)[0].image() for video, options in row]
        height = round((_WIDTH - _GAP * (len(row) - 1)) / sum(image.width / image.height for image in images))
        left = 0
        for image in images:
            width = round(height * image.width / image.height)
            sheet.paste(image.resize((width, height), Image.Resampling.LANCZOS), (left, top))
            left += width + _GAP
        top += height + _GAP
    return sheet.crop((0, 0, _WIDTH, top - _GAP))


@click.command(help=__doc__)
@click.argument("folder", metavar="CLIPS", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    for name, rows in (("styles", _STYLES), ("shapes", _SHAPES)):
        sheet_of(rows, folder).save(_DOCS / f"gallery-{name}.jpg", quality=85, optimize=True)


if __name__ == "__main__":
    main()
