"""Scoring rated clips with finished models, exactly as `bestframe score` does, and with simple pickers beside them."""

from collections.abc import Mapping, Sequence

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.plans import plan_for
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.flaws import is_card
from bestframe_plugin.ratings import RatedClip
from bestframe_plugin.results import Progress
from bestframe_plugin.search.engine import Engine
from bestframe_plugin.search.scanning import scan_plan
from bestframe_plugin.search.scorer import open_scorer
from bestframe_plugin.training.dataset import rated_frames
from bestframe_plugin.training.work import for_each


def score_clips(
    clips: Sequence[RatedClip], engines: Mapping[str, Engine], on_progress: Progress
) -> list[dict[str, Floats]]:
    """For each clip, each picker's scores for its rated frames."""

    def score(clip: RatedClip) -> dict[str, Floats]:
        found: dict[str, Floats] = {}
        for name, engine in engines.items():
            with open_scorer(clip.path, engine) as scorer:
                clip.check_length(scorer.video.frame_count)
                frames = np.array(list(clip.means))
                scan = scan_plan(frames, scorer.grid.scope, scorer.store.seconds)
                scorer.survey(scan | plan_for(frames, engine.extractors))
                features = rated_frames(clip, scorer, engine.extractors)
                found = found or _simple_pickers(features, scorer.video.frame_count)
                found[name] = scorer.score_all(frames).frames.score
        return found

    return for_each(clips, score, "Scoring clips", on_progress)


def by_picker(scores: Sequence[Mapping[str, Floats]]) -> dict[str, list[Floats]]:
    return {name: [clip[name] for clip in scores] for name in scores[0]}


def _simple_pickers(features: Features, frame_count: int) -> dict[str, Floats]:
    shares = features["statistics"]["palette"].astype(float) ** 2
    return {
        "Random frame": np.zeros(len(features)),  # all tie, which gives the mean over every random choice
        "Middle frame": -np.abs(features.frame_index - frame_count / 2),
        "Sharpest frame": features["statistics"]["detail"],
        "Most typical histogram": -np.square(shares - shares.mean(0)).sum(1),
        "Image-quality model": np.where(is_card(features), -1, features["readouts"]["image_quality"]),
    }
