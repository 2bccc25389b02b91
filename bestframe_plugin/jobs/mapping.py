"""Doing the same work on many videos, so that one bad file costs only that file."""

import threading
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import closing, nullcontext
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from bestframe_plugin.cores import usable_cores
from bestframe_plugin.features import devices
from bestframe_plugin.jobs.finding import expand_folders
from bestframe_plugin.jobs.scheduler import WAIT_SECONDS, Scheduler, unless_setup_failed
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.task import AnyJob, Failure, Outcome, Task, TaskWork, attempt
from bestframe_plugin.jobs.video import Input
from bestframe_plugin.results import Progress, no_progress

_MOST_THREADS = 4  # more would only queue for the interpreter
_AHEAD = 8  # videos for each thread, so that one long video does not leave the others waiting


class Workers(NamedTuple):
    """Threads of this process, which share its models, unless processes or a cluster are asked for."""

    processes: int | None = None
    cluster: str | None = None  # the address of a Dask scheduler
    threads: int | None = None  # by default one for each core, or more for a GPU
    on_step: Progress = no_progress  # hears of the work within each video, on its thread, and may end it by raising


THREADS = Workers()


def tasks_for(inputs: Sequence[Input], job: AnyJob, *, once: bool = False) -> list[Task[AnyJob]]:
    """With a folder's videos in its place. With `once`, a video that is named twice counts once."""
    tasks = []
    for given in inputs:
        listed = expand_folders([given]) if isinstance(given, str) else [(given, None)]
        tasks += [Task(video, job, unreadable=str(error) if error else None) for video, error in listed]
    return list({task.name: task for task in tasks}.values()) if once else tasks


def map_videos(
    work: TaskWork[AnyJob, Outcome], tasks: Sequence[Task[AnyJob]], on_progress: Progress, workers: Workers = THREADS
) -> Generator[tuple[Task[AnyJob], Outcome | Failure], None, None]:
    """Each task with its outcome: in order from threads, and otherwise as they finish. Closing this stops the work.

    The tasks share their job. One video by itself reports its own stages, and several report how many are done.
    Raises SetupError.
    """
    on_threads = not (workers.processes or workers.cluster)
    if not tasks or (on_threads and len(tasks) == 1):
        yield from ((task, unless_setup_failed(attempt(work, task, on_progress))) for task in tasks)
        return
    if on_threads:
        scheduler = Scheduler(_ThreadPool(len(tasks), workers), kills=False)
    else:
        from bestframe_plugin.jobs.pools import open_scheduler

        job = tasks[0].job
        job = replace(job, memory=None) if isinstance(job, Scoring) else job  # which is too large to send
        tasks = [replace(task, job=job) for task in tasks]
        scheduler = open_scheduler(job.scoring, min(workers.processes or 1, len(tasks)), workers.cluster, len(tasks))
    waiting = deque(tasks)
    with closing(scheduler):
        while waiting or scheduler.under_way:
            while waiting and not scheduler.is_full:
                scheduler.submit(work, waiting.popleft())
            on_progress("Videos", len(tasks) - len(waiting) - len(scheduler.under_way), len(tasks))
            awaited = list(islice(scheduler.under_way, 1 if on_threads else None))
            for future in wait(awaited, WAIT_SECONDS, FIRST_COMPLETED).done:
                yield scheduler.under_way[future], scheduler.collect(future)


class _ThreadPool:
    """One video alone leaves a core idle between its stages."""

    def __init__(self, videos: int, workers: Workers) -> None:
        on_cpu = workers.threads or min(usable_cores(), _MOST_THREADS)
        may_use_gpu = not workers.threads and (devices.gpu_is_loaded() or devices.may_have_gpu())
        threads = devices.videos_for_gpu() if may_use_gpu else on_cpu
        self.capacity = _AHEAD * threads
        self._videos = videos
        self._on_step = workers.on_step
        self._threads = ThreadPoolExecutor(threads)
        self._cpu_places = threading.Semaphore(on_cpu)
        self._is_closed = False

    def run(self, work: TaskWork[AnyJob, Outcome], task: Task[AnyJob]) -> Future[Outcome]:
        def in_turn() -> Outcome:
            devices.expect_videos(self._videos)
            with nullcontext() if devices.gpu_is_loaded() else self._cpu_places:
                self._step("Opening", 0, 0)
                return work(task, self._step)

        return self._threads.submit(in_turn)

    def explain(self, task: Task[Any], error: Exception) -> Failure:
        return Failure(str(error), "transient")

    def close(self) -> None:
        self._is_closed = True
        self._threads.shutdown(cancel_futures=True)

    def _step(self, stage: str, done: int, total: int) -> None:
        self._on_step(stage, done, total)
        if self._is_closed:
            raise CancelledError
