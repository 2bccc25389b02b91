"""The survey: the fixed, sparse set of frames that a video's baseline is made from."""

import numpy as np

from bestframe_plugin.arrays import Ints
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.features.extractor import Extractor
from bestframe_plugin.features.store import FeatureStore, plan_for
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.flaws import own_flaws, shows_slides
from bestframe_plugin.results import Flaw
from bestframe_plugin.search import sampling
from bestframe_plugin.search.budget import Budget
from bestframe_plugin.search.sampling import Grid
from bestframe_plugin.video.index import NO_FRAME

WIDER_SAMPLES = (256, 2048)
"""How many frames to try, in turn, where those seen so far are all flawed."""

_MOST_ADDED = 32  # frames of a wider sample that join the survey
# Shares of a time budget. Without keyframes to jump to, refining takes as long again as the survey.
_SHARE_WITH_KEYFRAMES, _SHARE_WITHOUT, _SHARE_WITH_REFINING = 0.65, 0.4, 0.9


def take_survey(
    store: FeatureStore, extractors: tuple[Extractor, ...], grid: Grid, budget: Budget, extra: Ints
) -> Features:
    """`extra` frames are measured on the way, for later, but take no part in it. Raises DecodeError."""
    last = np.intersect1d(grid.scope, store.video.last_stored_frame)  # some containers show a cut only by its damage
    in_passing = plan_for(np.union1d(last, grid.lattice) if grid.is_short else last, ())
    frames, can_jump = np.union1d(grid.survey, extra), sampling.can_jump(grid.survey, store.video.keyframes)
    budget.allow(_SHARE_WITH_KEYFRAMES if can_jump else _SHARE_WITHOUT)
    for part in filter(len, sampling.coarse_to_fine(frames) if budget.is_limited and can_jump else [frames]):
        store.prefetch(in_passing | plan_for(part, extractors), "Surveying", budget.is_spent)
        if budget.is_spent():
            break
    store.read(last, decode=False)
    survey = store.read(grid.survey, extractors, decode=not budget.ran_out)
    if not len(survey) and budget.ran_out:
        survey = store.read(frames, extractors, decode=False)
    for count in WIDER_SAMPLES:
        least = own_flaws(survey, shows_slides(survey)).min(initial=len(Flaw))
        if least == Flaw.NONE or (len(survey) and budget.is_spent()):
            break
        wider = read_in_time(store, extractors, sampling.wider_sample(grid.scope, store.video, count), budget)
        if (flaws := own_flaws(wider)).min(initial=least) < least:
            added = sampling.spread(wider.frame_index[flaws == flaws.min()], _MOST_ADDED)
            survey = store.read(np.union1d(survey.frame_index, added), extractors)
    if not len(survey):
        raise DecodeError(NO_FRAME)
    budget.allow(_SHARE_WITH_REFINING)
    return survey


def read_in_time(store: FeatureStore, extractors: tuple[Extractor, ...], frames: Ints, budget: Budget) -> Features:
    """As many of the frames as the budget allows."""
    store.prefetch(plan_for(frames, extractors), "Surveying", budget.is_spent)
    return store.read(frames, extractors, decode=not budget.ran_out)
