"""One open video: the features and the stills of any of its frames. Nothing else holds its decoder or its cache."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np

from bestframe_plugin.arrays import Ints, Pixels
from bestframe_plugin.features import cache
from bestframe_plugin.features.backends import Backend
from bestframe_plugin.features.extraction import Decoded, extract_in_parallel, is_light
from bestframe_plugin.features.extractor import Extractor, Frame, Record, cache_key, with_requirements
from bestframe_plugin.features.greys import KeptGreys
from bestframe_plugin.features.held import HeldPictures, Priorities
from bestframe_plugin.features.plans import Plan, extractors_in, plan_for, with_earlier_frames
from bestframe_plugin.features.table import Features
from bestframe_plugin.heap import release_freed_memory
from bestframe_plugin.results import Progress, no_progress
from bestframe_plugin.video.colours.lut import LutChoice
from bestframe_plugin.video.decoding.index import FrameIndex
from bestframe_plugin.video.hardware import HardwareVideo
from bestframe_plugin.video.io.origin import Origin
from bestframe_plugin.video.pictures import frozen
from bestframe_plugin.video.pictures.photos import Photo
from bestframe_plugin.video.pictures.picture import Image, Picture
from bestframe_plugin.video.source import Video

_WRITE_EVERY = 256  # frames, so that an interrupted run keeps most of its work
_KEPT_SQUARES = 160  # a long video's survey, or the samples of a group of requests
_MOST_CACHED_STILLS = 3
_SLOW_DECODE_PIXELS = 45 * 1920 * 1080  # a picture that takes this much decoding to reach is worth caching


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
        self._held = HeldPictures()
        self.greys = KeptGreys()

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
        missing = self._missing(plan)
        may_stop = bool(priorities) or is_light(extractors_in(plan))
        if priorities and missing:  # the best may be one that is cached already, and the decoder passes it anyway
            missing = dict(plan)
        self._held.start_pass()
        self.on_progress(stage, done := len(plan) - len(missing), len(plan))
        for _, frame in self._extract(missing, bool(priorities)):
            self.on_progress(stage, done := done + 1, len(plan))
            if priorities and isinstance(frame.image, Picture):
                self._held.add(frame.image, frame.record, priorities)
            may_stop |= not is_light(frame.wanted)  # a survey needs one frame that can be scored
            if may_stop and until():
                break

    def read(self, frames: Ints, extractors: Sequence[Extractor], *, decode: bool = True) -> Features:
        """These sorted frames, less those that cannot be decoded. Without `decode`, only those that are cached."""
        plan, extractors = plan_for(frames, extractors), with_requirements(extractors)
        records = {n: record for n, record in self._cached(plan, extractors).items() if len(record) == len(extractors)}
        if decode:
            missing = {number: wanted for number, wanted in plan.items() if number not in records}
            records |= {number: frame.record for number, frame in self._extract(missing)}
        numbers = np.array(sorted(records), int)
        found = Features.of(numbers, self.seconds[numbers], [records[n] for n in numbers.tolist()], extractors)
        for name in found.columns.keys() & {"scan", "statistics"}:
            self.damaged.update(numbers[found[name]["damaged"]].tolist())
        return found

    def pictures(self, frames: Ints, extractors: Sequence[Extractor]) -> Iterator[tuple[Picture, Record]]:
        """These frames in order, each with its features, from one pass of the decoder."""
        for _, frame in self._extract(plan_for(frames, extractors), needs_pictures=True):
            if isinstance(frame.image, Picture):
                yield frame.image, frame.record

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

    @contextmanager
    def remembering(self, rows: list[cache.Row], extractors: Iterable[Extractor]) -> Iterator[None]:
        """Starts from these rows. Where the cache does not last, it leaves in them all that the extractors measured."""
        self._cache.put(rows)
        try:
            yield
        finally:
            if not self._cache.is_persistent:
                frames, keys = range(len(self.seconds)), map(self.key, extractors)
                rows[:] = [(key, number, data) for key in keys for number, data in self._cache.get(key, frames)]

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

    def key(self, extractor: Extractor) -> str:
        """Under which its rows are cached."""
        return cache_key(extractor) + self._key_suffix

    def _cached(self, frames: Iterable[int], extractors: Iterable[Extractor]) -> dict[int, Record]:
        records: dict[int, Record] = defaultdict(dict)
        for extractor in extractors:
            for number, data in self._cache.get(self.key(extractor), frames):
                records[number][extractor.name] = data
        return records

    def _lacking(self, plan: Plan) -> dict[Extractor, set[int]]:
        """For each extractor, the frames that want it and do not have it."""
        lacking = defaultdict[Extractor, set[int]](set)
        for number, extractors in plan.items():
            for extractor in extractors:
                lacking[extractor].add(number)
        for extractor, numbers in lacking.items():
            numbers -= {number for number, _ in self._cache.get(self.key(extractor), numbers)}
        return lacking

    def _missing(self, plan: Plan) -> dict[int, Sequence[Extractor]]:
        return {number: plan[number] for numbers in self._lacking(plan).values() for number in numbers}

    def _extract(self, plan: Plan, needs_pictures: bool = False) -> Iterator[Decoded]:
        """Complete these frames' records, and cache what is new. A frame is decoded unless its square will do."""
        if not (unseen := plan.keys() - self._undecodable):
            return
        extractors, everything = extractors_in(plan), with_earlier_frames({n: plan[n] for n in unseen})
        keys, lacking = {own.name: self.key(own) for own in extractors}, self._lacking(everything)

        def start(number: int, image: Image) -> Decoded:
            record = self._cached([number], (own for own in everything[number] if number not in lacking[own]))[number]
            cached[number] = set(record)
            return number, Frame(image, everything[number], record, grey=greys.get(number))

        cached = dict[int, Set[str]]()
        greys = self.greys.serving(everything.keys(), extractors)
        at_hand = {} if needs_pictures else self._squares_for(lacking)
        at_hand |= {number: Photo(grey[..., None]) for number, grey in greys.items()}
        pictures = self._decode({number: everything[number] for number in everything.keys() - at_hand.keys()})
        images = chain(at_hand.items(), ((picture.frame_index, picture) for picture in pictures))
        frames = (start(number, image) for number, image in images)
        unsaved: list[cache.Row] = []
        try:
            for done, (number, frame) in enumerate(extract_in_parallel(frames, self._gpu, extractors), 1):
                new = frame.record.keys() - cached.pop(number)
                unsaved += [(keys[name], number, frame.record[name]) for name in new]
                if not done % _WRITE_EVERY:
                    self._cache.put(unsaved)
                    unsaved = []
                    release_freed_memory()
                if "scan" in new and not self._gpu:
                    self.greys.add(number, frame)
                if "scene" in new:
                    self._keep_square(number, frame)
                if number in unseen:
                    unseen.remove(number)
                    yield number, frame
            self._undecodable |= unseen
            self.damaged |= unseen
        finally:
            self._cache.put(unsaved)

    def _decode(self, plan: Plan) -> Iterator[Picture]:
        if self.hardware:
            return self.hardware.read(plan)
        return self.video.read(plan, unchecked={number for number, wanted in plan.items() if is_light(wanted)})

    def _keep_square(self, number: int, frame: Frame) -> None:
        self._squares[number] = self._gpu.square_of(frame) if self._gpu else Photo(frame.square)
        if len(self._squares) > _KEPT_SQUARES:
            del self._squares[next(iter(self._squares))]

    def _squares_for(self, lacking: Mapping[Extractor, Set[int]]) -> dict[int, Image]:
        """Of those frames that lack nothing but what a square can give."""
        served = self._squares.keys() & {n for own, numbers in lacking.items() if own.square_only for n in numbers}
        served -= {n for own, numbers in lacking.items() if not own.square_only for n in numbers}
        return {number: self._squares[number] for number in sorted(served)}
