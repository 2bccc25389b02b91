"""A model's rating of frames: a learned curve for each signal, and what the networks add.

The rating is a plain sum, so each pick can say what raised it.
"""

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.baseline import CLOSE_PORTRAIT, Baseline
from bestframe_plugin.ranking.comparison import Comparison, content_offsets, survey_lowpass, typical_comparison
from bestframe_plugin.ranking.flaws import is_card
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.ranking.signals import measure_signals
from bestframe_plugin.ranking.signals.faces import face_weight

KNOTS = np.array([-5.0, -2.0, -1.0, 0.0, 1.0, 2.0, 5.0])
"""Signal values at which each curve's height is learned. Curves run straight between them."""

_PORTRAIT_DISCOUNT = 0.6
_FACE_GAIN = 0.2  # brings the face network's features to about the size of the other inputs
_SEQUENCE_TERMS = 64  # the leading terms of the scene embedding, of the frames around
_LARGE_SHARE = 0.7  # of the large model's rating that is its own in a video without faces; the rest is its base's


def contributions(model: Model, frames: Comparison) -> Floats:
    """(frames, signals + 1): the rating steps that each signal adds to the video's typical frame, then the networks."""
    features, baseline = frames.features, frames.baseline
    basis = curve_basis(*measure_signals(frames, model.signals)) - baseline.derive(_typical_basis, model.signals)
    curves = model.heads["curves"] + baseline.portrait * model.heads.get("portrait_curves", 0)
    found = np.column_stack([(basis * curves).sum(2), _from_networks(model, frames)])
    if model.kind != "large":
        return found
    assert baseline.references is not None
    typical = baseline.references.take(~is_card(baseline.references))["description"]["vector"].mean(0)
    described = ((features["description"]["vector"] - typical) * model.heads["large.weights"]).sum(1)
    large = np.column_stack([(basis * model.heads["large.curves"]).sum(2), described / baseline.variety])
    return np.asarray(found + _LARGE_SHARE * (1 - baseline.portrait / CLOSE_PORTRAIT) * (large - found))


def readout_inputs(frames: Comparison, with_finalist: bool) -> Floats:
    """(frames, inputs): how the networks' view of each frame, and of the second around it, differs from the video's.

    `with_finalist`, the frame's own scene embedding is that network's.
    """
    features, baseline, lowpass = frames.features, frames.baseline, frames.derive(survey_lowpass)
    survey = baseline.frames["scene"]["embedding"]
    scene = features["scene"]["embedding"] - survey.mean(0)
    if with_finalist:
        assert baseline.references is not None
        scene += _corrections(features) - _corrections(baseline.references).mean(0)
    offsets = (survey - survey.mean(0))[:, :_SEQUENCE_TERMS]
    filters = np.stack([lowpass.weights, lowpass.weights * np.sign(lowpass.lags)], 1) * lowpass.trust[:, None, None]
    sequence = np.reshape([own @ offsets for own in filters], (len(features), 2 * _SEQUENCE_TERMS))
    faces = frames.derive(_face_features) - baseline.derive(typical_comparison).derive(_face_features).mean(0)
    scene = np.hstack([scene, sequence]) * (baseline.scene_weight / baseline.scene_variety)
    content = frames.derive(content_offsets) * (1 - _PORTRAIT_DISCOUNT * baseline.portrait)
    return np.hstack([scene, content, _FACE_GAIN * faces])


def _corrections(features: Features) -> Floats:
    return np.asarray(features["finalist"]["embedding"] - features["scene"]["embedding"])


def _face_features(frames: Comparison) -> Floats:
    features = frames.features
    total = (features["faces"]["features"] * features.has_face[..., None]).sum(1)
    return np.asarray(total * (face_weight(features) / np.maximum(features.face_count, 1))[:, None])


def _from_networks(model: Model, frames: Comparison) -> Floats:
    """A model's own read-out, or else the score of its ranking network."""
    if "readout" in model.heads:
        inputs = readout_inputs(frames, with_finalist=model.networks.finalist is not None)
        return np.asarray((inputs * model.heads["readout"]).sum(1))
    own, typical = (table["readouts"]["ranker_score"] for table in (frames.features, frames.baseline.frames))
    return np.asarray((own - typical.mean()) * ranker_weight(frames.baseline))


def curve_basis(values: Floats, weights: Floats) -> Floats:
    """With an axis of knots added. Multiplied by a curve's heights, it sums to what that signal adds."""
    places = np.interp(values, KNOTS, np.arange(len(KNOTS)))
    return np.asarray((1 - np.abs(places[..., None] - np.arange(len(KNOTS)))).clip(0) * weights[..., None])


def ranker_weight(baseline: Baseline) -> float:
    """How much the ranking network counts in this video. In a portrait the face's signals know better."""
    return (1 - _PORTRAIT_DISCOUNT * baseline.portrait) / baseline.variety


def _typical_basis(baseline: Baseline, signals: tuple[str, ...]) -> Floats:
    return np.asarray(curve_basis(*measure_signals(baseline.derive(typical_comparison), signals)).mean(0))
