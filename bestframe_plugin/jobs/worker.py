"""What runs in a worker process, which keeps its models loaded from one task to the next."""

import faulthandler
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from bestframe_plugin.errors import BestFrameError, explain
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.task import AnyJob, Outcome, Task, TaskWork
from bestframe_plugin.jobs.video import engine_for
from bestframe_plugin.results import Progress

STALLED_STATUS = 1
"""The exit status of a worker that its watchdog ended, as `faulthandler` sets it."""

_LOAD_SECONDS = 1800  # a large model on a slow disk
_REARM_SECONDS = 0.1  # progress is reported far more often, and rearming the watchdog starts a thread

_deadlines = dict[int, float]()  # by thread, since a GPU's process has many tasks
_arming = threading.Lock()


def follow_parent() -> None:
    """End this process when its parent stops it or dies, so that the parent's successor meets no worker of its."""

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a Python handler would wait for a hung decoder
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, signal.SIG_IGN)  # it reaches all that share a console, and is for the parent
    os.dup2(2, 1)  # whatever a library prints stays out of the command's answers


def load_models(scoring: Scoring) -> str | None:
    """Why they cannot be used, if they cannot."""
    try:
        with _watchdog(_LOAD_SECONDS):
            engine_for(scoring).warm_up()
    except Exception as error:
        return explain(error)
    return None


def run_watched(work: TaskWork[AnyJob, Outcome], task: Task[AnyJob], is_stopped: Callable[[], bool] = bool) -> Outcome:
    with _watchdog(task.stall_limit()) as rearm:

        def on_progress(stage: str, done: int, total: int) -> None:
            if is_stopped():
                raise BestFrameError("The work was stopped.")
            rearm(stage, done, total)

        return work(task, on_progress)


@contextmanager
def _watchdog(seconds: float) -> Iterator[Progress]:
    """Ends the process after this long without progress, even if a hung decoder holds the interpreter's lock."""
    armed_at = float("-inf")
    thread = threading.get_ident()

    def rearm(*_: object) -> None:
        nonlocal armed_at
        if time.monotonic() - armed_at > _REARM_SECONDS:
            _set_deadline(thread, (armed_at := time.monotonic()) + seconds)

    rearm()
    try:
        yield rearm
    finally:
        _set_deadline(thread, None)


def _set_deadline(thread: int, deadline: float | None) -> None:
    """The process has one timer, which is set for the first of them."""
    with _arming:
        _deadlines.pop(thread, None)
        _deadlines.update({thread: deadline} if deadline else {})
        if _deadlines:
            seconds = min(max(min(_deadlines.values()) - time.monotonic(), 1e-3), threading.TIMEOUT_MAX / 2)
            faulthandler.dump_traceback_later(seconds, exit=True, file=_nowhere())
        else:
            faulthandler.cancel_dump_traceback_later()


@cache
def _nowhere() -> int:
    return os.open(os.devnull, os.O_WRONLY)
