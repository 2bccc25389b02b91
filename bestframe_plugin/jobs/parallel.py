"""Several videos at once in this process, which share its models. One video alone leaves a core idle between stages."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import TypeVar

from bestframe_plugin.cores import usable_cores
from bestframe_plugin.features import devices
from bestframe_plugin.results import Progress, no_progress

_MOST_VIDEOS = 4  # more threads would only queue for the interpreter
_AHEAD = 8  # videos for each thread, so that one long video does not leave the others waiting

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def side_by_side(
    work: Callable[[_Item, Progress], _Result],
    items: Sequence[_Item],
    on_progress: Progress,
    threads: int | None = None,
    on_step: Progress = no_progress,
) -> Generator[Callable[[], _Result], None, None]:
    """For each item in order, a function that gives its result or raises its error. Closing this stops the work.

    One item by itself reports its own stages, and several report how many are done. `on_step` hears of the work within
    each of several, on its thread, and may end it by raising. Without `threads`, a GPU in use gets more at once.
    """
    if len(items) == 1:
        yield partial(work, items[0], on_progress)
        return
    on_cpu, stopped = threads or min(usable_cores(), _MOST_VIDEOS), threading.Event()
    threads = threads or (devices.videos_for_gpu() if devices.gpu_is_loaded() or devices.may_have_gpu() else on_cpu)
    cpu_places = threading.Semaphore(on_cpu)

    def stop_if_asked(stage: str, done: int, total: int) -> None:
        on_step(stage, done, total)
        if stopped.is_set():
            raise CancelledError

    def in_turn(item: _Item) -> _Result:
        devices.expect_videos(len(items))
        with nullcontext() if devices.gpu_is_loaded() else cpu_places:
            if stopped.is_set():
                raise CancelledError
            return work(item, stop_if_asked)

    pool, pending = ThreadPoolExecutor(threads), deque[Future[_Result]]()
    try:
        for done in range(len(items)):
            pending.extend(pool.submit(in_turn, item) for item in items[done + len(pending) : done + _AHEAD * threads])
            on_progress("Videos", done, len(items))
            yield pending.popleft().result
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
