"""The OBS script, in the real OBS Studio and under a mock of its API."""

import csv
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from bestframe_plugin.hosts.obs import process_recording
from bestframe_plugin.jobs.declarations import MarkerJob
from tests.hosts import obs
from tests.support import ODD_NAME, ffmpeg, require, run, wait_for

# Loads the script with every OBS call answered by a harmless default. A frame lasts one tick of the clock `now`.
MOCK = """
local script, replay, system = ...
local listener, hotkey
local now, written = 0, 0
obslua = setmetatable({
    obs_frontend_add_event_callback = function(callback) listener = callback end,
    obs_hotkey_register_frontend = function(_, _, callback) hotkey = callback end,
    obs_frontend_get_last_replay = function() return replay end,
    obs_frontend_get_recording_output = function() return {} end,
    obs_output_get_total_frames = function() return written end,
    os_gettime_ns = function() return now end,
    obs_get_frame_interval_ns = function() return 1 end,
    obs_data_get_bool = function(_, name) return name ~= "candid" end,
    obs_data_get_string = function(_, name) return ({format = "csv", path = replay})[name] or "" end,
    obs_data_get_int = function() return 0 end,
}, {__index = function(_, name) return name:match("^OBS_FRONTEND_EVENT_(.*)") or function() end end})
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
    return mocked(script, 'listener("REPLAY_BUFFER_SAVED")', *arguments)


def mocked(script, steps, *arguments):
    command = ["luajit", "-", script, *arguments]
    return subprocess.run(command, input=MOCK + steps, text=True, capture_output=True, check=True).stdout


@pytest.fixture
def has_obs():
    require(all(map(shutil.which, ("obs", "Xvfb", "unshare"))), "needs OBS Studio and Xvfb")


def test_real_obs_gets_files_for_each_part_and_replay(has_obs, script, clip, tmp_path):
    # OBS 29 starts its own muxer through a shell, so it cannot record to a path with `"` or `$NAME`.
    (folder := tmp_path / "it's $ 5 \u201ctakes\u201d caf\u00e9 \u65e5\u672c").mkdir()
    steps = "record buffer . . . . split . . . . . . . press . . . . stop . . . replay . . . . . unbuffer . . ."
    quick = {"keyint_sec": 1}  # by default a split waits up to 8 s for a keyframe; tests/hosts_real does wait
    calls = obs.record(tmp_path / "home", folder, clip, script, steps, remux=True, encoder=quick, format="xmeml")
    log = finished(script, 3)
    first, second, replay = sorted(folder.glob("*.mkv"))
    assert replay.name.startswith("Replay") and second.with_suffix(".mp4").exists()
    assert sum(" wrote " in line for line in log) == 3
    for video in (first, second, replay):
        assert Image.open(folder / f"{video.stem}-poster.jpg").size == (320, 180)
        markers = ElementTree.parse(folder / f"{video.stem}-markers.xml")
        assert ("Moment 1" in [name.text for name in markers.findall(".//marker/name")]) == (video == second)
        assert markers.findtext(".//pathurl").endswith(".mp4")
    assert [path.name for path in folder.glob("*moment*")] == [f"{second.stem}-moment-1.jpg"]
    assert obs.press_errors(second, calls[second]) == [pytest.approx(0, abs=obs.TOLERANCE)]


def test_real_obs_that_quits_while_recording(has_obs, script, clip, tmp_path):
    (folder := tmp_path / "takes").mkdir()
    elsewhere = tmp_path / 'my "posters" it\'s $HOME $(id) `id` caf\u00e9'
    steps = "record . pause . resume press . . . . . ."
    calls = obs.record(tmp_path / "home", folder, clip, script, steps, folder=str(elsewhere))
    finished(script, 1)
    [video] = folder.iterdir()
    endings = sorted(path.name.removeprefix(video.stem) for path in elsewhere.iterdir())
    assert endings == ["-markers.edl", "-moment-1.jpg", "-poster.jpg"]
    assert obs.press_errors(video, calls[video]) == [pytest.approx(0, abs=obs.TOLERANCE)]


def test_obs_30_2_is_asked_for_a_chapter_at_each_press(has_luajit, script):
    steps = """
        obslua.obs_frontend_recording_add_chapter = function(name) print(name) return true end
        hotkey(true)
        listener("RECORDING_STARTED")
        hotkey(true) hotkey(false) hotkey(true)
    """
    assert mocked(script, steps, "a.mp4").splitlines() == ["Key press 1", "Key press 2"]


@pytest.mark.parametrize(("shares_encoder", "presses"), [("false", ["90", "10"]), ("true", ["60", "80"])])
def test_a_press_goes_to_the_part_that_shows_it(has_luajit, script, shares_encoder, presses):
    """The encoder lags 40 frames, so the second press comes before OBS reports the split at frame 100."""
    steps = f"""
        local split
        os.execute = function(line) print(line) return 0 end
        obslua.signal_handler_connect = function(_, _, callback) split = callback end
        obslua.calldata_string = function() return "b.mkv" end
        obslua.obs_frontend_streaming_active = function() return {shares_encoder} end
        listener("RECORDING_STARTED")
        now = 20 listener("RECORDING_PAUSED")
        now = 1020 listener("RECORDING_UNPAUSED")
        now = 1090 hotkey(true)
        now = 1110 hotkey(true)
        now, written = 1140, 100 split()
        now = 1230 listener("RECORDING_STOPPING")
        now, written = 1270, 200 listener("RECORDING_STOPPED")
    """
    first, second = (re.findall(r"--press=(\d+)", line) for line in mocked(script, steps, "a.mkv").splitlines())
    assert (first + second, len(second)) == (presses, shares_encoder == "false")


@pytest.mark.parametrize(("copy", "named"), [("whole", "clip.mp4"), ("broken", "clip.mkv"), ("old", "clip.mkv")])
def test_outputs_name_the_remuxed_copy_if_it_is_one(has_ffmpeg, short_clip, monkeypatch, copy, named):
    monkeypatch.setattr("bestframe_plugin.hosts.obs._SETTLE_SECONDS", 0)
    video = ffmpeg("-i", short_clip, "-c copy", short_clip.with_suffix(".mkv"))
    if copy == "broken":
        short_clip.write_bytes(short_clip.read_bytes()[:48])
    os.utime(short_clip, (0, 0) if copy == "old" else None)
    marking = MarkerJob(format="csv", faces=False, moment_frames=(-1000,))
    [table], _ = process_recording(video, marking, False, video.with_suffix(".lock"))
    rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))
    assert (table.name, {row["video"] for row in rows}) == ("clip-markers.csv", {named})
    assert [int(row["frame"]) <= 4 for row in rows if row["name"] == "Moment 1"] == [True]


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
