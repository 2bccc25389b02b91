"""The one function that scores frames. The search, a live stream, a burst, the review page and training all call it."""

from collections.abc import Callable, Sequence

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking import candid
from bestframe_plugin.ranking.action_peaks import REASON
from bestframe_plugin.ranking.activity import peak_support
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.blinks import count_blinks
from bestframe_plugin.ranking.comparison import Comparison
from bestframe_plugin.ranking.cut_off import head_cut_off
from bestframe_plugin.ranking.flaws import is_card, own_flaws, title_levels
from bestframe_plugin.ranking.heads import contributions
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.ranking.moments import Moments
from bestframe_plugin.ranking.penalties import penalties, with_second_choices_lowered
from bestframe_plugin.ranking.reasons import reasons_for
from bestframe_plugin.ranking.scores import RATING_SLOPE, Scores
from bestframe_plugin.ranking.segments import Segments
from bestframe_plugin.ranking.smiles import smile_moments
from bestframe_plugin.ranking.transitions import LIKELY, transition_chances
from bestframe_plugin.results import Flaw

Adjustment = Callable[[Comparison], Floats]
"""What each frame gains, in rating steps, by suiting a taste, a query or a crop. It never lifts one out of its flaw.

Minus infinity says that the frame does not show what was asked for.
"""

_MIXED_SHARE = 0.4  # of its preference that is left to a frame of telecine that is woven from two others
_FULL_CONTRAST = 128
_MISMATCH_STEPS = -20.0
_WITHHELD_GAIN = (-0.6, -0.1), (1.3, 0.0)  # by the model's own rating: only a very sure peak redeems a poor picture
_FACELESS_SHARE = 0.25  # of its ordinary preference, for a frame that shows nobody to the candid model


def rank(
    model: Model,
    baseline: Baseline,
    features: Features,
    adjustments: Sequence[Adjustment] = (),
    segments: Segments | None = None,
) -> Scores:
    """A frame's scores do not depend on the other rows, but for the candid model's `MARGIN_SECONDS`.

    `segments` are of the scan around the rows. Without them no dissolve, flash, cut or peak is seen.
    """
    frames, statistics = Comparison(features, baseline), features["statistics"]
    chance: Floats = np.zeros(len(features))
    if segments:
        chance = transition_chances(model.heads, features, baseline, segments.scan)
        chance[segments.peaks.rules_out_dissolve(features.seconds)] = 0
    is_mixed = (chance > LIKELY) | baseline.exposure.is_faded(statistics["signature"])
    title_level = title_levels(baseline.title_level, features.seconds, baseline.survey)
    flaw = np.maximum(own_flaws(features, title_level), is_mixed * Flaw.TRANSITION)
    blinks = count_blinks(frames)

    added = contributions(model, frames) * baseline.has_pictures
    adjusted = sum((adjust(frames) for adjust in adjustments), np.zeros(len(features)))
    matches, adjusted = adjusted > -np.inf, np.maximum(adjusted, _MISMATCH_STEPS)
    adjusted -= penalties(frames, segments)
    at_peaks, gains = _action(model, frames, segments)
    gains = np.maximum(gains - np.interp(added.sum(1), *_WITHHELD_GAIN), 0)
    adjusted += np.where(statistics["mixed"], 0, gains)
    rating = with_second_choices_lowered(added.sum(1) + adjusted, frames, segments)
    reasons = reasons_for(frames, model.signals, added)

    # A near miss of being ruled out still counts against a frame, and so does a face that is hidden for a moment.
    preference = _logistic(RATING_SLOPE * rating)
    preference *= np.where(flaw == Flaw.NONE, (1 - chance / LIKELY) / np.maximum(blinks, 1), 1 - chance)
    may_be_title = (flaw != Flaw.TITLE) & (features.face_count == 0)
    preference *= np.where(may_be_title, _logistic(title_level - features["readouts"]["title_logit"]), 1)
    preference /= 1 + np.maximum(baseline.people.expected(features.seconds) - features.face_count, 0)
    preference *= np.where(statistics["mixed"], _MIXED_SHARE, 1)

    if model.kind == "candid":
        expressive, phrases = candid.rate(model.heads, frames, flaw)
        odds = np.exp(RATING_SLOPE * (rating - added.sum(1)))
        expressive = expressive * odds / (1 - expressive + expressive * odds)
        has_face = features.face_count > 0
        preference = np.where(flaw, preference, np.where(has_face, expressive, _FACELESS_SHARE * preference))
        reasons = [phrases.get(row, own) for row, own in enumerate(reasons)]

    cards = is_card(features)
    preference = np.where(cards, statistics["signature"]["levels"][:, 1] / _FULL_CONTRAST, preference)
    reasons = [() if card else own for card, own in zip(cards, reasons, strict=True)]
    at_peaks = at_peaks.only(flaw == Flaw.NONE)
    reasons = [(REASON, *own) if is_peak else own for is_peak, own in zip(at_peaks.is_peak, reasons, strict=True)]
    moments = at_peaks.otherwise(smile_moments(frames).only((flaw == Flaw.NONE) & (blinks == 0)))
    return Scores(features, rating, added, flaw, blinks, matches, preference, reasons, moments)


def _action(model: Model, frames: Comparison, segments: Segments | None) -> tuple[Moments, Floats]:
    """The frames at a peak of the action, and the rating steps that each frame gains by it."""
    features, network = frames.features, model.networks.activity
    if not (segments and len(segments.peaks.seconds) and network):
        return Moments.none(len(features)), np.zeros(len(features))
    moments, gains = segments.peaks.at(features.seconds, peak_support(network, features, frames.baseline))
    return moments, gains * (1 - head_cut_off(features["scene"], frames.baseline.frames["scene"]))


def _logistic(logit: Floats) -> Floats:
    return np.asarray((1 + np.tanh(logit / 2)) / 2)
