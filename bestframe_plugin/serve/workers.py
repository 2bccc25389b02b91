"""The queue in front of the worker processes."""

import asyncio
import signal
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from functools import partial

from bestframe_plugin.jobs.declarations import Job
from bestframe_plugin.jobs.pools import MachinePool
from bestframe_plugin.jobs.process import ProcessEnded
from bestframe_plugin.jobs.task import Task
from bestframe_plugin.serve import Limits, Refusal, work

_TRIES = 3  # where the pool is at fault and not the video
_STOP_SECONDS = 5


class Workers:
    """For one event loop. The pool is given no more than it can start at once, so that time limits count work alone."""

    def __init__(self, pool: MachinePool, limits: Limits) -> None:
        self._pool = pool
        self._limits = limits
        self._free = asyncio.Semaphore(pool.capacity)
        self.capacity = pool.capacity
        self.admitted = 0
        self.running = 0
        self.fault: str | None = None  # why the last job found no usable model

    @contextmanager
    def admission(self) -> Iterator[None]:
        """From before the upload, so that a full service takes none onto its disk."""
        if self.admitted >= self.capacity + self._limits.queue:
            raise Refusal("queue_full", "The queue is full. Try again shortly.")
        self.admitted += 1
        try:
            yield
        finally:
            self.admitted -= 1

    async def run(self, order: work.Order, task: Task[Job]) -> work.Headers:
        """Cancelling this stops the worker. Raises Refusal."""
        async with self._free:
            self.running += 1
            try:
                async with asyncio.timeout(seconds := self._limits.work_seconds):
                    outcome = await self._outcome(order, task)
            except TimeoutError:
                raise Refusal(
                    "timeout", f"The work was stopped after {seconds:g} s, the service's --timeout."
                ) from None
            finally:
                self.running -= 1
        if not isinstance(outcome, Refusal):
            self.fault = None
            return outcome
        if outcome.status == 501 and not task.job.scoring.query:  # which alone needs more than was loaded at the start
            self.fault = outcome.reason
        raise outcome

    async def _outcome(self, order: work.Order, task: Task[Job]) -> work.Headers | Refusal:
        for _ in range(_TRIES):
            try:
                return await self._once(order, task)
            except ProcessEnded as error:
                if error.status != -signal.SIGTERM:  # as systemd sends to all of a service's processes
                    return Refusal("worker_crashed", self._pool.explain(task, error).reason)
            except (OSError, RuntimeError):  # no process could be started
                continue
        return Refusal("unavailable", "The workers are being started again. Try again shortly.")

    async def _once(self, order: work.Order, task: Task[Job]) -> work.Headers | Refusal:
        future = self._pool.run(partial(work.answer, order), task)
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            future.cancel()
            await asyncio.to_thread(wait, [future], _STOP_SECONDS)  # until then it may hold or write files
            raise
