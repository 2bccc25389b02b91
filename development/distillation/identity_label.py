"""Crops of faces, and what the teacher makes of each.

python -m development.distillation.identity_label TEACHER FAIRFACE WORK
"""

import csv
import multiprocessing
from pathlib import Path

import click
import numpy as np
from numpy.lib.format import open_memmap

from bestframe_plugin.assets import require_face_models
from bestframe_plugin.features.faces.identity import SIDE, aligned
from bestframe_plugin.features.faces.measure import FaceFinder
from bestframe_plugin.video.pictures.photos import read_photo
from development.distillation.identity_teacher import Teacher

COLUMNS = {"crops": ((SIDE, SIDE, 3), "u1"), "embeddings": ((512,), "f4"), "maps": ((128, 7, 7), "f2")}
TODDLERS = "Under 3 years"
_MEASURED_PHOTOS = 80
_JITTER = 0.012  # of the photo's side, for each key point


def fairface(folder: Path, split: str) -> dict[Path, str]:
    """Each photo of `train` or `val`, by name, with its group. Toddlers are a group apart, since all look alike."""
    with (folder / f"fairface_label_{split}.csv").open(encoding="utf-8") as file:
        groups = {
            folder / row["file"]: TODDLERS if row["age"] == "0-2" else row["race"] for row in csv.DictReader(file)
        }
    return {path: groups[path] for path in sorted(groups) if path.is_file()}


def typical_points(photos: list[Path]) -> np.ndarray:
    """The photos are all aligned alike, so that a few say where the face is in each."""
    finder, pictures = FaceFinder(require_face_models()), map(read_photo, photos[:_MEASURED_PHOTOS])
    return np.median(np.concatenate([finder.find(own, own.pixels)[0]["points"][:1] for own in pictures]), 0)


def label(teacher_file: Path, photos: list[Path], points: np.ndarray, work: Path, rows: range) -> None:
    teacher, random = Teacher(teacher_file), np.random.default_rng(rows.start)
    crops, embeddings, maps = (open_memmap(work / f"{name}.npy") for name in COLUMNS)
    for row in rows:
        crops[row] = aligned(read_photo(photos[row]).pixels, random.normal(points, _JITTER))
        embeddings[row], maps[row] = teacher(crops[row])


@click.command()
@click.argument("teacher", type=Path)
@click.argument("folder", type=Path)
@click.argument("work", type=Path)
@click.option("--count", default=40_000, help="How many of the photos.")
@click.option("--workers", default=5)
def main(teacher: Path, folder: Path, work: Path, count: int, workers: int) -> None:
    groups = fairface(folder, "train")
    photos = list(groups)[:count]
    points = typical_points(photos)
    work.mkdir(parents=True, exist_ok=True)
    np.save(work / "groups.npy", [groups[path] for path in photos])
    for name, (shape, dtype) in COLUMNS.items():
        open_memmap(work / f"{name}.npy", "w+", dtype, (len(photos), *shape))
    with multiprocessing.get_context("fork").Pool(workers) as pool:
        pool.starmap(label, [(teacher, photos, points, work, range(n, len(photos), workers)) for n in range(workers)])


if __name__ == "__main__":
    main()
