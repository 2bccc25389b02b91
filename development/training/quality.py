"""Train the quality that compares across videos, and print its cross-validated accuracy.

LABELS is `development/data/shoot/appeal.csv`, and STILLS holds LIVE In the Wild.
"""

import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click
import cv2
import numpy as np
import torch
from numpy.random import Generator
from scipy.stats import spearmanr

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.assets import shipped_folder
from bestframe_plugin.features.extraction import extract
from bestframe_plugin.features.scene import CONCEPTS, EMBEDDING_SIZE
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.flaws import is_card
from bestframe_plugin.ranking.quality import QUALITY_MODEL, quality_inputs
from bestframe_plugin.search.engine import load_engine
from bestframe_plugin.training.saving import save_model
from bestframe_plugin.training.work import Arrays, stored
from bestframe_plugin.video.pictures.photos import Photo, read_photo
from bestframe_plugin.video.pictures.picture import ANALYSIS_SIDE
from bestframe_plugin.video.source import Video
from development.training.solve import minimise, ridge
from development.training.stills import live_opinions

_FOLDS = 5
_SPOILED_APPEAL, _SPOILED_WEIGHT, _PHOTO_WEIGHT = 1.0, 0.15, 0.1  # weights are against a labelled pick's
_OTHER_FRAMES, _OTHER_WEIGHT, _STEP_APPEAL = 3, 0.3, 0.9  # a clip's rated frames lose this much for each step below 3
_SPOILED_OPINION, _SOUND_OPINION = 0.27, 0.5  # of LIVE's, from 0 to 1
_CONCEPT_SCALE, _EMBEDDING_SCALE = 0.6, 0.25  # a smaller input is held closer to zero by the penalty
_APPEAL_PENALTY, _SPOILED_PENALTY = 60.0, 3.0
_PATH = click.Path(path_type=Path)


def spoiled_copies(rgb: Pixels, random: Generator) -> Iterator[Pixels]:
    """Out of focus, shaken, far too dark, and burnt out."""
    side = max(rgb.shape[:2]) / ANALYSIS_SIDE
    yield np.asarray(cv2.GaussianBlur(rgb, (0, 0), side * random.uniform(2, 8)))
    angle, streak = random.uniform(0, np.pi), np.zeros((61, 61), np.float32)
    step = np.rint(side * random.uniform(7, 28) * np.array([np.cos(angle), np.sin(angle)])).astype(int)
    cv2.line(streak, (30 - step).tolist(), (30 + step).tolist(), (1.0,))
    yield np.asarray(cv2.filter2D(rgb, -1, streak / streak.sum()))
    grain = random.normal(0, random.uniform(0, 4), rgb.shape[:2])[..., None]
    yield (rgb * min(random.uniform(8, 26) / rgb.mean(), 0.3) + grain).clip(0, 255).astype(np.uint8)
    yield (rgb * random.uniform(1.2, 3.5) + random.uniform(90, 150)).clip(0, 255).astype(np.uint8)


def _examples(footage: Path, labels: Path, stills: Path) -> Iterator[tuple[Pixels, str, str, float]]:
    """Each picture with its kind, its group, and its step below the clip's best or else its opinion score."""
    random, rated = np.random.default_rng(0), defaultdict[str, dict[int, list[float]]](lambda: defaultdict(list))
    for row in _rows(footage / "ratings.csv"):
        rated[row["video"]][int(row["frame"])].append(float(row["rating"]))
    for row in _rows(labels):
        name, best = row["video"], int(row["frame"])
        others = random.choice([n for n in rated[name] if n != best], _OTHER_FRAMES, replace=False).tolist()
        with Video(footage / name) as video:
            for picture in video.read([best, *others]):
                rgb = picture.rgb(ANALYSIS_SIDE)
                if picture.frame_index == best:
                    yield rgb, "pick", name, 0
                    yield from ((copy, "spoiled", name, 0) for copy in spoiled_copies(rgb, random))
                else:
                    yield rgb, "other", name, 3 - float(np.mean(rated[name][picture.frame_index]))
    for path, opinion in zip(*live_opinions(stills), strict=True):
        yield read_photo(path).rgb(ANALYSIS_SIDE), "photo", path.name, opinion


def _measure(footage: Path, labels: Path, stills: Path) -> Arrays:
    extractors, rows = load_engine("cpu").extractors, []
    for rgb, *facts in _examples(footage, labels, stills):
        features = Features.of(np.zeros(1, int), np.zeros(1), [extract(Photo(rgb), extractors)], extractors)
        rows += [] if is_card(features)[0] else [(quality_inputs(features)[0], *facts)]
    return dict(zip(("inputs", "kind", "name", "value"), map(np.array, zip(*rows, strict=True)), strict=True))


def _fit(inputs: Floats, appeal: Floats, weight: Floats, spoiled: Floats) -> dict[str, Floats]:
    """`spoiled` is NaN where it is not known."""
    centre, scale = inputs.mean(0), 1 / (inputs.std(0) + 1e-6)
    scale[-EMBEDDING_SIZE - len(CONCEPTS) : -EMBEDDING_SIZE] *= _CONCEPT_SCALE
    scale[-EMBEDDING_SIZE:] = _EMBEDDING_SCALE / inputs[:, -EMBEDDING_SIZE:].std(0).mean()
    centre[0], scale[0] = 0, 30  # the constant is hardly penalised
    scaled, root, known = (inputs - centre) * scale, np.sqrt(weight), ~np.isnan(spoiled)
    rows, truth = torch.tensor(scaled[known]), torch.tensor(spoiled[known])
    logits = torch.zeros(len(scale), dtype=torch.float64, requires_grad=True)
    loss = torch.nn.BCEWithLogitsLoss(reduction="sum")
    minimise(lambda: loss(rows @ logits, truth) + _SPOILED_PENALTY * logits.square().sum(), [logits])
    heads = {"appeal": ridge(scaled * root[:, None], appeal * root, _APPEAL_PENALTY) * scale}
    heads["spoiled"] = logits.detach().numpy() * scale
    for head in heads.values():
        head[0] -= head @ centre
    return heads


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@click.command(help=__doc__)
@click.argument("footage", type=_PATH)
@click.argument("labels", type=_PATH)
@click.argument("stills", type=_PATH)
@click.argument("work", type=_PATH)
def main(footage: Path, labels: Path, stills: Path, work: Path) -> None:
    found = stored(work / "quality.npz", lambda: _measure(footage, labels, stills))
    inputs, kind, value = found["inputs"], found["kind"], found["value"]
    given = {row["video"]: float(row["appeal"]) for row in _rows(labels)}
    own = np.array([given.get(name, 0) for name in found["name"]])
    kinds = [kind == name for name in ("pick", "other", "spoiled", "photo")]
    appeal = np.select(kinds, [own, np.maximum(own - _STEP_APPEAL * value, 1), _SPOILED_APPEAL, 0.5 + 4 * value])
    weight = np.select(kinds, [1, _OTHER_WEIGHT, _SPOILED_WEIGHT, _PHOTO_WEIGHT])
    is_sound = np.where(kinds[3], value > _SOUND_OPINION, (appeal >= 2) & ~kinds[2])
    spoiled = np.select([is_sound, kinds[2] | (kinds[3] & (value < _SPOILED_OPINION))], [0, 1], np.nan)

    groups = {row["video"]: row["group"] for row in _rows(footage / "clips.csv")}
    fold = np.unique([groups.get(name, name) for name in found["name"]], return_inverse=True)[1] % _FOLDS
    said = np.zeros((2, len(fold)))
    for held_out in (fold == number for number in range(_FOLDS)):
        heads = _fit(*(column[~held_out] for column in (inputs, appeal, weight, spoiled)))
        said[:, held_out] = [inputs[held_out] @ heads[name] for name in ("appeal", "spoiled")]
    for name, rows in (("picks", kinds[0]), ("photos", kinds[3])):
        click.echo(f"Spearman on {rows.sum()} {name}: {spearmanr(said[0, rows], appeal[rows])[0]:.2f}")
    for name, rows in zip(
        ("picks", "spoiled copies", "poor photos"), (kinds[0], kinds[2], kinds[3] & (spoiled == 1)), strict=True
    ):
        click.echo(f"Called spoiled: {(said[1, rows] > 0).sum()} of {rows.sum()} {name}")
    save_model(
        shipped_folder("models") / QUALITY_MODEL,
        _fit(inputs, appeal, weight, spoiled),
        load_engine("cpu").model.quick.networks,
    )


if __name__ == "__main__":
    main()
