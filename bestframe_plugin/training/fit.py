"""Training a model's ranking parts on rated clips, and cross-validating that training."""

import copy
import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bestframe_plugin import assets
from bestframe_plugin.errors import RatingsError
from bestframe_plugin.faces.measure import FaceFinder
from bestframe_plugin.ratings import RatedClip
from bestframe_plugin.results import Array, Progress
from bestframe_plugin.scoring.model import Model
from bestframe_plugin.scoring.network import Ranker, load_networks
from bestframe_plugin.training import fusion
from bestframe_plugin.training.baselines import baseline_scores
from bestframe_plugin.training.lessons import Lesson, Parts, load_lessons, with_siglip
from bestframe_plugin.training.siamese import STAGES, Recipe, fit_stages

FOLDS = 5
MOST_RATED_FRAMES = 2000  # of one video, whose frames are all held at once and paired with each other
DEFAULT, LARGE = "Default model", "Large model"
_ABLATIONS = {
    "Pairwise softmax": Recipe("softmax", stages=1),
    "Euclidean loss": Recipe("euclidean", stages=1),
    "Siamese CNN, all pairs": Recipe(sampling="all", stages=1),
}


def shipped_parts() -> Parts:
    model = Model.load()
    return Parts(*load_networks(model.folder), model.heads)


def prepare(clips: Sequence[RatedClip], parts: Parts, large: bool, work: Path, on_progress: Progress) -> list[Lesson]:
    for clip in clips:
        if len(clip.means) > MOST_RATED_FRAMES:
            raise RatingsError(
                f"{clip.name} has over {MOST_RATED_FRAMES:,} rated frames. Thin them out to train on it."
            )
    lessons = load_lessons(clips, parts, FaceFinder(assets.require_face_models()), work, on_progress)
    return with_siglip(lessons, work, on_progress) if large else lessons


def fit_model(
    lessons: Sequence[Lesson], parts: Parts, large: bool, seed: int, work: Path, on_progress: Progress
) -> tuple[Parts, list[Ranker]]:
    """`parts` with its ranker and curves learned afresh from these lessons, and the ranker after each of STAGES."""
    if not any(len(set(lesson.ratings)) > 1 for lesson in lessons):
        raise RatingsError("No clip has frames that are rated differently, so there is nothing to learn.")
    stages = fit_stages([lesson.example() for lesson in lessons], Recipe(seed=seed), work, on_progress)
    on_progress("Fusing it with the signals", 0, 0)
    network = copy.deepcopy(parts.network)
    network.ranker, curves = fusion.fuse(lessons, stages[-1])
    heads = {**parts.heads, **curves, **(fusion.fit_large(lessons) if large else {})}
    return Parts(network, parts.face_network, heads), stages


def cross_validate(
    clips: Sequence[RatedClip],
    also: Sequence[RatedClip],
    *,
    large: bool,
    ablations: bool,
    seed: int,
    work: Path,
    on_progress: Progress,
) -> dict[str, list[Array]]:
    """Each picker's scores for each clip, from training on `also` and the other folds but never on the clip's group."""
    groups = sorted({clip.group for clip in clips}, key=lambda group: hashlib.sha256(group.encode()).digest())
    if len(groups) < FOLDS:
        raise RatingsError(f"{FOLDS} folds take clips of at least {FOLDS} groups, and there are {len(groups)}.")
    parts = shipped_parts()
    lessons = prepare([*clips, *also], parts, large, work, on_progress)
    found: dict[str, dict[Lesson, Array]] = defaultdict(dict)
    for fold in range(FOLDS):

        def report(stage: str, done: int, total: int, fold: int = fold) -> None:
            on_progress(f"Fold {fold + 1}: {stage}", done, total)

        unseen = set(groups[fold::FOLDS])
        scored = [lesson for lesson in lessons[: len(clips)] if lesson.clip.group in unseen]
        files = {lesson.clip.path.resolve() for lesson in scored}
        taught = [one for one in lessons if one.clip.group not in unseen and one.clip.path.resolve() not in files]
        model, stages = fit_model(taught, parts, large, seed, work, report)
        networks: dict[str, tuple[Ranker, int]] = {}
        if ablations:
            examples = [lesson.example() for lesson in taught]
            for name, recipe in _ABLATIONS.items():
                networks[name] = fit_stages(examples, replace(recipe, seed=seed), work, report)[0], 0
            networks |= {name: (stages[stage], stage) for stage, name in enumerate(STAGES)}
        for lesson in scored:
            for name, scores in _scores(lesson, networks, model, large).items():
                found[name][lesson] = scores
    return {name: [scores[lesson] for lesson in lessons[: len(clips)]] for name, scores in found.items()}


def _scores(lesson: Lesson, networks: dict[str, tuple[Ranker, int]], model: Parts, large: bool) -> dict[str, Array]:
    """The bare networks stand alone, as in the paper, but for blank frames and bars, which they never see."""
    scores = baseline_scores(
        list(lesson.clip.means), [lesson.features[row] for row in lesson.rated], lesson.frame_count
    )
    for name, (ranker, stage) in networks.items():
        own = ranker(*lesson.frames(lesson.rated).at_stage(stage)).numpy()
        scores[name] = np.where(np.isin(lesson.rated, lesson.usable), own, -np.inf)
    for name, version in {DEFAULT: replace(lesson, siglip=None), **({LARGE: lesson} if large else {})}.items():
        scores[name] = np.array([verdict.score for verdict in version.verdicts(model.network.ranker, model.heads)])
    return scores
