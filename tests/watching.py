"""A real watcher in a process of its own, and uploads whose posters tell which content they show."""

import json
import os
import subprocess
from pathlib import Path

import psutil
from PIL import Image

from tests.media.make_awkward import card
from tests.support import COMMAND, barcode, wait_for, write_video

ONCE = ("--once", "--no-faces", "--jobs", 1, "--settle", 0, "--json")


def upload(path, number=1, frames=8):
    """Every frame shows the barcode `number`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_video(path, [card(number).repeat(10, 0).repeat(10, 1).astype("u1")] * frames, g="2")


def shown(poster):
    return barcode(Image.open(poster)) if poster.exists() else None


def faulty(tmp_path, *faults):
    for fault in faults:
        (tmp_path / fault).touch()
    return {"FAULTS": str(tmp_path), "PYTHONPATH": f"{Path(__file__).with_name('faults')}:{os.environ['PYTHONPATH']}"}


class Watcher:
    def __init__(self, folder, *options, env=None, **popen):
        self._log = folder.with_name(f"log-{id(self)}")
        usual = ["--json", "--no-faces", "--jobs", 1, "--settle", 0.3]
        with self._log.open("w") as log:
            command = [*COMMAND, "watch", folder, *map(str, [*usual, *options])]
            self.process = subprocess.Popen(command, stdout=log, env=os.environ | (env or {}), **popen)
        self.wait("watching")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            workers = psutil.Process(self.process.pid).children()
            self.process.terminate()
            assert self.process.wait(60) == 0
            assert (self.events("stopped") != [], psutil.wait_procs(workers, 10)[1]) == (True, [])

    def events(self, kind, name=""):
        events = [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]
        return [event for event in events if event["event"] == kind and event.get("video", "").endswith(name)]

    def wait(self, kind, name="", count=1):
        wait_for(lambda: len(self.events(kind, name)) >= count or self.process.poll() is not None)
        return self.events(kind, name)[count - 1]
