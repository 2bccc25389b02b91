"""Running extractors on pictures: in order of their requirements, in batches, and beside the decoder."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby, islice

from bestframe_plugin.cores import usable_cores
from bestframe_plugin.features.extractor import Extractor, Frame, FrameBatch, Record, with_requirements
from bestframe_plugin.features.statistics import STATISTICS
from bestframe_plugin.video.picture import Image

_MOST_WORKERS = 8
_WAITING_BATCHES = 3  # for each worker
_WAITING_BYTES = 20 << 20  # of decoded frames, for each worker

Decoded = tuple[int, Frame]  # with its number


def extract(image: Image, extractors: Iterable[Extractor]) -> Record:
    """The features of a picture that is no part of a stored video."""
    _fill([frame := Frame(image, with_requirements([STATISTICS, *extractors]))])
    return frame.record


def extract_in_parallel(decoded: Iterator[Decoded], batch_size: int, stride: int, lookback: int) -> Iterator[Decoded]:
    """The same frames in the same order, with their records filled in. Workers measure while this thread decodes."""
    worker_count, recent = min(usable_cores(), _MOST_WORKERS), dict[int, Frame]()
    workers = ThreadPoolExecutor(worker_count)
    try:
        for batch, future in _submitted(workers, worker_count, _batches(decoded, batch_size, stride), stride):
            future.result()
            for number, frame in batch:
                if lookback:
                    recent = {n: past for n, past in recent.items() if n >= number - lookback}
                    _fill([frame], recent.get(number - lookback), in_order=True)
                    recent[number] = frame
                yield number, frame
    finally:
        workers.shutdown(cancel_futures=True)


def _batches(decoded: Iterator[Decoded], batch_size: int, stride: int) -> Iterator[list[Decoded]]:
    if stride > 1:
        return (list(run) for _, run in groupby(decoded, lambda one: one[0] // stride))
    return iter(lambda: list(islice(decoded, batch_size)), [])


def _submitted(
    workers: ThreadPoolExecutor, worker_count: int, batches: Iterator[list[Decoded]], stride: int
) -> Iterator[tuple[list[Decoded], Future[None]]]:
    pending: deque[tuple[list[Decoded], Future[None]]] = deque()
    for batch in batches:
        is_run = stride > 1 and not batch[0][0] % stride
        pending.append((batch, workers.submit(_fill_run if is_run else _fill, [frame for _, frame in batch])))
        room = _WAITING_BYTES * max(worker_count, 2) // sum(frame.image.memory_bytes for _, frame in batch)
        while len(pending) > min(room, _WAITING_BATCHES * worker_count):
            yield pending.popleft()
    yield from pending


def _fill_run(frames: Sequence[Frame]) -> None:
    _fill(frames[:1])
    for frame in frames[1:]:
        _fill([frame], frames[0])


def _fill(frames: Sequence[Frame], earlier: Frame | None = None, in_order: bool = False) -> None:
    """Add what each record lacks. No other extractor looks at what the statistics show to be blank or bars."""
    for extractor in with_requirements(each for frame in frames for each in frame.wanted):
        lacking = [frame for frame in frames if extractor in frame.wanted and extractor.name not in frame.record]
        if not lacking or bool(extractor.lookback) != in_order:
            continue
        if extractor is not STATISTICS:
            flaws = FrameBatch(lacking)[STATISTICS]["flaw"]
            for frame in lacking:
                frame.record[extractor.name] = b""
            lacking = [frame for frame, flaw in zip(lacking, flaws, strict=True) if not flaw]
        results = extractor(FrameBatch(lacking, FrameBatch([earlier]) if earlier else None)) if lacking else ()
        for frame, result in zip(lacking, results, strict=True):
            frame.record[extractor.name] = result.tobytes().rstrip(b"\0")
