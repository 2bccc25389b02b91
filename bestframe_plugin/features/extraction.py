"""Running extractors on pictures: in order of their requirements, in batches, and beside the decoder."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import compress, groupby, islice

from bestframe_plugin.cores import usable_cores
from bestframe_plugin.features.backends import Gpu
from bestframe_plugin.features.extractor import Extractor, Frame, FrameBatch, Record, Runner, with_requirements
from bestframe_plugin.features.statistics import STATISTICS
from bestframe_plugin.steps import run_each
from bestframe_plugin.video.picture import Image

_MOST_WORKERS = 8
_WAITING_BATCHES = 3  # for each worker
_WAITING_BYTES = 13 << 20  # of decoded frames, for each worker
_PARTS_OF_A_BATCH = 4  # in which frames go to a GPU, so that it can fill a batch from several videos
_WAITING_FOR_GPU, _WAITING_FOR_GPU_BYTES = 3 * _PARTS_OF_A_BATCH, 256 << 20  # for each video

Decoded = tuple[int, Frame]  # with its number


def extract(image: Image, extractors: Iterable[Extractor]) -> Record:
    """The features of a picture that is no part of a stored video."""
    fill([frame := Frame(image, with_requirements([STATISTICS, *extractors]))])
    return frame.record


def extract_in_parallel(decoded: Iterator[Decoded], gpu: Gpu | None, stride: int, lookback: int) -> Iterator[Decoded]:
    """The same frames in the same order, with their records filled in. Others measure while this thread decodes."""
    recent = dict[int, Frame]()
    with closing(_on_gpu(gpu, decoded, stride) if gpu else _on_threads(decoded, stride)) as measured:
        for number, frame in measured:
            if lookback:
                recent = {n: past for n, past in recent.items() if n >= number - lookback}
                fill([frame], recent.get(number - lookback), gpu.run if gpu else run_each, in_order=True)
                recent[number] = frame
            yield number, frame


def _on_threads(decoded: Iterator[Decoded], stride: int) -> Generator[Decoded]:
    count = min(usable_cores(), _MOST_WORKERS)
    with ThreadPoolExecutor(count) as workers:

        def submit(frames: list[Frame], is_run: bool) -> Future[None]:
            return workers.submit(_fill_run, frames) if is_run else workers.submit(fill, frames)

        yield from _measured(submit, decoded, 1, stride, _WAITING_BATCHES * count, _WAITING_BYTES * max(count, 2))


def _on_gpu(gpu: Gpu, decoded: Iterator[Decoded], stride: int) -> Generator[Decoded]:
    def submit(frames: list[Frame], is_run: bool) -> Future[None]:
        if is_run:
            gpu.submit(frames[:1]).result()
            _fill_run(frames, gpu.run)
        return gpu.submit(frames)

    size = max(gpu.batch_size // _PARTS_OF_A_BATCH, 1)
    return _measured(submit, decoded, size, stride, _WAITING_FOR_GPU, _WAITING_FOR_GPU_BYTES)


def _batches(decoded: Iterator[Decoded], batch_size: int, stride: int) -> Iterator[list[Decoded]]:
    if stride > 1:
        return (list(run) for _, run in groupby(decoded, lambda one: one[0] // stride))
    return iter(lambda: list(islice(decoded, batch_size)), [])


def _measured(
    submit: Callable[[list[Frame], bool], Future[None]],
    decoded: Iterator[Decoded],
    batch_size: int,
    stride: int,
    most_waiting: int,
    most_bytes: int,
) -> Generator[Decoded]:
    pending: deque[tuple[list[Decoded], Future[None]]] = deque()

    def until(waiting: int) -> Iterator[Decoded]:
        while len(pending) > waiting:
            pending[0][1].result()
            yield from pending.popleft()[0]

    try:
        for batch in _batches(decoded, batch_size, stride):
            pending.append((batch, submit([frame for _, frame in batch], stride > 1 and not batch[0][0] % stride)))
            yield from until(min(most_bytes // sum(frame.image.memory_bytes for _, frame in batch), most_waiting))
        yield from until(0)
    finally:
        for _, future in pending:
            future.cancel()


def _fill_run(frames: Sequence[Frame], run: Runner = run_each) -> None:
    fill(frames[:1], run=run)
    for frame in frames[1:]:
        fill([frame], frames[0], run)


def fill(frames: Sequence[Frame], earlier: Frame | None = None, run: Runner = run_each, in_order: bool = False) -> None:
    """Add what each record lacks. No other extractor looks at what the statistics show to be blank or bars."""
    for extractor in with_requirements(dict.fromkeys(each for frame in frames for each in frame.wanted)):
        lacking = [frame for frame in frames if extractor in frame.wanted and extractor.name not in frame.record]
        if not lacking or bool(extractor.lookback) != in_order:
            continue
        if extractor is not STATISTICS:
            for frame in compress(lacking, FrameBatch(lacking)[STATISTICS]["flaw"]):
                frame.record[extractor.name] = b""
            lacking = [frame for frame in lacking if extractor.name not in frame.record]
        results = extractor(FrameBatch(lacking, FrameBatch([earlier]) if earlier else None, run)) if lacking else ()
        for frame, result in zip(lacking, results, strict=True):
            frame.record[extractor.name] = result.tobytes().rstrip(b"\0")
