"""One worker process, with a pipe of its own. Each task ends: with its outcome, or with the end of the process.

Pools whose workers share one pipe, such as Pebble's, learn only afterwards which worker took a task. They lose the
task if that worker is stopped in between.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import connection, resource_tracker
from typing import Any, NamedTuple

from bestframe_plugin.cores import LOAD, limit_library_threads
from bestframe_plugin.features.devices import gpu_is_loaded
from bestframe_plugin.heap import limit_memory_arenas
from bestframe_plugin.jobs import worker
from bestframe_plugin.jobs.scheduler import WAIT_SECONDS
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.task import AnyJob, Outcome, Task, TaskWork

_SPAWN = multiprocessing.get_context("spawn")
_LOADING_KEY = 0  # tasks count from 1
_children = threading.Lock()  # starting a process also reaps others, and only one thread gets an exit status


class ProcessEnded(Exception):
    def __init__(self, status: int) -> None:
        """A negative status is a signal's number."""
        super().__init__(f"signal {-status}" if status < 0 else f"status {status}")
        self.status = status


class Loaded(NamedTuple):
    error: str | None  # why the models cannot be used
    has_gpu: bool


class WorkerProcess:
    """Safe to call from several threads. It starts at once, and loads its models in the background."""

    def __init__(self, scoring: Scoring, threads: int | None = None, *, side_by_side: bool = False) -> None:
        """`threads` limits its libraries. With `side_by_side`, each task runs in a thread of its own."""
        limit_library_threads()
        os.environ["PYTHONSAFEPATH"] = "1"  # or the process would import an upload in the working folder
        self.loading = Future[Loaded]()
        self.is_alive = True
        self.tasks_given = 0
        self._side_by_side = side_by_side
        self._status = 0
        self._answers: dict[int, Future[Any]] = {_LOADING_KEY: self.loading}
        self._lock = threading.Lock()
        self._sending = threading.Lock()
        self._connection, theirs = _SPAWN.Pipe()
        self._process = _SPAWN.Process(target=_serve, args=(theirs, scoring, threads, side_by_side), daemon=True)
        self._receiver = threading.Thread(target=self._receive, daemon=True)
        with theirs, _children, _interrupts_blocked():
            self._process.start()
            self._receiver.start()

    def wait_until_loaded(self) -> Loaded:
        """Raises ProcessEnded."""
        while not self.loading.done():
            wait([self.loading], WAIT_SECONDS)
        return self.loading.result()

    def work_on(
        self, asked: Future[Any], work: TaskWork[AnyJob, Outcome], task: Task[AnyJob], cores: int = sys.maxsize
    ) -> Outcome:
        """Raises ProcessEnded, or a RuntimeError that quotes what the work raised.

        Cancelling `asked` ends the process. Side by side it ends only this work, where that next reports progress.
        """
        answer = Future[Outcome]()
        with self._lock:
            if not self.is_alive:
                raise ProcessEnded(self._status)
            self.tasks_given += 1
            key = self.tasks_given
            self._answers[key] = answer
        self._send(key, (work, task, cores))
        wait_for_either(asked, answer)
        if not answer.done() and self._side_by_side:
            self._send(key, None)
        elif not answer.done():
            self.close()
        return answer.result()

    def close(self) -> None:
        """Stops the tasks under way. When this returns, the process holds and writes no file."""
        with _children:
            self._process.kill()
        self._receiver.join()

    def _send(self, key: int, order: object) -> None:
        """No order means to stop the task with this key."""
        with self._sending, suppress(OSError):  # the receiver hears of the process's end too
            self._connection.send((key, order))

    def _receive(self) -> None:
        with suppress(Exception):  # the end of the pipe, or an answer that cannot be read
            while True:
                key, outcome, error = self._connection.recv()
                future = self._answers.pop(key)
                future.set_exception(error) if error else future.set_result(outcome)
        with self._lock:
            self._status = self._reap()
            self.is_alive = False
        for future in self._answers.values():
            future.set_exception(ProcessEnded(self._status))
        with self._sending:
            self._connection.close()

    def _reap(self) -> int:
        """The exit status. A process that is already on its way out keeps its own."""
        with _children:
            self._process.kill()
        connection.wait([self._process.sentinel])
        with _children:
            self._process.join()
            return self._process.exitcode or 0


def wait_for_either(*futures: Future[Any]) -> None:
    """Unlike `wait`, this wakes as soon as one is cancelled."""
    if any(future.done() for future in futures):
        return
    woken = threading.Event()
    for future in futures:
        future.add_done_callback(lambda _: woken.set())
    woken.wait()


def _serve(parent: Any, scoring: Scoring, threads: int | None, side_by_side: bool) -> None:
    worker.follow_parent()
    limit_memory_arenas()
    if threads:
        os.environ.setdefault("BESTFRAME_THREADS", str(threads))
    loaded = Loaded(worker.load_models(scoring), gpu_is_loaded())
    sending = threading.Lock()
    stops: dict[int, threading.Event] = {}  # of the tasks under way

    def answer(key: int, work: TaskWork[Any, Any], task: Task[Any], cores: int) -> None:
        LOAD.most_cores = cores
        try:
            outcome = worker.run_watched(work, task, stops[key].is_set)
            with sending:
                parent.send((key, outcome, None))
        except BaseException as error:  # sent as a class that the parent can surely read
            with sending:
                parent.send((key, None, RuntimeError(repr(error))))
        del stops[key]

    with suppress(EOFError, OSError):
        parent.send((_LOADING_KEY, loaded, None))
        while True:
            key, order = parent.recv()
            if order is None:
                stops.get(key, threading.Event()).set()  # it may have ended meanwhile
                continue
            stops[key] = threading.Event()
            if side_by_side:
                threading.Thread(target=answer, args=(key, *order), daemon=True).start()
            else:
                answer(key, *order)
    os._exit(0)


@contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """Ctrl-C is for the parent. Processes and threads that start in here inherit the block from the first."""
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
