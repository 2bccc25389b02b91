"""Fitting a curve for each signal together with a linear read-out of a network.

Each fit is a ridge regression on ratings centred within each clip. Frames made worse must fall below their originals,
and the curves of blur, overexposure and captions may run only one way.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.errors import RatingsError
from bestframe_plugin.ranking.comparison import Comparison
from bestframe_plugin.ranking.heads import KNOTS, curve_basis, readout_inputs
from bestframe_plugin.ranking.signals import measure_signals
from bestframe_plugin.ranking.signals.image import SHARPNESS_SIGNALS
from bestframe_plugin.training import monotonic
from bestframe_plugin.training.dataset import TrainingClip

_RATING_STEPS = 2.0  # scores are in steps of a scale from 1 to 3
# Penalties on the squares of the weights. Cross-validated SD hardly moves when they are halved or doubled.
_READOUT_PENALTY, _SIGLIP_PENALTY = 16.0, 10.0
_SLOPE_PENALTY, _BEND_PENALTY, _PORTRAIT_STIFFNESS = 100.0, 300.0, 0.6
_AUGMENTED_MARGIN = 0.4  # rating steps by which a frame made worse should fall below its original
_AUGMENTED_WEIGHT, _CURVES_ALONE_WEIGHT = 0.3, 0.2  # of one rated frame
_ORDINARY_GAIN = 3.0  # in sharpness; below it the ratings decide, and they care little for a busier picture
_HINGE_ROUNDS = 8
_PINNED_WEIGHT = 1e7  # on a slope that would run the wrong way


def fit_default(clips: Sequence[TrainingClip], signals: Sequence[str]) -> dict[str, Floats]:
    """Portraits add curves of their own to those of all videos."""

    def inputs(frames: Comparison, with_finalist: bool) -> Floats:
        return np.hstack([frames.baseline.portrait * _bases(frames, signals), readout_inputs(frames, with_finalist)])

    on_readout = _READOUT_PENALTY * np.eye(readout_inputs(clips[0].rated, False).shape[1])
    curves, weights = fit_curves(
        clips, signals, inputs, _beside(_PORTRAIT_STIFFNESS * _curve_penalty(signals), on_readout), portraits=True
    )
    portrait, readout = np.split(weights, [curves.size])
    in_portraits = monotonic.enforced(curves + portrait.reshape(curves.shape), signals)
    return {"curves": curves, "portrait_curves": in_portraits - curves, "readout": readout}


def fit_large(clips: Sequence[TrainingClip], signals: Sequence[str]) -> dict[str, Floats]:
    """From the clips that SigLIP 2 has described. It has not seen their augmented frames."""
    clips = [clip for clip in clips if "description" in clip.rated.features.columns and len(clip.ratings) > 1]
    if not clips:
        raise RatingsError("The large model learns from clips that are not close portraits, and there are none.")
    scale = within_clip_scale([clip.rated.features["description"]["vector"] for clip in clips])

    def described(frames: Comparison, _: bool) -> Floats:
        return np.asarray(frames.features["description"]["vector"] / scale / np.float32(frames.baseline.variety))

    penalties = _SIGLIP_PENALTY * np.eye(len(scale))
    curves, weights = fit_curves(clips, signals, described, penalties, augmented=False)
    return {"large.curves": curves, "large.weights": weights / scale}


def fit_curves(
    clips: Sequence[TrainingClip],
    signals: Sequence[str],
    inputs: Callable[[Comparison, bool], Floats],
    penalties: Floats,
    *,
    start: Floats | float = 0,
    augmented: bool = True,
    portraits: bool = False,
) -> tuple[Floats, Floats]:
    """The curves, and weights for `inputs`, which the matrix of `penalties` draws toward `start`.

    `inputs` is told whether to use the finalist network's view.
    With `portraits`, those weights begin with the curves that portraits add.
    """

    def rows(frames: Comparison, with_finalist: bool) -> Floats:
        return np.hstack([_bases(frames, signals), inputs(frames, with_finalist)], dtype=np.float32)

    rated = [rows(clip.rated, clip.has_finalist) for clip in clips]
    terms = len(signals) * len(KNOTS)
    hinges = [
        rows(clip.augmented, clip.has_finalist) - rows(clip.originals, clip.has_finalist)
        for clip in clips
        if augmented and len(clip.augmented.features)
    ]
    slopes = monotonic.wrong_slopes(signals)
    if portraits:
        slopes = np.block([[slopes, 0 * slopes], [slopes, slopes]])
    centred = (
        (own - own.mean(0), (clip.ratings - clip.ratings.mean()) * _RATING_STEPS)
        for clip, own in zip(clips, rated, strict=True)
    )
    origin = np.append(np.zeros(terms), start + np.zeros(len(penalties)))
    weights = _solve(
        centred,
        _beside(_curve_penalty(signals), penalties),
        origin,
        hinges,
        _for_curves_alone(clips, signals, portraits),
        slopes,
    )
    return monotonic.enforced(weights[:terms].reshape(len(signals), -1), signals), weights[terms:]


def within_clip_scale(clips: Sequence[Floats]) -> Floats:
    """What to divide features by, so that they vary alike and a usual clip's variety is about 1."""
    scale = np.sqrt(np.mean([clip.var(0) for clip in clips], 0)) + 1e-6
    scale += np.median(scale) / 2
    return np.asarray(scale * max(np.median([np.sqrt((clip / scale).var(0).sum()) for clip in clips]), 1e-3))


def _bases(frames: Comparison, signals: Sequence[str]) -> Floats:
    return curve_basis(*measure_signals(frames, signals)).reshape(len(frames.features), -1).astype(np.float32)


def _for_curves_alone(clips: Sequence[TrainingClip], signals: Sequence[str], portraits: bool) -> Floats:
    """Worse frames less their originals. The curves must see a fault unaided, or no pick could say that it is sharp."""
    rows, is_sharpness = (
        [np.zeros((0, (1 + portraits) * len(signals) * len(KNOTS)))],
        np.isin(signals, SHARPNESS_SIGNALS).astype(float),
    )
    for clip in (clip for clip in clips if len(clip.augmented.features)):
        # Also as in a clip where the worse look is the usual one, and the original stands out above it.
        gain = measure_signals(clip.originals, signals)[0] - measure_signals(clip.augmented, signals)[0]
        below, above = (curve_basis(values, is_sharpness) for values in (np.minimum(gain, _ORDINARY_GAIN), gain))
        worse = _bases(clip.augmented, signals) - _bases(clip.originals, signals)
        own = np.vstack([worse, (below - above).reshape(worse.shape)])
        rows.append(np.hstack([own, clip.baseline.portrait * own]) if portraits else own)
    return np.concatenate(rows, dtype=np.float32)


def _curve_penalty(signals: Sequence[str]) -> Floats:
    slopes = np.diff(np.eye(len(KNOTS)), axis=0) / np.diff(KNOTS)[:, None]
    bends = np.diff(slopes, axis=0)
    return np.kron(
        np.eye(len(signals)), _SLOPE_PENALTY * slopes.T @ slopes + _BEND_PENALTY * bends.T @ bends + np.eye(len(KNOTS))
    )


def _beside(first: Floats, second: Floats) -> Floats:
    """The penalties of two sets of weights, as one matrix."""
    return np.asarray(np.pad(first, (0, len(second))) + np.pad(second, (len(first), 0)))


def _solve(
    rated: Iterable[tuple[Floats, Floats]],
    penalty: Floats,
    start: Floats,
    hinges: Sequence[Floats],
    curve_hinges: Floats,
    wrong_slopes: Floats,
) -> Floats:
    """Least squares, with a penalty on leaving `start`. A hinge's row costs only while it is above minus the margin.

    A row of `wrong_slopes` that comes out above zero is pinned to zero from then on.
    """
    system, pull, rated = penalty.copy(), penalty @ start, iter(rated)
    while batch := list(islice(rated, 128)):
        inputs, targets = (np.concatenate(part, dtype=np.float32) for part in zip(*batch, strict=True))
        system += inputs.T @ inputs
        pull += inputs.T @ targets
    groups = [(curve_hinges, _CURVES_ALONE_WEIGHT), *([(np.concatenate(hinges), _AUGMENTED_WEIGHT)] if hinges else [])]
    weights = np.linalg.solve(system, pull)
    curve_terms, is_pinned = wrong_slopes.shape[1], np.zeros(len(wrong_slopes), bool)
    for round_number in range(
        _HINGE_ROUNDS
    ):  # Newton's method, whose steps are least squares over the hinges now in force
        left, right = system.copy(), pull.copy()
        for rows, weight in groups:
            size = rows.shape[1]
            active = rows[rows @ weights[:size].astype(np.float32) > -_AUGMENTED_MARGIN]
            left[:size, :size] += weight * (active.T @ active)
            right[:size] -= weight * _AUGMENTED_MARGIN * active.sum(0)
        if round_number > 1:  # the hinges put many slopes right by themselves
            is_pinned |= wrong_slopes @ weights[:curve_terms] > 0
        left[:curve_terms, :curve_terms] += _PINNED_WEIGHT * wrong_slopes[is_pinned].T @ wrong_slopes[is_pinned]
        weights = np.linalg.solve(left, right)
    return weights.astype(np.float32)
