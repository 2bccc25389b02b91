"""Turning a person's ratings into pairs of frames, one preferred to the other."""

from collections.abc import Mapping, Sequence

import numpy as np

from bestframe_plugin.errors import RatingsError
from bestframe_plugin.ranking.comparison import Comparison
from bestframe_plugin.ranking.scores import RATING_SLOPE
from bestframe_plugin.ranking.signals import signal_names
from bestframe_plugin.ranking.taste import terms_of
from bestframe_plugin.ratings import RatedClip
from bestframe_plugin.results import Flaw, Progress
from bestframe_plugin.search.engine import Engine
from bestframe_plugin.search.marking import candidates
from bestframe_plugin.search.ranker import rank_in_chunks
from bestframe_plugin.search.scorer import VideoScorer, open_scorer
from bestframe_plugin.training.preferences import Pairs

_MOST_WEIGHT = 6  # choices' worth from one video, whose frames are much alike
_MOST_PAIRS = 200  # of one video
_PASSED_OVER_WEIGHT = 0.5  # a candidate that was left unmarked says less than one that was rejected
_FEW_CHOICES, _SAME_MOMENT_SECONDS = 12, 0.2


def read_pairs(clips: Sequence[RatedClip], engine: Engine, on_progress: Progress) -> Pairs:
    """Raises RatingsError where no two frames can be compared."""
    parts = []
    for number, clip in enumerate(clips):
        on_progress("Looking at the choices", number, len(clips))
        with open_scorer(clip.path, engine) as scorer:
            clip.check_length(len(scorer.store.seconds))
            parts.append(video_pairs(scorer, clip.means, number))
    if not any(len(part.weight) for part in parts):
        raise RatingsError("No choice prefers one usable frame to another. Keep some frames, and reject others.")
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def video_pairs(scorer: VideoScorer, ratings: Mapping[int, float], fold: int) -> Pairs:
    """Where a few frames were kept or rejected, the other candidates that `review` shows count as lying between."""
    ratings, worth = dict(ratings), (len(ratings) - 1.0) * (len(set(ratings.values())) > 1)
    if set(ratings.values()) <= {0, 1} and len(ratings) <= _FEW_CHOICES:
        chosen, worth = scorer.store.seconds[list(ratings)], worth + _PASSED_OVER_WEIGHT * len(ratings)
        shown = [pick.frame_index for pick in candidates(scorer)]
        ratings |= {n: 0.5 for n in shown if np.abs(chosen - scorer.store.seconds[n]).min() > _SAME_MOMENT_SECONDS}
    parts = []
    for scores, _ in rank_in_chunks(scorer.store, scorer.survey().final, np.array(sorted(ratings)), scorer.grid.scope):
        usable = (scores.flaw == Flaw.NONE) & (scores.blinks == 0)  # no taste moves the others
        terms = terms_of(Comparison(scores.features, scorer.survey().baseline), signal_names())
        parts.append(
            (scores.features.frame_index[usable], scores.preference[usable].clip(1e-6, 1 - 1e-6), terms[usable])
        )
    frames, preference, values = map(np.concatenate, zip(*parts, strict=True))
    rated = np.array([ratings[number] for number in frames.tolist()])
    better, worse = np.nonzero(rated[:, None] > rated)
    kept = np.random.default_rng(0).permutation(len(better))[:_MOST_PAIRS]
    better, worse, default = better[kept], worse[kept], np.log(preference / (1 - preference)) / RATING_SLOPE
    weight = np.full(len(kept), min(worth, _MOST_WEIGHT, len(kept)) / max(len(kept), 1))
    return Pairs(values[better] - values[worse], default[better] - default[worse], weight, np.full(len(kept), fold))
