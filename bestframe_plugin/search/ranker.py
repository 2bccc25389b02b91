"""A model beside one video's baseline, and ranking that video's frames with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bestframe_plugin.arrays import Ints
from bestframe_plugin.features.extractor import Extractor
from bestframe_plugin.features.plans import plan_for
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.identity import Person, shows_person
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.ranking.rank import Adjustment, rank
from bestframe_plugin.ranking.scores import Scores
from bestframe_plugin.ranking.segments import Segments
from bestframe_plugin.results import FrameScores
from bestframe_plugin.search import sampling, scanning
from bestframe_plugin.search.action import find_peaks
from bestframe_plugin.search.budget import Budget

_CHUNK_FRAMES = 512


@dataclass(frozen=True, slots=True, eq=False)
class Ranker:
    """A frame's score from it is the same whichever other frames are ranked, and whatever the cache holds."""

    model: Model
    baseline: Baseline
    extractors: tuple[Extractor, ...]  # that this model needs
    adjustments: tuple[Adjustment, ...] = ()
    person: Person | None = None  # whose face alone counts
    stage: str = "Ranking"  # what its work is called in reports of progress
    margin_seconds: float = 0.0  # the model also needs every frame this far to each side

    def __call__(self, features: Features, segments: Segments | None = None) -> Scores:
        return rank(self.model, self.baseline, self.as_ranked(features), self.adjustments, segments)

    def as_ranked(self, features: Features) -> Features:
        """Without the faces that do not count."""
        return self.person.alone_in(features) if self.person else features

    def adjusted(self, more: Sequence[Adjustment]) -> Self:
        return replace(self, adjustments=(*self.adjustments, *more))

    def about(self, person: Person) -> Self:
        return replace(self.adjusted([shows_person]), baseline=person.baseline_of(self.baseline), person=person)


def score_sets(
    store: FeatureStore, ranker: Ranker, sets: Sequence[Ints], segments: Segments | None, budget: Budget
) -> list[FrameScores]:
    """A table for each set of frames, of as many as the budget allows. They share one pass of the decoder.

    Without segments, scores are blind to what lies around a frame. With them, only scanned frames are scored.
    """
    if not sets:
        return []
    frames = sampling.joined(sets)
    if segments:
        frames = np.intersect1d(frames, segments.scan.frame_index)
    store.prefetch(plan_for(frames, ranker.extractors), ranker.stage, budget.is_spent)
    scored = ranker(store.read(frames, ranker.extractors, decode=not budget.ran_out), segments).banded()
    return [scored.take(np.isin(scored.frame_index, own)) for own in sets]


def rank_in_chunks(store: FeatureStore, ranker: Ranker, frames: Ints, scope: Ints) -> Iterator[tuple[Scores, Ints]]:
    """Any number of sorted frames, from one pass of the decoder: tables, each with the rows that were asked for."""

    def with_margin(asked: Ints) -> Ints:
        if not ranker.margin_seconds:
            return asked
        return sampling.within(np.arange(len(store.seconds)), store.seconds, asked, ranker.margin_seconds)

    peaks = find_peaks(store, ranker.model, ranker.baseline, frames, scope, Budget())
    rows = with_margin(frames)
    stage = "Scoring" if ranker.stage == "Ranking" else ranker.stage
    store.prefetch(scanning.scan_plan(rows, scope, store.seconds) | plan_for(rows, ranker.extractors), stage)
    for start in range(0, max(len(frames), 1), _CHUNK_FRAMES):
        if start:
            store.on_progress("Ranking", start, len(frames))
        asked = frames[start : start + _CHUNK_FRAMES]
        rows = with_margin(asked)
        features = store.read(rows, ranker.extractors)
        scores = ranker(features, scanning.segments_around(store, rows, scope, peaks))
        yield scores, np.flatnonzero(np.isin(features.frame_index, asked))
