"""Picking from a stream as it passes: the best frames of each stretch, with the recent past for a baseline."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from bestframe_plugin.features.extraction import extract
from bestframe_plugin.features.extractor import Record
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking import transitions
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.rank import rank
from bestframe_plugin.ranking.segments import Segments
from bestframe_plugin.results import Flaw, FrameScores
from bestframe_plugin.search.engine import Engine
from bestframe_plugin.search.peaks import choose
from bestframe_plugin.search.sampling import LATTICE_SECONDS
from bestframe_plugin.video.pictures.picture import Picture

MOST_PICKS = 10
_BASELINE_SAMPLES = 48  # sixteen seconds
_REFIT_SAMPLES = 9  # between two updates of the baseline, once it is full
_LOOKAHEAD_SECONDS = 1  # a dissolve shows only in the frames after it
_RUNNERS_UP = 4  # frames held beyond those asked for, in case the best prove to be in a dissolve
_NEIGHBOURS = 5  # on each side of a sample that leads its stretch

_Records = dict[tuple[float, int], Record]  # by time and frame


@dataclass(slots=True, eq=False)
class Candidate:
    seconds: Fraction
    picture: Picture
    record: Record
    neighbours: _Records  # the samples around it, which outlast the baseline's window
    score: float = 0
    reasons: tuple[str, ...] = ()

    @property
    def key(self) -> tuple[float, int]:
        return float(self.seconds), self.picture.frame_index


@dataclass(slots=True)
class _Stretch:
    number: int
    held: list[Candidate] = field(default_factory=list)


class LivePicker:
    """Measures three frames a second, and every frame around the best so far. It holds only a few pictures."""

    def __init__(self, engine: Engine, every_seconds: Fraction, count: int) -> None:
        self._engine, self._every, self._count = engine, every_seconds, count
        self._model, self._adjustments = engine.model.quick, engine.adjustments
        self._gap = min(1.0, float(every_seconds) / (3 * count))
        self._step = min(Fraction(LATTICE_SECONDS).limit_denominator(), every_seconds / (2 * count))
        self._samples: deque[tuple[tuple[float, int], Record]] = deque(maxlen=_BASELINE_SAMPLES)
        self._stretches: deque[_Stretch] = deque()
        self._baseline: Baseline
        self._fitted_at = self._sampled = 0

    def picks(self, frames: Iterable[tuple[Fraction, Picture]]) -> Iterator[list[Candidate]]:
        """Each stretch's picks in order of time, a second after it ends. One of only black or bars has none."""
        passed: deque[tuple[Fraction, Picture]] = deque(maxlen=_NEIGHBOURS)
        last_sample, to_follow = None, 0
        for seconds, picture in frames:
            number = seconds // self._every
            while self._stretches and seconds >= (self._stretches[0].number + 1) * self._every + _LOOKAHEAD_SECONDS:
                yield self._close(self._stretches.popleft())
            if not self._stretches or self._stretches[-1].number != number:
                self._stretches.append(_Stretch(number))
                passed.clear()
            if (number, seconds // self._step) != last_sample:
                last_sample = number, seconds // self._step
                to_follow = _NEIGHBOURS * self._consider(seconds, picture, is_sample=True)
                for earlier in passed if to_follow else ():
                    self._consider(*earlier)
                passed.clear()
            elif to_follow:
                to_follow -= 1
                self._consider(seconds, picture)
            else:
                passed.append((seconds, picture))
        yield from map(self._close, self._stretches)

    def _consider(self, seconds: Fraction, picture: Picture, is_sample: bool = False) -> bool:
        """Whether it is among the best of its stretch so far."""
        new = Candidate(seconds, picture, extract(picture, self._engine.extractors), {})
        if is_sample:
            self._add_sample(new)
        new.neighbours = {
            key: record for key, record in self._samples if key[0] >= seconds - transitions.MARGIN_SECONDS
        }
        self._rescore([new], sees_transitions=False)
        held = self._stretches[-1].held
        if any(rival.score >= new.score for rival in held if abs(rival.seconds - seconds) < self._gap / 2):
            return False
        kept = [other for other in held if abs(other.seconds - seconds) >= self._gap / 2]
        held[:] = sorted([*kept, new], key=lambda candidate: -candidate.score)[: 2 * self._count + _RUNNERS_UP]
        return new in held[: self._count]

    def _add_sample(self, sample: Candidate) -> None:
        """Held frames join the baseline, so that an early one of a long stretch is not a stranger in it."""
        self._samples.append((sample.key, sample.record))
        self._sampled += 1
        held = [candidate for stretch in self._stretches for candidate in stretch.held]
        for candidate in held:
            if sample.seconds - candidate.seconds <= transitions.MARGIN_SECONDS:
                candidate.neighbours[sample.key] = sample.record
        is_stale = self._sampled - self._fitted_at >= min(self._fitted_at // 3, _REFIT_SAMPLES)
        if is_stale or not self._baseline.has_pictures:
            leaders = {one.key: one.record for stretch in self._stretches for one in stretch.held[:2]}
            self._baseline, self._fitted_at = Baseline.of(self._table(leaders | dict(self._samples))), self._sampled
            self._rescore(held)

    def _rescore(self, candidates: Sequence[Candidate], sees_transitions: bool = True) -> FrameScores:
        """The table is in order of time."""
        around = None
        if sees_transitions:
            known = {key: record for one in candidates for key, record in one.neighbours.items()}
            around = Segments.of(self._table(known | {one.key: one.record for one in candidates}))
        features = self._table({one.key: one.record for one in candidates})
        scores = rank(self._model, self._baseline, features, self._adjustments, around).banded()
        for row, candidate in enumerate(sorted(candidates, key=lambda one: one.key)):
            candidate.score, candidate.reasons = float(scores.score[row]), scores.reasons[row]
        return scores

    def _table(self, records: _Records) -> Features:
        keys = sorted(records)
        numbers, seconds = np.array([number for _, number in keys], int), np.array([time for time, _ in keys])
        return Features.of(numbers, seconds, [records[key] for key in keys], self._engine.extractors)

    def _close(self, stretch: _Stretch) -> list[Candidate]:
        held, scores = sorted(stretch.held, key=lambda one: one.key), self._rescore(stretch.held)
        rows = choose(scores, np.array([float(one.seconds) for one in held]), self._count, self._gap)
        return [held[row] for row in sorted(rows) if scores.flaw[row] < Flaw.BARS]
