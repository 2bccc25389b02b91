"""The ranking network of Ren et al.: the comparisons of their tables, for `evaluate --ablations`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.network import Ranker, load_network
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.ranking.model_spec import REN_MODEL
from bestframe_plugin.ratings import RatedClip
from bestframe_plugin.results import Progress
from bestframe_plugin.search.engine import load_engine
from bestframe_plugin.training import dataset, evaluation, fit
from bestframe_plugin.training.dataset import TrainingClip
from bestframe_plugin.training.siamese import STAGES, Example, Recipe, fit_stages
from bestframe_plugin.training.trunk_features import TrunkExtractor, ranker_inputs

_VARIANTS = {
    "Pairwise softmax": Recipe("softmax", stages=1),
    "Euclidean loss": Recipe("euclidean", stages=1),
    "Siamese CNN, all pairs": Recipe(sampling="all", stages=1),
}


def ablations(
    clips: Sequence[RatedClip], also: Sequence[RatedClip], seed: int, work: Path, on_progress: Progress
) -> dict[str, list[Floats]]:
    """Each bare network's scores for each clip, cross-validated on the folds of `fit.cross_validate`."""
    splits, found = fit.folds(clips, also), dict[int, dict[str, Floats]]()
    loaded = load_clips([*clips, *also], Model.load(REN_MODEL), work, on_progress)
    for seen, scored in splits:
        examples = [example(clip) for clip in fit.with_ratings([loaded[row] for row in seen])]
        networks = {
            name: (fit_stages(examples, replace(own, seed=seed), work, on_progress)[0], 0)
            for name, own in _VARIANTS.items()
        }
        stages = fit_stages(examples, Recipe(seed=seed), work, on_progress)
        networks |= {name: (stages[stage], stage) for stage, name in enumerate(STAGES)}
        found |= {row: {name: _scores(loaded[row], *network) for name, network in networks.items()} for row in scored}
    return evaluation.by_picker([found[row] for row in range(len(clips))])


def load_clips(clips: Sequence[RatedClip], base: Model, work: Path, on_progress: Progress) -> list[TrainingClip]:
    trunk = TrunkExtractor(load_network(base.networks.face.path.parent).trunk)
    return dataset.load_clips(clips, load_engine("cpu", model=base), [trunk], work, on_progress)


def example(clip: TrainingClip) -> Example:
    views = ranker_inputs(clip.rated.features), ranker_inputs(clip.rated.features, mirrored=True)
    return Example(views, torch.tensor(clip.ratings, dtype=torch.float32))


def _scores(clip: TrainingClip, ranker: Ranker, stage: int) -> Floats:
    """A bare network stands alone, as in the paper, but for blank frames and bars, which it never sees."""
    features, scores = clip.rated.features, np.full(len(clip.source.means), -np.inf)
    if len(features):
        scores[np.isin(list(clip.source.means), features.frame_index)] = ranker(
            *ranker_inputs(features).at_stage(stage)
        )
    return scores
