"""One open video: its survey, the score of any of its frames, and its stills."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Self

import numpy as np

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.pipeline import cache
from bestframe_plugin.pipeline.budget import Budget
from bestframe_plugin.pipeline.engine import Engine
from bestframe_plugin.pipeline.extraction import FeatureSource, Measured
from bestframe_plugin.results import Array, Flaw, FrameScores, Progress, no_progress
from bestframe_plugin.scoring import transitions
from bestframe_plugin.scoring.context import Context
from bestframe_plugin.scoring.features import Features
from bestframe_plugin.scoring.glance import TRACE
from bestframe_plugin.scoring.scorer import Scorer, Steer, tabulate
from bestframe_plugin.selection import grid
from bestframe_plugin.video import frozen
from bestframe_plugin.video.index import NO_FRAME
from bestframe_plugin.video.origin import Origin
from bestframe_plugin.video.picture import Picture
from bestframe_plugin.video.source import Video

CLOSER_LOOKS = (256, 2048)
"""How many frames to try, in turn, where those seen so far are all flawed."""

_FOUND_CONTEXT = 32  # frames from a closer look that join the context
_HELD_BYTES = 16 << 20  # of the best frames so far, which saves decoding them again to render them
_HELD_FRAMES = 8
_FROZEN_FRAMES, _DEAR_PIXELS = 3, 45 * 1920 * 1080
_TABLE_ROWS = 1024


class Analysis:
    """A frame's score is the same whichever other frames are asked for, and whatever the cache holds."""

    def __init__(
        self, origin: Origin, engine: Engine, *, use_cache: bool = True, on_progress: Progress = no_progress
    ) -> None:
        self.origin, self.engine, self.on_progress, self.budget = origin, engine, on_progress, Budget()
        with ExitStack() as stack:
            store = cache.FeatureCache(
                cache.path_for(origin, engine.recipe) if use_cache and isinstance(origin, Path) else None
            )
            stack.callback(store.close)
            index = store.index()
            self.video = stack.enter_context(Video(origin, index, on_progress))
            if index is None:
                store.put_index(self.video.index)
            if engine.extractor.backend.device == "cuda":
                self.video.try_hardware("cuda")
            self.source = FeatureSource(self.video, engine.extractor, store)
            stack.callback(self.source.close)
            self._opened = stack.pop_all()
        self.seconds = self.video.info.seconds()
        self.survey_grid = grid.survey_grid(self.seconds, self.video.keyframes)
        self._lattice = grid.lattice(self.seconds)
        self.scope = np.arange(len(self.seconds))
        self._survey: dict[int, Features] = {}
        self._held: dict[int, tuple[float, Picture]] = {}
        self._steers: list[Steer] = engine.steers
        self.has_query, self.query_frames, self._notes = False, np.arange(0), list[str]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    @property
    def warnings(self) -> tuple[str, ...]:
        found = [*self.engine.warnings, *self._notes]
        if self.budget.ran_out:
            found.append("The time budget ended the search early, so a better frame may have been missed.")
        damaged, last = self.source.damaged, self.video.last_stored_frame
        if self.video.index.cut_short or (last in damaged and min(damaged) >= last):
            seconds = float(self.video.info.duration_seconds)
            found.append(
                f"The file is cut short, so only its first {seconds:.1f} s were used. Is it still being copied?"
            )
        elif damaged:
            found.append("Some frames are damaged.")
        return tuple(found)

    def confine(self, frames: Array) -> None:
        """Take these sorted frames for the whole video, as if the rest were cut away. It must come before any score."""
        if len(frames) < len(self.seconds):
            played = np.cumsum(np.diff(self.seconds, append=self.seconds[-1])[frames])
            keyframes = np.flatnonzero(np.isin(frames, self.video.keyframes))
            self.survey_grid = frames[grid.survey_grid(played - played[0], keyframes)]
            self.scope, self._lattice = frames, frames[grid.lattice(self.seconds[frames])]

    @contextmanager
    def steered(self, steers: Sequence[Steer]) -> Iterator[None]:
        """Scores count these too, for the time being."""
        self._steers += steers
        try:
            yield
        finally:
            self._steers[:] = [steer for steer in self._steers if steer not in steers]

    def set_query(self, steer: Steer, matching: Array, warning: str | None) -> None:
        """`matching` are frames that the search should not miss."""
        self._steers.append(steer)
        self.has_query, self.query_frames, self._notes = True, np.sort(matching), list(filter(None, [warning]))

    def features(self, frame_index: int) -> Features:
        found = self.collect(np.array([frame_index]), "Scoring")
        if not found:
            raise DecodeError(f"Frame {frame_index} cannot be decoded: the file is damaged there.")
        return found[frame_index]

    def context(self) -> Context | None:
        """What is usual in the video, or None where it holds only blank frames or bars. Runs the survey first."""
        if not self._survey:
            self._run_survey(self.survey_grid[:0])
        return self._scorer.context

    def scout(self, frames: Array, extra: Array) -> FrameScores:
        """Rough scores, blind to fades and dissolves, for those of `frames` that are in the survey or in `extra`."""
        found = self._run_survey(extra) if not self._survey else self.collect(extra, "Surveying", hurry=True)
        found |= self._survey
        numbers = np.intersect1d(frames, list(found)).tolist()
        return tabulate([(n, found[n], self._scorer.judge(self.seconds[n], found[n])) for n in numbers])

    def score(
        self, frames: Array, stage: str, *, hold: bool = False, meanings: Mapping[int, float] | None = None
    ) -> FrameScores:
        """Final scores for these sorted frames: the small model's, or given their `meanings` the large one's.

        With `hold`, the best of them stay decoded for `stills`, and a spent budget cuts the work short.
        """
        self.context()
        wanted = set(frames.tolist())
        margins = set(grid.within(self._lattice, self.seconds, frames, transitions.MARGIN_SECONDS + 1e-6).tolist())
        stream = self.source.stream(wanted, margins, wanted if hold else frozenset())
        stream = takewhile(lambda _: not self.budget.is_spent(), stream) if hold else stream
        tables, rows = [], []
        stream = self._holding(stream, wanted) if hold else stream
        for done, (number, features, chance) in enumerate(self._with_transition_chance(stream, wanted, margins), 1):
            verdict = self._scorer.judge(self.seconds[number], features, chance, (meanings or {}).get(number))
            rows.append((number, features, verdict))
            if len(rows) == _TABLE_ROWS:
                tables.append(tabulate(rows))
                rows = []
            self.on_progress(stage, done, len(wanted))
        return FrameScores.join([*tables, tabulate(rows)])

    def stills(self, frame_indices: Iterable[int], width: int | None = None) -> Iterator[tuple[int, Array]]:
        """Each frame's number and its picture at full quality, in no set order."""
        wanted, store = set(frame_indices), self.source.cache
        are_few = len(wanted) <= _FROZEN_FRAMES
        for number in sorted(wanted):
            picture = self._held[number][1] if number in self._held else None
            if not picture and (data := store.picture(number)):
                picture = self.video.thaw(number, data)
            elif picture and are_few and self._is_dear(picture) and (data := frozen.freeze(picture)):
                store.put_picture(number, data)
            if picture and not picture.interlaced:
                wanted.remove(number)
                yield number, picture.still(width)
        yield from self.video.stills(wanted, width)

    def _is_dear(self, picture: Picture) -> bool:
        """Whether it would take so long to decode again that it is worth its room in the cache."""
        number, frame = np.array([picture.frame_index]), picture.frame
        [detour] = grid.frames_to_reach(number, np.zeros(1, int), self.video.keyframes) * frame.width * frame.height
        return self.source.cache.lasts and bool(detour > _DEAR_PIXELS)

    def _run_survey(self, extra: Array) -> dict[int, Features]:
        """Fix the context. `extra` frames are measured on the way, but take no part in it."""
        last = self.video.last_stored_frame  # some containers show a cut only by that frame's damage
        in_passing = {last} if last in self.scope else set()
        if grid.is_short(self.seconds):
            in_passing.update(self._lattice.tolist())
        frames, found = np.union1d(self.survey_grid, extra), dict[int, Features]()
        # With a budget, a first pass should span the video. Without keyframes to jump to, refining takes as long again.
        can_jump = grid.can_jump(self.survey_grid, self.video.keyframes)
        self.budget.allow(0.65 if can_jump else 0.4)
        for part in grid.coarse_to_fine(frames) if self.budget.is_limited and can_jump else [frames]:
            found |= self.collect(part, "Surveying", in_passing, hurry=True)
            if found and self.budget.is_spent():
                break
        survey = {number: found[number] for number in self.survey_grid.tolist() if number in found}
        survey = survey or (found if self.budget.ran_out else {})
        for count in CLOSER_LOOKS:
            best = max((features.flaw for features in survey.values()), default=-1)
            if best == Flaw.NONE or (survey and self.budget.is_spent()):
                break
            closer = self.collect(self.closer_look(self.scope, count), "Looking closer", hurry=True)
            if closer and (better := max(features.flaw for features in closer.values())) > best:
                numbers = np.array([number for number, features in closer.items() if features.flaw == better])
                survey |= {number: closer[number] for number in grid.spread(numbers, _FOUND_CONTEXT).tolist()}
        if not survey:
            raise DecodeError(NO_FRAME)
        self._survey = dict(sorted(survey.items()))
        self._scorer = Scorer(
            self.engine.model.heads, [(self.seconds[n], f) for n, f in self._survey.items()], self._steers
        )
        self.budget.allow(0.9)
        return found

    def closer_look(self, frames: Array, count: int) -> Array:
        return grid.closer_look(frames, self.video.packet_sizes, self.video.keyframes, count)

    def collect(
        self, frames: Array, stage: str, glanced: Set[int] = frozenset(), hurry: bool = False
    ) -> dict[int, Features]:
        """Complete features for `frames`. Those in `glanced` only go to the cache, for `score` to find.

        With `hurry`, it stops short once the budget is spent.
        """
        wanted, found = set(frames.tolist()), {}
        for number, features, _ in self.source.stream(wanted, glanced):
            if number in wanted:
                found[number] = features
                self.on_progress(stage, len(found), len(wanted))
                if hurry and self.budget.is_spent():
                    break
        return found

    def _with_transition_chance(
        self, stream: Iterator[Measured], wanted: Set[int], margins: Set[int]
    ) -> Iterator[tuple[int, Features, float]]:
        """Each wanted frame, as soon as the neighbours after it have come. Those long past are forgotten."""
        survey_numbers = np.array(list(self._survey))
        survey_traces = np.array([features.glance["trace"] for features in self._survey.values()])
        near: deque[tuple[int, Array]] = deque()
        waiting: deque[tuple[int, Features]] = deque()

        def take_next() -> tuple[int, Features, float]:
            number, features = waiting.popleft()
            now, chance = self.seconds[number], 0.0
            while near and self.seconds[near[0][0]] < now - transitions.MARGIN_SECONDS:
                near.popleft()
            if features.embedding is not None:
                numbers, first = np.unique([*survey_numbers, *(n for n, _ in near)], return_index=True)
                traces = np.append(survey_traces, np.array([trace for _, trace in near], TRACE))[first]
                own = features.glance["trace"]
                chance = transitions.judge(self.engine.model.heads, now, own, self.seconds[numbers], traces)
            return number, features, chance

        for number, features, _ in stream:
            while waiting and self.seconds[number] > self.seconds[waiting[0][0]] + transitions.MARGIN_SECONDS:
                yield take_next()
            if number in margins:
                near.append((number, features.glance["trace"]))
            if number in wanted:
                waiting.append((number, features))
        while waiting:
            yield take_next()

    def _holding(self, stream: Iterator[Measured], wanted: Set[int]) -> Iterator[Measured]:
        for measured in stream:
            number, features, picture = measured
            if picture and number in wanted:
                self._held[number] = self._scorer.judge(self.seconds[number], features).score, picture
                if len(self._held) > np.clip(_HELD_BYTES // picture.memory_bytes, 2, _HELD_FRAMES):
                    del self._held[min(self._held, key=lambda held: (self._held[held][0], -held))]
            yield measured
