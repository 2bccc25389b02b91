"""Choosing and starting worker processes."""

import math
from dataclasses import replace
from importlib.util import find_spec

from bestframe_plugin.cores import usable_cores
from bestframe_plugin.errors import SetupError
from bestframe_plugin.features.devices import PICK_FRAMES, choose_device, videos_for_gpu, warn_of_fallback
from bestframe_plugin.jobs.gpu_pool import GpuPool, StartCrashed
from bestframe_plugin.jobs.pool import LocalPool
from bestframe_plugin.jobs.scheduler import Scheduler
from bestframe_plugin.jobs.settings import Scoring

_USUAL_JOBS = 2
_LEAST_THREADS = 2  # of a worker, so that it decodes while it measures

MachinePool = LocalPool | GpuPool


def open_scheduler(scoring: Scoring, jobs: int | None, address: str | None, videos: float = math.inf) -> Scheduler:
    """On the Dask cluster at `address`, or else here."""
    if not address:
        return Scheduler(open_pool(scoring, jobs, videos))
    if not find_spec("distributed"):
        raise SetupError("--scheduler needs Dask. Install bestframe with its `cluster` extra.")
    from bestframe_plugin.jobs.cluster import DaskPool

    return Scheduler(DaskPool(address, open_pool))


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
