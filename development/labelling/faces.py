"""Draw sheets of face crops for a rater, and turn the answers into `faces.csv`. See ../data/README.md."""

import csv
import json
import re
import string
import sys
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from bestframe_plugin import assets
from bestframe_plugin.arrays import Ints, Pixels, Records
from bestframe_plugin.features.faces.measure import FaceFinder
from bestframe_plugin.ratings import read_ratings
from bestframe_plugin.search import sampling
from bestframe_plugin.training.work import work_folder
from bestframe_plugin.video.pictures.picture import ANALYSIS_SIDE
from bestframe_plugin.video.source import Video
from development.labelling.draw import draw_sheet
from development.training import stills

_SHEET = 24
_LEAST_PIXELS = 30
_GENKI_CROPS = 480
_EYES = {"o": "open", "h": "half", "c": "closed", "d": "down", "l": "laughing", "x": "unseen"}
_PATH = click.Path(path_type=Path)

Crop = tuple[tuple[str, int, float, float], Pixels]  # its file, frame and centre, and its pixels


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("ratings", type=_PATH)
@click.argument("stills_folder", metavar="STILLS", type=_PATH)
@click.argument("out", type=_PATH)
def draw(ratings: Path, stills_folder: Path, out: Path) -> None:
    """Crops come from the clips in RATINGS and from GENKI-4K. Narrow eyes are rare, so they are sought out."""
    random = np.random.default_rng(0)
    crops = list(_choose(ratings, stills_folder, random))
    crops = [crops[row] for row in random.permutation(len(crops))]
    (out / "key").mkdir(parents=True, exist_ok=True)
    for start in range(0, len(crops), _SHEET):
        name, tiles = (
            f"f{start // _SHEET:03}",
            dict(zip(string.ascii_uppercase, crops[start : start + _SHEET], strict=False)),
        )
        draw_sheet(name, [(tile, pixels) for tile, (_, pixels) in tiles.items()], out / f"{name}.png")
        (out / "key" / name).write_text(json.dumps({tile: where for tile, (where, _) in tiles.items()}), "utf-8")


@main.command()
@click.argument("sheets", type=_PATH)
@click.argument("answers", nargs=-1, type=_PATH)
def collect(sheets: Path, answers: tuple[Path, ...]) -> None:
    """Print the labels. Answers are lines such as `f000 A2o B0c ...`: twice the quality, then the eyes' letter."""
    rows = {}
    for line in (line for path in answers for line in path.read_text("utf-8").splitlines() if line.strip()):
        key = json.loads((sheets / "key" / line.split()[0]).read_bytes())
        for tile, quality, eyes in re.findall(r"\b([A-Z])([012])([a-z])\b", line):
            rows[tuple(key[tile])] = f"{int(quality) / 2:g}", _EYES[eyes]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows([("file", "frame", "x", "y", "quality", "eyes"), *((*row, *rows[row]) for row in sorted(rows))])


def _choose(ratings: Path, stills_folder: Path, random: np.random.Generator) -> Iterator[Crop]:
    finder, work = FaceFinder(assets.require_face_models()), work_folder()

    def some(faces: Records, rows: Ints, narrowest: int, widest_mouths: int, others: int) -> list[int]:
        rows = random.permutation(rows[faces["pixels"][rows] >= _LEAST_PIXELS])
        by_eyes, by_mouth = rows[faces["eyes"][rows].argsort()], rows[(-faces["mouth_width"][rows]).argsort()]
        return sorted({*by_eyes[:narrowest].tolist(), *by_mouth[:widest_mouths].tolist(), *rows[:others].tolist()})

    def centre(face: Records) -> tuple[float, float]:
        return round(float(face["centre"][0]), 2), round(float(face["centre"][1]), 2)

    for clip in read_ratings(ratings):
        with Video(clip.path) as video:
            frames = {*sampling.survey_grid(video.info.seconds(), video.keyframes).tolist(), *clip.means}
            found = {
                picture.frame_index: finder.find(picture, picture.rgb(ANALYSIS_SIDE)) for picture in video.read(frames)
            }
        faces, crops = map(np.concatenate, zip(*found.values(), strict=True))
        numbers = np.repeat(list(found), [len(own) for own, _ in found.values()])
        large = len(faces) >= 10 and np.median(faces["pixels"]) >= 60
        for row in some(faces, np.arange(len(faces)), *((5, 2, 8) if large else (1, 1, 2))):
            yield (clip.name, int(numbers[row]), *centre(faces[row])), crops[row]
    genki = stills.genki_faces(stills_folder, finder, work)
    for row in some(genki["faces"], np.arange(len(genki["faces"])), _GENKI_CROPS // 2, 0, _GENKI_CROPS // 2):
        yield (str(genki["name"][row]), 0, *centre(genki["faces"][row])), genki["crops"][row]


if __name__ == "__main__":
    main()
