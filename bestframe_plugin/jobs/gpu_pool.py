"""Workers that are threads of the one process that owns a GPU, so that their frames share batches.

A file that crashes or hangs the decoder ends that process. All that were under way are then done again on the CPU, each
in a process of its own, so that only the file at fault fails. Later ones get a new GPU process.
"""

import itertools
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from typing import Any

from bestframe_plugin.errors import BestFrameError, SetupError
from bestframe_plugin.jobs import worker
from bestframe_plugin.jobs.pool import LocalPool, cancellable
from bestframe_plugin.jobs.process import ProcessEnded, WorkerProcess
from bestframe_plugin.jobs.scheduler import WAIT_SECONDS
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.task import AnyJob, Outcome, Task, TaskWork
from bestframe_plugin.results import Progress

_CPU_WORKERS = 2
_THREADS_PER_JOB = 3  # in the parent: one waits for it, and others for work that was cancelled and has yet to stop

_stopped: set[int] = set()  # in the GPU's process


class StartCrashed(SetupError):
    pass


class GpuPool:
    """As `LocalPool`. Raises SetupError."""

    explain = staticmethod(LocalPool.explain)

    def __init__(self, scoring: Scoring, jobs: int) -> None:
        self.capacity = jobs
        self._scoring = scoring
        self._process = _loaded_process(scoring)
        self.has_gpu = self._process.loading.result().has_gpu
        self._waiters = ThreadPoolExecutor(_THREADS_PER_JOB * jobs)
        self._keys = itertools.count()
        self._lock = threading.Lock()
        self._is_closed = False
        self._on_cpu: LocalPool | None = None

    def run(self, work: TaskWork[AnyJob, Outcome], task: Task[AnyJob]) -> Future[Outcome]:
        """Cancelling the future stops the work where it next reports progress."""

        def again(pool: LocalPool) -> Future[Outcome]:
            task.remove_staged()
            return pool.run(work, task.on("cpu"))

        key = next(self._keys)
        call = worker.run_watched, partial(_until_stopped, key, work), task.placed(self._scoring.device)
        future = cancellable(self._waiters, self._outcome, again, *call)

        def stop(_: object) -> None:
            if future.cancelled():
                with suppress(RuntimeError):  # the pool is closed
                    self._waiters.submit(self._process.call, _stop, key)

        future.add_done_callback(stop)
        return future

    def close(self) -> None:
        self._is_closed = True
        with self._lock:
            self._process.close()
            if self._on_cpu:
                self._on_cpu.close()
        self._waiters.shutdown()

    def _outcome(self, future: Future[Any], again: Callable[[LocalPool], Future[Any]], *call: Any) -> Any:
        def check() -> None:
            if self._is_closed or future.cancelled():
                raise CancelledError

        with self._lock:
            check()
            if not self._process.is_alive:
                self._process = _loaded_process(self._scoring)
            process = self._process
        with suppress(ProcessEnded):
            return process.call(*call).result()
        with self._lock:
            check()
            self._on_cpu = self._on_cpu or LocalPool(self._scoring, _CPU_WORKERS)
            retry = again(self._on_cpu)
        try:
            while not wait([retry], WAIT_SECONDS).done:
                check()
        finally:
            retry.cancel()
        return retry.result()


def _loaded_process(scoring: Scoring) -> WorkerProcess:
    process = WorkerProcess(scoring, side_by_side=True)
    try:
        if error := process.wait_until_loaded().error:
            raise SetupError(error)
    except ProcessEnded as ended:
        raise StartCrashed("The GPU's process crashed. Check the driver, or pass --device cpu.") from ended
    except BaseException:
        process.close()
        raise
    return process


def _stop(key: int) -> None:
    _stopped.add(key)


def _until_stopped(key: int, work: TaskWork[AnyJob, Outcome], task: Task[AnyJob], on_progress: Progress) -> Outcome:
    def report(stage: str, done: int, total: int) -> None:
        if key in _stopped:
            raise BestFrameError("The work was stopped.")
        on_progress(stage, done, total)

    try:
        return work(task, report)
    finally:
        _stopped.discard(key)
