"""Keeping a pool of workers busy, whether they are threads, processes or a Dask cluster."""

from concurrent.futures import Future
from functools import partial
from typing import Any, Protocol

from bestframe_plugin.errors import SetupError
from bestframe_plugin.jobs.task import AnyJob, Failure, Outcome, Task, TaskWork, attempt

WAIT_SECONDS = 0.25  # at a time, for a future: on Windows a wait hears no Ctrl-C


class Pool(Protocol):
    @property
    def capacity(self) -> int:
        """How many tasks to have under way."""

    def run(self, work: TaskWork[AnyJob, Outcome], task: Task[AnyJob]) -> Future[Outcome]: ...

    def explain(self, task: Task[Any], error: Exception) -> Failure:
        """The failure that a future's exception stands for."""

    def close(self) -> None:
        """Stops the tasks under way."""


class Scheduler:
    """One thread at a time may `submit`. A task is under way from then until its future is given to `collect`."""

    def __init__(self, pool: Pool, *, kills: bool = True) -> None:
        """A pool that `kills` its workers leaves their half-written files behind."""
        self._pool = pool
        self._kills = kills
        self.under_way: dict[Future[Any], Task[Any]] = {}

    @property
    def is_full(self) -> bool:
        return len(self.under_way) >= self._pool.capacity

    def submit(self, work: TaskWork[AnyJob, Outcome], task: Task[AnyJob]) -> Future[Outcome | Failure]:
        try:
            future = self._pool.run(partial(attempt, work), task)
        except Exception as error:  # such as a lack of memory for a new process
            future = Future()
            future.set_exception(error)
        self.under_way[future] = task
        return future

    def collect(self, future: Future[Outcome | Failure]) -> Outcome | Failure:
        """Waits for it. Whatever befell the one video is a failure. Raises SetupError where no video can be done."""
        try:
            outcome = future.result()
        except SetupError:
            raise
        except Exception as error:
            outcome = self._pool.explain(self.under_way[future], error)
        task = self.under_way.pop(future)
        if isinstance(outcome, Failure) and outcome.fault == "crash":
            task.remove_staged()
        return unless_setup_failed(outcome)

    def close(self) -> None:
        """Stops the tasks under way, and removes what they had half written."""
        self._pool.close()
        for task in self.under_way.values() if self._kills else ():
            task.remove_staged()


def unless_setup_failed(outcome: Outcome) -> Outcome:
    if isinstance(outcome, Failure) and outcome.fault == "setup":
        raise SetupError(outcome.reason)
    return outcome
