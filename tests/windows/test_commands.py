"""The commands as Windows runs them."""

import _winapi
import ctypes
import json
import msvcrt
import os
import re
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import opentimelineio as otio
import psutil
import pytest

import bestframe_plugin
from bestframe_plugin.video.io.remote import RemoteAddress
from tests.support import COMMAND, answers, bestframe, run, wait_for
from tests.watching import ONCE, Watcher, shown, upload

CONTROL_C_EXIT = 0xC000013A


def said(stderr):
    """Without Wine's own remarks, and the line that a library prints under a Wine that has no display."""
    return re.sub(r"(?m)^(wine: .*|Failed to create DXGI factory\.)\n", "", stderr)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def picked(*arguments, cwd):
    done = run("pick", *arguments, "--no-faces", cwd=cwd)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@contextmanager
def held_open(path, shares_reading):
    handle = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, shares_reading, 0, _winapi.OPEN_EXISTING, 0, 0)
    with os.fdopen(msvcrt.open_osfhandle(handle, os.O_RDONLY), "rb") as file:
        yield file


class InConsole:
    """The command in a console of its own, where Ctrl-C reaches it and its workers, and not the tests."""

    def __init__(self, log, *arguments):
        self._log, helper = log, Path(__file__).with_name("in_console.py")
        with log.open("w") as out:
            self.process = subprocess.Popen(
                [sys.executable, helper, *COMMAND, *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=subprocess.PIPE,
                text=True,
                creationflags=subprocess.CREATE_NO_WINDOW,
            )

    def close(self):
        if self.process.poll() is None:
            for process in [*self.family(), self.process]:
                process.kill()

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def workers(self):
        with suppress(psutil.NoSuchProcess):  # as psutil may say of one that is only just starting
            return [worker for child in psutil.Process(self.process.pid).children() for worker in child.children()]
        return []

    def events(self):
        return [json.loads(line).get("event") for line in self._log.read_text("utf-8").split("\n")[:-1]]

    def press_ctrl_c(self):
        family = self.family()
        stderr = self.process.communicate("\n", timeout=60)[1]
        assert psutil.wait_procs(family, 10)[1] == []
        return ctypes.c_uint32(self.process.returncode).value, said(stderr)


def test_it_is_the_installed_wheel():
    assert "site-packages" in bestframe_plugin.__file__


def test_pick_and_markers_twice(short_clip):
    video = short_clip.rename(short_clip.with_name("café 日本 & co.mp4"))
    for _ in range(2):
        done = bestframe("pick", video)
        assert (done.returncode, done.stdout, said(done.stderr)) == (0, f"{video.parent / video.stem}-poster.jpg\n", "")
        assert bestframe("markers", video).returncode == 0
    assert names(video.parent) == [video.stem + ending for ending in ("-markers.edl", "-poster.jpg", ".mp4")]
    assert b"|M:" in (edl := video.with_name(f"{video.stem}-markers.edl").read_bytes())
    assert b"\r\r" not in edl


def test_a_piped_video_gives_a_piped_still(tmp_path):
    content = upload(tmp_path / "a.mp4", 7).read_bytes()
    done = bestframe("pick", "-", "-o", "-", "--no-faces", input=content, encoding=None, errors=None)
    (tmp_path / "a.jpg").write_bytes(done.stdout)
    assert shown(tmp_path / "a.jpg") == 7


def test_only_stars_and_question_marks_are_wildcards(tmp_path):
    for number, name in enumerate(["a1", "a[1]", "%OS%", "~b"]):
        upload(tmp_path / f"{name}.mp4", number)
    for name in ("a[1]", "%OS%", "~b"):
        assert picked(f"{name}.mp4", cwd=tmp_path) == [f"{name}-poster.jpg"]
    assert picked("a[1]*.mp4", cwd=tmp_path) == ["a[1]-poster.jpg"]
    assert picked("a?.mp4", cwd=tmp_path) == ["a1-poster.jpg"]
    assert len(picked("*.mp4", cwd=tmp_path)) == 4


@pytest.mark.parametrize("output", [(), ("-o", "stills/")])
def test_a_name_in_another_case_is_the_same_video(tmp_path, output):
    video = upload(tmp_path / "Shoot/clip.mp4")
    for name in ("shoot/CLIP.MP4", "Shoot/clip.mp4", "SHOOT/clip.MP4"):
        picked(name, *output, cwd=tmp_path)
    picked(video.rename(video.with_name("Clip.mp4")), *output, cwd=tmp_path)
    assert [path.name.lower() for path in tmp_path.rglob("*.jpg")] == ["clip-poster.jpg"]


@pytest.mark.parametrize("shares_reading", [True, False])
def test_a_poster_that_is_open_elsewhere_is_waited_for(tmp_path, shares_reading):
    poster = Path(picked(upload(tmp_path / "a.mp4", 1), cwd=tmp_path)[0])
    with held_open(poster, shares_reading) as file:
        done = run("pick", upload(tmp_path / "a.mp4", 2), "--no-faces")
        assert (done.returncode, "open in another program" in done.stderr) == (1, True)
        threading.Timer(3, file.close).start()
        picked("a.mp4", cwd=tmp_path)
    assert (shown(poster), names(tmp_path)) == (2, ["a-poster.jpg", "a.mp4"])


@pytest.mark.parametrize("naming", [(), ("--naming", "kodi")])
def test_the_watcher_comes_back_to_such_a_poster(folder, thread_workers, monkeypatch, naming):
    monkeypatch.setattr("bestframe_plugin.files._BUSY_SECONDS", 0.1)
    with Watcher(upload(folder / "a.mp4", 1).parent, *naming) as watcher:
        watcher.wait("done")
        before = (poster := folder / "a-poster.jpg").read_bytes()
        with held_open(poster, False):
            upload(folder / "a.mp4", 2)
            assert "open in another program" in watcher.wait("postponed")["reason"]
        assert (watcher.wait("done", count=2)["kept"], poster.read_bytes() == before) == ([], False)


@pytest.mark.parametrize("start", ["file://", "file:///", "file://localhost/"])
def test_a_timeline_names_its_media_by_drive(tmp_path, start):
    video, span = upload(tmp_path / "my clip.mp4"), otio.opentime.TimeRange(duration=otio.opentime.RationalTime(8, 25))
    media = otio.schema.ExternalReference(start + video.as_posix().replace(" ", "%20"), span)
    cut = otio.schema.Timeline(tracks=[otio.schema.Track(children=[otio.schema.Clip("a", media, span)])])
    cut.to_json_file(str(tmp_path / "cut.otio"))
    done = run("markers", tmp_path / "cut.otio", "--no-faces")
    assert next(iter(otio.adapters.read_from_file(done.stdout.strip()).find_clips())).markers, done.stderr


def test_the_copy_of_an_address_holds_only_what_was_fetched():
    size = 1 << 30

    def content(first, end):
        return bytes(place % 251 for place in range(first, end))

    class Ranges(BaseHTTPRequestHandler):
        def do_GET(self):
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{last}/{size}")
            self.end_headers()
            self.wfile.write(content(first, last + 1))

    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with closing(RemoteAddress(f"http://127.0.0.1:{server.server_port}/a.mp4")) as remote:
            for start in (size - 100, 70_000, 140_000, 200_000, 5, size - 200):
                assert remote.read(start, 100) == content(start, start + 100)
            assert os.fstat(remote._copy.fileno()).st_size < 1 << 20
        server.shutdown()


def test_workers_catch_up_once_and_run_the_command(folder):
    for number in (1, 2):
        upload(folder / f"day {number}/é.mp4", number)
    command = f'"{sys.executable}" -c "import os, sys; os.link(sys.argv[1], sys.argv[1] + \'.sent\')" {{poster}}'
    for expected in (2, 0):
        done = bestframe("watch", folder, *ONCE, "--jobs", 2, "--markers", "edl", "--exec", command)
        events = [event["event"] for event in answers(done)]
        assert (done.returncode, events.count("executed"), said(done.stderr)) == (0, expected, "")
    assert [shown(folder / f"day {number}/é-poster.jpg.sent") for number in (1, 2)] == [1, 2]
    assert len(bestframe("pick", folder, "--jobs", 2, "--no-faces").stdout.splitlines()) == 2


def test_a_watcher_hears_of_uploads_outlives_a_worker_and_stops_at_ctrl_c(folder):
    options = "--json", "--no-faces", "--jobs", 1, "--settle", 0.2, "--rescan", "1h"
    with closing(InConsole(folder.with_name("log"), "watch", folder, *options)) as watcher:
        wait_for(lambda: "watching" in watcher.events())
        assert "already watching" in bestframe("watch", folder, *ONCE).stderr
        upload(folder / "new/a.mp4", 3)
        wait_for(lambda: "done" in watcher.events())
        [worker] = watcher.workers()
        worker.kill()
        upload(folder / "b.mp4", 4)
        wait_for(lambda: watcher.events().count("done") == 2)
        assert (watcher.press_ctrl_c(), watcher.events()[-1]) == ((0, ""), "stopped")
    assert (shown(folder / "new/a-poster.jpg"), shown(folder / "b-poster.jpg")) == (3, 4)


@pytest.mark.parametrize("moment", ["alone", "as workers start", "as workers work"])
def test_ctrl_c_stops_a_pick_with_one_line(folder, moment):
    for number in range(200):
        upload(folder / f"{number}.mp4")
    jobs = () if moment == "alone" else ("--jobs", 2)
    with closing(InConsole(folder.with_name("log"), "pick", folder, "--json", "--no-cache", *jobs)) as pick:
        wait_for((lambda: len(pick.workers()) == 2) if moment == "as workers start" else pick.events)
        status, stderr = pick.press_ctrl_c()
    lines = [line for line in stderr.splitlines() if ": warning: " not in line]
    assert (status, lines) == (CONTROL_C_EXIT, ["bestframe: Interrupted. No partial file was left."])
    assert {path.suffix for path in folder.iterdir()} <= {".mp4", ".jpg"}
