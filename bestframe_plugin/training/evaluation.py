"""Simple pickers to set a model beside, and scoring rated clips with a finished model. None of it needs torch."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.pipeline.analysis import Analysis
from bestframe_plugin.pipeline.engine import Engine
from bestframe_plugin.pipeline.modes import score_frames
from bestframe_plugin.ratings import RatedClip
from bestframe_plugin.results import Array, Mode, Progress
from bestframe_plugin.scoring.features import IMAGE_QUALITY, Features
from bestframe_plugin.scoring.glance import MEASURES


def baseline_scores(frames: Sequence[int], features: Sequence[Features], frame_count: int) -> dict[str, Array]:
    glances = np.array([one.glance for one in features])
    shares = glances["palette"].astype(float) ** 2
    return {
        "Random frame": np.zeros(len(frames)),  # all tie, which gives the mean over every random choice
        "Middle frame": -np.abs(np.array(frames) - frame_count / 2),
        "Sharpest frame": glances["measures"][:, MEASURES.index("detail")],
        "Most typical histogram": -np.square(shares - shares.mean(0)).sum(1),
        "Image-quality model": np.array([-1 if f.embedding is None else f.embedding[IMAGE_QUALITY] for f in features]),
    }


def score_clips(
    clips: Sequence[RatedClip], engines: Mapping[str, Engine], candid: bool, on_progress: Progress
) -> dict[str, list[Array]]:
    """The baselines' and each engine's scores for each clip's rated frames, exactly as `bestframe score` gives them."""
    pickers = defaultdict(list)
    for done, clip in enumerate(clips, 1):
        frames = list(clip.means)
        scores: dict[str, Array] = {}
        for name, engine in engines.items():
            try:
                with Analysis(clip.path, engine) as analysis:
                    clip.check_length(len(analysis.seconds))
                    mode: Mode = "candid" if candid or engine.model.is_candid else "best"
                    scored = score_frames(analysis, np.array(frames), mode)
                    if lost := set(frames) - set(scored.frames.frame_index.tolist()):
                        raise DecodeError(f"Frame {min(lost)} is rated but cannot be decoded. Remove its rows.")
                    if not scores:
                        features = [measured.features for measured in analysis.source.stream(set(frames))]
                        scores = baseline_scores(frames, features, len(analysis.seconds))
            except DecodeError as error:
                raise DecodeError(f"{clip.path}: {error}") from error
            scores[name] = scored.frames.score
        for name, own in scores.items():
            pickers[name].append(own)
        on_progress("Scoring clips", done, len(clips))
    return pickers
