"""Signals of the subject: whether it is there, large, whole, sharp and facing us."""

import numpy as np

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.features.scene import MAP_SIDE, subject_weights
from bestframe_plugin.ranking.comparison import Comparison
from bestframe_plugin.ranking.signals.group import Reason, Signal, SignalGroup, against_median, unless_portrait

CELLS = (np.arange(MAP_SIDE) + 0.5) / MAP_SIDE
# How much each differs between the frames of a typical clip.
_SPREADS = {
    "subject_seen": 0.1,
    "subject_size": 0.25,
    "subject_cut": 0.06,
    "subject_cut_below": 0.08,
    "subject_off_centre": 0.05,
    "subject_detail": 0.12,
    "subject_sharpness": 0.08,
    "attention_spread": 0.12,
    "head_size": 0.3,
    "head_cut": 0.1,
    "face_hidden": 0.2,
    "ball_seen": 0.12,
}
_SURE_CELLS = 8
_LEAST_AREA, _LEAST_HEAD_AREA = 0.01, 0.002  # of the picture
_HEAD_TO_FACE_AREA = 1.5


def subject_map(frames: Comparison) -> Floats:
    return subject_weights(frames.features["scene"])


def centroids(weights: Floats) -> tuple[Floats, Floats]:
    """Across and down, of maps that sum to 1."""
    return (weights.sum(1) * CELLS).sum(1), (weights.sum(2) * CELLS).sum(1)


def _strongest(maps: Pixels, cells: int) -> Floats:
    return np.asarray(np.sort(maps.reshape(-1, MAP_SIDE**2))[:, -cells:].mean(1) / 255)


def _raw(frames: Comparison) -> dict[str, Floats]:
    scene = frames.features["scene"]
    subject, head, (x, y) = scene["subject"] / 255, scene["head"] / 255, centroids(frames.derive(subject_map))
    gaze = (scene["fixation"] + 1e-3) / (scene["fixation"] + 1e-3).sum((1, 2), keepdims=True)
    head_area = head.mean((1, 2))
    unexplained = np.maximum(head_area - _HEAD_TO_FACE_AREA * frames.features.face_size**2, 0)
    return {
        "subject_seen": _strongest(scene["subject"], _SURE_CELLS),
        "subject_size": np.log(subject.mean((1, 2)) + _LEAST_AREA),
        "subject_cut": subject[:, 0].mean(1) + subject[:, :, 0].mean(1) + subject[:, :, -1].mean(1),
        "subject_cut_below": subject[:, -1].mean(1),
        "subject_off_centre": np.hypot(x - 0.5, (y - 0.5) / 2),
        "subject_detail": scene["subject_detail"],
        "subject_sharpness": scene["subject_sharpness"],
        "attention_spread": -(gaze * np.log(gaze)).sum((1, 2)),
        "head_size": np.log(head_area + _LEAST_HEAD_AREA),
        "head_cut": np.hstack([head[:, 0], head[:, :, 0], head[:, :, -1]]).max(1),
        "face_hidden": unexplained / (head_area + _LEAST_AREA),
        "ball_seen": _strongest(scene["ball"], 1),
    }


@unless_portrait
def _measure(frames: Comparison) -> dict[str, Signal]:
    return against_median(frames, _raw, _SPREADS)


GROUP = SignalGroup(
    tuple(_SPREADS),
    _measure,
    (
        Reason(
            "subject large and clear",
            ("subject_seen", "subject_size", "head_size", "attention_spread"),
            lambda value: value["subject_size"] >= 0.3,
        ),
        Reason(
            "subject whole",
            ("subject_cut", "subject_cut_below", "head_cut", "subject_off_centre"),
            lambda value: value["subject_cut"] <= 0,
        ),
        Reason("subject sharp", ("subject_detail", "subject_sharpness"), lambda value: value["subject_detail"] >= 0.3),
        Reason("ball in view", ("ball_seen",), lambda value: value["ball_seen"] >= 1),
    ),
)
