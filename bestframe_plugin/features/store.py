"""Getting frames' raw features: from the cache where they are there, and otherwise by decoding."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Set
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby, islice
from typing import NamedTuple

from bestframe_plugin.cores import usable_cores
from bestframe_plugin.pipeline.cache import FeatureCache
from bestframe_plugin.scoring.features import Extractor, Features
from bestframe_plugin.video.picture import Picture
from bestframe_plugin.video.source import Video

_MOST_WORKERS = 8
_WAITING_BYTES = 20 << 20  # of decoded frames, for each worker
_WRITE_EVERY = 128  # frames, so that an interrupted run keeps most of its work


class Measured(NamedTuple):
    frame_index: int
    features: Features
    picture: Picture | None  # None where the frame was not decoded


class FeatureSource:
    def __init__(self, video: Video, extractor: Extractor, cache: FeatureCache) -> None:
        self._video, self._extractor, self.cache = video, extractor, cache
        self._worker_count = min(usable_cores(), _MOST_WORKERS)
        self._room_bytes = _WAITING_BYTES * max(self._worker_count, 2)
        self._workers = ThreadPoolExecutor(self._worker_count)
        self.damaged: set[int] = set()  # frames found damaged or undecodable so far

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)

    def stream(
        self, in_full: Set[int], glanced: Set[int] = frozenset(), seen: Set[int] = frozenset(), insist: bool = False
    ) -> Iterator[Measured]:
        """Features in frame order: complete for `in_full`, at least a glance for `glanced`.

        Frames in `seen` come with their picture even when cached, unless that alone would start the decoder
        and `insist` is off. Frames that cannot be decoded are left out.
        """
        known = self.cache.known()
        missing = {n for n in in_full if not known.get(n)} | {n for n in glanced if n not in known}
        to_decode = missing | (seen if insist or missing & seen else frozenset())
        numbers = sorted(in_full | glanced)
        # A run always starts at the same frame, so that a tracked frame does not depend on what else is asked for.
        firsts = {number - number % self._extractor.stride for number in to_decode & in_full}
        measuring = self._measure(self._video.read(to_decode | firsts), in_full | firsts)
        decoded = (measured for measured in measuring if measured.frame_index in to_decode)
        ahead: Measured | None = None
        for position, number in enumerate(numbers):
            if number in to_decode:
                ahead = ahead or next(decoded, None)
                if ahead is None or ahead.frame_index != number:
                    self.damaged.add(number)
                    continue
                measured, ahead = ahead, None
            elif features := self.cache.get(number):
                measured = Measured(number, features, None)
            else:  # the cache broke under us
                measuring.close()
                self.cache.start_afresh()
                rest = set(numbers[position:])
                yield from self.stream(in_full & rest, glanced & rest, seen & rest, insist)
                return
            if measured.features.damaged:
                self.damaged.add(number)
            yield measured
        deque(decoded, maxlen=0)

    def _measure(self, pictures: Iterable[Picture], in_full: Set[int]) -> Generator[Measured, None, None]:
        """Decode on this thread while workers measure, and hand the results on in order."""
        unsaved: dict[int, Features] = {}
        try:
            for batch, future in self._submit(iter(pictures), in_full):
                for picture, features in zip(batch, future.result(), strict=True):
                    unsaved[picture.frame_index] = features
                    yield Measured(picture.frame_index, features, picture)
                if len(unsaved) >= _WRITE_EVERY:
                    self.cache.put(unsaved)
                    unsaved = {}
        finally:
            self.cache.put(unsaved)

    def _submit(
        self, pictures: Iterator[Picture], in_full: Set[int]
    ) -> Iterator[tuple[list[Picture], Future[list[Features]]]]:
        pending: deque[tuple[list[Picture], Future[list[Features]]]] = deque()
        extractor, stride = self._extractor, self._extractor.stride
        runs = (list(run) for _, run in groupby(pictures, lambda picture: picture.frame_index // stride))
        for batch in runs if stride > 1 else iter(lambda: list(islice(pictures, extractor.backend.batch_size)), []):
            wanted = [picture.frame_index in in_full for picture in batch]
            measure = extractor.track if stride > 1 and not batch[0].frame_index % stride else extractor.extract
            pending.append((batch, self._workers.submit(measure, batch, wanted)))
            room = min(3 * self._worker_count, self._room_bytes // sum(picture.memory_bytes for picture in batch))
            while len(pending) > room:
                yield pending.popleft()
        yield from pending
