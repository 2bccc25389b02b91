"""The measures of Ren et al. on rated clips, for the model and for simple baselines."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bestframe_plugin.results import Array
from bestframe_plugin.scoring import transitions
from bestframe_plugin.scoring.glance import MEASURES
from bestframe_plugin.scoring.model import Scorer, Verdict
from bestframe_plugin.selection import grid
from bestframe_plugin.training.fit import Fit
from bestframe_plugin.training.footage import Sample

_POOR_RATING = 1.5


def model_verdicts(sample: Sample, fit: Fit, transition_weights: Mapping[str, Array]) -> list[Verdict]:
    """The verdict on each rated frame, as `bestframe score` would give it with this model."""
    seconds, features = sample.seconds, sample.features
    scorer = Scorer(fit.curves, [(seconds[number], fit.embed(features[number])) for number in sample.survey])
    lattice, verdicts = grid.lattice(seconds), []
    for number in sample.clip.ratings:
        near = np.union1d(sample.survey, grid.within(lattice, seconds, np.array([number]), transitions.MARGIN_SECONDS))
        traces = np.array([features[neighbour].glance["trace"] for neighbour in near])
        described = transitions.describe(seconds[number], features[number].glance["trace"], seconds[near], traces)
        chance = float(transitions.transition_chance(transition_weights, described))
        verdicts.append(scorer.judge(seconds[number], fit.embed(features[number]), chance))
    return verdicts


def _column(sample: Sample, name: str) -> Array:
    return np.array([sample.features[number].glance[name] for number in sample.clip.ratings], np.float64)


def _typical_palette(sample: Sample) -> Array:
    shares = _column(sample, "palette") ** 2
    return np.asarray(-np.square(shares - shares.mean(0)).sum(1))


BASELINES: dict[str, Callable[[Sample], Array]] = {
    "Random frame": lambda sample: np.zeros(len(sample.clip.ratings)),
    "Middle frame": lambda sample: -np.abs(np.array(list(sample.clip.ratings)) - len(sample.seconds) / 2),
    "Sharpest frame": lambda sample: _column(sample, "measures")[:, MEASURES.index("detail")],
    "Most typical histogram": _typical_palette,
}


def measure(samples: Sequence[Sample], scores: Sequence[Array]) -> dict[str, float]:
    """Means over the clips whose ratings differ. Frames tied for the top score count equally."""
    rows, portraits = [], []
    for sample, score in zip(samples, scores, strict=True):
        ratings = np.array(list(sample.clip.ratings.values()))
        if np.ptp(ratings):
            picked = ratings[score == score.max()]
            higher = (ratings > picked[:, None]).sum(1)
            rows.append(
                [(ratings.max() - picked).mean(), higher.mean(), (higher == 0).mean(), (picked <= _POOR_RATING).mean()]
            )
            portraits.append(sample.clip.kind == "portrait")
    shortfall, rank, accurate, poor = np.array(rows).T
    figures = {
        "clips": len(rows),
        "SD": shortfall.mean(),
        "SD error": shortfall.std(ddof=1) / np.sqrt(len(rows)),
        "RD": rank.mean(),
        "AP": accurate.mean(),
        "poor": poor.mean(),
        "SD portraits": shortfall[np.array(portraits)].mean(),
        "SD others": shortfall[~np.array(portraits)].mean(),
    }
    return {name: round(float(value), 3) for name, value in figures.items()}
