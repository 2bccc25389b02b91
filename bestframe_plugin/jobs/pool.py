"""Worker processes on this machine. A file that crashes or hangs the decoder costs only its process."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from multiprocessing import resource_tracker
from typing import Any

from pebble import CONSTS, ProcessExpired, ProcessPool

from bestframe_plugin.cores import limit_library_threads
from bestframe_plugin.errors import SetupError
from bestframe_plugin.jobs import worker
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.task import Result, Task
from bestframe_plugin.results import Progress

WAIT_SECONDS = 0.25  # at a time, for a future: on Windows a wait hears no Ctrl-C

_TASKS_PER_PROCESS = 1000  # bounds whatever a decoder leaks
SPAWN = multiprocessing.get_context("spawn")
# pebble polls for dead workers and cancelled tasks, and at its own 0.1 s that is most of what an idle watcher costs.
# Tasks and results do not wait for the poll.
CONSTS.sleep_unit = 0.3


class LocalPool:
    def __init__(self, scoring: Scoring, jobs: int, threads: int | None = None) -> None:
        """`threads` is for each worker. For them, `auto` is the CPU. Raises SetupError."""
        prepare_for_workers()
        self.capacity, self._threads, self._scoring = jobs, threads, replace(scoring, device="cpu")
        with ExitStack() as stack:
            self._pool = self._new_pool()
            stack.callback(self._stop)
            self._check_models()
            self.close = stack.pop_all().close

    def submit(self, task: Task) -> Future[Result]:
        return self._schedule(worker.run_task, task.placed("cpu"))

    def run(self, work: Callable[[Task, Progress], worker.Outcome], task: Task) -> Future[worker.Outcome]:
        """Other work for a task than saving its outputs. Cancelling the future replaces its worker."""
        return self._schedule(worker.run_watched, work, task.placed("cpu"))

    @staticmethod
    def explain(task: Task, error: Exception) -> Result:
        if not isinstance(error, ProcessExpired):
            return Result(f"The workers have to be started again: {error}.", "transient")
        if error.exitcode == worker.STALLED_STATUS:
            return Result(f"The worker made no progress for {task.stall_limit():.0f} s, and was stopped.", "crash")
        cause = f"signal {-error.exitcode}" if error.exitcode < 0 else f"status {error.exitcode}"
        return Result(f"The worker crashed ({cause}).", "crash")

    def _new_pool(self) -> ProcessPool:
        """Its processes start with its first use."""
        arguments = self._scoring, self._threads
        return ProcessPool(self.capacity, _TASKS_PER_PROCESS, worker.initialise, arguments, SPAWN)

    def _schedule(self, function: Callable[..., worker.Outcome], *arguments: object) -> Future[worker.Outcome]:
        with interrupts_blocked():
            if not self._pool.active:  # pebble gives up when a worker dies while all are idle
                self._stop()
                self._pool = self._new_pool()
            return self._pool.schedule(function, arguments)

    def _check_models(self) -> None:
        try:
            loading = self._schedule(worker.load_models, self._scoring)
            while not loading.done():
                wait([loading], WAIT_SECONDS)
            loaded = loading.result()
        except (OSError, RuntimeError) as error:
            raise SetupError(f"No worker can be started: {error.__cause__ or error}.") from error
        if loaded.error:
            raise SetupError(loaded.error)

    def _stop(self) -> None:
        self._pool.stop()  # type: ignore[no-untyped-call]
        self._pool.join()


def prepare_for_workers() -> None:
    limit_library_threads()
    os.environ["PYTHONSAFEPATH"] = "1"  # or a new process would import an upload in the working folder


@contextmanager
def interrupts_blocked() -> Iterator[None]:
    """Ctrl-C is for the parent. Processes and threads that start in here inherit the block, from their first import."""
    with ExitStack() as stack:
        if sys.platform == "win32":
            # Windows cannot hold a Ctrl-C back, but spares a new process group, and multiprocessing asks for none.
            import _winapi

            create = _winapi.CreateProcess

            def in_new_group(*arguments: Any) -> Any:
                return create(*arguments[:5], arguments[5] | _winapi.CREATE_NEW_PROCESS_GROUP, *arguments[6:])

            stack.callback(setattr, _winapi, "CreateProcess", create)
            _winapi.CreateProcess = in_new_group
        else:
            resource_tracker.ensure_running()  # whose own start would lift the block
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield
