"""Whose eyes are shut in passing. Those of a sleeper are the subject, and no blink."""

import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Mask, Records
from bestframe_plugin.features.faces.extractor import LEAST_PIXELS_FOR_LIDS
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.comparison import Comparison, person_lowpass, persons
from bestframe_plugin.ranking.flaws import HELD_SAMPLES, HELD_SECONDS
from bestframe_plugin.ranking.people import STRANGER

_OPEN_EYES = 0.30  # the median over the rated portraits; it stands in for a person who was hardly seen
_OPEN_EYES_WEIGHT = 1.5  # in sightings
_NARROWEST_OPEN_EYES = 0.2  # eyes that are usually narrower than this are usually shut
_OPEN_QUANTILE = 0.75  # of a person's own sightings, so that blinks and glances down do not count
# Below this share of a person's opening lie blinks, looks down and laughs. The face network tells them apart.
_NARROWED_EYES = 0.62
_LAUGH_LOGIT = 4.0  # of smiling; three in four broad smiles with narrowed eyes lie above it, and hardly a blink
# A laugh narrows the eyes for longer than a blink does. Below this share of their opening in the second around,
# they are blinking however wide the smile.
_SUDDENLY_SHUT = 0.45
_LOWERED_SHARE = 0.4  # of the second around
_ASLEEP_SHARE = 0.8  # of a person's sightings, in a clip too short for HELD_SECONDS


def open_eyes(frames: Comparison) -> Floats:
    """For each face, the gap between its person's lids when they are open. A stranger has only this sighting."""
    person, gaps = frames.derive(persons), frames.features.faces["eyes"]
    return np.where(
        person == STRANGER, _toward_average(gaps, 1), np.append(frames.baseline.derive(_openings), 0)[person]
    )


def count_blinks(frames: Comparison) -> Ints:
    features, people = frames.features, frames.baseline.people
    faces, opening, lowpass = features.faces, frames.derive(open_eyes), frames.derive(person_lowpass)
    around = np.minimum(lowpass.trust * lowpass.mean(people.faces["eyes"]) + (1 - lowpass.trust) * opening, opening)
    blinking = _are_shut(faces, opening) | (faces["eyes"] < _SUDDENLY_SHUT * around)
    blinking |= (faces["eyes"] < _NARROWED_EYES * around) & (faces["shut"] > 0)  # half shut in a broad smile
    # In a scene, eyes that are as low before and after are looking down at something.
    stay_low = lowpass.trust * lowpass.mean(1.0 * frames.baseline.derive(_shut_sightings)) > _LOWERED_SHARE
    blinking &= ~stay_low | (frames.baseline.scene_weight < 1)
    if len(people.faces):
        person = frames.derive(persons)
        nearest = np.where(person[:, None] == people.person, np.abs(lowpass.lags), np.inf).argmin(1)
        blinking &= (person == STRANGER) | ~frames.baseline.derive(_held_shut)[nearest]
    return features.sum_over_faces(blinking & (faces["pixels"] >= LEAST_PIXELS_FOR_LIDS)).astype(int)


def look_shut(faces: Records) -> Mask:
    """Judged from one sighting, against the eyes of an average person."""
    shut = _are_shut(faces, np.full(faces.shape, _OPEN_EYES))
    return np.asarray(shut & (faces["pixels"] >= LEAST_PIXELS_FOR_LIDS))


def _are_shut(faces: Records, opening: Floats) -> Mask:
    return np.asarray(
        (faces["eyes"] < _NARROWED_EYES * opening) & (faces["shut"] > 0) & (faces["smiling"] < _LAUGH_LOGIT)
    )


def _toward_average(gaps: Floats, sightings: Ints | int) -> Floats:
    blended = (sightings * gaps + _OPEN_EYES_WEIGHT * _OPEN_EYES) / (sightings + _OPEN_EYES_WEIGHT)
    return np.asarray(np.maximum(blended, _NARROWEST_OPEN_EYES))


def _openings(baseline: Baseline) -> Floats:
    people = baseline.people
    numbers, sightings = np.unique(people.person, return_counts=True)
    gaps = [np.quantile(people.faces["eyes"][people.person == number], _OPEN_QUANTILE) for number in numbers]
    return _toward_average(np.array(gaps), sightings)


def _shut_sightings(baseline: Baseline) -> Mask:
    return _are_shut(baseline.people.faces, baseline.derive(_openings)[baseline.people.person])


def _held_shut(baseline: Baseline) -> Mask:
    """The sightings at which a person's eyes stay shut: through a long run of sightings, or nearly all of them."""
    people, shut = baseline.people, baseline.derive(_shut_sightings)
    held = np.zeros(len(shut), bool)
    for number in np.unique(people.person[shut]):
        own = np.flatnonzero(people.person == number)
        held[own] = len(own) >= HELD_SAMPLES and shut[own].mean() >= _ASLEEP_SHARE
        for run in np.split(own, 1 + np.flatnonzero(np.diff(shut[own]))):
            held[run] |= shut[run[0]] and len(run) >= HELD_SAMPLES and np.ptp(people.seconds[run]) >= HELD_SECONDS
    return held
