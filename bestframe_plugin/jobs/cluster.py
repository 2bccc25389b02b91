"""Workers on a Dask cluster, which runs a task again if its Dask worker is lost."""

import logging
import multiprocessing.util
import os
import threading
import time
from concurrent.futures import CancelledError, Future
from pathlib import Path
from typing import Any

import distributed

from bestframe_plugin.errors import SetupError
from bestframe_plugin.jobs.pool import LocalPool
from bestframe_plugin.jobs.scheduler import Scheduler
from bestframe_plugin.jobs.task import Result, Task

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 5
_TASKS_PER_WORKER = 2  # so that none waits for its next


class DaskPool:
    def __init__(self, address: str) -> None:
        for logger in ("distributed", "distributed.client"):  # Dask gives each a level of its own
            logging.getLogger(logger).setLevel(logging.CRITICAL)
        dask: Any = distributed
        try:
            self._client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise SetupError(f"No Dask scheduler answers at {address}: {error}.") from error
        self._executor = self._client.get_executor(pure=False)
        self._counted_at, self._workers = float("-inf"), 0

    @property
    def capacity(self) -> int:
        if self._client.status in ("closing", "closed"):
            raise SetupError("The Dask scheduler is gone. What was finished is remembered; run this again.")
        if time.monotonic() - self._counted_at > _RECOUNT_SECONDS and self._client.status == "running":
            self._counted_at, self._workers = time.monotonic(), len(self._client.nthreads())
        return _TASKS_PER_WORKER * max(self._workers, 1)

    def submit(self, task: Task) -> Future[Result]:
        future: Future[Result] = self._executor.submit(_run_on_cluster, task)
        return future

    @staticmethod
    def explain(task: Task, error: Exception) -> Result:
        if isinstance(error, distributed.KilledWorker):
            return Result("It was under way on several Dask workers that died.", "crash")
        if isinstance(error, CancelledError):
            return Result("Dask cancelled it, as it does when its scheduler is lost.", "transient")
        return Result(f"Dask failed: {type(error).__name__}: {error}.", "transient")

    def close(self) -> None:
        self._client.close()


_local: Scheduler | None = None
_one_at_a_time = threading.Lock()


def _run_on_cluster(task: Task) -> Result:
    """In a Dask worker, which keeps one process with the models however many threads it has."""
    global _local
    with _one_at_a_time:
        if isinstance(task.video, Path) and not os.path.exists(task.video):  # noqa: PTH110
            return Result(
                "A Dask worker does not see the file. Mount the storage at the same path everywhere.", "transient"
            )
        if not _local:
            multiprocessing.current_process().daemon = False  # as Dask's nanny made it, it could have no child
            _local = Scheduler(LocalPool(task.job.scoring, jobs=1))
            multiprocessing.util.Finalize(None, _local.close, exitpriority=1)  # a nanny's child skips `atexit`
        task.remove_staged()
        return _local.collect(_local.submit(task))
