"""An address's password and query appear nowhere, and do not tell one video from another."""

import functools
import http.server
import os
import threading
from pathlib import Path

import pytest

from bestframe_plugin.addresses import public_name
from tests.support import answers, bestframe, run
from tests.watching import shown, upload


@pytest.fixture
def host(tmp_path):
    upload(tmp_path / "served/a.mp4", 3)
    handler = type("Quiet", (http.server.SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    files = functools.partial(handler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        (tmp_path / "work").mkdir()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "public"),
    [
        ("https://me:pw@host:8443/a.mp4?sig=1#t=2", "https://host:8443/a.mp4"),
        ("HTTP://me:p@ss@host/a.mp4", "HTTP://host/a.mp4"),
        ("https://me:p/s?s#@host/a.mp4?b", "https://host/a.mp4"),
        ("https://host:80/@me/a.mp4?to=a@b", "https://host:80/@me/a.mp4"),
        ("http://[::1]:80/@me?a b", "http://[::1]:80/@me"),
        ("ftp:/token@host/a", "ftp:/host/a"),
        ("s3://key:se/cret@bucket/a.mp4", "s3://bucket/a.mp4"),
        ("s3://bucket/a.mp4?X-Amz-Algorithm=a&X-Amz-Signature=b", "s3://bucket/a.mp4"),
        ("s3://bucket/me@home/watch?v=1#2.mp4", "s3://bucket/me@home/watch?v=1#2.mp4"),
        ("C:/what?/a#1.mp4", "C:/what?/a#1.mp4"),
        ("take:1 me@home?.mp4", "take:1 me@home?.mp4"),
    ],
)
def test_public_names(name, public):
    assert public_name(name) == public


@pytest.mark.parametrize("file", ["a.mp4", "missing.mp4"])
@pytest.mark.parametrize(
    "command", ["pick", "score", "score --burst", "score x", "sheet", "preview", "markers", "embed", "watch"]
)
def test_no_secret_is_printed_or_stored(host, tmp_path, command, file):
    address = f"http://me:hunter2@{host}/{file}?signature=hunter2"
    done = run(*command.split(), address, "--json", "--no-faces", cwd=tmp_path / "work")
    stored = [path for place in (tmp_path, os.environ["BESTFRAME_DATA"]) for path in Path(place).rglob("*")]
    assert "hunter2" not in done.stdout + done.stderr + repr(stored)
    assert not any(b"hunter2" in path.read_bytes() for path in stored if path.is_file())
    if command in ("pick", "score", "sheet", "preview"):
        assert (answers(done)[0]["video"], done.returncode) == (f"http://{host}/{file}", int(file != "a.mp4"))


@pytest.mark.parametrize("command", ["pick", "sheet", "preview", "markers", "embed"])
@pytest.mark.parametrize("address", ["https://me:hunter2@127.0.0.1/posters/", "s3://bucket/a.jpg?signature=hunter2"])
def test_an_address_is_no_place_for_an_output(tmp_path, command, address):
    done = run(command, upload(tmp_path / "a.mp4"), "-o", address, "--no-faces", cwd=tmp_path)
    assert (done.returncode, "not to an address" in done.stderr, "hunter2" in done.stderr) == (2, True, False)
    assert os.listdir(tmp_path) == ["a.mp4"]  # noqa: PTH208


@pytest.mark.parametrize(
    "command",
    [
        *("watch . --once -o", "watch . --once --out", "watch . --once --state", "review . --out", "train a.csv -o"),
        *("review . --ratings", "filter --report", "score a.mp4 --plot", "install obs --folder"),
    ],
)
def test_nor_for_any_file_or_folder(tmp_path, command):
    done = run(*command.split(), "https://me:hunter2@127.0.0.1/{stem}.jpg", cwd=tmp_path)
    assert (done.returncode, "not to an address" in done.stderr, "hunter2" in done.stderr) == (2, True, False)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("key", ["out", "output"])
def test_nor_in_a_file_of_options(tmp_path, key):
    (tmp_path / "a.toml").write_text(f"{key} = 'https://me:hunter2@127.0.0.1/{{stem}}.jpg'")
    done = run("watch", ".", "--once", "--config", "a.toml", cwd=tmp_path)
    assert (done.returncode, "not to an address" in done.stderr, "hunter2" in done.stderr) == (2, True, False)


def test_a_traceback_has_no_secret(host):
    done = bestframe("markers", f"http://me:hunter2@{host}/gone.mp4?signature=hunter2", "--debug", "--no-faces")
    assert ("Traceback" in done.stderr, "hunter2" in done.stderr) == (True, False)


def test_an_address_signed_anew_keeps_its_poster_and_other_content_gets_its_own(host, tmp_path):
    def pick(query, *options):
        return run("pick", f"http://{host}/a.mp4?{query}", "--no-faces", *options, cwd=tmp_path / "work").stdout.strip()

    assert [pick("sig=1"), pick("sig=2"), pick("sig=3", "-o", "x.jpg"), pick("sig=4", "-o", "x.jpg")] == [
        *["a-poster.jpg"] * 2,
        *["x.jpg"] * 2,
    ]
    upload(tmp_path / "served/a.mp4", 4)
    assert [shown(tmp_path / "work" / name) for name in (pick("id=2"), "a-poster.jpg")] == [4, 3]
