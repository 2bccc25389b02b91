"""Standard input, addresses, and `filter`."""

import http.server
import json
import os
import re
import subprocess
import threading
from contextlib import suppress

import cv2
import numpy as np
import pytest

from tests.support import COMMAND, answers, bestframe, ffmpeg, run, wait_for, write_video


def frames_of(done):
    assert done.returncode == 0, done.stderr
    return [pick["frame"] for pick in answers(done)[0]["picks"]]


def test_piped_input_gives_the_pick_of_the_file(has_ffmpeg, face_models, samples, tmp_path):
    video, options = (
        samples / "carphone_pristine.mp4",
        ("-n", 3, "--json", "--no-faces", "-o", tmp_path),
    )  # 29.97, index last
    expected = frames_of(run("pick", video, *options))
    for source in (video, *(ffmpeg("-i", video, "-c copy", tmp_path / f"a.{kind}") for kind in ("mkv", "ts"))):
        with subprocess.Popen(["cat", source], stdout=subprocess.PIPE) as cat:
            assert frames_of(run("pick", "-", *options, stdin=cat.stdout)) == expected
    assert len(list(tmp_path.glob("stdin*-1.jpg"))) == 3


@pytest.mark.parametrize(("content", "cause"), [("", "Nothing came"), ("ffconcat version 1.0\nfile {}\n", "playlist")])
def test_bad_piped_input_is_named_and_leaves_nothing(short_clip, content, cause):
    (scratch := short_clip.parent / "scratch").mkdir()
    done = bestframe("pick", "-", "-o", "-", input=content.format(short_clip), env={"TMPDIR": scratch})
    assert (done.returncode, done.stdout, cause in done.stderr, list(scratch.iterdir())) == (1, "", True, [])


class Files(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server = self.server
        server.paths.append(self.path)
        if not (path := server.folder / self.path[1:].partition("?")[0]).is_file():
            return self.send_error(404)
        size, (first, last) = path.stat().st_size, map(int, re.findall(r"\d+", self.headers["Range"]))
        with path.open("rb") as file:
            part = os.pread(file.fileno(), last + 1 - first, first) if server.ranges else file.read()
        self.send_response(206 if server.ranges else 200)
        if server.ranges:
            self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{size}")
        self.send_header("ETag", str(len(server.paths) > server.changes_after))
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        server.sent += len(part)
        return self.wfile.write(part)

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(face_models, tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        server.folder, server.paths, server.sent, server.ranges, server.changes_after = tmp_path, [], 0, True, 10**9
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_an_address_is_read_in_part(has_ffmpeg, server, samples, tmp_path):
    piece = ffmpeg(
        "-i", samples / "bigbuckbunny.mp4", "-an -s 320x180 -preset ultrafast -bf 2 -crf 8 -g 25", tmp_path / "a.mp4"
    )
    video = ffmpeg("-stream_loop 150 -i", piece, "-c copy", tmp_path / "long.mp4")
    (here := tmp_path / "here").mkdir()
    done = run("pick", f"{server.url}/long.mp4?token=1", "--json", "--no-faces", cwd=here)
    assert frames_of(done) == frames_of(run("pick", video, "--json", "--no-faces"))
    assert [path.name for path in here.iterdir()] == ["long-poster.jpg"]
    assert server.sent < video.stat().st_size / 3


def test_servers_that_misbehave(server, clip):
    def failure(name):
        done = run("pick", f"{server.url}/{name}", "--print", "frame")
        assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
        return done.stderr

    assert "404" in failure("gone.mp4")
    clip.with_name("list.mp4").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{server.url}/clip.mp4\n")
    assert ("playlist" in failure("list.mp4"), "/clip.mp4" in server.paths) == (True, False)
    server.changes_after = len(server.paths) + 1
    assert "changed on the server" in failure("clip.mp4")
    server.ranges = False
    whole = run("pick", f"{server.url}/clip.mp4", "--print", "frame")
    assert whole.stdout == run("pick", clip, "--print", "frame").stdout != ""


def endless(video):
    command = ["ffmpeg", "-v", "quiet", "-stream_loop", "-1", "-i", video, "-c", "copy", "-f", "matroska", "-"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL)


@pytest.mark.parametrize("every", ["0.05", "00:00:01:00"])
def test_the_filter_refuses_a_period_that_is_too_short_or_no_length(every):
    done = run("filter", "--every", every)
    assert (done.returncode, f"--every: {every}" in done.stderr.replace("'", "")) == (2, True)


@pytest.mark.parametrize("options", [["--every", "1"], ["--every", "1:00:00"], []])
def test_a_closed_pipe_ends_the_filter_quietly(has_ffmpeg, clip, options):
    (scratch := clip.parent / "scratch").mkdir()
    with endless(clip) as source:
        pipes = {"stdin": source.stdout, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(
            [*COMMAND, "filter", *options], **pipes, env=os.environ | {"TMPDIR": str(scratch)}
        ) as ours:
            source.stdout.close()
            if options == ["--every", "1"]:
                assert len(ours.stdout.read(3 * 320 * 180 * 3)) > 0
            ours.stdout.close()
            assert (ours.wait(100), ours.stderr.read(), list(scratch.iterdir())) == (0, b"", [])


def test_the_filter_sends_frames_on_while_its_input_is_open(has_ffmpeg, face_models, bunny, talker, tmp_path):
    """Black, a shot that is sharp in one frame only, a face, and then the input stalls and is cut."""
    soft = [
        frame if n == 33 else cv2.GaussianBlur(frame, (0, 0), 1 + abs(n - 33) / 3) for n, frame in enumerate(bunny[:50])
    ]
    video = write_video(tmp_path / "v.mkv", [np.zeros_like(soft[0])] * 50 + soft + talker)
    data, report = video.read_bytes(), tmp_path / "report"
    command = [*COMMAND, "filter", "--every", "2s", "--width", "64", "--report", report]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as ours:
        ours.stdin.write(data[:-3000])
        ours.stdin.flush()
        wait_for(lambda: report.exists() and report.read_text().count("\n") >= 2)
        stream, errors = ours.communicate()
    assert (ours.returncode, errors.count(b"\n"), b"only black" in errors) == (0, 1, True)
    rows = [json.loads(line) for line in report.read_text().splitlines()]
    assert ([row["frame"] // 50 for row in rows], rows[0]["frame"]) == ([1, 2, 3, 4], 83)
    command = ["ffprobe", "-v", "error", "-show_entries", "packet=pts_time", "-of", "csv=p=0", "-"]
    times = subprocess.run(command, input=stream, capture_output=True, check=True).stdout.split()
    assert list(map(float, times)) == [row["time"] for row in rows]
