"""Fusing the ranking network, or SigLIP 2, with the image, face and temporal signals.

Each fit is a ridge regression on ratings centred within each clip, of a curve for each signal together with the
network's last layer.
"""

import copy
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import torch

from bestframe_plugin.arrays import Floats
from bestframe_plugin.errors import RatingsError
from bestframe_plugin.features.network import FROZEN_SIZE, Ranker
from bestframe_plugin.ranking.comparison import Comparison
from bestframe_plugin.ranking.heads import KNOTS, curve_basis, ranker_weight
from bestframe_plugin.ranking.signals import measure_signals
from bestframe_plugin.ranking.signals.image import SHARPNESS_SIGNALS
from bestframe_plugin.training.dataset import TrainingClip
from bestframe_plugin.training.projection import within_clip_scale
from bestframe_plugin.training.trunk_features import ranker_inputs

_RATING_STEPS = 2.0  # scores are in steps of a scale from 1 to 3
# Penalties on the squares of the weights. Cross-validated SD hardly moves when they are halved or doubled.
_FROZEN_PENALTY, _LEARNED_PENALTY, _SIGLIP_PENALTY = 20.0, 100.0, 10.0
_SLOPE_PENALTY, _BEND_PENALTY, _LARGE_STIFFNESS = 30.0, 100.0, 3.0
_SIAMESE_GAIN = 2.0  # the last layer is drawn toward its Siamese weights times this, which are in units of the margin
_AUGMENTED_MARGIN = 0.6  # rating steps by which a frame made worse should fall below its original
_AUGMENTED_WEIGHT, _CURVES_ALONE_WEIGHT = 0.5, 0.3  # of one rated frame
_ORDINARY_GAIN = 3.0  # in sharpness; below it the ratings decide, and they care little for a busier picture
_HINGE_ROUNDS = 5


def fuse(clips: Sequence[TrainingClip], signals: Sequence[str], siamese: Ranker) -> tuple[Ranker, dict[str, Floats]]:
    """The ranker with its last layer fitted anew, and the head `curves`."""

    def rows(frames: Comparison, mirrored: bool = False) -> Floats:
        described = siamese.describe(*ranker_inputs(frames.features, mirrored).at_stage()).numpy()
        return np.hstack([_bases(frames, signals), described * np.float32(ranker_weight(frames.baseline))])

    rated = (_centred(rows(clip.rated, mirrored), clip.ratings, 0.5) for clip in clips for mirrored in (False, True))
    hinges = [rows(clip.augmented) - rows(clip.rated)[clip.originals] for clip in clips if len(clip.originals)]
    terms = len(signals) * len(KNOTS)
    start = np.append(np.zeros(terms), _SIAMESE_GAIN * siamese.score.weight[0].numpy())
    penalties = np.where(np.arange(siamese.score.in_features) < FROZEN_SIZE, _FROZEN_PENALTY, _LEARNED_PENALTY)
    weights = _solve(rated, _penalty(signals, penalties), start, hinges, _for_curves_alone(clips, signals))
    fused = copy.deepcopy(siamese)
    fused.score.weight[0] = torch.tensor(weights[terms:])
    return fused, {"curves": weights[:terms].reshape(len(signals), -1)}


def fit_large(clips: Sequence[TrainingClip], signals: Sequence[str]) -> dict[str, Floats]:
    """The heads `large.curves` and `large.weights`, from the clips that SigLIP 2 has described."""
    clips = [clip for clip in clips if "description" in clip.rated.features.columns and len(clip.ratings) > 1]
    if not clips:
        raise RatingsError("The large model learns from clips that are not close portraits, and there are none.")
    described = [clip.rated.features["description"]["vector"] for clip in clips]
    scale, terms = within_clip_scale(described), len(signals) * len(KNOTS)
    rated = (
        _centred(
            np.hstack([_bases(clip.rated, signals), own / scale / np.float32(clip.baseline.variety)]), clip.ratings, 1
        )
        for clip, own in zip(clips, described, strict=True)
    )
    penalty = _penalty(signals, np.full(len(scale), _SIGLIP_PENALTY), _LARGE_STIFFNESS)
    weights = _solve(rated, penalty, np.zeros(len(penalty)), [], _for_curves_alone(clips, signals))
    return {"large.curves": weights[:terms].reshape(len(signals), -1), "large.weights": weights[terms:] / scale}


def _bases(frames: Comparison, signals: Sequence[str]) -> Floats:
    return curve_basis(*measure_signals(frames, signals)).reshape(len(frames.features), -1).astype(np.float32)


def _centred(rows: Floats, ratings: Floats, weight: float) -> tuple[Floats, Floats]:
    return (rows - rows.mean(0)) * weight**0.5, (ratings - ratings.mean()) * _RATING_STEPS * weight**0.5


def _for_curves_alone(clips: Sequence[TrainingClip], signals: Sequence[str]) -> Floats:
    """Worse frames less their originals. The curves must see a fault unaided, or no pick could say that it is sharp."""
    rows, is_sharpness = [np.zeros((0, len(signals) * len(KNOTS)))], np.isin(signals, SHARPNESS_SIGNALS).astype(float)
    for clip in (clip for clip in clips if len(clip.originals)):
        # Also as in a clip where the worse look is the usual one, and the original stands out above it.
        gain = measure_signals(clip.rated, signals)[0][clip.originals] - measure_signals(clip.augmented, signals)[0]
        below, above = (curve_basis(values, is_sharpness) for values in (np.minimum(gain, _ORDINARY_GAIN), gain))
        worse = _bases(clip.augmented, signals) - _bases(clip.rated, signals)[clip.originals]
        rows += [worse, (below - above).reshape(worse.shape)]
    return np.concatenate(rows, dtype=np.float32)


def _penalty(signals: Sequence[str], on_network: Floats, stiffness: float = 1) -> Floats:
    slopes = np.diff(np.eye(len(KNOTS)), axis=0) / np.diff(KNOTS)[:, None]
    bends, terms = np.diff(slopes, axis=0), len(signals) * len(KNOTS)
    on_curve = stiffness * (_SLOPE_PENALTY * slopes.T @ slopes + _BEND_PENALTY * bends.T @ bends)
    penalty = np.diag(np.append(np.ones(terms), on_network))
    penalty[:terms, :terms] += np.kron(np.eye(len(signals)), on_curve)
    return penalty


def _solve(
    rated: Iterable[tuple[Floats, Floats]],
    penalty: Floats,
    start: Floats,
    hinges: Sequence[Floats],
    curve_hinges: Floats,
) -> Floats:
    """Least squares, with a penalty on leaving `start`. A hinge's row costs only while it is above minus the margin."""
    system, pull, rated = penalty.copy(), penalty @ start, iter(rated)
    while batch := list(islice(rated, 128)):
        inputs, targets = (np.concatenate(part, dtype=np.float32) for part in zip(*batch, strict=True))
        system += inputs.T @ inputs
        pull += inputs.T @ targets
    groups = [(curve_hinges, _CURVES_ALONE_WEIGHT), *([(np.concatenate(hinges), _AUGMENTED_WEIGHT)] if hinges else [])]
    weights = np.linalg.solve(system, pull)
    for _ in range(_HINGE_ROUNDS):  # Newton's method, whose steps are least squares over the hinges now in force
        left, right = system.copy(), pull.copy()
        for rows, weight in groups:
            size = rows.shape[1]
            active = rows[rows @ weights[:size].astype(np.float32) > -_AUGMENTED_MARGIN]
            left[:size, :size] += weight * (active.T @ active)
            right[:size] -= weight * _AUGMENTED_MARGIN * active.sum(0)
        weights = np.linalg.solve(left, right)
    return weights.astype(np.float32)
