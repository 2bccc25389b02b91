"""Fitting a taste to a few choices, in plain numpy.

A taste is seldom about everything at once. So a small logistic model is fitted for each aspect of a picture, and they
are averaged by their evidence, beside the belief that the person wants just what the default gives. Few or
contradictory choices leave that belief standing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Mask
from bestframe_plugin.ranking.signals import signal_names
from bestframe_plugin.ranking.taste import CONTENT_TERMS

TERMS = (*signal_names(), *CONTENT_TERMS)
_FRAMING = ("face_size", "faces_seen", "good_faces", "off_centre", "centre_detail", "centre_light", "detail")
ASPECTS = {
    "expression": (
        "smiling",
        "grin",
        "laugh",
        "face_smile",
        "face_smiling",
        "face_mouth_width",
        "smile_around",
        "gape",
    ),
    "gaze and pose": ("turned", "looking_aside", "tilted", "face_pitch", "face_brows"),
    "framing": _FRAMING,
    "light and colour": ("brightness", "contrast", "crushed", "blown", "face_brightness", "colour"),
    "movement": ("movement", "change", "sharpness", "weakest_direction", "talking", "position"),
    "subject": (*_FRAMING, *CONTENT_TERMS),
    "many things": TERMS,
}
LEAST_CHOICES = 10

_TRUST_IN_DEFAULT = (0.0, 1.0, 2.5, 5.0)  # logits for a rating step of the default model
_LEAST_TRUST = 1.5  # a person who ignores the default still gets it between frames that they like equally
_ASPECT_LOGITS = 2.5  # the prior spread of what one aspect adds
_CONTENT_SCALE = 5.0  # a content term varies this much less than a signal
_PRIOR_OF_NO_TASTE = 0.8
_FOLDS = 10


class Pairs(NamedTuple):
    """Each row is a preferred frame less another of its video."""

    terms: Floats
    default: Floats  # rating steps, by the default model
    weight: Floats
    fold: Ints  # rows with the same number are left out together

    def take(self, rows: Mask) -> "Pairs":
        return Pairs._make(column[rows] for column in self)


class Learned(NamedTuple):
    weights: Floats  # for TERMS; zeros where the taste did not beat the default
    aspect: str | None
    agreement: float  # with the choices that were left out
    default_agreement: float


def learn(pairs: Pairs, choices: int) -> Learned:
    folds, held_out = np.unique(pairs.fold, return_inverse=True)[1] % _FOLDS, pairs.default.copy()
    for fold in np.unique(folds):
        held_out[folds == fold] += pairs.terms[folds == fold] @ _fit(pairs.take(folds != fold))[0]
    ours, default = (
        float(np.average(np.sign(gap) / 2 + 0.5, weights=pairs.weight)) for gap in (held_out, pairs.default)
    )
    weights, aspect = _fit(pairs)
    if choices < LEAST_CHOICES or not aspect or ours <= max(default, 0.5):
        return Learned(np.zeros(len(TERMS)), None, ours, default)
    return Learned(weights, aspect, ours, default)


def _fit(pairs: Pairs) -> tuple[Floats, str | None]:
    """The averaged weights and the likeliest aspect unless it is as likely that there is no taste."""
    names, evidence, fitted = [], [], []
    for name, terms in [(None, ()), *ASPECTS.items()]:
        prior = (1 - _PRIOR_OF_NO_TASTE) / len(ASPECTS) if name else _PRIOR_OF_NO_TASTE
        for trust in _TRUST_IN_DEFAULT:
            weights, log_evidence = _fit_aspect(pairs, terms, trust)
            names.append(name)
            evidence.append(log_evidence + np.log(prior))
            fitted.append(weights / max(trust, _LEAST_TRUST))
    belief = np.exp(np.array(evidence) - max(evidence))
    belief /= belief.sum()
    if belief[: len(_TRUST_IN_DEFAULT)].sum() >= 0.5:
        return belief @ np.array(fitted), None
    return belief @ np.array(fitted), max(
        ASPECTS, key=lambda name: belief[np.equal(np.array(names, object), name)].sum()
    )


def _fit_aspect(pairs: Pairs, terms: Sequence[str], trust: float) -> tuple[Floats, float]:
    """The most probable weights, by Newton's method, and Laplace's estimate of the evidence."""
    columns = [TERMS.index(term) for term in terms]
    spread = np.array([_CONTENT_SCALE if term in CONTENT_TERMS else 1 for term in terms]) * _ASPECT_LOGITS
    spread /= np.sqrt(max(len(terms), 1))
    inputs, found = pairs.terms[:, columns] * spread, np.zeros(len(terms))

    def loss(at: Floats) -> float:
        return float(pairs.weight @ np.logaddexp(0, -(trust * pairs.default + inputs @ at)) + at @ at / 2)

    for _ in range(30):
        miss = (1 - np.tanh((trust * pairs.default + inputs @ found) / 2)) / 2
        curvature = (inputs.T * (pairs.weight * miss * (1 - miss))) @ inputs + np.eye(len(terms))
        step = np.linalg.solve(curvature, inputs.T @ (pairs.weight * miss) - found)
        while loss(found + step) > loss(found) + 1e-9:
            step /= 2
        found += step
        if step @ step < 1e-6:
            break
    weights = np.zeros(len(TERMS))
    weights[columns] = found * spread
    return weights, -loss(found) - float(np.linalg.slogdet(curvature)[1]) / 2
