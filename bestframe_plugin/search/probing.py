"""The first look at a request that is too long to scan whole: frames that are cheap to decode say where to scan."""

import math
from collections.abc import Sequence

import numpy as np

from bestframe_plugin.arrays import NO_FRAMES, Floats, Ints
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.results import FrameScores
from bestframe_plugin.search import sampling
from bestframe_plugin.search.budget import Budget
from bestframe_plugin.search.ranker import score_sets
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.sampling import Grid
from bestframe_plugin.search.stretches import FEWEST_KEYFRAMES, SAMPLES_PER_PICK, duration
from bestframe_plugin.search.survey import WIDER_SAMPLES, Survey

_PER_ROOT_SECOND, _MOST_IN_A_RANGE = 3.5, 24  # where the survey's own frames may be few


def probes(request: Request, grid: Grid, seconds: Floats, packet_sizes: Ints) -> Ints:
    """The survey's frames, keyframes where those are too few, and any frame that took unusually many bytes."""
    frames, wanted = request.frames, SAMPLES_PER_PICK * request.count
    is_range = len(frames) < len(grid.scope)
    if is_range:
        wanted = max(wanted, min(round(_PER_ROOT_SECOND * math.sqrt(duration(frames, seconds))), _MOST_IN_A_RANGE))
    found, more = np.intersect1d(grid.survey, frames), NO_FRAMES
    if len(found) < wanted:
        keyframes = np.intersect1d(frames, grid.keyframes)
        has_enough = len(keyframes) >= max(FEWEST_KEYFRAMES, 2 * request.count)
        more = sampling.spread(keyframes if has_enough else frames, wanted)
    return sampling.joined([found, more, NO_FRAMES if is_range else sampling.standouts(frames, packet_sizes)])


def probe(
    store: FeatureStore, survey: Survey, grid: Grid, requests: Sequence[Request], budget: Budget
) -> list[FrameScores]:
    """Each request's quick scores, which are blind to what lies around a frame. Where all are flawed, it tries more."""
    frames = [
        np.union1d(probes(request, grid, store.seconds, store.video.packet_sizes), survey.among(request.frames))
        for request in requests
    ]
    scores = score_sets(store, survey.quick, frames, None, budget)
    for count in WIDER_SAMPLES:
        flawed = [place for place, own in enumerate(scores) if own.flaw.all()]
        if not flawed or budget.is_spent():
            break
        for place in flawed:
            frames[place] = np.union1d(frames[place], sampling.wider_sample(requests[place].frames, store.video, count))
        scores = score_sets(store, survey.quick, frames, None, budget)
    return scores
