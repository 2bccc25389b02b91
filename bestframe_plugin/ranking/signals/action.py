"""Signals of action: the subject's motion apart from the camera's, and its peaks, from the survey's frames around."""

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.scene import CONCEPTS
from bestframe_plugin.features.statistics import THUMBNAIL_SHAPE
from bestframe_plugin.ranking.comparison import Comparison, scene_distances, survey_lowpass, typical_comparison
from bestframe_plugin.ranking.signals.group import Signal, SignalGroup, against_median, unless_portrait
from bestframe_plugin.ranking.signals.subject import CELLS, centroids, subject_map

_ACTIONS = [CONCEPTS.index(name) for name in ("action", "jump", "hitting_ball", "dancing", "celebrating")]
_MOTION_SPREADS = {"subject_motion": 0.25, "camera_motion": 0.25, "pose_change": 0.2}
# Each is the frame's own value less that of the second around it, with its typical spread.
_PEAK_SPREADS = {"action_peak": 0.15, "height_peak": 0.015, "reach_peak": 0.01}
_LEAST_WEIGHT = 0.01


def _motion(frames: Comparison) -> dict[str, Floats]:
    """The camera moves the whole picture, and the subject only its own part."""
    lowpass, around = frames.derive(survey_lowpass), frames.baseline.frames["statistics"]["signature"]["thumbnail"]
    thumbnails = frames.features["statistics"]["signature"]["thumbnail"].astype(np.float32)
    moved = np.zeros((2, len(thumbnails)))
    for row, (subject, weights) in enumerate(zip(frames.derive(subject_map), lowpass.weights, strict=True)):
        near, inside = weights > _LEAST_WEIGHT, cv2.resize(subject, THUMBNAIL_SHAPE[::-1])
        change = (np.abs(around[near] - thumbnails[row]) * weights[near, None, None]).sum(0)
        moved[:, row] = [(change * part).sum() / part.sum() for part in (inside, 1.001 * inside.max() - inside)]
    own, camera = np.log(moved + 1)
    pose = np.log(lowpass.mean(frames.derive(scene_distances)) + 0.1)
    return {"subject_motion": own - camera, "camera_motion": camera, "pose_change": pose}


def _poses(frames: Comparison) -> dict[str, Floats]:
    weights = frames.derive(subject_map)
    x, y = centroids(weights)
    variance = (weights.sum(1) * (CELLS - x[:, None]) ** 2 + weights.sum(2) * (CELLS - y[:, None]) ** 2).sum(1)
    action = np.ascontiguousarray(frames.features["scene"]["concepts"][:, _ACTIONS]).mean(1)
    return {"action_peak": action, "height_peak": -y, "reach_peak": np.sqrt(variance)}


@unless_portrait
def _measure(frames: Comparison) -> dict[str, Signal]:
    lowpass, own = frames.derive(survey_lowpass), frames.derive(_poses)
    around = frames.baseline.derive(typical_comparison).derive(_poses)
    return against_median(frames, _motion, _MOTION_SPREADS, lowpass.trust) | {
        name: Signal(lowpass.mean(own[name][:, None] - around[name]) / spread, lowpass.trust)
        for name, spread in _PEAK_SPREADS.items()
    }


GROUP = SignalGroup((*_MOTION_SPREADS, *_PEAK_SPREADS), _measure)
