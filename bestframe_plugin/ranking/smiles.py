"""Smiles and laughs as moments: the apex of Fiss et al., found among the survey's sightings of the same person."""

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.ranking.comparison import Comparison, persons
from bestframe_plugin.ranking.moments import Moments
from bestframe_plugin.ranking.signals.faces import grin

_LEAST_FACE_SIZE = 0.08
# These are logits of smiling. A serious face has about -2, and one that shows its teeth in speech up to 4.
_SMILE, _LAUGH = 4.5, 6.3
_LEAST_RISE = 2.5  # above the person's calmer sightings, since a smile that never leaves is no moment
_NEAR_APEX = 1.5  # below the highest sighting of the same smile
_CALM_QUANTILE = 0.2
_LEAST_GRIN = 0.66  # the mouth must agree: in speech it opens without widening
_LONGEST_GAP_SECONDS = 1.0  # between two sightings of one smile
_MOST_REACH_SECONDS = 3.0  # to each side of the apex


def smile_moments(frames: Comparison) -> Moments:
    """Of each frame's largest face."""
    features, people = frames.features, frames.baseline.people
    found = Moments.none(len(features))
    faces = features.faces
    is_largest = np.diff(features.face_row, prepend=-1) > 0
    is_smiling = (faces["smiling"] >= _SMILE) & (grin(faces) >= _LEAST_GRIN)
    for number in np.flatnonzero(is_largest & is_smiling & (faces["size"] >= _LEAST_FACE_SIZE)):
        face, row = faces[number], features.face_row[number]
        is_own = people.person == frames.derive(persons)[number]
        if not is_own.any():
            continue
        sightings = people.faces["smiling"][is_own]
        calm = np.quantile(sightings, _CALM_QUANTILE)
        if face["smiling"] - calm < _LEAST_RISE:
            continue
        lags = people.seconds[is_own] - features.seconds[row]
        halfway = (face["smiling"] + calm) / 2
        before, highest_before = _reach(-lags[lags < 0][::-1], sightings[lags < 0][::-1], halfway)
        after, highest_after = _reach(lags[lags > 0], sightings[lags > 0], halfway)
        if face["smiling"] >= max(highest_before, highest_after) - _NEAR_APEX:
            found.kind[row] = "laugh" if face["smiling"] >= _LAUGH else "smile"
            found.seconds[row] = features.seconds[row] - before, features.seconds[row] + after
    return found


def _reach(distances: Floats, sightings: Floats, level: float) -> tuple[float, float]:
    """For how many seconds the smile stays above `level` to one side, and its highest sighting there."""
    reached, highest = 0.0, level
    for distance, smiling in zip(distances.tolist(), sightings.tolist(), strict=True):
        gap = distance - reached
        if smiling < level or gap > _LONGEST_GAP_SECONDS or distance > _MOST_REACH_SECONDS:
            return min(reached + min(gap, _LONGEST_GAP_SECONDS) / 2, _MOST_REACH_SECONDS), highest
        reached = distance
        highest = max(highest, smiling)
    return min(reached + _LONGEST_GAP_SECONDS / 2, _MOST_REACH_SECONDS), highest
