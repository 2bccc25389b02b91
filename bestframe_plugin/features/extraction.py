"""Running extractors on pictures: in order of their requirements, in batches, and beside the decoder."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import compress, groupby, islice

from bestframe_plugin.cores import LOAD
from bestframe_plugin.features.backends import Gpu
from bestframe_plugin.features.extractor import Extractor, Frame, FrameBatch, Record, Runner, with_requirements
from bestframe_plugin.features.statistics import STATISTICS
from bestframe_plugin.steps import run_each
from bestframe_plugin.video.pictures.picture import Image

_MOST_WORKERS = 8
_WAITING_BATCHES = 3  # for each worker
_WAITING_BYTES = 13 << 20  # of decoded frames, for each worker
_GATHERED_FRAMES, _GATHERED_BYTES = 16, 10 << 20
_PARTS_OF_A_BATCH = 4  # in which frames go to a GPU, so that it can fill a batch from several videos
_WAITING_FOR_GPU, _WAITING_FOR_GPU_BYTES = 3 * _PARTS_OF_A_BATCH, 256 << 20  # for each video

Decoded = tuple[int, Frame]  # with its number


def extract(image: Image, extractors: Iterable[Extractor]) -> Record:
    """The features of a picture that is no part of a stored video."""
    fill([frame := Frame(image, with_requirements([STATISTICS, *extractors]))])
    return frame.record


def extract_in_parallel(
    decoded: Iterator[Decoded], gpu: Gpu | None, extractors: Sequence[Extractor]
) -> Iterator[Decoded]:
    """The same frames with their records filled in. Others measure while this thread decodes.

    They keep their order, but that a frame which wants only light extractors may pass those before it.
    """
    recent = dict[int, Frame]()
    stride = max(own.stride for own in extractors)
    lookback = max(own.lookback for own in extractors)
    are_all_light = is_light(extractors)
    with closing(_on_gpu(gpu, decoded, stride) if gpu else _on_cpu(decoded, stride)) as measured:
        for number, frame in measured:
            if lookback and (are_all_light or not is_light(frame.wanted)):
                recent = {n: past for n, past in recent.items() if n >= number - lookback}
                fill([frame], recent.get(number - lookback), gpu.run if gpu else run_each, in_order=True)
                recent[number] = frame
            yield number, frame


def is_light(extractors: Iterable[Extractor]) -> bool:
    return all(own.is_light for own in extractors)


def _on_cpu(decoded: Iterator[Decoded], stride: int) -> Generator[Decoded]:
    with LOAD.decoding() as cores, ThreadPoolExecutor(count := min(cores, _MOST_WORKERS)) as workers:

        def submit(frames: list[Frame], is_run: bool) -> Future[None] | None:
            measure = _fill_run if is_run else fill
            if cores > 1 and not all(is_light(frame.wanted) for frame in frames):
                return workers.submit(measure, frames)
            measure(frames)
            return None

        batches = _runs(decoded, stride) if stride > 1 else _gathered(decoded, _GATHERED_FRAMES if cores == 1 else 1)
        yield from _measured(submit, batches, stride, _WAITING_BATCHES * count, _WAITING_BYTES * max(count, 2))


def _on_gpu(gpu: Gpu, decoded: Iterator[Decoded], stride: int) -> Generator[Decoded]:
    def submit(frames: list[Frame], is_run: bool) -> Future[None]:
        if is_run:
            gpu.submit(frames[:1]).result()
            _fill_run(frames, gpu.run)
        return gpu.submit(frames)

    size = max(gpu.batch_size // _PARTS_OF_A_BATCH, 1)
    batches = _runs(decoded, stride) if stride > 1 else iter(lambda: list(islice(decoded, size)), [])
    return _measured(submit, batches, stride, _WAITING_FOR_GPU, _WAITING_FOR_GPU_BYTES)


def _runs(decoded: Iterator[Decoded], stride: int) -> Iterator[list[Decoded]]:
    return (list(run) for _, run in groupby(decoded, lambda one: one[0] // stride))


def _gathered(decoded: Iterator[Decoded], most_for_networks: int) -> Iterator[list[Decoded]]:
    """Light frames apart from the others. What runs on a few in a row stays in the processor's caches."""
    light, others = list[Decoded](), list[Decoded]()
    for number, frame in decoded:
        batch, most = (light, _GATHERED_FRAMES) if is_light(frame.wanted) else (others, most_for_networks)
        batch.append((number, frame))
        if len(batch) >= min(most, _GATHERED_BYTES // frame.image.memory_bytes):
            yield batch.copy()
            batch.clear()
    yield from filter(None, (light, others))


def _measured(
    submit: Callable[[list[Frame], bool], Future[None] | None],
    batches: Iterator[list[Decoded]],
    stride: int,
    most_waiting: int,
    most_bytes: int,
) -> Generator[Decoded]:
    """`submit` gives None for frames that it has measured already."""
    pending: deque[tuple[list[Decoded], Future[None]]] = deque()

    def until(waiting: int) -> Iterator[Decoded]:
        while len(pending) > waiting:
            pending[0][1].result()
            yield from pending.popleft()[0]

    try:
        for batch in batches:
            future = submit([frame for _, frame in batch], stride > 1 and not batch[0][0] % stride)
            if future is None:
                yield from batch
                continue
            pending.append((batch, future))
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
        if extractor is not STATISTICS and not extractor.is_light:
            for frame in compress(lacking, FrameBatch(lacking)[STATISTICS]["flaw"]):
                frame.record[extractor.name] = b""
            lacking = [frame for frame in lacking if extractor.name not in frame.record]
        results = extractor(FrameBatch(lacking, FrameBatch([earlier]) if earlier else None, run)) if lacking else ()
        for frame, result in zip(lacking, results, strict=True):
            frame.record[extractor.name] = result.tobytes().rstrip(b"\0")
