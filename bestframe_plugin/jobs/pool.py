"""Worker processes on this machine. A file that crashes or hangs the decoder costs only its process.

A task has its process to itself, from before it is sent until it has ended, so stopping one never touches another.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from bestframe_plugin.cores import usable_cores
from bestframe_plugin.errors import SetupError
from bestframe_plugin.jobs import worker
from bestframe_plugin.jobs.process import ProcessEnded, WorkerProcess, wait_for_either
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.task import AnyJob, Failure, Outcome, Task, TaskWork

_TASKS_PER_PROCESS = 1000  # bounds whatever a decoder leaks
_STARTS_PER_TASK = 2  # a process that ends while it loads is not the task's fault


class LocalPool:
    def __init__(self, scoring: Scoring, jobs: int, threads: int | None = None) -> None:
        """`threads` is for each worker. For them, `auto` is the CPU. Raises SetupError."""
        self.capacity = jobs
        self._new_process = partial(WorkerProcess, replace(scoring, device="cpu"), threads)
        self._processes: list[WorkerProcess] = []
        self._busy: set[WorkerProcess] = set()
        self._lock = threading.Lock()
        self._is_closed = False
        self._waiters = ThreadPoolExecutor(jobs)
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._start()
            on_failure.pop_all()

    def run(self, work: TaskWork[AnyJob, Outcome], task: Task[AnyJob]) -> Future[Outcome]:
        """Cancelling the future replaces its worker."""
        return cancellable(self._waiters, self._outcome, work, task.placed("cpu"))

    @staticmethod
    def explain(task: Task[Any], error: Exception) -> Failure:
        if not isinstance(error, ProcessEnded):
            return Failure(f"The workers have to be started again: {error}.", "transient")
        if error.status == worker.STALLED_STATUS:
            return Failure(f"The worker made no progress for {task.stall_limit():.0f} s, and was stopped.", "crash")
        return Failure(f"The worker crashed ({error}).", "crash")

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for process in self._processes:
            process.close()
        self._waiters.shutdown()

    def _start(self) -> None:
        try:
            self._replace_ended()
            loaded = self._processes[0].wait_until_loaded()
        except (OSError, RuntimeError, ProcessEnded) as error:
            raise SetupError(f"No worker can be started: {error}.") from error
        if loaded.error:
            raise SetupError(loaded.error)

    def _replace_ended(self) -> None:
        if self._is_closed:
            raise RuntimeError("the pool is closed")
        self._processes = [process for process in self._processes if process.is_alive]
        while len(self._processes) < self.capacity:
            self._processes.append(self._new_process())

    @contextmanager
    def _borrowed(self) -> Iterator[WorkerProcess]:
        """An idle process, and one that has its models if there is any."""
        with self._lock:
            self._replace_ended()
            idle = [process for process in self._processes if process not in self._busy]
            process = max(idle, key=lambda process: process.loading.done())
            self._busy.add(process)
        try:
            yield process
        finally:
            if process.tasks_given >= _TASKS_PER_PROCESS:
                process.close()
            with self._lock, suppress(OSError, RuntimeError):  # the next task tries again, and reports it
                self._busy.remove(process)
                self._replace_ended()

    def _outcome(self, asked: Future[Any], work: TaskWork[AnyJob, Outcome], task: Task[AnyJob]) -> Outcome:
        for _ in range(_STARTS_PER_TASK):
            with self._borrowed() as process:
                wait_for_either(asked, process.loading)
                if asked.cancelled():
                    raise CancelledError
                if process.is_alive:
                    cores = max(usable_cores() // len(self._busy), 1)
                    return process.work_on(asked, work, task, cores)
        raise RuntimeError("new ones end while they load their models")


def cancellable(waiters: Executor, outcome: Callable[..., Any], *arguments: object) -> Future[Any]:
    """A future that can be cancelled to the end. `outcome` gets it first, and `wait` counts it once that has ended."""
    future = Future[Any]()

    def settle(work: Future[Any]) -> None:
        if future.set_running_or_notify_cancel():
            future.set_exception(error) if (error := work.exception()) else future.set_result(work.result())

    waiters.submit(outcome, future, *arguments).add_done_callback(settle)
    return future
