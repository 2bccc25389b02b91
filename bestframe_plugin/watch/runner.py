"""Running the user's --exec command. No shell runs, so a file's name is only ever one argument."""

import os
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

from bestframe_plugin.buckets.paths import AnyPath, path_of
from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs.result import Result
from bestframe_plugin.outputs import ownership
from bestframe_plugin.outputs.places import has_name
from bestframe_plugin.storage import may_lead_elsewhere
from bestframe_plugin.watch.command import Command

MOST_RUNNING = 64
SECRET_VARIABLE = "BESTFRAME_WEBHOOK_SECRET"
_SLOTS, _SLOT_SECONDS = 2, 3  # a command needs a slot to start, and gives it up after this long
_TIMEOUT_SECONDS = 3600
_TERMINATE_SECONDS = 3  # before it is killed


class Failure(NamedTuple):
    reason: str
    is_final: bool = False
    wait_seconds: float = 0  # at least, before the next try


STOPPED = Failure("The watcher was stopped.")


class CommandRunner:
    def __init__(self, command: Command, folder: AnyPath) -> None:
        """`folder` is the one watched, resolved."""
        self._command, self._folder = command, folder
        self._environment = dict(os.environ)  # the user's, before the workers' settings are added
        self._environment.pop(SECRET_VARIABLE, None)
        self._running: set[psutil.Popen] = set()
        self._lock, self._closed, self._slots = threading.Lock(), False, threading.Semaphore(_SLOTS)

    def run(self, video: AnyPath, result: Result) -> Failure | None:
        with self._slots:
            ours = [path for path in result.files if _is_unchanged_output(path_of(path))]
            process = self._start(video, result)
            if isinstance(process, Failure):
                return process
            with suppress(psutil.TimeoutExpired):
                process.wait(_SLOT_SECONDS)
        try:
            status = process.wait(_TIMEOUT_SECONDS)
        except psutil.TimeoutExpired:
            _terminate([process])
            return Failure(f"{self._command.program} was stopped after {_TIMEOUT_SECONDS} s.")
        finally:
            ownership.keep_ownership(video, ours)
            with self._lock:
                self._running.discard(process)
        return Failure(f"{self._command.program} ended with status {status}.") if status != 0 else None

    def close(self) -> None:
        with self._lock:
            self._closed, running = True, list(self._running)
        _terminate(running)

    def _start(self, video: AnyPath, result: Result) -> psutil.Popen | Failure:
        markers = result.marker_file if self._command.has_markers else ""
        paths = {"video": str(video), "poster": result.poster, "markers": markers}
        for path in filter(None, paths.values()):
            if may_lead_elsewhere(path_of(path), self._folder, is_ours=path not in result.kept):
                return Failure(f"{path} is a link, which could lead to any file.", is_final=True)
        variables = {f"BESTFRAME_{key.upper()}": value for key, value in paths.items()}
        with self._lock:
            if self._closed:
                return STOPPED
            try:
                words = self._command.words(paths)
                process = psutil.Popen(words, stdin=subprocess.DEVNULL, stdout=2, env=self._environment | variables)
            except OptionError as error:
                return Failure(str(error), is_final=True)
            except OSError as error:
                return Failure(f"{self._command.program} cannot be started: {error.strerror}.")
            self._running.add(process)
        return process


def _is_unchanged_output(path: AnyPath) -> bool:
    return any(has_name(owner, path) for owner in ownership.owners(path))


def _terminate(processes: Sequence[psutil.Popen]) -> None:
    """With all that they started."""
    tree: list[psutil.Process] = list(processes)
    for process in processes:
        with suppress(psutil.Error):
            tree += process.children(recursive=True)
    for member in tree:
        with suppress(psutil.Error):
            member.terminate()
    for member in psutil.wait_procs(tree, _TERMINATE_SECONDS)[1]:
        with suppress(psutil.Error):
            member.kill()
