"""Running watchers, and uploads whose posters tell which content they show."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil
import pytest
from PIL import Image

from bestframe_plugin.cli.watch import watch
from bestframe_plugin.jobs import worker
from tests.media.make_awkward import card
from tests.support import COMMAND, barcode, wait_for, write_video

ONCE = ("--once", "--no-faces", "--jobs", 1, "--settle", 0, "--json")


def upload(path, number=1, frames=8):
    """Every frame shows the barcode `number`. The same arguments give the same bytes, which x264 alone does not."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_encoded(path.suffix, number, frames))
    return path


@cache
def _encoded(suffix, number, frames):
    picture = card(number).repeat(10, 0).repeat(10, 1).astype("u1")
    with TemporaryDirectory() as folder:
        return write_video(Path(folder, f"video{suffix}"), [picture] * frames, g="2").read_bytes()


def shown(poster):
    return barcode(Image.open(poster)) if poster.exists() else None


def faulty(tmp_path, *faults):
    for fault in faults:
        (tmp_path / fault).touch()
    return {"FAULTS": str(tmp_path), "PYTHONPATH": f"{Path(__file__).with_name('faults')}:{os.environ['PYTHONPATH']}"}


class ThreadPool(ThreadPoolExecutor):
    """Stands in for the worker processes, with the models that this process has loaded already."""

    def __init__(self, scoring, jobs, *_):
        super().__init__(jobs)
        self.capacity, self.close = jobs, self.shutdown

    def run(self, work, task):
        return self.submit(worker.run_watched, work, task)


class _Watching:
    OPTIONS = ("--json", "--no-faces", "--jobs", 1, "--settle", 0.1)

    def __enter__(self):
        return self

    def events(self, kind, name=""):
        return [event for event in self.log() if event["event"] == kind and event.get("video", "").endswith(name)]

    def wait(self, kind, name="", count=1):
        wait_for(lambda: len(self.events(kind, name)) >= count or self.has_ended())
        return self.events(kind, name)[count - 1]


class Watcher(_Watching):
    """The command on a thread of this process."""

    def __init__(self, folder, *options):
        self._events, arguments = [], list(map(str, [folder, *self.OPTIONS, *options]))

        def log(event, video="", **facts):
            self._events.append(json.loads(json.dumps({"event": event, "video": str(video)} | facts)))

        with patch("bestframe_plugin.cli.watch._log_json", log), patch("signal.signal") as handle:
            self._thread = ThreadPoolExecutor(1).submit(watch, arguments)
            self.has_ended = self._thread.done
            self.wait("watching")
        self._stop = handle.call_args.args[1]

    def __exit__(self, *_):
        self._stop()
        with pytest.raises(SystemExit, match="0"):
            self._thread.result(60)

    def log(self):
        return list(self._events)


class WatcherProcess(_Watching):
    """The command as users run it, for signals, crashes and the umask."""

    def __init__(self, folder, *options, env=None, **popen):
        self._log = folder.with_name(f"log-{id(self)}")
        with self._log.open("w") as log:
            command = [*COMMAND, "watch", folder, *map(str, [*self.OPTIONS, *options])]
            self.process = subprocess.Popen(command, stdout=log, env=os.environ | (env or {}), **popen)
        self.wait("watching")

    def __exit__(self, *_):
        if not self.has_ended():
            workers = psutil.Process(self.process.pid).children()
            self.process.terminate()
            assert (self.process.wait(60), len(self.events("stopped"))) == (0, 1)
            wait_until_gone(workers)

    def has_ended(self):
        return self.process.poll() is not None

    def log(self):
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]


def wait_until_gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE  # an orphan stays one where nothing reaps it
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(is_gone, processes)), 10)
