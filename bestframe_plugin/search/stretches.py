"""Which stretches of a request are scanned, and which of their frames the networks see on the way.

A short request is scanned whole. In a long one, probes that are cheap to decode say where to scan.
"""

import math
from typing import NamedTuple

import numpy as np

from bestframe_plugin.arrays import Floats, Ints
from bestframe_plugin.results import FrameScores
from bestframe_plugin.search import sampling
from bestframe_plugin.search.peaks import best_apart
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.sampling import Grid

_WHOLE_SECONDS, _WHOLE_SECONDS_WITHOUT_KEYFRAMES = 6, 24
FEWEST_KEYFRAMES = 3  # of a request, for them to stand for it
SAMPLES_PER_PICK, _SAMPLES_PER_MOMENT = 4, 61
_EVERY_FRAME = 8  # so few that sampling would save nothing
_FEWEST_SAMPLES = 3
_SCANNED_SHARE, _STRETCH_SECONDS = 0.04, (1.9, 8.0)  # of a long request; and the shortest and longest stretch
_ROOT_SECONDS_PER_SPARE, _MOST_SPARES = 6.0, 4  # stretches besides one for each pick
EVENT_SECONDS = 0.1  # to each side


class Stretches(NamedTuple):
    frames: Ints  # that are scanned, and may be picked
    samples: Ints  # those among them that are measured in the same pass


def is_scanned_whole(request: Request, grid: Grid, seconds: Floats) -> bool:
    if grid.is_passed or request.is_shot or request.anchor is not None:
        return True
    has_keyframes = len(np.intersect1d(request.frames, grid.keyframes)) >= FEWEST_KEYFRAMES
    return duration(request.frames, seconds) <= (_WHOLE_SECONDS if has_keyframes else _WHOLE_SECONDS_WITHOUT_KEYFRAMES)


def whole(request: Request, grid: Grid) -> Stretches:
    frames = request.frames
    if request.anchor is not None or (len(frames) <= _EVERY_FRAME and not request.is_shot):
        return Stretches(frames, sampling.spread(frames, _SAMPLES_PER_MOMENT))
    samples = np.intersect1d(frames, grid.survey if grid.is_passed else grid.samples)
    if request.is_shot:  # the shortlist gives a frame to one that has none
        return Stretches(frames, samples)
    # In a short clip, frames between the survey's would be near-repeats of them.
    has_enough = request.distinct and grid.is_short and len(frames) == len(grid.scope)
    wanted = max(SAMPLES_PER_PICK * request.count, _FEWEST_SAMPLES)
    if len(samples) < wanted and not has_enough:
        samples = np.union1d(samples, sampling.spread(frames, wanted))
    return Stretches(frames, samples)


def around_best(request: Request, probed: FrameScores, grid: Grid, seconds: Floats) -> Stretches:
    """A stretch for each pick that the probes would give, and for a few more."""
    length = duration(request.frames, seconds)
    spares = min(int(math.sqrt(length) / _ROOT_SECONDS_PER_SPARE), _MOST_SPARES)
    places = probed.frame_index[request.choose(probed, seconds)]
    each = float(np.clip(_SCANNED_SHARE * length / (request.count + spares), *_STRETCH_SECONDS))
    others = probed.take(
        ~np.isin(probed.frame_index, sampling.within(probed.frame_index, seconds, np.sort(places), each))
    )
    places = np.union1d(places, best_apart(others, seconds, spares, each))
    # Encoders put keyframes on cuts, so such a probe's shot lies after it.
    middles = np.sort(seconds[places] + np.isin(places, grid.keyframes) * each / 2)
    frames = request.frames[sampling.is_within(seconds[request.frames], middles, each / 2 + 1e-6)]
    return Stretches(frames, np.intersect1d(frames, np.union1d(grid.samples, probed.frame_index)))


def with_events(stretches: Stretches, request: Request, seconds: Floats) -> Stretches:
    """With the peaks of the action that the request already knows of."""
    around = sampling.within(request.frames, seconds, request.events, EVENT_SECONDS)
    return Stretches(np.union1d(stretches.frames, around), np.union1d(stretches.samples, request.events))


def duration(frames: Ints, seconds: Floats) -> float:
    """At the video's mean rate, since a request may have gaps."""
    return len(frames) * float(seconds[-1]) / max(len(seconds) - 1, 1)
