"""Training a model's ranking parts on rated clips, and cross-validating that training."""

import hashlib
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from bestframe_plugin.arrays import Floats
from bestframe_plugin.errors import RatingsError
from bestframe_plugin.features.backends import FACE_ONNX_FILE, FACE_TORCH_FILE
from bestframe_plugin.features.network import Ranker, load_networks
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.ratings import RatedClip
from bestframe_plugin.results import Progress
from bestframe_plugin.search.engine import load_engine
from bestframe_plugin.training import dataset, evaluation, fusion
from bestframe_plugin.training.dataset import TrainingClip
from bestframe_plugin.training.export import ranker_files
from bestframe_plugin.training.saving import save_model
from bestframe_plugin.training.siamese import STAGES, Example, Recipe, fit_stages
from bestframe_plugin.training.trunk_features import TrunkExtractor, ranker_inputs

FOLDS = 5
DEFAULT, LARGE = "Default model", "Large model"
_ABLATIONS = {
    "Pairwise softmax": Recipe("softmax", stages=1),
    "Euclidean loss": Recipe("euclidean", stages=1),
    "Siamese CNN, all pairs": Recipe(sampling="all", stages=1),
}


def load_clips(clips: Sequence[RatedClip], base: Model, work: Path, on_progress: Progress) -> list[TrainingClip]:
    trunk = TrunkExtractor(load_networks(base.weights.folder)[0].trunk)
    return dataset.load_clips(clips, load_engine("cpu", model=base), [trunk], work, on_progress)


def train(
    clips: Sequence[TrainingClip], base: Model, folder: Path, seed: int, work: Path, on_progress: Progress
) -> list[Ranker]:
    """Save a model of `base`'s kind, with its ranker and curves learned afresh. Returns each stage's ranker."""
    clips = [clip for clip in clips if len(clip.ratings)]
    if not any(np.ptp(clip.ratings) for clip in clips):
        raise RatingsError("No clip has frames that are rated differently, so there is nothing to learn.")
    stages = fit_stages(list(map(_example, clips)), Recipe(seed=seed), work, on_progress)
    on_progress("Fusing it with the signals", 0, 0)
    network = load_networks(base.weights.folder)[0]
    network.ranker, curves = fusion.fuse(clips, base.signals, stages[-1])
    heads = {**base.heads, **curves, **(fusion.fit_large(clips, base.signals) if base.kind == "large" else {})}
    on_progress("Exporting", 0, 0)
    faces = {name: (base.weights.folder / name).read_bytes() for name in (FACE_ONNX_FILE, FACE_TORCH_FILE)}
    save_model(folder, heads, ranker_files(network) | faces, base.signals, clips=len(clips), seed=seed)
    return stages


def cross_validate(
    clips: Sequence[RatedClip],
    also: Sequence[RatedClip],
    *,
    large: bool,
    ablations: bool,
    seed: int,
    work: Path,
    on_progress: Progress,
) -> dict[str, list[Floats]]:
    """Each picker's scores for each clip, from training on `also` and the other folds but never on the clip's group.

    Each fold's model is saved, loaded and run as any user's is.
    """
    groups = sorted({clip.group for clip in clips}, key=lambda group: hashlib.sha256(group.encode()).digest())
    if len(groups) < FOLDS:
        raise RatingsError(f"{FOLDS} folds take clips of at least {FOLDS} groups, and there are {len(groups)}.")
    base = Model.load("large" if large else "small")
    loaded, found = load_clips([*clips, *also], base, work, on_progress), dict[int, dict[str, Floats]]()
    for fold in range(FOLDS):

        def report(stage: str, done: int, total: int, fold: int = fold) -> None:
            on_progress(f"Fold {fold + 1}: {stage}", done, total)

        unseen = set(groups[fold::FOLDS])
        scored = [row for row, clip in enumerate(clips) if clip.group in unseen]
        files = {clips[row].path.resolve() for row in scored}
        seen = [one for one in loaded if one.source.group not in unseen and one.source.path.resolve() not in files]
        with tempfile.TemporaryDirectory() as folder:
            stages, model = train(seen, base, Path(folder), seed, work, report), Model.load(folder)
            models = {DEFAULT: model.without("large")} | ({LARGE: model} if large else {})
            engines = {name: load_engine("cpu", model=own) for name, own in models.items()}
            scores = evaluation.score_clips([clips[row] for row in scored], engines, report)
        networks: dict[str, tuple[Ranker, int]] = {}
        if ablations:
            examples = [_example(clip) for clip in seen if len(clip.ratings)]
            for name, recipe in _ABLATIONS.items():
                networks[name] = fit_stages(examples, replace(recipe, seed=seed), work, report)[0], 0
            networks |= {name: (stages[stage], stage) for stage, name in enumerate(STAGES)}
        for row, own in zip(scored, scores, strict=True):
            found[row] = own | {name: _network_scores(loaded[row], *network) for name, network in networks.items()}
    return evaluation.by_picker([found[row] for row in range(len(clips))])


def _example(clip: TrainingClip) -> Example:
    views = ranker_inputs(clip.rated.features), ranker_inputs(clip.rated.features, mirrored=True)
    return Example(views, torch.tensor(clip.ratings, dtype=torch.float32))


def _network_scores(clip: TrainingClip, ranker: Ranker, stage: int) -> Floats:
    """A bare network stands alone, as in the paper, but for blank frames and bars, which it never sees."""
    features, scores = clip.rated.features, np.full(len(clip.source.means), -np.inf)
    if len(features):
        scores[np.isin(list(clip.source.means), features.frame_index)] = ranker(
            *ranker_inputs(features).at_stage(stage)
        )
    return scores
