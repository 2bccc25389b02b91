"""Running the user's --exec command. No shell runs, so a file's name is only ever one argument."""

import os
import stat
import subprocess
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs.task import Result
from bestframe_plugin.outputs import notes, ownership
from bestframe_plugin.outputs.tags import Owner
from bestframe_plugin.watch.command import Command

MOST_RUNNING = 64
_MOST_FRESH, _FRESH_SECONDS = 2, 3  # commands take turns, but one that has run this long no longer holds others up
_MOST_SECONDS = 3600


class Failure(NamedTuple):
    reason: str
    is_final: bool = False


class Announcer:
    def __init__(self, command: Command, folder: Path) -> None:
        """`folder` is the one watched, resolved."""
        self._command, self._folder = command, folder
        self._environment = dict(os.environ)  # the user's, before the workers' settings are added
        self._running: set[psutil.Popen] = set()
        self._lock, self._closed, self._turns = threading.Lock(), False, threading.Semaphore(_MOST_FRESH)

    def run(self, video: Path, result: Result) -> Failure | None:
        with self._turns:
            ours = [path for path in result.files if ownership.owners(Path(path))]
            process = self._start(video, result)
            if isinstance(process, Failure):
                return process
            with suppress(psutil.TimeoutExpired):
                process.wait(_FRESH_SECONDS)
        try:
            status = process.wait(_MOST_SECONDS)
        except psutil.TimeoutExpired:
            _end([process])
            return Failure(f"{self._command.program} was stopped after {_MOST_SECONDS} s.")
        finally:
            adopt(video, ours)
            with self._lock:
                self._running.discard(process)
        return Failure(f"{self._command.program} ended with status {status}.") if status != 0 else None

    def close(self) -> None:
        with self._lock:
            self._closed, running = True, list(self._running)
        _end(running)

    def _start(self, video: Path, result: Result) -> psutil.Popen | Failure:
        paths = {"video": str(video), "poster": result.poster, "markers": result.marker_file}
        for path in filter(None, paths.values()):
            if self._leads_elsewhere(Path(path), is_kept=path in result.kept):
                return Failure(f"{path} is a link, which could lead to any file.", is_final=True)
        variables = {f"BESTFRAME_{key.upper()}": value for key, value in paths.items()}
        with self._lock:
            if self._closed:
                return Failure("The watcher was stopped.")
            try:
                words = self._command.words(paths)
                process = psutil.Popen(words, stdin=subprocess.DEVNULL, stdout=2, env=self._environment | variables)
            except OptionError as error:
                return Failure(str(error), is_final=True)
            except OSError as error:
                return Failure(f"{self._command.program} cannot be started: {error.strerror}.")
            self._running.add(process)
        return process

    def _leads_elsewhere(self, path: Path, is_kept: bool) -> bool:
        """A file that we did not write could also be a hard link to one that its maker cannot read."""
        with suppress(OSError):
            status = path.lstat()
            if not stat.S_ISREG(status.st_mode) or (is_kept and status.st_nlink > 1):
                return True
            return path.is_relative_to(self._folder) and path.parent.resolve() != path.parent
        return False


def adopt(video: Path, outputs: Iterable[str]) -> None:
    """Outputs that the command has rewritten, as by compressing them further, stay bestframe's own."""
    for path in map(Path, outputs):
        if path.is_file() and not path.is_symlink() and not ownership.owners(path):
            notes.write(path, Owner(ownership.route(video, path)))


def _end(processes: Sequence[psutil.Popen]) -> None:
    """With all that they started."""
    family: list[psutil.Process] = list(processes)
    for process in processes:
        with suppress(psutil.Error):
            family += process.children(recursive=True)
    for member in family:
        with suppress(psutil.Error):
            member.terminate()
    for member in psutil.wait_procs(family, 3)[1]:
        with suppress(psutil.Error):
            member.kill()
