"""The OBS script, in the real OBS Studio and under a mock of its API."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from tests.hosts import obs
from tests.support import ODD_NAME, plain_decode, require, run, wait_for

# Loads the script with every OBS call answered by a harmless default, and saves one replay.
MOCK = """
local script, replay, system = ...
local listener
obslua = setmetatable({
    OBS_FRONTEND_EVENT_REPLAY_BUFFER_SAVED = 1,
    obs_frontend_add_event_callback = function(callback) listener = callback end,
    obs_frontend_get_last_replay = function() return replay end,
    obs_data_get_bool = function(_, name) return name ~= "candid" end,
    obs_data_get_string = function(_, name) return name == "format" and "csv" or "" end,
    obs_data_get_int = function() return 0 end,
}, {__index = function() return function() end end})
if system then
    local ffi = require("ffi")
    jit = {os = system}
    package.loaded.ffi = setmetatable({C = {
        MultiByteToWideChar = function(_, _, line) io.write(ffi.sizeof("bestframe_startup"), " ", line) end,
        CreateProcessW = function() return 1 end,
        CloseHandle = function() end,
    }}, {__index = ffi})
end
dofile(script)
script_load({})
listener(1)
"""


@pytest.fixture
def script(face_models, tmp_path):
    done = run("install", "obs", env={"BESTFRAME_DATA": tmp_path / "user's $data"})
    assert done.returncode == 0, done.stderr
    return Path(done.stdout.strip())


def finished(script, count):
    log = script.with_suffix(".log")

    def lines():
        found = log.read_text("utf-8").splitlines() if log.exists() else []
        return sum(": warning: " not in line for line in found) >= count and found

    return wait_for(lines, 200)


def save_replay(script, *arguments):
    command = ["luajit", "-", script, *arguments]
    return subprocess.run(command, input=MOCK, text=True, capture_output=True, check=True).stdout


@pytest.fixture
def has_obs():
    require(all(map(shutil.which, ("obs", "Xvfb", "unshare"))), "needs OBS Studio and Xvfb")


def test_real_obs_gets_files_for_each_part_and_replay(has_obs, script, clip, tmp_path):
    # OBS 29 starts its own muxer through a shell, so it cannot record to a path with `"` or `$NAME`.
    (folder := tmp_path / "it's $ 5 \u201ctakes\u201d caf\u00e9 \u65e5\u672c").mkdir()
    steps = "record buffer . . . . split . . . . . . . . . . press . . . . stop . . . replay . . . unbuffer . ."
    obs.record(tmp_path / "home", folder, clip, script, steps, remux=True)
    log = finished(script, 3)
    first, second, replay = sorted(folder.glob("*.mkv"))
    assert replay.name.startswith("Replay") and second.with_suffix(".mp4").exists()
    assert sum(" wrote " in line for line in log) == 3
    for video in (first, second, replay):
        assert Image.open(folder / f"{video.stem}-poster.jpg").size == (320, 180)
        edl = (folder / f"{video.stem}-markers.edl").read_text()
        assert ("|M:Moment 1" in edl) == (video == second)
        assert "|M:" in edl
    assert [path.name for path in folder.glob("*moment*")] == [f"{second.stem}-moment-1.jpg"]
    # The key was pressed 2.5 s before the end, and the frame lies from 2 s before it to 1 s after.
    lines = (folder / f"{second.stem}-markers.edl").read_text().splitlines()
    label = lines[next(row for row, line in enumerate(lines) if "Moment" in line) - 1].split()[4]
    before_end = sum(1 for _ in plain_decode(second)) / 30 - int(label[6:8]) - int(label[9:]) / 30
    assert 1 < before_end < 6


def test_real_obs_that_quits_while_recording(has_obs, script, clip, tmp_path):
    (folder := tmp_path / "takes").mkdir()
    elsewhere = tmp_path / 'my "posters" it\'s $HOME $(id) `id` caf\u00e9'
    obs.record(tmp_path / "home", folder, clip, script, "record . . . . . .", folder=str(elsewhere), format="xmeml")
    finished(script, 1)
    [video] = folder.iterdir()
    assert sorted(path.name.removeprefix(video.stem) for path in elsewhere.iterdir()) == ["-markers.xml", "-poster.jpg"]


def test_a_name_stays_text_in_the_shell(has_luajit, script, short_clip):
    video = short_clip.rename(short_clip.with_name(f"-{ODD_NAME} `touch x`; touch y.mp4"))
    save_replay(script, video)
    assert " wrote " in finished(script, 1)[-1]
    assert video.with_name(f"{video.stem}-poster.jpg").exists()


def test_an_unreadable_recording_is_logged(has_luajit, script, tmp_path):
    (video := tmp_path / "short.mkv").write_bytes(b"\x1a\x45\xdf\xa3" + bytes(700))
    save_replay(script, video)
    [line] = finished(script, 1)
    assert "short.mkv: failed: The file is not a video" in line


def test_a_missing_installation_is_logged(has_luajit, script, short_clip):
    text = script.read_text()
    script.write_text(text.replace('local COMMAND = {"', 'local COMMAND = {"/gone', 1))
    save_replay(script, short_clip)
    assert "/gone" in finished(script, 1)[0]


def test_the_job_waits_at_low_priority_without_obss_files(script, short_clip):
    """A pipe that it inherits must reach its end while the recording still grows."""
    whole, (reading, writing) = short_clip.read_bytes(), os.pipe()
    command = json.loads("[" + script.read_text().partition("COMMAND = {")[2].partition("}\n")[0] + "]")
    short_clip.write_bytes(whole[:1000])
    job = subprocess.Popen(
        [*command, f"--log={script.with_suffix('.log')}", "--poster", short_clip], pass_fds=[writing]
    )
    os.close(writing)
    assert os.read(reading, 1) == b""
    wait_for(lambda: os.getpriority(os.PRIO_PROCESS, job.pid) == 19)
    short_clip.write_bytes(whole)
    assert job.wait() == 0
    assert short_clip.with_name("clip-poster.jpg").exists()


@pytest.mark.parametrize("path", ['C:\\a "b" \\\\"c\\ d\\', "C:\\%PATH% & d^.mkv", "C:\\plain\\"])
def test_the_command_line_for_windows(has_luajit, script, path):
    size, line = save_replay(script, path, "Windows").split(" ", 1)
    assert line.endswith(subprocess.list2cmdline(["--", path]))
    assert size == "104"  # of STARTUPINFOW on 64-bit Windows
