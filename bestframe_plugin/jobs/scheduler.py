"""The one scheduler of `watch` and `pick --jobs`, over worker processes here or on a Dask cluster."""

import math
from concurrent.futures import Future
from dataclasses import replace
from importlib.util import find_spec
from typing import Protocol

from bestframe_plugin.cores import usable_cores
from bestframe_plugin.errors import SetupError
from bestframe_plugin.features.devices import PICK_FRAMES, choose_device, videos_for_gpu, warn_of_fallback
from bestframe_plugin.jobs.gpu_pool import GpuPool, StartCrashed
from bestframe_plugin.jobs.pool import LocalPool
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.task import Result, Task

_USUAL_JOBS = 2
_LEAST_THREADS = 2  # of a worker, so that it decodes while it measures

MachinePool = LocalPool | GpuPool


class Pool(Protocol):
    @property
    def capacity(self) -> int:
        """How many tasks to have under way."""

    def submit(self, task: Task) -> Future[Result]: ...

    def explain(self, task: Task, error: Exception) -> Result:
        """The failure that a future's exception stands for."""

    def close(self) -> None:
        """Stops the tasks under way."""


class Scheduler:
    """One thread at a time may `submit`. A task is under way from then until its future is given to `collect`."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._under_way: dict[Future[Result], Task] = {}

    @property
    def is_full(self) -> bool:
        return len(self._under_way) >= self._pool.capacity

    def submit(self, task: Task) -> Future[Result]:
        try:
            future = self._pool.submit(task)
        except Exception as error:  # such as a lack of memory for a new process
            future = Future()
            future.set_exception(error)
        self._under_way[future] = task
        return future

    def collect(self, future: Future[Result]) -> Result:
        """Waits for it. Whatever befell the one video is a result. Raises SetupError where no video can be done."""
        try:
            result = future.result()
        except SetupError:
            raise
        except Exception as error:
            result = self._pool.explain(self._under_way[future], error)
        task = self._under_way.pop(future)
        if result.fault == "setup":
            raise SetupError(result.error)
        if result.fault == "crash":
            task.remove_staged()
        return result

    def close(self) -> None:
        """Stops the tasks under way, and removes what they had half written."""
        self._pool.close()
        for task in self._under_way.values():
            task.remove_staged()


def open_scheduler(scoring: Scoring, jobs: int | None, address: str | None, videos: float = math.inf) -> Scheduler:
    """On the Dask cluster at `address`, or else here."""
    if address:
        if not find_spec("distributed"):
            raise SetupError("--scheduler needs Dask. Install bestframe with its `cluster` extra.")
        from bestframe_plugin.jobs.cluster import DaskPool

        return Scheduler(DaskPool(address))
    return Scheduler(open_pool(scoring, jobs, videos))


def open_pool(scoring: Scoring, jobs: int | None, videos: float = math.inf, cpu_jobs: int = _USUAL_JOBS) -> MachinePool:
    """Threads of the one process that owns a GPU, or else processes. Without `jobs`, the CPU has `cpu_jobs`."""
    frames = math.inf if scoring.mode == "candid" else videos * PICK_FRAMES
    if (device := choose_device(scoring.device, lambda: frames, scoring.uses_siglip)) != "cpu":
        try:
            if (pool := GpuPool(replace(scoring, device=device), jobs or videos_for_gpu())).has_gpu:
                return pool
            pool.close()
        except StartCrashed as error:
            if device != "gpu-or-cpu":
                raise
            warn_of_fallback(error)
    jobs = jobs or cpu_jobs
    return LocalPool(scoring, jobs, max(_LEAST_THREADS, math.ceil(usable_cores() / jobs)))
