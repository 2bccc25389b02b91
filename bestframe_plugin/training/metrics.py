"""The measures of Ren et al., with bootstrap intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.errors import RatingsError
from bestframe_plugin.ratings import RatedClip

MEASURES = ("SD", "RD", "AP", "poor", "SD portraits", "SD others")
_POOR = 0.25  # of the scale: 1.5 where ratings run from 1 to 3
_RESAMPLES = 2000

Figure = tuple[float, float, float]  # a value, and the ends of its 95% interval


def pick_errors(ratings: Floats, scores: Floats) -> Floats:
    """SD (on the scale 0 to 1), RD, AP and whether the pick is poor. Frames tied for the top score count equally."""
    picked = ratings[scores == scores.max()]
    higher = len(ratings) - np.searchsorted(np.sort(ratings), picked, "right")
    return np.array([(ratings.max() - picked).mean(), higher.mean(), (higher == 0).mean(), (picked <= _POOR).mean()])


def compare(
    clips: Sequence[RatedClip], pickers: Mapping[str, Sequence[Floats]], reference: str, scale_span: float
) -> dict[str, Any]:
    """Each picker's MEASURES, and its SD less the reference's. Clips whose ratings all tie are left out.

    A picker gives a score for each rated frame of each clip. Every interval comes from the same resamples of whole
    groups, so that differences are paired.
    """
    ratings = [np.array(list(clip.means.values())) for clip in clips]
    telling = [row for row, rated in enumerate(ratings) if np.ptp(rated)]
    if not telling:
        raise RatingsError("No clip has frames that are rated differently, so there is nothing to measure.")
    counts = resamples([clips[row].group for row in telling])
    portrait = np.array([clips[row].kind == "portrait" for row in telling])
    errors = {
        name: np.array([pick_errors(ratings[row], scores[row]) for row in telling]) * (scale_span, 1, 1, 1)
        for name, scores in pickers.items()
    }

    def figures(own: Floats) -> dict[str, Figure]:
        found = {measure: _mean(column, counts) for measure, column in zip(MEASURES, own.T, strict=False)}
        if portrait.any() and not portrait.all():
            found["SD portraits"] = _mean(own[:, 0], counts * portrait)
            found["SD others"] = _mean(own[:, 0], counts * ~portrait)
        return found | {"SD difference": _mean(own[:, 0] - errors[reference][:, 0], counts)}

    return {"clips": len(telling), "reference": reference, "pickers": {name: figures(errors[name]) for name in errors}}


def compare_cuts(clips: Sequence[RatedClip], cuts: Mapping[str, Floats], reference: str) -> dict[str, Any]:
    """Each model's median cut in squared error over the clips, and that less the reference's."""
    counts = resamples([clip.group for clip in clips])
    medians = {name: np.array([np.median(np.repeat(own, drawn)) for drawn in counts]) for name, own in cuts.items()}
    pickers = {
        name: {"error cut": _figure(own), "cut difference": _figure(own - medians[reference])}
        for name, own in medians.items()
    }
    return {"clips": len(clips), "reference": reference, "pickers": pickers}


def resamples(groups: Sequence[str]) -> Floats:
    """(1 + resamples, clips): how often each clip is drawn. The first row is the data as it is."""
    names, member = np.unique(groups, return_inverse=True)
    drawn = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), _RESAMPLES)
    return np.vstack([np.ones(len(groups), int), drawn[:, member]])


def _mean(values: Floats, counts: Floats) -> Figure:
    counts = counts[counts.any(1)]
    return _figure(counts @ values / counts.sum(1))


def _figure(resampled: Floats) -> Figure:
    low, high = np.quantile(resampled[1:], (0.025, 0.975)).tolist()
    return round(float(resampled[0]), 4), round(low, 4), round(high, 4)
