"""Workers that are threads of the one process that owns a GPU, so that their frames share batches.

A file that crashes or hangs the decoder ends that process. All that were under way are then done again on the CPU, each
in a process of its own, so that only the file at fault fails. Later ones get a new GPU process.
"""

import threading
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from bestframe_plugin.errors import SetupError
from bestframe_plugin.jobs.pool import LocalPool, cancellable
from bestframe_plugin.jobs.process import ProcessEnded, WorkerProcess, wait_for_either
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.task import AnyJob, Outcome, Task, TaskWork

_CPU_WORKERS = 2
_THREADS_PER_JOB = 3  # in the parent: one waits for it, and others for work that was cancelled and has yet to stop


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
        self._lock = threading.Lock()
        self._is_closed = False
        self._on_cpu: LocalPool | None = None

    def run(self, work: TaskWork[AnyJob, Outcome], task: Task[AnyJob]) -> Future[Outcome]:
        """Cancelling the future stops the work where it next reports progress."""
        return cancellable(self._waiters, self._outcome, work, task)

    def close(self) -> None:
        self._is_closed = True
        with self._lock:
            self._process.close()
            if self._on_cpu:
                self._on_cpu.close()
        self._waiters.shutdown()

    def _outcome(self, asked: Future[Any], work: TaskWork[AnyJob, Outcome], task: Task[AnyJob]) -> Outcome:
        def check() -> None:
            if self._is_closed or asked.cancelled():
                raise CancelledError

        with self._lock:
            check()
            if not self._process.is_alive:
                self._process = _loaded_process(self._scoring)
            process = self._process
        with suppress(ProcessEnded):
            return process.work_on(asked, work, task.placed(self._scoring.device))
        with self._lock:
            check()
            task.remove_staged()
            self._on_cpu = self._on_cpu or LocalPool(self._scoring, _CPU_WORKERS)
            retry = self._on_cpu.run(work, task.on("cpu"))
        wait_for_either(asked, retry)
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
