"""Picking from a stream as it passes: the best frames of each stretch, judged against the recent past."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from bestframe_plugin.pipeline.engine import Engine
from bestframe_plugin.results import Flaw
from bestframe_plugin.scoring import transitions
from bestframe_plugin.scoring.features import Features
from bestframe_plugin.scoring.scorer import Scorer, Verdict, tabulate
from bestframe_plugin.selection import grid
from bestframe_plugin.selection.peaks import choose
from bestframe_plugin.video.picture import Picture

MOST_PICKS = 10
_CONTEXT_SAMPLES = 48  # sixteen seconds
_REFIT_SAMPLES = 9  # between two updates of the context, once it is full
_LOOKAHEAD_SECONDS = 1  # a dissolve shows only in the frames after it
_SPARES = 4  # frames held beyond those asked for, in case the best prove to be in a dissolve
_NEIGHBOURS = 5  # on each side of a sample that leads its stretch


class LivePick(NamedTuple):
    seconds: Fraction
    picture: Picture
    features: Features
    verdict: Verdict


@dataclass(slots=True)
class _Stretch:
    number: int
    held: list[LivePick] = field(default_factory=list)


class LivePicker:
    """Looks at three frames a second, and at every frame around the best so far. It holds only a few pictures."""

    def __init__(self, engine: Engine, every_seconds: Fraction, count: int) -> None:
        self._engine, self._every, self._count, self._steers = engine, every_seconds, count, engine.steers
        self._gap = min(1.0, float(every_seconds) / (3 * count))
        self._step = min(Fraction(grid.LATTICE_SECONDS).limit_denominator(), every_seconds / (2 * count))
        self._samples: deque[tuple[float, Features]] = deque(maxlen=_CONTEXT_SAMPLES)
        self._stretches: deque[_Stretch] = deque()
        self._scorer, self._fitted_at, self._sampled = Scorer(engine.model.heads, []), 0, 0

    def picks(self, frames: Iterable[tuple[Fraction, Picture]]) -> Iterator[list[LivePick]]:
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
        [features] = self._engine.extractor.extract([picture], [True])
        if is_sample:
            self._samples.append((float(seconds), features))
            self._sampled += 1
            stale = self._sampled - self._fitted_at >= min(self._fitted_at // 3, _REFIT_SAMPLES)
            if stale or not self._scorer.context:
                self._refit()
        new = LivePick(seconds, picture, features, self._scorer.judge(float(seconds), features))
        held = self._stretches[-1].held
        rivals = [pick for pick in held if abs(pick.seconds - seconds) < self._gap / 2]
        if any(pick.verdict.score >= new.verdict.score for pick in rivals):
            return False
        kept = [pick for pick in held if abs(pick.seconds - seconds) >= self._gap / 2]
        held[:] = sorted([*kept, new], key=lambda pick: -pick.verdict.score)[: 2 * self._count + _SPARES]
        return any(pick is new for pick in held[: self._count])

    def _refit(self) -> None:
        """Held frames join the context, so that an early one of a long stretch is not a stranger in it."""
        held = {float(pick.seconds): pick.features for stretch in self._stretches for pick in stretch.held[:2]}
        survey = sorted((held | dict(self._samples)).items())
        self._scorer, self._fitted_at = Scorer(self._engine.model.heads, survey, self._steers), self._sampled
        for stretch in self._stretches:
            stretch.held[:] = [self._judged(pick) for pick in stretch.held]

    def _judged(self, pick: LivePick) -> LivePick:
        now, chance = float(pick.seconds), 0.0
        times = np.array([seconds for seconds, _ in self._samples])
        if pick.features.embedding is None:
            return pick
        if times[0] > now - transitions.MARGIN_SECONDS and self._sampled > len(times):  # its neighbours are forgotten
            chance = pick.verdict.transition_chance
        elif times[-1] > now:
            traces = np.array([features.glance["trace"] for _, features in self._samples])
            chance = transitions.judge(self._engine.model.heads, now, pick.features.glance["trace"], times, traces)
        return pick._replace(verdict=self._scorer.judge(now, pick.features, chance))

    def _close(self, stretch: _Stretch) -> list[LivePick]:
        held = sorted(map(self._judged, stretch.held), key=lambda pick: pick.seconds)
        frames = tabulate([(pick.picture.frame_index, pick.features, pick.verdict) for pick in held])
        rows = choose(frames, np.array([float(pick.seconds) for pick in held]), self._count, self._gap)
        return [held[row] for row in sorted(rows) if held[row].verdict.flaw > Flaw.BARS]
