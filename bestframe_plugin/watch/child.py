"""A worker process: it loads the models once, and runs the tasks that come on standard input."""

import hashlib
import os
import pickle
import queue
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from bestframe_plugin.assets import sha256_of
from bestframe_plugin.errors import OccupiedError, OutputError, SetupError, explain
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.video import claim_for, engine_for, run_job
from bestframe_plugin.outputs import reports
from bestframe_plugin.results import Progress
from bestframe_plugin.scoring.shared import Call, SharedBackend
from bestframe_plugin.watch.task import Fault, Result, Task

_HEARTBEAT_SECONDS = 0.5


def run(task: Task, on_progress: Progress) -> Result:
    done = run_job(task.video, task.job, on_progress)
    claim = claim_for(task.video, task.job)
    for stale in set(map(Path, task.earlier)) - set(done.files):  # a name may change with the pick
        claim.remove(stale)
    return Result(
        posters=tuple(str(image) for series in done.posters for image in series.images),
        markers=str(done.marker_file) if done.marker_file else None,
        kept=tuple(map(str, done.kept)),
        needs=tuple(map(str, [*done.files, *done.kept, *claim.twins()])),
        digest=hashlib.sha256(repr([sha256_of(path) for path in done.files]).encode()).hexdigest()[:16],
        cut_short=done.cut_short,
        warnings=done.warnings,
        report=reports.picks_report(str(task.video), done.posters) if done.posters else {},
    )


def _fault_of(error: Exception) -> Fault:
    if isinstance(error, SetupError):
        return "setup"
    if isinstance(error, OccupiedError):
        return "file"
    return "passing" if isinstance(error, OutputError | OSError) or isinstance(error.__cause__, OSError) else "file"


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints stays out of the answers
    requests: queue.SimpleQueue[Task | Scoring] = queue.SimpleQueue()
    replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
    last_beat, asking = 0.0, threading.Lock()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                message = pickle.load(sys.stdin.buffer)
                (requests if isinstance(message, Task | Scoring) else replies).put(message)
        os._exit(0)  # the parent is gone, and its successor must not meet a worker of its

    def send(message: Result | Call | None) -> None:
        try:
            answers.write(pickle.dumps(message))
            answers.flush()
        except OSError:
            os._exit(0)

    def beat(*_: object) -> None:
        nonlocal last_beat
        if time.monotonic() - last_beat > _HEARTBEAT_SECONDS:
            last_beat = time.monotonic()
            send(None)

    def ask(call: Call) -> Any:
        with asking:
            send(call)
            if isinstance(reply := replies.get(), SetupError):
                raise reply
            return reply

    SharedBackend.send = ask
    threading.Thread(target=listen, daemon=True).start()
    while True:
        request = requests.get()
        try:
            if isinstance(request, Scoring):
                engine_for(request, beat).warm_up()
            send(run(request, beat) if isinstance(request, Task) else Result())
        except Exception as error:
            send(Result(explain(error), "crash" if isinstance(error, MemoryError) else _fault_of(error)))


if __name__ == "__main__":
    main()
