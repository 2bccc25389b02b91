"""The watcher's loop: let a file settle, have a worker do it, check that it is unchanged, and announce it."""

import heapq
import os
import queue
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Protocol

from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.files import seconds_since
from bestframe_plugin.jobs import task as tasks
from bestframe_plugin.jobs.declarations import PosterJob
from bestframe_plugin.jobs.result import Result, run_for_result, settings_hash
from bestframe_plugin.jobs.scheduler import Scheduler
from bestframe_plugin.jobs.state import Row, State
from bestframe_plugin.outputs.artwork import LibraryFolder
from bestframe_plugin.outputs.ownership import keep_ownership
from bestframe_plugin.outputs.sinks import Sink
from bestframe_plugin.watch.runner import MOST_RUNNING, CommandRunner, Failure
from bestframe_plugin.watch.scanner import Scanner
from bestframe_plugin.watch.tree import Tree
from bestframe_plugin.watch.webhook import Webhook

_EXEC = "--exec"
_WEBHOOK = "--webhook"
_SUCCESS_EVENTS = {_EXEC: "executed", _WEBHOOK: "posted"}
_STAYED = "\nstayed"  # ends `announced` if the video was still there when its command last ended
_MOST_CRASHES = 3
_MOST_STARTS = 25  # that ended with the watcher's own death, which is seldom the file's fault
_MOST_EXEC_FAILURES = 100  # which takes a day
_FIRST_BACKOFF_SECONDS = 1
_LONGEST_BACKOFF_SECONDS = 900
_CUT_SHORT_SETTLES = 12  # a file that looks unfinished is given this much longer before its command runs
_ONCE_WAIT_SECONDS = 60  # for an upload in progress or a receiver's pause, where the run must end
_POLL_SECONDS = 1  # between checks for --retry from another process
_BACKLOG_SETTLES = 2  # a file that has settled this soon after the start was there before it
_BACKLOG_SECONDS = 1


class Log(Protocol):
    def __call__(self, event: str, video: AnyPath | None = None, **facts: Any) -> None: ...


@dataclass(frozen=True, slots=True)
class Watch:
    tree: Tree
    job: PosterJob
    sink: Sink
    settle_seconds: float
    rescan_seconds: float
    stall_seconds: float
    once: bool = False
    listen: bool = True


class Watcher:
    """All decisions are made on the thread that calls `run`. Other threads only add to its queue of events."""

    def __init__(
        self,
        watch: Watch,
        state: State,
        scheduler: Scheduler,
        runner: CommandRunner | None,
        webhook: Webhook | None,
        log: Log,
    ) -> None:
        self._watch = watch
        self._state = state
        self._scheduler = scheduler
        self._runner = runner
        self._webhook = webhook
        self._log = log
        self._tree = watch.tree
        self._settings_hash = settings_hash(watch.job.absolute(watch.tree.out))
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._server = watch.job.naming if watch.tree.is_local and not watch.sink.force else None
        self._scanner = Scanner(
            watch.tree,
            lambda seen: self._events.put(partial(self._on_seen, seen)),
            lambda text: self._events.put(partial(log, "warning", reason=text)),
            (lambda folder: self._events.put(partial(self._check_artwork, folder))) if self._server else None,
        )
        self._command_threads = ThreadPoolExecutor(MOST_RUNNING)
        self._due: dict[str, float] = {}  # each path's one valid entry in `_timers`
        self._timers: list[tuple[float, str]] = []
        self._ready: list[tuple[int, bool, int, str, str]] = []
        self._working: set[str] = set()
        self._executing: set[str] = set()  # whose command or webhook is under way
        self._order = count()
        self._began = time.monotonic()
        self._scanned = self._stopping = self.failed = False

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._stopping = True
        self._events.put(lambda: None)

    def run(self) -> None:
        watch = self._watch
        data_version = self._state.data_version()
        try:
            self._resume()
            listens = watch.listen and watch.tree.is_local and not watch.once
            self._scanner.start(None if watch.once else watch.rescan_seconds, listens)
            while not self._stopping:
                while self._timers and self._timers[0][0] <= time.monotonic() and not self._stopping:
                    due, path = heapq.heappop(self._timers)
                    if self._due.get(path) == due:
                        del self._due[path]
                        self._advance(path)
                while not self._scheduler.is_full and self._ready:
                    self._start(*heapq.heappop(self._ready)[-2:])
                self._state.commit()
                if watch.once and self._scanned and not (self._due or self._ready or self._working or self._executing):
                    return
                self._handle_next_event()
                if data_version != (data_version := self._state.data_version()):  # --retry, from another process
                    self._resume()
        finally:
            self._shut_down()

    def _handle_next_event(self) -> None:
        """Waits no longer than until the next timer."""
        until_timer = self._timers[0][0] - time.monotonic() if self._timers else _POLL_SECONDS
        try:
            handle = self._events.get(timeout=min(max(until_timer, 0), _POLL_SECONDS))
        except queue.Empty:
            return
        if not self._stopping:
            handle()

    def _resume(self) -> None:
        for row in self._state.unfinished():
            if row.status == "failed" or row.path in self._working or row.path in self._executing:
                continue
            if row.status == "working":
                self._task(row).remove_staged()
                row.status = "waiting"
                self._state.put(row)
            if row.status == "waiting":
                self._set_timer(row.path, self._watch.settle_seconds)
                continue
            if row.starts:  # its command was cut off
                keep_ownership(self._video(row.path), Result.from_json(row.result).files)
            if self._due_for(row) and self._current_row(row.path):  # what was known of another version is void
                self._queue_command(row, is_new=False)

    def _on_seen(self, seen: list[str] | None) -> None:
        self._scanned |= seen is None
        for path in seen or ():
            if path in self._working or path in self._executing or not (version := self._tree.version(path)):
                continue  # it is looked at again when that is over
            row = self._state.get(path)
            if not row or (row.version, row.settings_hash) != (version, self._settings_hash):
                self._reset(row or Row(path, version, self._settings_hash), version)
            elif row.status == "done":
                self._check_outputs(row)
            elif row.status == "waiting" and path not in self._due and not row.failures:
                self._set_timer(path, self._watch.settle_seconds)
            elif row.status == "waiting" and path not in self._due and not self._watch.once:
                self._back_off(row)

    def _check_outputs(self, row: Row) -> bool:
        """Whether all are there. If not, the video is done again once the rest of a move or deletion has had time."""
        result = Result.from_json(row.result)
        if not (missing := {file for file in result.needed if not self._tree.exists(file)}):
            self._scanner.expect(row.path, result.needed)
        else:
            self._reset(row if missing.isdisjoint(result.files) else replace(row, announced=None), row.version)
        return not missing

    def _check_artwork(self, folder: str) -> None:
        """A video is done again where the user has brought artwork that ours would hide from the server."""
        library = LibraryFolder(str(self._server), Path(str(self._video(folder))))
        for path in (os.path.join(folder, name) for name in library.videos):  # noqa: PTH118
            row = self._state.get(path)
            video = Path(str(self._video(path)))
            if row and row.status == "done" and library.is_hidden_by(video, Result.from_json(row.result).posters):
                self._reset(row, row.version)

    def _reset(self, row: Row, version: str) -> None:
        """It is new, or has changed: all that was known of it is void, and it must hold still again."""
        known = row if row.settings_hash == self._settings_hash else replace(row, result=None, announced=None)
        self._state.put(Row(row.path, version, self._settings_hash, result=known.result, announced=known.announced))
        if not self._watch.once or time.monotonic() - self._began < _ONCE_WAIT_SECONDS or not self._scanned:
            self._set_timer(row.path, self._watch.settle_seconds)

    def _set_timer(self, path: str, seconds: float) -> None:
        self._due[path] = time.monotonic() + seconds
        heapq.heappush(self._timers, (self._due[path], path))

    def _current_row(self, path: str, fresh: bool = False) -> Row | None:
        """Its row, if the file is there and as the row has it."""
        row = self._state.get(path)
        version = self._tree.version(path, fresh=fresh)
        if row and version and (row.version, row.settings_hash) != (version, self._settings_hash):
            self._reset(row, version)
        elif not version:
            self._scanner.forget(path)
            if row and row.status == "announcing" and not Result.from_json(row.result).cut_short:
                return row  # the command itself may have moved it
        else:
            return row
        return None

    def _advance(self, path: str) -> None:
        if not (row := self._current_row(path)):
            return
        if row.status == "waiting":  # a file that has failed goes last, and a fresh upload goes before the backlog
            backlog_until = self._began + _BACKLOG_SETTLES * self._watch.settle_seconds + _BACKLOG_SECONDS
            is_backlog = time.monotonic() < backlog_until or not self._scanned
            heapq.heappush(self._ready, (row.starts + row.failures, is_backlog, next(self._order), path, row.version))
        elif row.status == "announcing" and (due := self._due_for(row)):
            result = Result.from_json(row.result)
            is_there = bool(self._tree.version(path, fresh=row.failures > 0))
            is_gone = not is_there and not self._tree.exists(str(self._video(path)))  # a link in its place is an error
            if is_gone and (not self._runner or _has_stayed(row)):  # so no command of the user's has moved it
                self._state.put(replace(row, status="waiting", starts=0, failures=0, reason=""))  # it may come back
                self._log("changed", self._video(path))
                return
            if is_there and _WEBHOOK in due and result.posters and not result.report:  # done without a webhook
                self._reset(row, row.version)
                return
            if not row.starts and is_there and not self._check_outputs(row):
                return
            if _EXEC in due and row.announced:
                row.announced = row.announced.removesuffix(_STAYED)
            self._state.put(replace(row, starts=int(_EXEC in due)))
            self._state.commit()
            self._executing.add(path)
            self._command_threads.submit(self._announce, replace(row, starts=0), due)

    def _due_for(self, row: Row) -> list[str]:
        """`announced` is a version of the outputs, and on further lines whatever is still to be told of it."""
        version, *left = (row.announced or "").split("\n")
        wanted = [name for name, by in ((_EXEC, self._runner), (_WEBHOOK, self._webhook)) if by]
        return [name for name in wanted if version != self._outputs_version(row) or name in left]

    def _announce(self, row: Row, due: list[str]) -> None:
        """On a thread of its own. Neither depends on the other's success."""
        video = self._video(row.path)
        result = Result.from_json(row.result)
        outcomes = {}
        if self._runner and _EXEC in due:
            outcomes[_EXEC] = self._runner.run(video, result)
        if self._webhook and _WEBHOOK in due:
            outcomes[_WEBHOOK] = self._webhook.post(video, row.version, result)
        self._events.put(partial(self._announced, row, outcomes))

    def _start(self, path: str, version: str) -> None:
        row = None if path in self._working or path in self._due else self._current_row(path)
        if not row or (row.status, row.version) != ("waiting", version):
            return
        if not self._tree.is_footage(path):
            self._scanner.forget(path)
            return
        if row.starts >= _MOST_STARTS:
            self._fail(row, f"The watcher died {row.starts} times while working on it.", is_final=True)
            return
        row.status = "working"
        row.starts = row.starts + 1
        self._state.put(row)
        self._state.commit()
        self._working.add(path)
        future = self._scheduler.submit(run_for_result, self._task(row))
        future.add_done_callback(lambda _: self._events.put(partial(self._finished, row, future)))

    def _finished(self, row: Row, future: Future[Result | tasks.Failure]) -> None:
        result = self._scheduler.collect(future)
        self._working.remove(row.path)
        row.status = "waiting"
        row.starts = 0
        if isinstance(result, Result):
            row.result = replace(result, report={}).to_json()
        self._state.put(row)
        if not self._current_row(row.path, fresh=True):
            self._log("changed", self._video(row.path), removed=result.removed if isinstance(result, Result) else ())
        elif isinstance(result, tasks.Failure):
            is_final = result.fault == "file" or (result.fault == "crash" and row.failures + 1 >= _MOST_CRASHES)
            self._fail(row, result.reason, is_final, is_crash=result.fault == "crash")
        else:
            runs_command = bool(due := self._due_for(row))
            row.result = result.to_json() if _WEBHOOK in due else row.result
            row.status = "announcing" if runs_command else "done"
            row.failures = 0
            row.reason = ""
            self._state.put(row)
            self._state.commit()
            picks = result.report.get("picks", [])
            self._log("done", self._video(row.path), **result.outputs, removed=result.removed, picks=picks)
            if runs_command:
                self._queue_command(row, is_new=True)
            else:
                self._check_outputs(row)

    def _queue_command(self, row: Row, is_new: bool) -> None:
        """Have it announced. An upload that looks cut short is first given time to go on."""
        wait = _CUT_SHORT_SETTLES * self._watch.settle_seconds
        if not Result.from_json(row.result).cut_short or row.failures:
            self._set_timer(row.path, 0)
        elif not self._watch.once:
            self._set_timer(row.path, wait)
        elif not is_new and seconds_since(row.version) > max(wait, _ONCE_WAIT_SECONDS):
            self._set_timer(row.path, 0)
        else:
            reason = f"It looks like an unfinished upload, so a later run will do {' and '.join(self._due_for(row))}."
            self._log("postponed", self._video(row.path), reason=reason)

    def _announced(self, row: Row, outcomes: dict[str, Failure | None]) -> None:
        self._executing.remove(row.path)
        failures = {name: failure for name, failure in outcomes.items() if failure}
        result = Result.from_json(row.result)  # an output that the command took away is not wanted back
        needs = tuple(filter(partial(self._tree.exists, fresh=_EXEC in outcomes), result.needed))
        row.result = replace(result, needs=needs, report=result.report if _WEBHOOK in failures else {}).to_json()
        if len(failures) < len(outcomes):
            row.announced = "\n".join([self._outputs_version(row), *failures])
        if failures and not _has_stayed(row) and self._tree.version(row.path, fresh=True):
            row.announced = (row.announced or "") + _STAYED
        self._state.put(row if failures else replace(row, status="done", failures=0, reason=""))
        self._state.commit()
        for name in (name for name in outcomes if name not in failures):
            self._log(_SUCCESS_EVENTS[name], self._video(row.path))
        if failures:
            is_final = all(one.is_final for one in failures.values()) or row.failures + 1 >= _MOST_EXEC_FAILURES
            reason = " ".join(f"{name}: {failure.reason}" for name, failure in failures.items())
            self._fail(row, reason, is_final, wait_seconds=max(one.wait_seconds for one in failures.values()))
        else:
            self._scanner.expect(row.path, needs)
        self._current_row(row.path, fresh=True)

    def _fail(self, row: Row, reason: str, is_final: bool, is_crash: bool = False, wait_seconds: float = 0) -> None:
        row.status = "failed" if is_final else row.status
        row.failures = row.failures + 1
        row.reason = reason
        self._state.put(row)
        self._state.commit()
        is_for_later_run = (not is_crash and row.failures >= _MOST_CRASHES) or wait_seconds > _ONCE_WAIT_SECONDS
        is_last = is_final or (self._watch.once and is_for_later_run)
        self.failed |= is_last
        self._log("failed" if is_last else "postponed", self._video(row.path), reason=reason)
        if not is_last:
            self._back_off(row, wait_seconds)

    def _back_off(self, row: Row, least_seconds: float = 0) -> None:
        seconds = min(_FIRST_BACKOFF_SECONDS * 2 ** (row.failures - 1), _LONGEST_BACKOFF_SECONDS)
        self._set_timer(row.path, max(seconds, least_seconds))

    def _shut_down(self) -> None:
        """Work that was under way is left for the next run, and does not count against its file."""
        self._scanner.stop()
        self._scheduler.close()
        for announcer in filter(None, [self._webhook, self._runner]):
            announcer.close()
        self._command_threads.shutdown(cancel_futures=True)
        for path in self._executing:
            if row := self._state.get(path):
                self._state.put(replace(row, starts=0))  # `CommandRunner.run` has adopted what the command rewrote
        for path in self._working:
            if row := self._state.get(path):
                self._state.put(replace(row, starts=max(row.starts - 1, 0)))
        self._state.commit()

    def _video(self, path: str) -> AnyPath:
        return self._tree.folder / path

    def _task(self, row: Row) -> tasks.Task[PosterJob]:
        job = self._watch.job.absolute(self._tree.out_folder(row.path))
        sink = replace(self._watch.sink, earlier=Result.from_json(row.result).files)
        return tasks.Task(str(self._video(row.path)), job, sink, self._watch.stall_seconds, row.version)

    @staticmethod
    def _outputs_version(row: Row) -> str:
        """Leaves out the change time, or a command that sets the video's owner or mode would be run for ever."""
        return f"{row.version.rpartition(':')[0]}:{Result.from_json(row.result).digest}"


def _has_stayed(row: Row) -> bool:
    return (row.announced or "").endswith(_STAYED)
