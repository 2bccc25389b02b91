"""The watcher, with real files, against each way in which watchers lose work."""

import errno
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import Mock

import psutil
import pytest

from bestframe_plugin import SetupError
from bestframe_plugin.files import file_version, text_of
from bestframe_plugin.jobs.state import state_path
from tests.support import ODD_NAME, ROOT, answers, require, run, wait_for
from tests.watching import ONCE, Watcher, WatcherProcess, faulty, shown, upload, wait_until_gone

RELEASED = ROOT / "tests/released/watch"
pytestmark = pytest.mark.usefixtures("thread_workers")


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


def status(folder):
    return {row["video"].rpartition("/")[2]: row for row in answers(run("watch", folder, "--status", "--json"))}


def test_slow_preallocated_stalled_and_replaced_uploads(folder, tmp_path):
    slow, stalled = (upload(tmp_path / name, 5, 40).read_bytes() for name in ("a.ts", "b.mp4"))
    with Watcher(folder, "--settle", 0.7) as watcher:
        (folder / "stalled.mp4").write_bytes(stalled[:1500])
        with (folder / "slow.ts").open("wb", 0) as file:
            file.truncate(len(slow))
            for start in range(0, len(slow), len(slow) // 30):
                file.write(slow[start : start + len(slow) // 30])
                os.utime(file.name, (1e9, 1e9))  # as from a server whose clock is wrong: only the change time moves
                time.sleep(0.04)
        assert "cut short" in watcher.wait("failed", "stalled.mp4")["reason"]
        (folder / "stalled.mp4").write_bytes(stalled)
        watcher.wait("done", "stalled.mp4")
        watcher.wait("done", "slow.ts")
        assert (len(watcher.events("done", "slow.ts")), watcher.events("failed", "slow.ts")) == (1, [])
        assert [shown(folder / f"{stem}-poster.jpg") for stem in ("slow", "stalled")] == [5, 5]
        upload(tmp_path / "new.mp4", 6).replace(folder / "stalled.mp4")
        watcher.wait("done", "stalled.mp4", 2)
    assert shown(folder / "stalled-poster.jpg") == 6


def test_a_file_that_changes_during_the_work_is_done_again(folder, monkeypatch):
    numbers = iter([2])
    monkeypatch.setattr(os, "fsync", lambda _: [upload(folder / "a.mp4", number) for number in numbers])
    upload(folder / "a.mp4", 1)
    with Watcher(folder) as watcher:
        watcher.wait("done")
        assert (len(watcher.events("changed")), shown(folder / "a-poster.jpg")) == (1, 2)


@pytest.mark.parametrize("how", [("--rescan", 3600), ("--no-events", "--rescan", 0.1)])
def test_renames_moved_folders_and_arrivals_while_stopped(folder, tmp_path, how):
    upload(folder / "early.mp4", 1)
    with Watcher(folder, *how, "--out", tmp_path / "out", "--markers", "csv") as watcher:
        watcher.wait("done", "early.mp4")
        upload(folder / ".a.mp4", 2).rename(folder / "renamed.mp4")
        upload(tmp_path / "trip/day/early.mp4", 3).parents[1].rename(folder / "trip")
        watcher.wait("done", count=3)
    posters = {name: shown(tmp_path / "out" / name) for name in names(tmp_path / "out") if name.endswith("jpg")}
    assert posters == {"early-poster.jpg": 1, "renamed-poster.jpg": 2, "trip/day/early-poster.jpg": 3}
    assert (tmp_path / "out/trip/day/early-markers.csv").exists()


@pytest.mark.parametrize("how", [("--rescan", 3600), ("--no-events", "--rescan", 0.1, "--out", "out")])
def test_deleted_posters_come_back_and_a_successor_takes_the_plain_name(folder, tmp_path, monkeypatch, how):
    monkeypatch.chdir(tmp_path)
    place = tmp_path / "out" if "--out" in how else folder
    upload(folder / "Film.mp4", 1)
    with Watcher(folder, *how) as watcher:
        watcher.wait("done")
        (place / "Film-poster.jpg").unlink()
        watcher.wait("done", count=2)
        upload(folder / "Film.mp4", 2)
        upload(folder / "Film.mkv", 3)
        watcher.wait("done", count=4)
        assert [shown(place / f"{stem}-poster.jpg") for stem in ("Film", "Film.mkv")] == [2, 3]
        (folder / "Film.mp4").unlink()
        watcher.wait("done", "Film.mkv", 2)
    assert {path.name: shown(path) for path in place.glob("*.jpg")} == {"Film-poster.jpg": 3}
    (place / "Film-poster.jpg").unlink()
    assert (run("watch", folder, *ONCE, *how).returncode, shown(place / "Film-poster.jpg")) == (0, 3)


def test_what_is_skipped_by_events_and_by_scans(folder, tmp_path):
    video = upload(tmp_path / "outside/a.mp4")
    skipped = ["a.mp4.part", "a.mp4.crdownload", ".a.mp4.Xy12", "._a.mp4", "a.temp.mp4", "@eaDir/a.mp4", ".sync/a.mp4"]
    with Watcher(folder) as watcher:
        for name in skipped:
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(video, folder / name)
        for name, target in (("link.mp4", video), ("away", video.parent), ("loop", folder)):
            (folder / name).symlink_to(target)
        os.mkfifo(folder / "pipe.mp4")
        upload(video.with_name("b.mp4"))
        run("preview", video, "--no-faces", "-o", folder / "a-preview.mp4")
        upload(folder / "real.mp4")
        watcher.wait("done")
    assert run("watch", folder, *ONCE).returncode == 0
    assert (list(status(folder)), names(video.parent)) == (["real.mp4"], ["a.mp4", "b.mp4"])


def test_a_share_that_drops_out_costs_nothing(folder, tmp_path):
    upload(folder / "a.mp4")
    with Watcher(folder, "--rescan", 0.1, "--out", tmp_path / "out") as watcher:
        watcher.wait("done")
        folder.rename(tmp_path / "away")
        watcher.wait("warning")
        folder.mkdir()
        upload(tmp_path / "away/b.mp4")
        time.sleep(0.3)
        (tmp_path / "away").replace(folder)
        watcher.wait("done", "b.mp4")
        assert (len(watcher.events("done")), names(tmp_path / "out")) == (2, ["a-poster.jpg", "b-poster.jpg"])


def test_a_crash_or_hang_costs_one_file_until_retried(folder, tmp_path):
    for name in ("crash.mp4", "hang.mp4", "valid.mp4"):
        upload(folder / name)
    with WatcherProcess(folder, "--timeout", 0.7, "--jobs", 2, env=faulty(tmp_path, "crash", "hang")) as watcher:
        watcher.wait("failed", count=2)
        watcher.wait("done")
        found = status(folder)
        assert [row["status"] for row in found.values()] == ["failed", "failed", "done"]
        assert "signal 11" in found["crash.mp4"]["reason"] and "no progress" in found["hang.mp4"]["reason"]
        assert len(watcher.events("postponed", "crash.mp4")) == 2
        (tmp_path / "crash").unlink()
        (tmp_path / "hang").unlink()
        assert "try 2 again" in run("watch", folder, "--retry").stderr
        watcher.wait("done", count=3)


@pytest.mark.parametrize("killed", [True, False])
def test_stopping_in_mid_write_leaves_nothing_and_loses_nothing(folder, tmp_path, killed):
    upload(folder / "a.mp4", 7)
    (folder / ".bestframe-other-1.tmp").touch()  # in use by some other run
    with WatcherProcess(folder, env=faulty(tmp_path, "slow")) as watcher:
        wait_for(lambda: len(names(folder)) == 3)
        if killed:
            workers = psutil.Process(watcher.process.pid).children()
            watcher.process.kill()
            watcher.process.wait()
            wait_until_gone(workers)
    assert (len(names(folder)), status(folder)["a.mp4"]["status"]) == (2 + killed, "waiting")
    assert run("watch", folder, *ONCE).returncode == 0
    assert (names(folder), shown(folder / "a-poster.jpg")) == ([".bestframe-other-1.tmp", "a-poster.jpg", "a.mp4"], 7)


def test_a_full_disk_is_tried_again(folder, monkeypatch):
    monkeypatch.setattr(os, "fsync", fsync := Mock(side_effect=OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))))
    upload(folder / "a.mp4")
    with Watcher(folder) as watcher:
        assert ("No space" in watcher.wait("postponed")["reason"], names(folder)) == (True, ["a.mp4"])
        fsync.side_effect = None
        watcher.wait("done")


def test_long_names_modes_the_users_posters_and_a_second_watcher(folder, tmp_path):
    upload(folder / f"{'n' * 251}.mp4", 1)
    upload(folder / f"{'n' * 250}x.mp4", 2)
    upload(folder / "mine.mp4")
    upload(tmp_path / "a.mp4", 3).rename(folder / "latin1-\udce9.mp4")
    (folder / "mine-poster.jpg").write_text("a person's choice")
    with WatcherProcess(folder, umask=0o027) as watcher:
        assert watcher.wait("done", "mine.mp4")["kept"] == [str(folder / "mine-poster.jpg")]
        watcher.wait("done", count=4)
        for options in ((), ("--state", tmp_path / "other")):
            second = run("watch", folder, *ONCE, *options)
            assert (second.returncode, "already watching" in second.stderr) == (1, True)
    ours = [path for path in folder.glob("*.jpg") if path.name != "mine-poster.jpg"]
    assert sorted((shown(path), path.stat().st_mode & 0o777) for path in ours) == [(n, 0o640) for n in (1, 2, 3)]
    assert (folder / "mine-poster.jpg").read_text() == "a person's choice"


def test_exec_gets_names_as_text_and_is_retried_across_runs(folder, tmp_path):
    video = upload(folder / f"-{ODD_NAME} {{poster}}.mp4")
    (script := tmp_path / "publish.py").write_text(
        f"import os, sys\nopen({str(tmp_path / 'calls')!r}, 'a').write(ascii(sys.argv[1:]) + '\\n')\n"
        f"os.chmod(sys.argv[1], 0o644)\nsys.exit(not os.path.exists({str(tmp_path / 'up')!r}))"
    )
    command = ("--exec", f"{sys.executable} '{script}' {{video}} --poster={{poster}}")
    with Watcher(folder, *command) as watcher:
        assert "status 1" in watcher.wait("postponed")["reason"]
    (tmp_path / "up").touch()
    for _ in range(3):  # its chmod changes the file, but that is not announced again
        assert run("watch", folder, *ONCE, *command).returncode == 0
        calls = (tmp_path / "calls").read_text().splitlines()
        assert set(calls) == {ascii([str(video), f"--poster={video.with_name(video.stem)}-poster.jpg"])}
        (tmp_path / "up").unlink(missing_ok=True)


@pytest.mark.parametrize(
    "command", ["sh -c 'echo {video}'", "echo {title}", "no-such-program", "echo {video} | cat", "'"]
)
def test_an_unsafe_or_wrong_command_is_refused(folder, command):
    assert run("watch", folder, "--once", "--exec", command).returncode == 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_options_from_a_file(folder, tmp_path, encoding):
    upload(folder / "a.mp4")
    text = 'folder = "in"\r\nout = "caf\u00e9"\rcrop = ["1:1", "9:16"]\nsettle = 0\nno_faces = true\n'
    text += 'format = "png"\njobs = 1\n'
    (config := tmp_path / "watch.toml").write_text(text, encoding)
    assert run("watch", "--config", config, "--once", "--format", "webp").returncode == 0
    assert names(tmp_path / "caf\u00e9") == ["a-poster-1x1.webp", "a-poster-9x16.webp"]


@pytest.mark.parametrize(
    ("line", "said"), [("setle = 2", "'setle'. Did you mean settle"), ("once = 'no'", "true or false")]
)
def test_a_wrong_key_is_named(folder, tmp_path, line, said):
    (config := tmp_path / "watch.toml").write_text(line)
    done = run("watch", folder, "--config", config)
    assert (done.returncode, said in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("\u8ddf\u6577\u8e48\u75be" * 9, "utf-8"), *(("caf\u00e9", name) for name in ("cp1252", "utf-8-sig", "utf-16"))],
)
def test_text_is_read_as_it_was_typed(text, encoding):
    assert text_of(f'out = "{text}"\n'.encode(encoding)) == f'out = "{text}"\n'


def released_state(name, folder, place):
    """State that a release wrote for /tmp/uploads, made to describe `folder`: no file's change time can be copied."""
    for video in ("done.mp4", "caf\u00e9.mp4", "broken.mp4"):
        upload(folder / video)
    path = shutil.copy(RELEASED / f"{name}.sqlite", state_path(folder, place))
    with closing(sqlite3.connect(path)) as database, database:
        for video in folder.glob("*.mp4"):
            change = "UPDATE videos SET version = ?, result = replace(result, '/tmp/uploads', ?) WHERE path = ?"
            database.execute(change, (file_version(video), str(folder), os.fsencode(video.name)))
            for ending in ("poster.jpg", "markers.csv"):
                (folder / f"{video.stem}-{ending}").touch()
    return path


def test_state_of_version_1_opens_and_a_newer_one_is_left_alone(folder, tmp_path):
    path = released_state("default", folder, tmp_path)
    done = run("watch", folder, *ONCE, "--state", tmp_path)
    assert [event["event"] for event in answers(done)] == ["watching", "stopped"]
    sqlite3.connect(path).execute("PRAGMA user_version = 4")
    assert "newer bestframe" in run("watch", folder, *ONCE, "--state", tmp_path).stderr
    assert sqlite3.connect(path).execute("PRAGMA user_version").fetchone() == (4,)


@pytest.mark.parametrize("name", ["options", "options-0.3.0"])
def test_released_state_keeps_its_options_failures_and_due_commands(folder, tmp_path, name):
    released_state(name, folder, tmp_path)
    assert run("watch", folder, "--status", "--state", tmp_path).stdout.splitlines() == [
        "failed  broken.mp4: The file is not a video, or its start is damaged.",
        "waiting caf\u00e9.mp4: --exec: test ended with status 1.",
        "done    done.mp4",
    ]
    options = ["--crop", "1:1", "--width", 64, "--quality", 80, "--range", "0.1-", "--markers", "csv"]
    options += ["--taste", RELEASED / "taste.json", "--state", tmp_path, "--exec", "true"]
    events = answers(run("watch", folder, *ONCE, *options))[1:-1]
    assert [(event["event"], event["video"]) for event in events] == [("executed", str(folder / "caf\u00e9.mp4"))]


def test_state_is_kept_off_network_shares(folder, monkeypatch):
    mounts = [
        SimpleNamespace(mountpoint=point, fstype=kind, opts="") for point, kind in (("/", "ext4"), ("/n", "nfs4"))
    ]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    assert state_path(folder, folder).parent == folder
    with pytest.raises(SetupError, match="network share"):
        state_path(folder, folder.parents[-1] / "n/state")


def test_the_documented_unit_is_valid(tmp_path):
    require(shutil.which("systemd-analyze"), "needs systemd")
    [unit] = re.findall(r"```ini\n(.*?)```", (ROOT / "docs/watch.md").read_text(), re.S)
    (path := tmp_path / "bestframe.service").write_text(unit.replace("/opt/bestframe/bin/bestframe", sys.executable))
    done = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
    assert (done.returncode, "bestframe.service" in done.stderr) == (0, False)
