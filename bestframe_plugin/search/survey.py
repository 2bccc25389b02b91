"""The survey: the fixed, sparse set of frames that stands for a video, and the rankers that are set beside it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bestframe_plugin.arrays import Ints
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.features import description
from bestframe_plugin.features.extractor import Extractor
from bestframe_plugin.features.plans import Plan, plan_for
from bestframe_plugin.features.scan import SCAN
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.flaws import is_card, own_flaws, title_level
from bestframe_plugin.ranking.identity import Person
from bestframe_plugin.ranking.rank import Adjustment
from bestframe_plugin.results import Flaw
from bestframe_plugin.search import sampling
from bestframe_plugin.search.budget import Budget
from bestframe_plugin.search.engine import Engine
from bestframe_plugin.search.query import Query, prepare_query
from bestframe_plugin.search.ranker import Ranker
from bestframe_plugin.search.sampling import Grid
from bestframe_plugin.video.decoding.index import NO_FRAME

WIDER_SAMPLES = (256, 2048)
"""How many frames to try, in turn, where those seen so far are all flawed."""

_MOST_ADDED = 32  # frames of a wider sample that join the survey
_MOSTLY = 0.75
_REFERENCES = {"small": 2, "large": 4}  # frames of the survey; they set only the level of the scores, so a few will do
# Shares of a time budget. Without keyframes to jump to, the later stages take as long again as the survey.
_SHARE_WITH_KEYFRAMES, _SHARE_WITHOUT, _SHARE_OF_SEARCH = 0.5, 0.4, 0.9


@dataclass(frozen=True, slots=True, eq=False)
class Survey:
    """Scores of its two rankers are never mixed."""

    quick: Ranker  # for all the frames that the search reads
    final: Ranker  # for the best of those. It is the same one where the slow networks have nothing to add
    matches: Ints  # frames that suit the query

    @property
    def baseline(self) -> Baseline:
        return self.quick.baseline

    def among(self, frames: Ints) -> Ints:
        """Those of these frames that it has measured, and that a search should not miss."""
        return np.intersect1d(frames, np.union1d(self.baseline.survey.frame_index, self.matches))

    def about(self, person: Person) -> Self:
        return self._changed(lambda ranker: ranker.about(person))

    def adjusted(self, more: Sequence[Adjustment]) -> Self:
        return self._changed(lambda ranker: ranker.adjusted(more))

    def _changed(self, change: Callable[[Ranker], Ranker]) -> Self:
        quick = change(self.quick)
        return replace(self, quick=quick, final=quick if self.final is self.quick else change(self.final))


def survey_quickly(store: FeatureStore, engine: Engine, grid: Grid, budget: Budget, ahead: Plan) -> Survey:
    """With the quick model alone. `ahead` is done in the same pass of the decoder, for later. Raises DecodeError."""
    baseline = Baseline.of(read_survey(store, engine.extractors, grid, budget, ahead))
    query = prepare_query(store, engine, grid, baseline.title_level) if baseline.has_pictures else Query()
    quick = Ranker(engine.model.quick, baseline, engine.extractors, (*engine.adjustments, *query.adjustments))
    return Survey(quick, quick, query.frames)


def with_slow_networks(survey: Survey, store: FeatureStore, engine: Engine) -> Survey:
    slow = engine.slow_extractors(survey.baseline)
    if not slow:
        return survey
    model, extractors = engine.model.without("candid"), (*engine.extractors, *slow)
    stage = description.STAGE if model.kind == "large" else survey.quick.stage
    references = sampling.spread(survey.baseline.frames.frame_index, _REFERENCES[model.kind])
    store.prefetch(plan_for(references, extractors), stage)
    baseline = replace(survey.baseline, references=store.read(references, extractors))
    return replace(survey, final=Ranker(model, baseline, extractors, survey.quick.adjustments, stage=stage))


def read_survey(
    store: FeatureStore, extractors: tuple[Extractor, ...], grid: Grid, budget: Budget, ahead: Plan
) -> Features:
    last = np.intersect1d(grid.scope, store.video.last_stored_frame)  # some containers show a cut only by its damage
    plan = {**plan_for(last, [SCAN]), **ahead, **plan_for(grid.survey, extractors)}
    budget.allow(_SHARE_WITH_KEYFRAMES if grid.can_jump else _SHARE_WITHOUT)
    frames = np.array(sorted(plan))
    for part in filter(len, sampling.coarse_to_fine(frames) if budget.is_limited and grid.can_jump else [frames]):
        store.prefetch({number: plan[number] for number in part.tolist()}, "Surveying", budget.is_spent)
        if budget.is_spent() and len(store.read(part, extractors, decode=False)):
            break
    store.read(last, [SCAN], decode=False)
    survey = store.read(grid.survey, extractors, decode=not budget.ran_out)
    if not len(survey) and budget.ran_out:
        survey = store.read(frames, extractors, decode=False)
    for count in WIDER_SAMPLES:
        own = own_flaws(survey, title_level(survey))
        least = own.min(initial=len(Flaw))
        # Beside a lone picture among cards, any other would seem odd.
        is_lone = (
            np.count_nonzero(own == Flaw.NONE) == 1 and is_card(survey).mean() > _MOSTLY and count == WIDER_SAMPLES[0]
        )
        if (least == Flaw.NONE and not is_lone) or (len(survey) and budget.is_spent()):
            break
        wider = sampling.wider_sample(grid.scope, store.video, count)
        store.prefetch(plan_for(wider, extractors), "Surveying", budget.is_spent)
        found = store.read(wider, extractors, decode=not budget.ran_out)
        flaws = own_flaws(found)
        if len(found) and (is_lone or flaws.min() < least):
            added = sampling.spread(found.frame_index[flaws == flaws.min()], _MOST_ADDED)
            survey = store.read(np.union1d(survey.frame_index, added), extractors)
    if not len(survey):
        raise DecodeError(NO_FRAME)
    budget.allow(_SHARE_OF_SEARCH)
    return survey
