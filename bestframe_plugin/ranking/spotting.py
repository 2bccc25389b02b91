"""Running the peak network over a video's motion, and reading the peaks from its curve.

Time is cut into fixed blocks, each run with the same stretch around it. So a peak is the same for any request.
"""

from functools import cache

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Mask, Records
from bestframe_plugin.features.networks import Network
from bestframe_plugin.features.onnx import OnnxNetwork
from bestframe_plugin.features.onsets import STEPS_PER_SECOND
from bestframe_plugin.ranking.action_peaks import FAST_KINDS, KINDS, LEAST_LOGIT, ActionPeaks
from bestframe_plugin.ranking.subject_motion import SubjectMotion, nearest_rows

_BLOCK_STEPS, _CONTEXT_STEPS = 4 * STEPS_PER_SECOND, 2 * STEPS_PER_SECOND
INPUT_STEPS = _BLOCK_STEPS + 2 * _CONTEXT_STEPS

_KIND_PRIORS = -2.0 * (np.array(KINDS) == "extension")  # lifts are commoner among the labels than in real footage
_HEARD_KINDS = np.isin(KINDS, FAST_KINDS)
_END_STEPS, _END_LOGITS = 4, 1.5  # a rise that the video cuts off looks like a peak
_LOCAL_FRAMES, _LOCAL_SHARE = 5, 0.1  # dissolves in a broadcast had under 0.04, and play over 0.1
_APART_STEPS = 10  # between two peaks
_MARGIN_SECONDS = 0.8  # a frame's score can depend on the curve this far away
_FARTHEST_FRAME_SECONDS = 0.07  # from a step; beyond that the video has a gap


CURVE = np.dtype(
    [
        ("step", "<i8"),
        ("logit", "<f4"),  # of being a peak
        ("kind", "u1"),
        ("reach_seconds", "<f4", 2),  # back to the moment's start, and on to its end
        ("is_local", "?"),  # whether what changes there is a subject, and not the whole picture
    ]
)
"""The network's outputs, with a row for each step that has a frame."""


def blocks_near(seconds: Floats) -> list[int]:
    times = np.append(seconds - _MARGIN_SECONDS, seconds + _MARGIN_SECONDS)
    blocks: list[int] = np.unique(np.maximum(times, 0) * STEPS_PER_SECOND // _BLOCK_STEPS).astype(int).tolist()
    return blocks


def context_of(block: int) -> Floats:
    """The first and the last second that the network sees with this block."""
    return np.asarray((steps_of(block)[[0, -1]] + np.array([-0.5, 0.5])) / STEPS_PER_SECOND)


def curve_of(
    network: Network, block: int, motion: Records, seconds: Floats, intervals: Floats, onsets: Floats
) -> Records:
    """From the motion in its context, and the onsets at its steps. It is empty where that is too little."""
    steps = steps_of(block)
    times = steps / STEPS_PER_SECOND
    if len(motion) < 2 or not motion["moving"].any():
        return np.zeros(0, CURVE)
    covered = np.flatnonzero((times >= seconds[0]) & (times <= seconds[-1]))
    if len(covered) < 2:
        return np.zeros(0, CURVE)
    subject = SubjectMotion.of(motion, seconds, intervals, times[covered], onsets[covered])
    inputs = subject.take(np.arange(len(steps)) - covered[0])
    logit, kinds, reach = _outputs(network, inputs)
    has_frame = np.abs(seconds[nearest_rows(seconds, times)] - times) <= _FARTHEST_FRAME_SECONDS
    rows = covered[(steps[covered] // _BLOCK_STEPS == block) & has_frame[covered]]
    is_at_end = (rows < covered[0] + _END_STEPS) | (rows > covered[-1] - _END_STEPS)
    curve = np.zeros(len(rows), CURVE)
    curve["step"] = steps[rows]
    curve["logit"] = logit[rows] - _END_LOGITS * is_at_end
    curve["kind"] = (kinds[rows] + _KIND_PRIORS).argmax(1)
    curve["reach_seconds"] = np.exp(reach[rows])
    curve["is_local"] = _is_local(motion)[nearest_rows(seconds, times[rows])]
    return curve


def peaks_of(curve: Records, frames: Ints, seconds: Floats) -> ActionPeaks:
    """The curve is in order of time. Each peak is put on the nearest of `frames`, whose times are `seconds`."""
    step, logit, kind, reach = (curve[name] for name in ("step", "logit", "kind", "reach_seconds"))
    first, end = np.searchsorted(step, (step - _APART_STEPS, step + _APART_STEPS + 1))
    rows = [
        row for row in np.flatnonzero(logit > LEAST_LOGIT) if first[row] + logit[first[row] : end[row]].argmax() == row
    ]
    nearest = nearest_rows(seconds, step[rows] / STEPS_PER_SECOND)
    spans = seconds[nearest, None] + reach[rows] * np.array([-1, 1])
    return ActionPeaks(
        frames[nearest], seconds[nearest], logit[rows], np.array(KINDS)[kind[rows]], spans, curve["is_local"][rows]
    )


def steps_of(block: int) -> Ints:
    """With its context."""
    return np.arange(INPUT_STEPS) + block * _BLOCK_STEPS - _CONTEXT_STEPS


def _is_local(motion: Records) -> Mask:
    """A dissolve changes the whole picture evenly, so that little stands out. Some frames to each side count too."""
    moving, changed = (cv2.blur(motion[name][:, None], (1, _LOCAL_FRAMES))[:, 0] for name in ("moving", "own_change"))
    return np.asarray(moving > _LOCAL_SHARE * changed)


def _outputs(network: Network, inputs: SubjectMotion) -> tuple[Floats, Floats, Floats]:
    """Sound counts only as far as the motion looks like a strike or a throw. A jump is silent at its peak."""

    def run(own: SubjectMotion) -> list[Floats]:
        return [output[0] for output in _session(network)(*(part[None] for part in own))]

    logit, kinds, reach = run(inputs._replace(onsets=np.zeros_like(inputs.onsets)))
    if inputs.onsets.any():
        odds = np.exp(kinds - kinds.max(1, keepdims=True))
        heard_share = odds[:, _HEARD_KINDS].sum(1) / odds.sum(1)
        logit = logit + heard_share * (run(inputs)[0] - logit)
    return logit, kinds, reach


@cache
def _session(network: Network) -> OnnxNetwork:
    return OnnxNetwork(network.path)
