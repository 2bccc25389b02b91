"""Training a model's heads on rated clips, and cross-validating that training. It needs no torch."""

import hashlib
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.errors import RatingsError
from bestframe_plugin.features.networks import (
    ACTIVITY_FILE,
    MOMENTS_FOLDER,
    ONNX_FILE,
    READOUTS_FILE,
    SCENE_FOLDER,
    TORCH_FILE,
    Networks,
    int8_finalist,
    shipped_network,
)
from bestframe_plugin.features.siglip import require_packages
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.ranking.model_spec import REN_MODEL
from bestframe_plugin.ranking.signals import signal_names
from bestframe_plugin.ratings import RatedClip
from bestframe_plugin.results import Progress
from bestframe_plugin.search.engine import load_engine
from bestframe_plugin.training import dataset, evaluation, fusion
from bestframe_plugin.training.dataset import TrainingClip
from bestframe_plugin.training.saving import save_model

FOLDS = 5
DEFAULT, LARGE = "Default model", "Large model"


def untrained_model() -> Model:
    """The networks that a new model is fitted on, and the transition network, which it takes as it is."""
    ren = Model.load(REN_MODEL)
    scene, readouts = (shipped_network(SCENE_FOLDER, name) for name in (TORCH_FILE, READOUTS_FILE))
    heads = {name: head for name, head in ren.heads.items() if name.startswith("transition.")}
    activity, peaks = (shipped_network(MOMENTS_FOLDER, name) for name in (ACTIVITY_FILE, ONNX_FILE))
    networks = Networks(ren.networks.face, scene, int8_finalist(), readouts, activity=activity, peaks=peaks)
    return Model("untrained", networks, (), heads)


def load_clips(clips: Sequence[RatedClip], large: bool, work: Path, on_progress: Progress) -> list[TrainingClip]:
    """With the features that every registered signal needs."""
    if large:
        require_packages()
    engine = load_engine("cpu", model=untrained_model(), signals=signal_names())
    return dataset.load_clips(clips, engine, (), work, on_progress, described=large)


def train(clips: Sequence[TrainingClip], large: bool, folder: Path) -> None:
    clips, signals, untrained = with_ratings(clips), signal_names(), untrained_model()
    heads = fusion.fit_default(clips, signals) | (fusion.fit_large(clips, signals) if large else {})
    save_model(folder, {**untrained.heads, **heads}, untrained.networks, signals, clips=len(clips))


def with_ratings(clips: Sequence[TrainingClip]) -> list[TrainingClip]:
    clips = [clip for clip in clips if len(clip.ratings)]
    if not any(np.ptp(clip.ratings) for clip in clips):
        raise RatingsError("No clip has frames that are rated differently, so there is nothing to learn.")
    return clips


def folds(clips: Sequence[RatedClip], also: Sequence[RatedClip]) -> list[tuple[list[int], list[int]]]:
    """For each fold, the rows of `[*clips, *also]` to train on and to score. A group is never on both sides."""
    groups = sorted({clip.group for clip in clips}, key=lambda group: hashlib.sha256(group.encode()).digest())
    if len(groups) < FOLDS:
        raise RatingsError(f"{FOLDS} folds take clips of at least {FOLDS} groups, and there are {len(groups)}.")
    found = []
    for unseen in (groups[fold::FOLDS] for fold in range(FOLDS)):
        scored = [row for row, clip in enumerate(clips) if clip.group in unseen]
        files = {clips[row].path.resolve() for row in scored}
        is_seen = [clip.group not in unseen and clip.path.resolve() not in files for clip in (*clips, *also)]
        found.append((np.flatnonzero(is_seen).tolist(), scored))
    return found


def cross_validate(
    clips: Sequence[RatedClip], also: Sequence[RatedClip], large: bool, work: Path, on_progress: Progress
) -> dict[str, list[Floats]]:
    """Each picker's scores for each clip. Each fold's model is saved, loaded and run as any user's is."""
    splits, found = folds(clips, also), dict[int, dict[str, Floats]]()
    loaded = load_clips([*clips, *also], large, work, on_progress)
    for fold, (seen, scored) in enumerate(splits):
        on_progress("Training", fold, FOLDS)
        with tempfile.TemporaryDirectory() as folder:
            train([loaded[row] for row in seen], large, Path(folder))
            model = Model.load(folder)
        models = {DEFAULT: model.without("large")} | ({LARGE: model} if large else {})
        engines = {name: load_engine("cpu", model=own) for name, own in models.items()}
        found.update(
            zip(scored, evaluation.score_clips([clips[row] for row in scored], engines, on_progress), strict=True)
        )
    return evaluation.by_picker([found[row] for row in range(len(clips))])
