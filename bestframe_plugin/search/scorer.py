"""An open video with its engine: what a job holds while it asks for scores and picks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import copy

import numpy as np

from bestframe_plugin.arrays import NO_FRAMES, Ints
from bestframe_plugin.errors import DecodeError, OptionError
from bestframe_plugin.features.cache import Row
from bestframe_plugin.features.plans import Plan
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.identity import Person, Photographed
from bestframe_plugin.ranking.rank import Adjustment
from bestframe_plugin.results import FrameScores, Progress, VideoScores, no_progress
from bestframe_plugin.search.action import expect_motion
from bestframe_plugin.search.budget import Budget
from bestframe_plugin.search.candid import survey_faces
from bestframe_plugin.search.engine import Engine
from bestframe_plugin.search.people import cast_of
from bestframe_plugin.search.ranker import rank_in_chunks
from bestframe_plugin.search.sampling import Grid
from bestframe_plugin.search.survey import Survey, survey_quickly, with_slow_networks
from bestframe_plugin.video.io.origin import Origin


class VideoScorer:
    """It keeps the survey, so that is taken once. The stages of the search are given its parts, never itself.

    A `scope` of sorted frames stands for the whole video, as if the rest were cut away.
    """

    def __init__(self, store: FeatureStore, engine: Engine, scope: Ints | None = None) -> None:
        self.store, self.engine, self.budget = store, engine, Budget()
        self.video, self.grid = store.video.info, Grid.of(store.seconds, store.video.keyframes, scope)
        self._survey: Survey | None = None

    def survey(self, ahead: Plan | None = None, wanted: Ints = NO_FRAMES) -> Survey:
        """To save a pass of the decoder, the first call does `ahead` too, or looks ahead to `wanted` frames."""
        if self._survey is None:
            self._survey = self._about_person(self._take_survey(ahead or {}, wanted))
        return self._survey

    def about(self, person: Person) -> "VideoScorer":
        """The same video and survey, ranked by one person. This one's engine must be for everyone."""
        other = copy(self)
        other._survey = self.survey().about(person)
        return other

    def as_ranked(self, features: Features) -> Features:
        """Without the faces that do not count."""
        return self.survey().quick.as_ranked(features) if self.engine.person else features

    def features(self, frame_index: int) -> Features:
        if not len(found := self.store.read(np.array([frame_index]), self.engine.extractors)):
            raise DecodeError(f"Frame {frame_index} cannot be decoded: the file is damaged there.")
        return self.as_ranked(found)

    def score_all(self, frames: Ints, adjustments: Sequence[Adjustment] = ()) -> VideoScores:
        """The exhaustive pass. Raises DecodeError where none of the frames can be decoded."""
        ranker = self.survey(wanted=frames).final.adjusted(adjustments)
        chunks = rank_in_chunks(self.store, ranker, frames, self.grid.scope)
        scored = FrameScores.join([scores.banded().take(asked) for scores, asked in chunks])
        if not len(scored):
            raise DecodeError("None of the frames asked for can be decoded: the file is damaged there.")
        return self.result(scored)

    def result(self, frames: FrameScores) -> VideoScores:
        model, warnings = self.survey().final.model, (*self.engine.warnings, *self.file_warnings())
        return VideoScores(self.video, model.name, frames, warnings, "candid" if model.kind == "candid" else "best")

    def file_warnings(self) -> tuple[str, ...]:
        """What was wrong with this video, or with the work on it."""
        model, warnings = self.survey().final.model, []
        if self.budget.ran_out:
            warnings.append("The time budget ended the search early, so a better frame may have been missed.")
        warnings += self.store.warnings()
        if self.engine.mode == "candid" and model.kind != "candid":
            warnings.append("No face was found, so the default mode was used in place of candid mode.")
        return tuple(warnings)

    def _take_survey(self, ahead: Plan, wanted: Ints) -> Survey:
        if self.engine.mode == "candid":
            return survey_faces(self.store, self.engine, self.grid, self.budget, wanted)
        if ahead and self.grid.is_short:
            expect_motion(self.store, self.engine)
        survey = survey_quickly(self.store, self.engine, self.grid, self.budget, ahead)
        return survey if self.budget.ran_out else with_slow_networks(survey, self.store, self.engine)

    def _about_person(self, survey: Survey) -> Survey:
        who = self.engine.person
        if isinstance(who, int) and self.engine.mode == "candid":  # whose survey could number people otherwise
            raise OptionError("In candid mode, give a person from `find_people` or a photo, and not a number.")
        if isinstance(who, int | Photographed | tuple):
            who = cast_of(survey.baseline.survey, self.video).find(who)
        return survey.about(who) if isinstance(who, Person) else survey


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
    worth_keeping = [own for own in (*engine.extractors, engine.available.finalist) if own]
    with (
        FeatureStore(origin, engine.backend, use_cache=use_cache, on_progress=on_progress, lut=engine.lut) as store,
        nullcontext() if remembered is None else store.remembering(remembered, worth_keeping),
    ):
        yield VideoScorer(store, engine)
