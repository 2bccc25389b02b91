"""Fitting the read-out that says whether a picture looks like action."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bestframe_plugin.arrays import Floats, Records
from bestframe_plugin.assets import sha256_of
from bestframe_plugin.features.extractor import cache_key
from bestframe_plugin.features.scene import CONCEPTS
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.ranking.activity import activity_inputs
from bestframe_plugin.search.engine import Engine
from bestframe_plugin.search.sampling import spread
from bestframe_plugin.training.work import Arrays, stored
from development.moments.labels import LabelledClip

_FRAMES, _PEAKS = 3, 2  # of each clip
_SPORT = [CONCEPTS.index(name) for name in ("action", "jump", "hitting_ball", "sport")]
_SPORTY = 0.9  # an ordinary clip above this may well show action, and is left out
_ANIMAL, _SURE_ANIMAL = CONCEPTS.index("animal"), 1.5  # and so may any animal
_NO_SPORT = "high_five"  # which happens in any room
_FULL_CLIPS = 12  # of one sport; any more share their weight
_ACTION_WEIGHT, _PENALTY, _NEWTON_STEPS = 3.0, 30.0, 12


def scenes_of(clip: LabelledClip, engine: Engine, work: Path) -> Records:
    """What the scene network sees at its first peaks, and in a few frames besides."""
    extractor = engine.available.scene

    def measure() -> Arrays:
        with FeatureStore(clip.path, engine.backend) as store:
            everything = np.arange(len(store.seconds))
            peaks = np.intersect1d(everything, [peak.frame for peak in clip.peaks[:_PEAKS]])
            return {
                "scene": store.read(np.union1d(spread(everything, _FRAMES), peaks).astype(int), [extractor])["scene"]
            }

    name = f"{sha256_of(clip.path)} {cache_key(extractor)}.npz"
    return stored(work / "scenes" / name, measure)["scene"]


def is_ordinary(scenes: Records) -> bool:
    return bool(scenes["concepts"][:, _SPORT].mean() < _SPORTY)


def fit_activity(action: Sequence[tuple[str, Records]], ordinary: Sequence[Records]) -> dict[str, Floats]:
    """A logistic regression. Each clip of `action` comes with its sport."""
    action = [(sport, scenes) for sport, scenes in action if sport != _NO_SPORT]
    ordinary = [scenes for scenes in ordinary if np.median(scenes["concepts"][:, _ANIMAL]) < _SURE_ANIMAL]
    counts = Counter(sport for sport, _ in action)
    clips = [*(scenes for _, scenes in action), *ordinary]
    shares = [_ACTION_WEIGHT * min(_FULL_CLIPS / counts[sport], 1) for sport, _ in action] + [1.0] * len(ordinary)
    lengths = [len(scenes) for scenes in clips]
    inputs = np.pad(activity_inputs(np.concatenate(clips)), ((0, 0), (0, 1)), constant_values=1)
    weights = np.repeat(np.divide(shares, lengths), lengths)
    is_action = np.repeat(np.arange(len(clips)) < len(action), lengths)
    penalty = _PENALTY * np.diag([1.0] * (inputs.shape[1] - 1) + [0])
    found = np.zeros(inputs.shape[1])
    for _ in range(_NEWTON_STEPS):
        chance = 1 / (1 + np.exp(-inputs @ found))
        slope = inputs.T @ (weights * (chance - is_action)) + penalty @ found
        found -= np.linalg.solve((inputs.T * weights * chance * (1 - chance)) @ inputs + penalty, slope)
    return {"weights": found[:-1].astype("<f4"), "offset": found[-1:].astype("<f4")}
