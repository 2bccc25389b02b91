"""Workers on a Dask cluster, which runs a task again if its Dask worker is lost."""

import logging
import multiprocessing.util
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any

import distributed

from bestframe_plugin.addresses import has_scheme
from bestframe_plugin.errors import SetupError
from bestframe_plugin.jobs.scheduler import Pool, Scheduler
from bestframe_plugin.jobs.task import AnyJob, Failure, Outcome, Task, TaskWork

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 5
_TASKS_PER_PLACE = 2  # so that none waits for its next
_PLACES_TOPIC = "bestframe-places"  # where a worker tells how many videos it works on at once


class DaskPool:
    def __init__(self, address: str, open_pool: Callable[..., Pool]) -> None:
        """`open_pool` starts the processes on each machine."""
        self._open_pool = open_pool
        for logger in ("distributed", "distributed.client"):  # Dask gives each a level of its own
            logging.getLogger(logger).setLevel(logging.CRITICAL)
        dask: Any = distributed
        try:
            self._client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise SetupError(f"No Dask scheduler answers at {address}: {error}.") from error
        self._executor = self._client.get_executor(pure=False)
        self._counted_at = float("-inf")
        self._places = 0

    @property
    def capacity(self) -> int:
        if self._client.status in ("closing", "closed"):
            raise SetupError("The Dask scheduler is gone. What was finished is remembered; run this again.")
        if time.monotonic() - self._counted_at > _RECOUNT_SECONDS and self._client.status == "running":
            told = {event["address"]: event["places"] for _, event in self._client.get_events(_PLACES_TOPIC)}
            self._places = sum(min(threads, told.get(own, 1)) for own, threads in self._client.nthreads().items())
            self._counted_at = time.monotonic()
        return _TASKS_PER_PLACE * max(self._places, 1)

    def run(self, work: TaskWork[AnyJob, Outcome], task: Task[AnyJob]) -> Future[Outcome]:
        future: Future[Outcome] = self._executor.submit(_run_on_cluster, self._open_pool, work, task)
        return future

    @staticmethod
    def explain(task: Task[Any], error: Exception) -> Failure:
        if isinstance(error, distributed.KilledWorker):
            return Failure("It was under way on several Dask workers that died.", "crash")
        if isinstance(error, CancelledError):
            return Failure("Dask cancelled it, as it does when its scheduler is lost.", "transient")
        return Failure(f"Dask failed: {type(error).__name__}: {error}.", "transient")

    def close(self) -> None:
        self._client.close()


_local: tuple[Scheduler, threading.Semaphore] | None = None
_submitting = threading.Lock()


def _run_on_cluster(
    open_pool: Callable[..., Pool], work: TaskWork[AnyJob, Outcome], task: Task[AnyJob]
) -> Outcome | Failure:
    """In a Dask worker, which keeps one process with the models. Only on a GPU does that take several videos."""
    global _local
    if not has_scheme(task.name) and not os.path.exists(task.name):  # noqa: PTH110
        return Failure("A Dask worker does not see the file. Mount it at the same path on every machine.", "transient")
    with _submitting:
        if not _local:
            multiprocessing.current_process().daemon = False  # as Dask's nanny made it, it could have no child
            pool = open_pool(task.job.scoring, None, cpu_jobs=1)
            worker = distributed.get_worker()
            _local = Scheduler(pool), threading.Semaphore(pool.capacity)
            multiprocessing.util.Finalize(None, _local[0].close, exitpriority=1)  # a nanny's child skips `atexit`
            worker.log_event(_PLACES_TOPIC, {"address": worker.address, "places": pool.capacity})
    scheduler, places = _local
    with places:
        task.remove_staged()
        with _submitting:
            future = scheduler.submit(work, task)
        return scheduler.collect(future)
