"""Whether a picture, or a whole video, looks like action: sport, a trick, an animal at play.

Only in such a video is motion followed. So a pan or a waving hand elsewhere is no peak, and costs no time.
"""

from functools import cache

import numpy as np
from safetensors.numpy import load

from bestframe_plugin.arrays import Floats, Records
from bestframe_plugin.features.networks import Network
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.ranking.scores import shows_screen
from bestframe_plugin.ranking.signals.story import is_long
from bestframe_plugin.results import VideoInfo

_EMBEDDING_TERMS, _EMBEDDING_GAIN = 32, 3.0
_MAPS, _LEAST_AREA = ("subject", "head", "ball", "text"), 0.002
_QUANTILE = 0.75  # of the survey, since a match also shows crowds and graphics
_LEAST_LOGIT = -0.7
_LEAST_LOGIT_ON_A_TRIPOD = -3.0  # a jump that is filmed at home does not look like sport
_STILL_LEVELS, _MOVING_LEVELS = 4.0, 20.0  # of 255, between the survey's thumbnails
_MOVING_QUANTILE, _MOST_PORTRAIT = 0.97, 0.2

_FAR_AREA, _FINE_PIXELS = 0.08, 480

_SUPPORT = (-3.5, 0.0, 3.0), (-2.5, 0.0, 1.2)  # by how much the frame looks like action
_MOST_LEAD = 1.0  # of a frame's logit over its video's
_GESTURE = (0.08, 0.14), (0.0, 2.5)  # by the size of its largest face: so near, what moves is a speaker's hands


def is_about_action(model: Model, baseline: Baseline) -> bool:
    """Never in candid mode, nor for a model that names no such network."""
    network = model.networks.activity
    if not network or model.kind == "candid" or not baseline.scene_weight:
        return False
    if np.median(shows_screen(baseline.frames)):
        return False
    least = _LEAST_LOGIT_ON_A_TRIPOD if baseline.derive(_moves_before_still_camera) else _LEAST_LOGIT
    return baseline.derive(_video_logit, network) > least


def may_be_action(network: Network, scene: Records) -> bool:
    """A first guess, from a few frames."""
    return bool(action_logits(network, scene).max() > _LEAST_LOGIT_ON_A_TRIPOD)


def needs_fine_motion(video: VideoInfo, scene: Records, margin: float = 1.0) -> bool:
    """Whether the players are often far away, in a video that has the pixels to follow them more closely.

    With a `margin`, players count as far who fill up to so many times the usual area.
    """
    area = np.quantile(scene["subject"].mean((1, 2)) / 255, 1 - _QUANTILE)
    return bool(area < margin * _FAR_AREA and max(video.width, video.height) >= _FINE_PIXELS)


def peak_support(network: Network, features: Features, baseline: Baseline) -> Floats:
    """What each frame's own picture adds to the logit of a peak there."""
    largest_face = (features["faces"]["size"] * features.has_face).max(1, initial=0)
    looks = np.minimum(action_logits(network, features["scene"]), baseline.derive(_video_logit, network) + _MOST_LEAD)
    return np.asarray(np.interp(looks, *_SUPPORT) - np.interp(largest_face, *_GESTURE))


def action_logits(network: Network, scene: Records) -> Floats:
    readout = _readout(network)
    return np.asarray((activity_inputs(scene) * readout["weights"]).sum(1) + readout["offset"])


def activity_inputs(scene: Records) -> Floats:
    areas = np.column_stack([scene[name].mean((1, 2)) / 255 for name in _MAPS])
    embedding = _EMBEDDING_GAIN * scene["embedding"][:, :_EMBEDDING_TERMS]
    return np.hstack([scene["concepts"], embedding, np.log(areas + _LEAST_AREA) / 2])


def video_logit(logits: Floats) -> float:
    """From those of its survey's frames."""
    return float(np.quantile(logits, _QUANTILE))


def _video_logit(baseline: Baseline, network: Network) -> float:
    return video_logit(action_logits(network, baseline.frames["scene"]))


def _moves_before_still_camera(baseline: Baseline) -> bool:
    """A long video's survey is too sparse to tell."""
    if len(baseline.frames) < 2 or is_long(baseline) or baseline.portrait >= _MOST_PORTRAIT:
        return False
    thumbnails = baseline.frames["statistics"]["signature"]["thumbnail"].astype(float)
    background, subject = np.quantile(np.abs(np.diff(thumbnails, axis=0)), (0.5, _MOVING_QUANTILE), axis=(1, 2))
    return bool(np.median(background) <= _STILL_LEVELS and np.quantile(subject, _QUANTILE) > _MOVING_LEVELS)


@cache
def _readout(network: Network) -> dict[str, Floats]:
    return load(network.path.read_bytes())
