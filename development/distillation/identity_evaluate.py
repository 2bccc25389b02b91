"""The identity model's figures: `python -m development.distillation.identity_evaluate TEACHER LFW FAIRFACE`.

LFW has a folder of photos for each person. Pairs are joined at the cosine that `people` joins groups at.
"""

import time
from pathlib import Path

import click
import cv2
import numpy as np

from bestframe_plugin.assets import require_face_models
from bestframe_plugin.features.faces.identity import NETWORK_FILE, aligned
from bestframe_plugin.features.faces.measure import FaceFinder
from bestframe_plugin.features.onnx import OnnxNetwork
from bestframe_plugin.ranking.identity import SAME_PERSON, unit
from bestframe_plugin.video.pictures.photos import read_photo
from development.distillation.identity_label import fairface, typical_points
from development.distillation.identity_teacher import Teacher

_PHOTOS_EACH, _RESAMPLES = 6, 2000
_LIKELY_SHARE = 0.3  # of a regression to 1 for a group's members and 0 for everyone else
_FACE_CELLS = np.s_[:, 2:6, 1:6]


def embedded(network: OnnxNetwork, crops: list[np.ndarray]) -> np.ndarray:
    return unit(np.concatenate([network(crop[None])[0] for crop in crops]))


def people_of(folder: Path, half: int) -> tuple[list[np.ndarray], np.ndarray]:
    """The faces of every other person who has several, and a number from 0 for whose each is."""
    finder, crops, people = FaceFinder(require_face_models()), [], []
    albums = [sorted(person.iterdir())[:_PHOTOS_EACH] for person in sorted(folder.iterdir())]
    for album in [album for album in albums if len(album) > 1][half::2]:
        found = [(photo.pixels, finder.find(photo, photo.pixels)[0]) for photo in map(read_photo, album)]
        own = [aligned(pixels, _central(faces)["points"]) for pixels, faces in found if len(faces)]
        if len(own) > 1:
            people += [len(set(people))] * len(own)
            crops += own
    return crops, np.array(people)


def _central(faces: np.ndarray) -> np.void:
    return faces[np.abs(faces["centre"] - 0.5).sum(1).argmin()]


def appearance(teacher: Teacher, crop: np.ndarray) -> np.ndarray:
    """The teacher's maps tell groups apart far better than its embedding. In grey, since some copies of LFW are."""
    grey = cv2.cvtColor(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return teacher(grey)[1][_FACE_CELLS].mean((1, 2))


def likely_members(known: np.ndarray, is_member: np.ndarray, faces: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Which people's appearances resemble those of a group's members, by ridge regression."""
    centred = known - known.mean(0)
    weights = np.linalg.solve(centred.T @ centred + np.eye(known.shape[1]), centred.T @ is_member)
    scores = (faces - known.mean(0)) @ weights + is_member.mean()
    return np.bincount(people, scores) / np.bincount(people) > _LIKELY_SHARE


def own_pairs_joined(vectors: np.ndarray, people: np.ndarray, least: float) -> np.ndarray:
    """For each person, the share of their pairs of faces that are alike enough."""
    albums = (vectors[people == person] for person in np.unique(people))
    return np.array([((own @ own.T)[np.triu_indices(len(own), 1)] >= least).mean() for own in albums])


def strangers_joined(vectors: np.ndarray, least: float, random: np.random.Generator) -> np.ndarray:
    """The share of pairs that are alike enough: first as it is, and then with the faces drawn anew many times."""
    joined = (vectors @ vectors.T >= least) & ~np.eye(len(vectors), dtype=bool)
    counts = _draws(len(vectors), random)
    return ((counts @ joined) * counts).sum(1) / (len(vectors) ** 2 - (counts**2).sum(1))


def _draws(count: int, random: np.random.Generator) -> np.ndarray:
    """How often each of some things is counted: once in the first row, and by the bootstrap in the others."""
    return np.vstack([np.ones(count), random.multinomial(count, np.full(count, 1 / count), _RESAMPLES)])


def _with_interval(values: np.ndarray, form: str) -> str:
    low, high = np.quantile(values[1:], (0.025, 0.975))
    return f"{values[0]:{form}} ({low:{form}} to {high:{form}})"


def _mean(values: np.ndarray) -> str:
    return _with_interval(_draws(len(values), np.random.default_rng(0)) @ values / len(values), ".1%")


def report_groups(vectors: np.ndarray, groups: np.ndarray, least: float) -> None:
    random = np.random.default_rng(0)
    rates = {name: strangers_joined(vectors[groups == name], least, random) for name in np.unique(groups)}
    for name, own in rates.items():
        print(f"Strangers' pairs joined, {name} ({(groups == name).sum()} faces): {_with_interval(own, '.3%')}")
    print(f"Black to white: {_with_interval(rates['Black'] / rates['White'], '.2f')}")


@click.command()
@click.argument("teacher_file", metavar="TEACHER", type=Path)
@click.argument("lfw", type=Path)
@click.argument("folder", metavar="FAIRFACE", type=Path)
@click.option("--against", type=(Path, float), multiple=True, help="Another network to measure, and its threshold.")
def main(teacher_file: Path, lfw: Path, folder: Path, against: tuple[tuple[Path, float], ...]) -> None:
    photos = fairface(folder, "val")
    points, groups = typical_points(list(photos)), np.array(list(photos.values()))
    strangers = [aligned(read_photo(path).pixels, points) for path in photos]
    faces, people = people_of(lfw, 1)  # the other half is for tuning
    teacher = Teacher(teacher_file)
    known, unknown = (np.array([appearance(teacher, crop) for crop in crops]) for crops in (strangers, faces))
    subsets = {"all": np.unique(people) >= 0, "likely Black": likely_members(known, groups == "Black", unknown, people)}
    shipped = None
    for path, least in ((NETWORK_FILE, SAME_PERSON), *against):
        network = OnnxNetwork(path)
        network.load()
        began = time.process_time()
        vectors = embedded(network, faces)
        print(f"\n{path}: {len(faces)} faces of LFW, {1000 * (time.process_time() - began) / len(faces):.1f} ms each")
        print(f"Strangers' pairs joined: {(vectors @ vectors.T >= least)[people[:, None] != people].mean():.3%}")
        rates = own_pairs_joined(vectors, people, least)
        shipped = rates if shipped is None else shipped
        for name, rows in subsets.items():
            gain = "" if rates is shipped else f". The shipped network's gain: {_mean(shipped[rows] - rates[rows])}"
            print(f"One person's pairs joined, {name} ({rows.sum()} people): {_mean(rates[rows])}{gain}")
        report_groups(embedded(network, strangers), groups, least)


if __name__ == "__main__":
    main()
