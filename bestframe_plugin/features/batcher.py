"""One thread that measures the frames of every video in this process, in batches that it fills from all of them."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from bestframe_plugin.features.extractor import Frame

_Part = tuple[Sequence[Frame], Future[None]]


class Batcher:
    """It never waits for a batch to fill: what comes while it works makes the next one.

    Its thread lives as long as it does, since torch plans each convolution again for every new thread on CUDA.
    """

    def __init__(self, measure: Callable[[Sequence[Frame]], None], batch_size: int) -> None:
        self._measure, self._batch_size = measure, batch_size
        self._waiting, self._lock, self._thread = deque[_Part](), threading.Lock(), ThreadPoolExecutor(1)
        self.batches = self.frames = 0  # measured so far

    def submit(self, frames: Sequence[Frame]) -> Future[None]:
        with self._lock:
            self._waiting.append((frames, future := Future[None]()))
        self._thread.submit(self._work)
        return future

    def _work(self) -> None:
        parts, count = list[_Part](), 0
        with self._lock:
            while self._waiting and (not parts or count + len(self._waiting[0][0]) <= self._batch_size):
                frames, future = self._waiting.popleft()
                if future.set_running_or_notify_cancel():
                    parts.append((frames, future))
                    count += len(frames)
        if parts:
            self.batches, self.frames = self.batches + 1, self.frames + count
            self._finish(parts)

    def _finish(self, parts: Sequence[_Part]) -> None:
        """After a failure each part is tried alone, so that one video's costs only that video."""
        try:
            self._measure([frame for frames, _ in parts for frame in frames])
        except BaseException as error:
            if len(parts) == 1:
                parts[0][1].set_exception(error)
                return
        else:
            for _, future in parts:
                future.set_result(None)
            return
        for part in parts:  # outside the handler, whose error holds the memory of the failed batch
            self._finish([part])
