"""The identity model's figures: `python -m distillation.identity_evaluate LFW FAIRFACE LABELS.csv`.

LFW has a folder of photos for each person. FAIRFACE holds the `val` folder that LABELS.csv describes.
"""

import csv
import time
from pathlib import Path

import click
import cv2
import numpy as np

from bestframe_plugin.assets import require_face_models
from bestframe_plugin.features.faces.identity import IDENTITY_FOLDER, aligned
from bestframe_plugin.features.faces.measure import FaceFinder
from bestframe_plugin.features.onnx import OnnxNetwork
from bestframe_plugin.ranking.identity import SAME_PERSON, unit
from bestframe_plugin.video.photos import read_photo
from distillation.identity_label import typical_points

_PHOTOS_EACH, _FACES_IN_GROUP, _FALSE_RATE, _RESAMPLES = 6, 200, 0.01, 500
_CHEEKS = np.s_[62:76, 32:80]
_NETWORK = OnnxNetwork(IDENTITY_FOLDER / "network.onnx")


def embedded(crops: list[np.ndarray]) -> np.ndarray:
    return unit(np.concatenate([_NETWORK(crop[None])[0] for crop in crops]))


def report_people(folder: Path) -> None:
    """Every other person is left for setting thresholds."""
    finder, crops, people = FaceFinder(require_face_models()), [], []
    for number, person in enumerate(sorted(folder.iterdir())[1::2]):
        for photo in map(read_photo, sorted(person.iterdir())[:_PHOTOS_EACH]):
            if len(faces := finder.find(photo, photo.pixels)[0]):
                crops.append(aligned(photo.pixels, faces[np.abs(faces["centre"] - 0.5).sum(1).argmin()]["points"]))
                people.append(number)
    _NETWORK.load()
    began, vectors, people = time.process_time(), embedded(crops), np.array(people)
    print(
        f"{len(crops)} faces of {len(set(people))} people, {1000 * (time.process_time() - began) / len(crops):.1f} ms"
    )
    likeness, same = vectors @ vectors.T, people[:, None] == people
    pairs = same & ~np.eye(len(people), dtype=bool)
    balanced = max(((likeness[pairs] > t).mean() + (likeness[~same] <= t).mean()) / 2 for t in np.arange(0, 1, 0.01))
    threshold = np.quantile(likeness[~same], 1 - _FALSE_RATE)
    print(f"Pairs told right at the best threshold: {balanced:.1%}. 1% of strangers pass {threshold:.2f}")
    lightness = np.array([np.median(cv2.cvtColor(crop[_CHEEKS], cv2.COLOR_RGB2LAB)[..., 0]) for crop in crops])
    by_tone = sorted(set(people), key=lambda person: lightness[people == person].mean())
    rates = np.array([(likeness[pairs & (people == person)] > threshold).mean() for person in by_tone])
    for name, own in zip(
        ("all", "darkest third", "middle", "lightest"), [rates, *np.array_split(rates, 3)], strict=True
    ):
        low, high = np.quantile(np.random.default_rng(0).choice(own, (_RESAMPLES, len(own))).mean(1), (0.025, 0.975))
        print(f"One person's pairs that pass, {name}: {own.mean():.0%} ({low:.0%} to {high:.0%})")


def report_groups(folder: Path, labels: Path) -> None:
    with labels.open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if (folder / row["file"]).is_file()]
    points, groups = typical_points([folder / row["file"] for row in rows]), {}
    for row in rows:
        groups.setdefault("Under 3 years" if row["age"] == "0-2" else row["race"], []).append(folder / row["file"])
    for name, photos in sorted(groups.items()):
        vectors = embedded([aligned(read_photo(path).pixels, points) for path in photos[:_FACES_IN_GROUP]])
        passing = ((vectors @ vectors.T)[np.triu_indices(len(vectors), 1)] >= SAME_PERSON).mean()
        print(f"Pairs of strangers as alike as one person, {name} ({len(vectors)}): {passing:.2%}")


@click.command()
@click.argument("lfw", type=Path)
@click.argument("fairface", type=Path)
@click.argument("labels", type=Path)
def main(lfw: Path, fairface: Path, labels: Path) -> None:
    report_people(lfw)
    report_groups(fairface, labels)


if __name__ == "__main__":
    main()
