"""What `watch --exec` is handed, and when."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from bestframe_plugin import OptionError
from bestframe_plugin.watch import watcher as watcher_module
from bestframe_plugin.watch.command import Command
from tests.support import ODD_NAME, answers, bestframe, run, wait_for
from tests.watching import ONCE, Watcher, WatcherProcess, shown, upload

pytestmark = pytest.mark.usefixtures("thread_workers")

HOSTILE = ["$(touch ran)", "`touch ran`", "a;touch ran;", "a\ntouch ran\n", "a&touch ran&", "'$(touch ran)'", "a>ran"]


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """A user's script, a shell that no list could name, and a batch file."""
    monkeypatch.chdir(tmp_path)
    for name in ("publish", "publish.bat"):
        (tmp_path / name).write_text('#!/bin/sh\nprintf %s "$1"\n')
        (tmp_path / name).chmod(0o755)
    (tmp_path / "publish.py").write_text("import sys; print(sys.argv[-1], end='')")
    shutil.copy(shutil.which("sh"), tmp_path / "unheard-of")


@pytest.mark.parametrize(
    "text",
    [
        *(f"{shell} 'echo {{video}}'" for shell in ("bash -ce", "bash -c --", "env bash -ec", "./unheard-of -c")),
        "bash -c {video}",
        """awk 'BEGIN{system("echo {video}")}'""",
        "./publish.bat {video}",
        "{video}",
    ],
)
def test_a_placeholder_in_code_is_refused_at_once(programs, text):
    with pytest.raises(OptionError):
        Command(text, False)


@pytest.mark.parametrize(
    "text",
    ["./unheard-of -c {video}", "env sh -c a={video}", "bash -o pipefail -c {video}", "bash -c -o posix {video}"],
)
def test_no_name_runs_as_code_in_a_command_that_is_not_known(programs, tmp_path, text):
    for name in HOSTILE:
        with suppress(OptionError):
            subprocess.run(Command(text, False).words({"video": f"/in/{name}.mp4"}), stderr=subprocess.DEVNULL)
    assert not list(tmp_path.glob("ran*"))


def test_an_ordinary_name_goes_to_any_program():
    video = "/in/Bob's caf\u00e9, \u65e5\u672c [cut] (2019) #2.mp4"
    assert Command("env ls {video}", False).words({"video": video}) == ["env", "ls", video]


@pytest.mark.parametrize(
    "text",
    [
        "./publish {video}",
        "sh -e publish {video}",
        "printf %s {video}",
        """bash -ec 'printf %s "$1"' - {video}""",
        f"{sys.executable} -u publish.py --video {{video}}",
    ],
)
def test_any_name_goes_where_it_is_known_to_be_data(programs, text):
    video = f"/in/{ODD_NAME}.mp4"
    assert subprocess.check_output(Command(text, False).words({"video": video}), text=True) == video


def publishing(tmp_path):
    (tmp_path / "public").mkdir()
    return "--exec", f"cp {{poster}} {tmp_path / 'public'}"


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_in_a_posters_place_is_never_published(folder, tmp_path, link):
    (secret := tmp_path / "secret").write_text("secret")
    upload(folder / "a.mp4", 4)
    link(secret, folder / "a-poster.jpg")
    done = run("watch", folder, *ONCE, *publishing(tmp_path))
    published = {path.name: shown(path) for path in (tmp_path / "public").iterdir()}
    assert (done.returncode, published) == ((0, {"a.mp4-poster.jpg": 4}) if link is os.symlink else (1, {}))
    assert secret.read_text() == "secret"


def test_a_link_in_the_place_of_a_patterns_folder_is_not_followed(folder, tmp_path):
    upload(folder / "a.mp4")
    (folder / "a").symlink_to(elsewhere := upload(tmp_path / "elsewhere/b.mp4").parent)
    done = run("watch", folder, *ONCE, "-o", "{stem}/poster.jpg")
    assert (done.returncode, "is a link" in done.stdout, len(list(elsewhere.iterdir()))) == (1, True, 1)


@pytest.mark.parametrize("swapped", ["a.mp4", "a-poster.jpg"])
def test_a_file_that_becomes_a_link_between_tries_is_not_published(folder, tmp_path, swapped):
    (secret := tmp_path / "secret").write_text("secret")
    upload(folder / "a.mp4")
    with Watcher(folder, "--exec", f"cp {{video}} {{poster}} {tmp_path / 'public'}") as watcher:
        watcher.wait("postponed")
        (tmp_path / "link").symlink_to(secret)
        (tmp_path / "link").replace(folder / swapped)
        (tmp_path / "public").mkdir()
        assert "is a link" in watcher.wait("failed")["reason"]
    assert list((tmp_path / "public").iterdir()) == []


def test_an_upload_that_is_cut_short_is_left_for_a_later_run(folder, tmp_path, monkeypatch):
    whole = upload(tmp_path / "a.mkv", 3, 80).read_bytes()
    for name in ("resumed", "abandoned"):
        (folder / f"{name}.mkv").write_bytes(whole[: len(whole) // 2])
    options = (*ONCE, *publishing(tmp_path))

    def outcomes():
        events = [event for event in answers(run("watch", folder, *options)) if "video" in event]
        return sorted((e["event"], e["video"].rpartition("/")[2]) for e in events if e["event"] != "done")

    assert outcomes() == [("postponed", "abandoned.mkv"), ("postponed", "resumed.mkv")]
    (folder / "resumed.mkv").write_bytes(whole)
    assert outcomes() == [("executed", "resumed.mkv"), ("postponed", "abandoned.mkv")]
    monkeypatch.setattr(watcher_module, "seconds_since", lambda _: 3600)
    assert outcomes() == [("executed", "abandoned.mkv")]


def test_hanging_commands_hold_up_no_other_video(folder, monkeypatch):
    monkeypatch.setattr("bestframe_plugin.watch.runner._SLOT_SECONDS", 0.2)
    for name in ("hang1", "hang2", "hang3"):
        upload(folder / f"{name}.mp4")
    with Watcher(folder, "--exec", """sh -c 'case "$BESTFRAME_VIDEO" in */hang?.mp4) sleep 600;; esac'""") as watcher:
        watcher.wait("done", count=3)
        upload(folder / "quick.mp4")
        assert watcher.wait("executed")["video"].endswith("quick.mp4")


@pytest.mark.parametrize("killed", [False, True])
def test_a_poster_that_the_command_recompresses_is_still_refreshed(folder, tmp_path, killed):
    code = "import os, sys; from PIL import Image; Image.open(sys.argv[1]).save(sys.argv[1], quality=60)"
    if killed:
        code += f"; os.path.exists(once := {str(tmp_path / 'once')!r}) or (os.mkdir(once), os.kill(os.getppid(), 9))"
    (script := tmp_path / "shrink.py").write_text(code)
    command = ("--exec", shlex.join([sys.executable, str(script), "{poster}"]))
    upload(folder / "a.mp4", 1)
    with (WatcherProcess if killed else Watcher)(folder, *command) as watcher:
        watcher.process.wait(60) if killed else watcher.wait("executed")
    upload(folder / "a.mp4", 2)
    assert (run("watch", folder, *ONCE, *command).returncode, shown(folder / "a-poster.jpg")) == (0, 2)


def test_a_poster_that_the_command_takes_away_is_not_made_again(folder, tmp_path):
    upload(folder / "a.mp4")
    with Watcher(folder, "--rescan", 0.1, "--settle", 0, "--exec", f"mv {{poster}} {tmp_path}") as watcher:
        wait_for((tmp_path / "a-poster.jpg").exists)
        time.sleep(0.3)
        upload(folder / "b.mp4")
        watcher.wait("executed", "b.mp4")
    assert len(watcher.events("done", "a.mp4")) == 1


def test_the_command_gets_the_users_environment_and_not_the_workers(folder, tmp_path, monkeypatch):
    """With the workers' PYTHONSAFEPATH, a script could not import a module that lies beside it."""
    monkeypatch.delenv("PYTHONSAFEPATH", raising=False)
    (tmp_path / "beside.py").touch()
    (script := tmp_path / "publish.py").write_text("import beside")
    upload(folder / "a.mp4")
    assert bestframe("watch", folder, *ONCE, "--exec", shlex.join([sys.executable, str(script)])).returncode == 0
