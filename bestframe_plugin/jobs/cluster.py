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
from bestframe_plugin.jobs.scheduler import Scheduler, open_pool
from bestframe_plugin.jobs.task import Result, Task

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 5
_TASKS_PER_PLACE = 2  # so that none waits for its next
_PLACES_TOPIC = "bestframe-places"  # where a worker tells how many videos it works on at once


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
        self._counted_at, self._places = float("-inf"), 0

    @property
    def capacity(self) -> int:
        if self._client.status in ("closing", "closed"):
            raise SetupError("The Dask scheduler is gone. What was finished is remembered; run this again.")
        if time.monotonic() - self._counted_at > _RECOUNT_SECONDS and self._client.status == "running":
            told = {event["address"]: event["places"] for _, event in self._client.get_events(_PLACES_TOPIC)}
            self._places = sum(min(threads, told.get(own, 1)) for own, threads in self._client.nthreads().items())
            self._counted_at = time.monotonic()
        return _TASKS_PER_PLACE * max(self._places, 1)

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


_local: tuple[Scheduler, threading.Semaphore] | None = None
_submitting = threading.Lock()


def _run_on_cluster(task: Task) -> Result:
    """In a Dask worker, which keeps one process with the models. Only on a GPU does that take several videos."""
    global _local
    if isinstance(task.video, Path) and not os.path.exists(task.video):  # noqa: PTH110
        return Result(
            "A Dask worker does not see the file. Mount the storage at the same path everywhere.", "transient"
        )
    with _submitting:
        if not _local:
            multiprocessing.current_process().daemon = False  # as Dask's nanny made it, it could have no child
            pool, worker = open_pool(task.job.scoring, None, cpu_jobs=1), distributed.get_worker()
            _local = Scheduler(pool), threading.Semaphore(pool.capacity)
            multiprocessing.util.Finalize(None, _local[0].close, exitpriority=1)  # a nanny's child skips `atexit`
            worker.log_event(_PLACES_TOPIC, {"address": worker.address, "places": pool.capacity})
    scheduler, places = _local
    with places:
        task.remove_staged()
        with _submitting:
            future = scheduler.submit(task)
        return scheduler.collect(future)
