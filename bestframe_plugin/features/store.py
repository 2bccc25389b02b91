"""One open video: the features and the stills of any of its frames. Nothing else holds its decoder or its cache."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain, starmap
from pathlib import Path
from typing import Self

import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Pixels, Records
from bestframe_plugin.features import cache, glimpses
from bestframe_plugin.features.backends import Backend
from bestframe_plugin.features.extraction import Decoded, extract_in_parallel
from bestframe_plugin.features.extractor import Extractor, Frame, Record, cache_key, with_requirements
from bestframe_plugin.features.statistics import STATISTICS
from bestframe_plugin.features.table import Features
from bestframe_plugin.results import Progress, no_progress
from bestframe_plugin.video import frozen
from bestframe_plugin.video.hardware import HardwareVideo
from bestframe_plugin.video.index import FrameIndex
from bestframe_plugin.video.lut import LutChoice
from bestframe_plugin.video.origin import Origin
from bestframe_plugin.video.photos import Photo
from bestframe_plugin.video.picture import Image, Picture
from bestframe_plugin.video.source import Video

_WRITE_EVERY = 128  # frames, so that an interrupted run keeps most of its work
_HELD_BYTES, _FEWEST_HELD = 16 << 20, 2  # of decoded pictures
_KEPT_SQUARES = 96  # a short clip's survey and its refinement
_MOST_CACHED_STILLS = 3
_GLIMPSES_AT_ONCE = 4096  # frames in a row of the cache, and the rest of the last keyframe's group
_SLOW_DECODE_PIXELS = 45 * 1920 * 1080  # a picture that takes this much decoding to reach is worth caching

Plan = Mapping[int, Sequence[Extractor]]
"""What is wanted of each frame."""

Priorities = Callable[[Mapping[int, Record]], Floats]


def plan_for(frames: Ints, extractors: Iterable[Extractor]) -> dict[int, Sequence[Extractor]]:
    return dict.fromkeys(frames.tolist(), tuple(with_requirements([STATISTICS, *extractors])))


class FeatureStore:
    """Raises DecodeError for a file that cannot give a picture. What it returns never depends on what is cached."""

    def __init__(
        self,
        origin: Origin,
        backend: Backend,
        *,
        use_cache: bool = True,
        on_progress: Progress = no_progress,
        lut: LutChoice = None,
    ) -> None:
        self.origin, self.on_progress, self._gpu = origin, on_progress, backend.gpu
        self._key_suffix = f" {backend.name}" if self._gpu else ""  # its pictures are rounded otherwise
        with ExitStack() as stack:
            path = cache.prepare(origin) if use_cache and isinstance(origin, Path) else None
            self._cache = stack.enter_context(closing(cache.FeatureCache(path, f" {lut}" if lut else "")))
            index = dict(self._cache.get("index", [0])).get(0)
            self.video = stack.enter_context(
                Video(origin, FrameIndex.from_bytes(index) if index else None, on_progress, lut=lut)
            )
            if not index:
                self._cache.put([("index", 0, self.video.index.to_bytes())])
            self.hardware = stack.enter_context(closing(HardwareVideo(self.video, self._gpu))) if self._gpu else None
            self._opened = stack.pop_all()
        self.seconds = self.video.info.seconds()
        self.damaged: set[int] = set()  # frames found damaged or undecodable so far
        self._undecodable: set[int] = set()
        self._squares: dict[int, Image] = {}
        self._held, self._unranked, self._priority = dict[int, Picture](), dict[int, Record](), dict[int, float]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def prefetch(
        self,
        plan: Plan,
        stage: str,
        until: Callable[[], bool] = lambda: False,
        priorities: Priorities | None = None,
    ) -> None:
        """Bring all that is planned into the cache in one pass of the decoder, which stops early when `until` says so.

        Given `priorities`, the pictures with the highest stay decoded for `stills`.
        """
        missing, may_stop = self._missing(plan), bool(priorities)
        if priorities:  # the best may be one that is cached already, and the decoder passes it anyway
            candidates = {number: wanted for number, wanted in plan.items() if len(wanted) > 1}
            missing |= candidates if missing.keys() & candidates.keys() else {}
        self._priority, self._unranked = self._priority | dict.fromkeys(self._unranked, 1.0), {}  # of an earlier pass
        self.on_progress(stage, done := len(plan) - len(missing), len(plan))
        for _, frame in self._extract(missing, bool(priorities)):
            self.on_progress(stage, done := done + 1, len(plan))
            if priorities and len(frame.wanted) > 1 and isinstance(frame.image, Picture):
                self._hold(frame.image, frame.record, priorities)
            may_stop |= len(frame.wanted) > 1  # a survey needs one frame that can be scored
            if may_stop and until():
                break

    def read(self, frames: Ints, extractors: Sequence[Extractor] = (), *, decode: bool = True) -> Features:
        """These sorted frames, less those that cannot be decoded. Without `decode`, only those that are cached."""
        plan, extractors = plan_for(frames, extractors), with_requirements([STATISTICS, *extractors])
        records = {n: record for n, record in self._cached(plan, extractors).items() if len(record) == len(extractors)}
        if decode:
            missing = {number: wanted for number, wanted in plan.items() if number not in records}
            records |= {number: frame.record for number, frame in self._extract(missing)}
        numbers = np.array(sorted(records), int)
        found = Features.of(numbers, self.seconds[numbers], [records[n] for n in numbers.tolist()], extractors)
        self.damaged.update(numbers[found["statistics"]["damaged"]].tolist())
        return found

    def pictures(self, frames: Ints, extractors: Sequence[Extractor]) -> Iterator[tuple[Picture, Record]]:
        """These frames in order, each with its features, from one pass of the decoder."""
        for _, frame in self._extract(plan_for(frames, extractors), needs_pictures=True):
            if isinstance(frame.image, Picture):
                yield frame.image, frame.record

    def glimpses(self, frames: Ints, plan: Plan, stage: str) -> Records:
        """A GLIMPSE of each of these sorted frames that decodes. The same pass completes their part of the plan."""
        groups = np.append(0, self.video.keyframes)[np.searchsorted(self.video.keyframes, frames, "right")]

        def take(part: Ints) -> bytes:
            wanted, seen = set(part.tolist()), dict[int, tuple[int, Pixels, Pixels]]()

            def read(planned: Iterable[int]) -> Iterator[Picture]:
                for picture in self.video.read(wanted | (needed := set(planned))):
                    if (number := picture.frame_index) in wanted:
                        seen[number] = glimpses.glimpse(picture)
                        self.on_progress(stage, int(np.searchsorted(frames, number)), len(frames))
                    if number in needed:
                        yield picture

            missing = self._missing({number: plan[number] for number in wanted & plan.keys() - self._undecodable})
            deque(self._extract(missing, True, read) if missing else read(()), maxlen=0)
            return np.array(list(seen.values()), glimpses.GLIMPSE).tobytes()

        parts = np.split(frames, 1 + np.flatnonzero(np.diff(groups // _GLIMPSES_AT_ONCE)))
        keys = (f"{glimpses.KEY} {hashlib.sha256(part.tobytes()).hexdigest()[:16]}" for part in parts)
        data = b"".join(self.remember(key, partial(take, part)) for key, part in zip(keys, parts, strict=True))
        return np.frombuffer(data, glimpses.GLIMPSE)

    def warnings(self) -> list[str]:
        """What has been found wrong with the file so far."""
        last, damaged = self.video.last_stored_frame, self.damaged
        if self.video.index.cut_short or (last in damaged and min(damaged) >= last):
            used = f"only its first {float(self.video.info.duration_seconds):.1f} s were used"
            return [f"The file is cut short, so {used}. Is it still being copied?"]
        return ["Some frames are damaged."] if damaged else []

    def remember(self, key: str, make: Callable[[], bytes]) -> bytes:
        """A value that is slow to make, kept beside the video's features."""
        if (data := dict(self._cache.get(key, [0])).get(0)) is None:
            self._cache.put([(key, 0, data := make())])
        return data

    def stills(self, frame_indices: Iterable[int], width: int | None = None) -> Iterator[tuple[int, Pixels]]:
        """Each frame's number and its picture at full quality, in no set order."""
        wanted = set(frame_indices)
        are_few = len(wanted) <= _MOST_CACHED_STILLS
        for number in sorted(wanted):
            picture = self._held.get(number)
            if not picture and (data := dict(self._cache.get("picture", [number])).get(number)):
                picture = self.video.thaw(number, data)
            elif picture and are_few and self._is_worth_caching(picture) and (data := frozen.freeze(picture)):
                self._cache.put([("picture", number, data)])
            if picture and not picture.interlaced:
                wanted.remove(number)
                yield number, picture.still(width)
        yield from self.video.stills(wanted, width)

    def _is_worth_caching(self, picture: Picture) -> bool:
        keyframes, frame = self.video.keyframes, picture.frame
        frames_to_reach = picture.frame_index - keyframes[keyframes <= picture.frame_index].max(initial=0)
        return self._cache.is_persistent and bool(frames_to_reach * frame.width * frame.height > _SLOW_DECODE_PIXELS)

    def _hold(self, picture: Picture, record: Record, priorities: Priorities) -> None:
        """Ranking costs nearly as much for one frame as for many, so it waits until room is needed."""
        self._held[picture.frame_index], self._unranked[picture.frame_index] = picture, record
        if len(self._held) > max(_HELD_BYTES // picture.memory_bytes, _FEWEST_HELD):
            self._priority |= dict(zip(self._unranked, priorities(self._unranked).tolist(), strict=True))
            kept = sorted(self._held, key=lambda number: (-self._priority[number], number))
            self._held = {number: self._held[number] for number in kept[: max(len(kept) // 2, _FEWEST_HELD)]}
            self._unranked, self._priority = {}, {number: self._priority[number] for number in self._held}

    def _key(self, extractor: Extractor) -> str:
        return cache_key(extractor) + self._key_suffix

    def _cached(self, frames: Iterable[int], extractors: Iterable[Extractor]) -> dict[int, Record]:
        records: dict[int, Record] = defaultdict(dict)
        for extractor in extractors:
            for number, data in self._cache.get(self._key(extractor), frames):
                records[number][extractor.name] = data
        return records

    def _missing(self, plan: Plan) -> dict[int, Sequence[Extractor]]:
        missing: set[int] = set()
        for extractor in _extractors_in(plan):
            wanted = {number for number, extractors in plan.items() if extractor in extractors}
            missing |= wanted.difference(number for number, _ in self._cache.get(self._key(extractor), wanted))
        return {number: plan[number] for number in missing}

    def _extract(
        self, plan: Plan, needs_pictures: bool = False, read: Callable[[Iterable[int]], Iterator[Picture]] | None = None
    ) -> Iterator[Decoded]:
        """Complete these frames' records, and cache what is new. A frame is decoded unless its square will do."""
        if not (unseen := plan.keys() - self._undecodable):
            return
        extractors, everything = _extractors_in(plan), _with_earlier_frames({n: plan[n] for n in unseen})
        keys, cached = {own.name: self._key(own) for own in extractors}, dict[int, Set[str]]()

        def start(number: int, image: Image) -> Decoded:
            record = self._cached([number], everything[number])[number]
            cached[number] = set(record)
            return number, Frame(image, everything[number], record)

        squares = {} if needs_pictures else self._squares_for(everything, extractors)
        decoded = (read or (self.hardware or self.video).read)(everything.keys() - squares.keys())
        pictures = ((picture.frame_index, picture) for picture in decoded)
        frames = starmap(start, chain(squares.items(), pictures))
        stride, lookback = max(own.stride for own in extractors), max(own.lookback for own in extractors)
        unsaved: list[cache.Row] = []
        try:
            for done, (number, frame) in enumerate(extract_in_parallel(frames, self._gpu, stride, lookback), 1):
                new = frame.record.keys() - cached.pop(number)
                unsaved += [(keys[name], number, frame.record[name]) for name in new]
                if not done % _WRITE_EVERY:
                    self._cache.put(unsaved)
                    unsaved = []
                if new - {STATISTICS.name}:
                    square = self._gpu.square_of(frame) if self._gpu else Photo(frame.square)
                    self._squares = dict([*self._squares.items(), (number, square)][-_KEPT_SQUARES:])
                if number in unseen:
                    unseen.remove(number)
                    yield number, frame
            self._undecodable |= unseen
            self.damaged |= unseen
        finally:
            self._cache.put(unsaved)

    def _squares_for(self, plan: Plan, extractors: Sequence[Extractor]) -> dict[int, Image]:
        """Of those frames that lack nothing but what a square can give."""
        if not any(own.square_only for own in extractors):
            return {}
        others = {n: [own for own in plan[n] if not own.square_only] for n in plan.keys() & self._squares.keys()}
        return {number: self._squares[number] for number in sorted(others.keys() - self._missing(others).keys())}


def _extractors_in(plan: Plan) -> list[Extractor]:
    return with_requirements(each for wanted in set(map(tuple, plan.values())) for each in wanted)


def _with_earlier_frames(plan: dict[int, Sequence[Extractor]]) -> Plan:
    """With the frames that extractors look back to, and then the first frame of each run."""

    def add(number: int, extractors: Iterable[Extractor]) -> None:
        plan[number] = with_requirements([STATISTICS, *plan.get(number, ()), *extractors])

    for number, wanted in list(plan.items()):
        for extractor in (own for own in wanted if 0 < own.lookback <= number):
            add(number - extractor.lookback, extractor.requires)
    for number, wanted in list(plan.items()):
        for extractor in (own for own in wanted if number % own.stride):
            add(number - number % extractor.stride, [extractor])
    return plan
