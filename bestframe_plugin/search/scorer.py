"""Scoring any frames of one video: it reads what the model needs from the store, and hands that to `rank`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from bestframe_plugin.arrays import NO_FRAMES, Floats, Ints
from bestframe_plugin.errors import DecodeError, OptionError
from bestframe_plugin.features import description
from bestframe_plugin.features.cache import Row
from bestframe_plugin.features.extractor import Extractor, Record
from bestframe_plugin.features.faces.expression_extractor import ExpressionExtractor
from bestframe_plugin.features.memory import RememberingStore
from bestframe_plugin.features.scene import FINALIST
from bestframe_plugin.features.store import FeatureStore, plan_for
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking import candid, transitions
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.identity import Person, Photographed, Who, shows_person
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.ranking.rank import Adjustment, rank
from bestframe_plugin.ranking.scores import Scores
from bestframe_plugin.results import FrameScores, Progress, VideoScores, no_progress
from bestframe_plugin.search import sampling
from bestframe_plugin.search.budget import Budget
from bestframe_plugin.search.engine import Engine
from bestframe_plugin.search.people import cast_of
from bestframe_plugin.search.query import Query, prepare_query
from bestframe_plugin.search.sampling import Grid
from bestframe_plugin.search.survey import read_in_time, take_survey
from bestframe_plugin.video.origin import Origin

_CHUNK_FRAMES = 512
_REFERENCES = {
    "small": 2,
    "candid": 3,
    "large": 4,
}  # frames of the survey; they set only the level of the scores, so a few will do
_CANDID_REFERENCE_SECONDS = 0.1  # to each side of a long video's survey frames
_SIZING_KEYFRAMES = 3
_MOST_FRAMES_AHEAD = 20_000  # whose features surely fit in the cache until they are needed
_STAGES = {"large": description.STAGE, "candid": "Following faces"}


@dataclass(frozen=True, slots=True)
class Surveyed:
    """All that the survey settles."""

    baseline: Baseline
    model: Model  # the engine's, less any heads that have nothing to say about this video
    extractors: tuple[Extractor, ...]  # that this model needs
    query: Query
    person: Person | None = None  # whose face alone counts

    @property
    def has_finalists(self) -> bool:
        """Whether the model is too slow for all the frames that the search reads."""
        return self.baseline.references is not None

    @property
    def references(self) -> Ints:
        """Frames that the whole model has seen already."""
        return NO_FRAMES if self.baseline.references is None else self.baseline.references.frame_index


class VideoScorer:
    """A frame's score is the same whichever other frames are asked for, and whatever the cache holds.

    A `scope` of sorted frames stands for the whole video, as if the rest were cut away.
    """

    def __init__(self, store: FeatureStore, engine: Engine, scope: Ints | None = None) -> None:
        self.store, self.engine, self.budget = store, engine, Budget()
        self.video, self.grid = store.video.info, Grid.of(store.seconds, store.video.keyframes, scope)
        self._surveyed: Surveyed | None = None

    def survey(self, extra: Ints = NO_FRAMES, wanted: Ints = NO_FRAMES) -> Surveyed:
        """Runs once. To save a pass of the decoder it measures `extra` frames too, and looks ahead to `wanted` ones."""
        self._surveyed = self._surveyed or self._singling_out(self._take_survey(extra, wanted), self.engine.person)
        return self._surveyed

    def about(self, person: Person) -> "VideoScorer":
        """The same video and survey, ranked by one person. This scorer's engine must be for everyone."""
        other = copy(self)
        other._surveyed = self._singling_out(self.survey(), person)
        return other

    def as_ranked(self, features: Features) -> Features:
        """Without the faces that do not count."""
        person = self.survey().person if self.engine.person else None
        return person.alone_in(features) if person else features

    def read_in_passing(self, samples: Ints) -> None:
        """Measure the samples, and those frames of the lattice that the decoder passes on its way to them."""
        near = sampling.within(self.grid.lattice, self.store.seconds, samples, transitions.MARGIN_SECONDS)
        passed = near[sampling.frames_to_reach(near, samples, self.store.video.keyframes) == 0]
        self.store.prefetch(plan_for(passed, ()) | plan_for(samples, self.engine.extractors), "Surveying")

    def rough_scores(
        self, frames: Ints, extra: Ints, adjustments: Sequence[Adjustment] = (), *, quick: bool = True
    ) -> FrameScores:
        """Scores that are blind to dissolves, for those of `frames` that are in the survey or in `extra`."""
        baseline, (model, extractors) = self.survey(extra).baseline, self._model(quick)
        frames = np.intersect1d(frames, np.union1d(baseline.survey.frame_index, extra))
        features = read_in_time(self.store, extractors, frames, self.budget)
        return rank(model, baseline, self.as_ranked(features), self._adjustments(adjustments)).banded()

    def score(
        self,
        frames: Ints,
        stage: str,
        adjustments: Sequence[Adjustment] = (),
        *,
        quick: bool = False,
        hold: Ints | None = None,
    ) -> FrameScores:
        """Final scores for these sorted frames, or with `quick` those of `Engine.quick_model`.

        Given frames to `hold`, those and the best others stay decoded, and a spent budget cuts the work short.
        """
        chunks = self.rank_in_chunks(frames, stage, adjustments, quick=quick, hold=hold)
        return FrameScores.join([scores.banded().take(asked) for scores, asked in chunks])

    def rank_in_chunks(
        self,
        frames: Ints,
        stage: str,
        adjustments: Sequence[Adjustment] = (),
        *,
        quick: bool = False,
        hold: Ints | None = None,
    ) -> Iterator[tuple[Scores, Ints]]:
        """Tables of scores, each with the rows that were asked for. Any others are the candid model's margin."""
        store, surveyed, adjustments = self.store, self.survey(wanted=frames), self._adjustments(adjustments)
        model, extractors = self._model(quick)

        def needed(asked: Ints) -> tuple[Ints, Ints]:
            if model.kind == "candid":
                asked = sampling.within(np.arange(len(store.seconds)), store.seconds, asked, candid.MARGIN_SECONDS)
            return asked, sampling.within(self.grid.lattice, store.seconds, asked, transitions.MARGIN_SECONDS + 1e-6)

        def priorities(records: Mapping[int, Record]) -> Floats:
            numbers = np.array(list(records))
            features = Features.of(numbers, store.seconds[numbers], list(records.values()), extractors)
            scores = rank(model, surveyed.baseline, self.as_ranked(features), adjustments).banded()
            return scores.score + np.isin(numbers, NO_FRAMES if hold is None else hold)

        (rows, neighbours), may_stop = needed(frames), hold is not None
        plan, stage = plan_for(neighbours, ()) | plan_for(rows, extractors), _STAGES.get(model.kind, stage)
        store.prefetch(plan, stage, lambda: may_stop and self.budget.is_spent(), priorities if may_stop else None)
        decode = not (may_stop and self.budget.ran_out)
        for start in range(0, max(len(frames), 1), _CHUNK_FRAMES):
            if start:
                store.on_progress("Ranking", start, len(frames))
            rows, neighbours = needed(asked := frames[start : start + _CHUNK_FRAMES])
            features, around = store.read(rows, extractors, decode=decode), store.read(neighbours, decode=decode)
            scores = rank(model, surveyed.baseline, self.as_ranked(features), adjustments, around)
            yield scores, np.flatnonzero(np.isin(features.frame_index, asked))

    def score_all(self, frames: Ints, adjustments: Sequence[Adjustment] = ()) -> VideoScores:
        """The exhaustive pass. Raises DecodeError where none of the frames can be decoded."""
        if not len(scored := self.score(frames, "Scoring", adjustments)):
            raise DecodeError("None of the frames asked for can be decoded: the file is damaged there.")
        return self.result(scored)

    def result(self, frames: FrameScores) -> VideoScores:
        model, warnings = self.survey().model, (*self.engine.warnings, *self.file_warnings())
        return VideoScores(self.video, model.name, frames, warnings, "candid" if model.kind == "candid" else "best")

    def file_warnings(self) -> tuple[str, ...]:
        """What was wrong with this video, or with the work on it."""
        model, warnings = self.survey().model, []
        if self.budget.ran_out:
            warnings.append("The time budget ended the search early, so a better frame may have been missed.")
        warnings += self.store.warnings()
        if self.engine.mode == "candid" and model.kind != "candid":
            warnings.append("No face was found, so the default mode was used in place of candid mode.")
        return tuple(warnings)

    def features(self, frame_index: int) -> Features:
        if not len(found := self.store.read(np.array([frame_index]), self.engine.extractors)):
            raise DecodeError(f"Frame {frame_index} cannot be decoded: the file is damaged there.")
        return self.as_ranked(found)

    def _model(self, quick: bool) -> tuple[Model, tuple[Extractor, ...]]:
        surveyed = self.survey()
        return (self.engine.quick_model, self.engine.extractors) if quick else (surveyed.model, surveyed.extractors)

    def _adjustments(self, more: Sequence[Adjustment]) -> list[Adjustment]:
        surveyed = self.survey()
        return [*self.engine.adjustments, *surveyed.query.adjustments, *[shows_person] * bool(surveyed.person), *more]

    def _singling_out(self, surveyed: Surveyed, who: Who | None) -> Surveyed:
        if isinstance(who, int) and self.engine.mode == "candid":  # whose survey could number people otherwise
            raise OptionError("In candid mode, give a person from `find_people` or a photo, and not a number.")
        if isinstance(who, int | Photographed):
            who = cast_of(surveyed.baseline.survey, self.video).find(who)
        if not isinstance(who, Person):
            return surveyed
        return replace(surveyed, baseline=who.baseline_of(surveyed.baseline), person=who)

    def _take_survey(self, extra: Ints, wanted: Ints) -> Surveyed:
        store, engine, everything = self.store, self.engine, np.arange(len(self.store.seconds))
        expression = None
        if engine.mode == "candid":
            keyframes = sampling.spread(store.video.keyframes, _SIZING_KEYFRAMES)
            expression = self._expression_extractor(store.read(keyframes, engine.extractors))
            if expression and (self.grid.is_short or len(wanted) == len(everything) <= _MOST_FRAMES_AHEAD):
                store.prefetch(plan_for(everything, (*engine.extractors, expression)), _STAGES["candid"])
        baseline = Baseline.of(take_survey(store, engine.extractors, self.grid, self.budget, extra))
        query = prepare_query(store, engine, self.grid, baseline.slides) if baseline.has_pictures else Query()

        model, added = engine.model.without("candid"), engine.slow_extractors(baseline)
        references = sampling.spread(baseline.frames.frame_index, _REFERENCES[model.kind])
        if engine.mode == "candid" and candid.shows_people(baseline):
            model = engine.model.without("large").with_candid_heads()
            added = tuple(filter(None, [expression or self._expression_extractor(baseline.frames)]))
            around = sampling.within(everything, store.seconds, self.grid.survey, _CANDID_REFERENCE_SECONDS)
            references = everything if self.grid.is_short else around
        if not added or self.budget.ran_out:
            return Surveyed(baseline, engine.quick_model, engine.extractors, query)
        extractors = (*engine.extractors, *added)
        store.prefetch(plan_for(references, extractors), _STAGES.get(model.kind, "Surveying"))
        return Surveyed(replace(baseline, references=store.read(references, extractors)), model, extractors, query)

    def _expression_extractor(self, sample: Features) -> Extractor | None:
        sizes = sample.faces["size"]
        return ExpressionExtractor(self.engine.faces, self.video, float(np.median(sizes))) if len(sizes) else None


@contextmanager
def open_scorer(
    origin: Origin,
    engine: Engine,
    *,
    use_cache: bool = True,
    on_progress: Progress = no_progress,
    remembered: list[Row] | None = None,
) -> Iterator[VideoScorer]:
    """`remembered` takes features from one opening of the video to the next."""
    with (
        RememberingStore(origin, engine.backend, use_cache=use_cache, on_progress=on_progress, lut=engine.lut) as store,
        nullcontext() if remembered is None else store.remembering(remembered, (*engine.extractors, FINALIST)),
    ):
        yield VideoScorer(store, engine)
