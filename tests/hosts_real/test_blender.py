"""The add-on in the real Blender: the system's, and the `bpy` module of the Python in NEWEST_BLENDER."""

import json
import os
import shutil
import subprocess
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support import ffmpeg, require, rgb_frames, run

DRIVER = Path(__file__).with_name("blender_driver.py")


@pytest.fixture
def blender(flashes, tmp_path):
    """Runs a command in a folder of clips that are colour bars but for three frames."""
    require(shutil.which("blender"), "needs Blender")
    for name, rate in {"24": 24, "30": 30, "15": 15, "29.97": Fraction(30000, 1001)}.items():
        at = (20, 61, 100) if rate <= 24 else (21, 61, 101)  # which a scene at 24 does not skip
        flashes(tmp_path / f"{name}.mp4", at, rate=rate)
    flashes(tmp_path / "skipping.mp4", (22, 64), rate=30)
    flashes(tmp_path / "bars.mp4", (), 30)
    gaps = "-vf select=not(between(n\\,30\\,40)) -fps_mode passthrough -crf 17"
    ffmpeg("-i", tmp_path / "24.mp4", gaps, tmp_path / "varying.mp4")
    assert run("install", "blender", "-n", 3, "--folder", tmp_path / "scripts/addons").returncode == 0
    env = {"PATH": "/usr/bin:/bin", "HOME": tmp_path, "BLENDER_USER_SCRIPTS": tmp_path / "scripts"}

    def start(*command):
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=400)
        assert (tmp_path / "seen.json").exists(), done.stdout + done.stderr
        return json.loads((tmp_path / "seen.json").read_text()), done.stdout + done.stderr

    return start


@pytest.mark.parametrize("version", ["system", "newest"])
def test_markers_are_on_the_frames_that_blender_shows(blender, tmp_path, version):
    require(version == "system" or os.environ.get("NEWEST_BLENDER"), "set NEWEST_BLENDER to a Python that has bpy")
    command = ["blender", "-b", "-noaudio", "-P"] if version == "system" else [os.environ["NEWEST_BLENDER"]]
    pictures = np.array(rgb_frames(tmp_path / "24.mp4"), float)[[20, 61, 100]]
    seen, log = blender(*command, DRIVER)
    first = seen["first"]
    assert seen["second"] == first

    def picture_at(frame):
        rendered = np.asarray(Image.open(tmp_path / f"frame-{frame}.png").convert("RGB"))
        errors = np.abs(pictures - rendered).mean((1, 2, 3))
        return int(errors.argmin()) if errors.min() < 15 else None

    by_strip = {}
    for frame, _ in first:
        by_strip.setdefault(frame // 200 * 200, []).append(picture_at(frame))
    assert by_strip.pop(2400) in ([0], [1])  # a scene at 24 shows only one, and which depends on the version
    assert by_strip == {
        0: [1, 2],  # trimmed
        200: [None, 0, 1, 2],  # moved, under a marker of the user's
        **{start: [0, 1, 2] for start in (400, 600, 800, 1800, 2000)},  # other rates
        1000: [2, 1, 0],  # reversed
        1200: [0, 2],  # under a whole picture, and then an inset
        2200: [0, 1],  # in a meta strip that is trimmed
    }
    assert "strobed: It is retimed" in log

    def within(markers, start):
        return [marker for marker in markers if start <= marker[0] < start + 200]

    moved = within(seen["selected"], 200)
    assert moved[:2] == [[205, "Best frame 1"], [220, "Mine"]] and [frame for frame, _ in moved[2:]] == [230, 271, 310]
    assert [m for m in seen["selected"] if m not in moved] == [m for m in first if m not in within(first, 200)]
    assert seen["offline and deleted"] == [marker for marker in seen["selected"] if marker not in within(first, 1000)]
    assert "slower: " in log


def test_the_interface_goes_on_during_the_analysis(blender):
    require(shutil.which("xvfb-run"), "needs Xvfb")
    seen, _ = blender("xvfb-run", "-a", "blender", "-noaudio", "-P", DRIVER, "--", "interactive")
    assert (seen["returned"], seen["at once"], seen["ticks"] > 2) == (["RUNNING_MODAL"], [], True)
    assert [frame for frame, _ in seen["at last"]] == [520, 561, 600]
