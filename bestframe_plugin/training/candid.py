"""Fitting the candid model's probit to dense ratings, and scoring it on people left out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bestframe_plugin.arrays import Floats, Mask
from bestframe_plugin.errors import RatingsError
from bestframe_plugin.ranking.candid import BASIC_FEATURES, FILTERS, PAPER_FEATURES, face_shares, model_inputs, probit
from bestframe_plugin.ranking.comparison import Comparison
from bestframe_plugin.ratings import RatedClip
from bestframe_plugin.results import Progress
from bestframe_plugin.search.engine import Engine
from bestframe_plugin.search.ranker import rank_in_chunks
from bestframe_plugin.search.scorer import open_scorer
from bestframe_plugin.training.work import for_each

OURS = "Candid mode"

_SMOOTHING_SECONDS = 0.13  # full width at half maximum
_PENALTY = 30.0  # on the squared weights
_BLURRED = -2.0  # deviations of the face's sharpness
_NEWTON_STEPS = 25


@dataclass(frozen=True, slots=True, eq=False)
class DenseClip:
    """A row for each rated frame. Where it shows no face, its features are the medians."""

    group: str
    features: Floats  # (frames, len(BASIC_FEATURES), len(FILTERS)), averaged over the frame's faces
    blink: Mask
    target: Floats


def load_all(clips: Sequence[RatedClip], engine: Engine, on_progress: Progress) -> list[DenseClip]:
    return for_each(clips, lambda clip: _load(clip, engine), "Reading clips", on_progress)


def _load(clip: RatedClip, engine: Engine) -> DenseClip:
    with open_scorer(clip.path, engine) as scorer:
        clip.check_length(scorer.video.frame_count)
        if (ranker := scorer.survey().final).model.kind != "candid":
            raise RatingsError(f"{clip.name} shows no face, so candid mode cannot learn from it. Remove its rows.")
        frames, parts = np.array(list(clip.means)), []
        for scores, asked in rank_in_chunks(scorer.store, ranker, frames, scorer.grid.scope):
            table, features = scores.features, np.zeros((len(scores.features), len(BASIC_FEATURES), len(FILTERS)))
            inputs = model_inputs(Comparison(table, ranker.baseline), scores.flaw)
            np.add.at(features, table.face_row, face_shares(table)[:, None, None] * inputs)
            parts.append((table.frame_index[asked], features[asked], scores.blinks[asked] > 0))
        found, features, blink = map(np.concatenate, zip(*parts, strict=True))
        return DenseClip(
            clip.group, features, blink, process_ratings(clip, scorer.store.seconds)[np.isin(frames, found)]
        )


def process_ratings(clip: RatedClip, seconds: Floats) -> Floats:
    """As in the paper: standardised for each rater, averaged, smoothed in time and scaled to 0-1. In frame order."""
    frames = np.array(list(clip.means))
    table = np.array([[rated.get(frame, np.nan) for frame in frames.tolist()] for rated in clip.ratings.values()])
    spread = np.nanstd(table, 1, keepdims=True)
    mean = np.nanmean((table - np.nanmean(table, 1, keepdims=True)) / np.where(spread > 1e-9, spread, np.inf), 0)
    times, smooth = seconds[frames], np.empty(len(frames))
    for row, now in enumerate(times):
        near = slice(*np.searchsorted(times, now + 3 * _SMOOTHING_SECONDS * np.array([-1, 1])))
        smooth[row] = np.average(mean[near], weights=0.5 ** np.square(2 * (times[near] - now) / _SMOOTHING_SECONDS))
    return (smooth - smooth.min()) / np.ptp(smooth) if np.ptp(smooth) else np.full(len(frames), 0.5)


def fit_probit(inputs: Floats, target: Floats, penalty: float = _PENALTY) -> Floats:
    """Weights, and last the bias, by Fisher scoring of the binomial likelihood. Targets lie from 0 to 1."""
    design = np.column_stack([inputs, np.ones(len(inputs))])
    ridge, weights = np.diag([penalty] * inputs.shape[1] + [0]), np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        linear = (design @ weights).clip(-5, 5)
        mean, slope = probit(linear), np.exp(-(linear**2) / 2) / np.sqrt(2 * np.pi)
        gain = slope / (mean * (1 - mean))
        information = design.T @ (design * (gain * slope)[:, None]) + ridge
        weights += np.linalg.solve(information, design.T @ (gain * (target - mean)) - ridge @ weights)
    return weights


def fit_candid(clips: Sequence[DenseClip]) -> dict[str, Floats]:
    """The candid model's heads."""
    fitted = fit_probit(np.concatenate([_all(clip) for clip in clips]), np.concatenate([c.target for c in clips]))
    return {"candid.weights": fitted[:-1].reshape(len(BASIC_FEATURES), -1), "candid.bias": fitted[-1:]}


def error_cuts(clips: Sequence[DenseClip]) -> dict[str, Floats]:
    """For each clip, the share by which each model cuts the squared error of predicting the mean.

    Both are fitted without the clip's person.
    """
    if len({clip.group for clip in clips}) < 2:
        raise RatingsError("Leaving one person out takes clips of at least two people.")
    models = {"Blinks and blur rejected": _rejected, "The paper's 36 features": _papers, OURS: _all}
    cuts: dict[str, list[float]] = {name: [] for name in models}
    for clip in clips:
        others = [other for other in clips if other.group != clip.group]
        target = np.concatenate([other.target for other in others])
        for name, inputs in models.items():
            penalty = 1e-3 if inputs is _rejected else _PENALTY
            fitted = fit_probit(np.concatenate([inputs(other) for other in others]), target, penalty)
            error = np.square(probit(inputs(clip) @ fitted[:-1] + fitted[-1]) - clip.target).mean()
            cuts[name].append(1 - error / max(np.square(target.mean() - clip.target).mean(), 1e-9))
    return {name: np.array(values) for name, values in cuts.items()}


def _all(clip: DenseClip) -> Floats:
    return clip.features.reshape(len(clip.target), -1)


def _papers(clip: DenseClip) -> Floats:
    return clip.features[:, : len(PAPER_FEATURES)].reshape(len(clip.target), -1)


def _rejected(clip: DenseClip) -> Floats:
    """One level for frames with a blink or blur, and another for the rest."""
    blurred = clip.features[:, BASIC_FEATURES.index("sharpness"), 0] < _BLURRED
    return np.asarray(clip.blink | blurred, float)[:, None]
