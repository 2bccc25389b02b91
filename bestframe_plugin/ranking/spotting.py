"""Running the peak network over a video's motion, and reading the peaks from its curve.

Time is cut into fixed blocks, each run with the same stretch around it. So a peak is the same for any request.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Records
from bestframe_plugin.features.networks import Network
from bestframe_plugin.features.onnx import OnnxNetwork
from bestframe_plugin.ranking.action_peaks import KINDS, LEAST_LOGIT, ActionPeaks
from bestframe_plugin.ranking.subject_motion import STEPS_PER_SECOND, SubjectMotion, nearest_rows

_BLOCK_STEPS, _CONTEXT_STEPS = 4 * STEPS_PER_SECOND, 2 * STEPS_PER_SECOND
INPUT_STEPS = _BLOCK_STEPS + 2 * _CONTEXT_STEPS

_KIND_PRIORS = -2.0 * (np.array(KINDS) == "extension")  # lifts are commoner among the labels than in real footage
_END_STEPS, _END_LOGITS = 4, 1.5  # a rise that the video cuts off looks like a peak
_APART_STEPS = 10  # between two peaks
_MARGIN_SECONDS = 0.8  # a frame's score can depend on the curve this far away
_FARTHEST_FRAME_SECONDS = 0.07  # from a step; beyond that the video has a gap


class Curve(NamedTuple):
    """The network's outputs, with a row for each step that has a frame."""

    step: Ints
    logit: Floats  # of being a peak
    kind: Ints
    reach_seconds: Floats  # (steps, 2): back to the moment's start, and on to its end


def blocks_near(seconds: Floats) -> list[int]:
    times = np.append(seconds - _MARGIN_SECONDS, seconds + _MARGIN_SECONDS)
    blocks: list[int] = np.unique(np.maximum(times, 0) * STEPS_PER_SECOND // _BLOCK_STEPS).astype(int).tolist()
    return blocks


def context_of(block: int) -> Floats:
    """The first and the last second that the network sees with this block."""
    return np.asarray((_steps_of(block)[[0, -1]] + np.array([-0.5, 0.5])) / STEPS_PER_SECOND)


def curve_of(network: Network, block: int, motion: Records, seconds: Floats, intervals: Floats) -> Curve | None:
    """From the motion in its context. None where that is too little."""
    steps = _steps_of(block)
    times = steps / STEPS_PER_SECOND
    if len(motion) < 2 or not motion["moving"].any():
        return None
    covered = np.flatnonzero((times >= seconds[0]) & (times <= seconds[-1]))
    if len(covered) < 2:
        return None
    inputs = SubjectMotion.of(motion, seconds, intervals, times[covered]).take(np.arange(len(steps)) - covered[0])
    logit, kinds, reach = (output[0] for output in _session(network)(*(part[None] for part in inputs)))
    has_frame = np.abs(seconds[nearest_rows(seconds, times)] - times) <= _FARTHEST_FRAME_SECONDS
    rows = covered[(steps[covered] // _BLOCK_STEPS == block) & has_frame[covered]]
    is_at_end = (rows < covered[0] + _END_STEPS) | (rows > covered[-1] - _END_STEPS)
    return Curve(
        steps[rows], logit[rows] - _END_LOGITS * is_at_end, (kinds[rows] + _KIND_PRIORS).argmax(1), np.exp(reach[rows])
    )


def peaks_of(curves: Sequence[Curve], frames: Ints, seconds: Floats) -> ActionPeaks:
    """The curves are in order of time. Each peak is put on the nearest of `frames`, whose times are `seconds`."""
    if not curves:
        return ActionPeaks.none()
    step, logit, kind, reach = (np.concatenate(part) for part in zip(*curves, strict=True))
    first, end = np.searchsorted(step, (step - _APART_STEPS, step + _APART_STEPS + 1))
    rows = [
        row for row in np.flatnonzero(logit > LEAST_LOGIT) if first[row] + logit[first[row] : end[row]].argmax() == row
    ]
    nearest = nearest_rows(seconds, step[rows] / STEPS_PER_SECOND)
    spans = seconds[nearest, None] + reach[rows] * np.array([-1, 1])
    return ActionPeaks(frames[nearest], seconds[nearest], logit[rows], np.array(KINDS)[kind[rows]], spans)


def _steps_of(block: int) -> Ints:
    return np.arange(INPUT_STEPS) + block * _BLOCK_STEPS - _CONTEXT_STEPS


@cache
def _session(network: Network) -> OnnxNetwork:
    return OnnxNetwork(network.path)
