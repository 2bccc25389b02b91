"""Candid mode's survey, whose final ranker follows every face through every frame."""

from dataclasses import replace

import numpy as np

from bestframe_plugin.arrays import Ints
from bestframe_plugin.features.extractor import Extractor
from bestframe_plugin.features.faces.expression_extractor import ExpressionExtractor
from bestframe_plugin.features.plans import plan_for
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking import candid
from bestframe_plugin.results import VideoInfo
from bestframe_plugin.search import sampling
from bestframe_plugin.search.budget import Budget
from bestframe_plugin.search.engine import Engine
from bestframe_plugin.search.ranker import Ranker
from bestframe_plugin.search.sampling import Grid
from bestframe_plugin.search.survey import Survey, survey_quickly, with_slow_networks

_STAGE = "Following faces"
_SIZING_KEYFRAMES = 3
_REFERENCE_SECONDS = 0.1  # to each side of a long video's survey frames
_MOST_FRAMES_AHEAD = 20_000  # whose features surely fit in the cache until they are needed


def survey_faces(store: FeatureStore, engine: Engine, grid: Grid, budget: Budget, wanted: Ints) -> Survey:
    """The default mode's survey where the video shows nobody. It looks ahead to the frames that will be `wanted`."""
    everything, video = np.arange(len(store.seconds)), store.video.info
    keyframes = sampling.spread(store.video.keyframes, _SIZING_KEYFRAMES)
    expression = _expression_extractor(engine, video, store.read(keyframes, engine.extractors))
    if expression and (grid.is_short or len(wanted) == len(everything) <= _MOST_FRAMES_AHEAD):
        store.prefetch(plan_for(everything, (*engine.extractors, expression)), _STAGE)
    survey = survey_quickly(store, engine, grid, budget, {})
    baseline = survey.baseline
    expression = expression or _expression_extractor(engine, video, baseline.frames)
    if not (expression and candid.shows_people(baseline)):
        plain = engine.without_runs()
        return with_slow_networks(survey_quickly(store, plain, grid, budget, {}), store, plain)
    extractors = (*engine.extractors, expression)
    around = sampling.within(everything, store.seconds, grid.survey, _REFERENCE_SECONDS)
    references = everything if grid.is_short else around
    store.prefetch(plan_for(references, extractors), _STAGE)
    baseline = replace(baseline, references=store.read(references, extractors))
    model = replace(engine.model.without("large"), networks=survey.quick.model.networks).with_candid_heads()
    final = Ranker(model, baseline, extractors, survey.quick.adjustments, None, _STAGE, candid.MARGIN_SECONDS)
    return replace(survey, final=final)


def _expression_extractor(engine: Engine, video: VideoInfo, sample: Features) -> Extractor | None:
    sizes = sample.faces["size"]
    return ExpressionExtractor(engine.available.faces, video, float(np.median(sizes))) if len(sizes) else None
