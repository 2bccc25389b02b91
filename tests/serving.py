"""Running `bestframe serve`, and asking it."""

import base64
import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

import psutil
import requests

from tests.support import COMMAND, wait_for
from tests.watching import faulty, wait_until_gone


@dataclass
class Service:
    process: subprocess.Popen
    address: str
    home: Path  # holds its faults, its log, its cache and its temporary folder

    def post(self, route, data=None, headers=None, files=None, **query):
        with requests.Session() as session:
            session.trust_env = False
            url = f"{self.address}/v1/{route}"
            return session.post(url, data, params=query, headers=headers, files=files, timeout=120)

    def get(self, path, **headers):
        with requests.Session() as session:
            session.trust_env = False
            return session.get(self.address + path, headers=headers, timeout=120)

    def begin(self, data, length=None, headers=None):
        """A connection whose request has been sent, as far as `data` goes."""
        connection = HTTPConnection(self.address.removeprefix("http://"), timeout=120)
        connection.request("POST", "/v1/pick", data, {"Content-Length": str(length or len(data))} | (headers or {}))
        return connection

    def metric(self, name):
        lines = self.get("/metrics").text.splitlines()
        return next((float(line.split()[-1]) for line in lines if line.startswith(f"{name} ")), 0)

    @contextmanager
    def holding(self):
        """Uploads that end in `hold` keep their workers meanwhile. Gives a function that waits for some, by number."""

        def held(count):
            found = wait_for(lambda: len(marks := list(self.home.glob("held-*"))) >= count and marks)
            return [psutil.Process(int(mark.name.removeprefix("held-"))) for mark in found]

        for mark in self.home.glob("held-*"):
            mark.unlink()
        (self.home / "hold").touch()
        try:
            yield held
        finally:
            (self.home / "hold").unlink()

    def leftovers(self):
        return list((self.home / "temporary").iterdir())


@contextmanager
def serving(home, *options, **variables):
    (home / "temporary").mkdir(exist_ok=True)
    variables |= {"TMPDIR": str(home / "temporary"), "BESTFRAME_CACHE": str(home / "cache"), "NO_PROXY": "*"}
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(
            [*COMMAND, "serve", "--port", "0", *map(str, options)],
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=os.environ | faulty(home, "crash", "hang") | variables,
            process_group=0,
        ) as process,
    ):
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:"), (home / "log").read_text()
            yield Service(process, address, home)
        finally:
            children = psutil.Process(process.pid).children() if process.poll() is None else []
            process.kill()
            wait_until_gone(children)


def content_of(address):
    return base64.b64decode(address.partition(";base64,")[2], validate=True)
