"""The bundle for a machine without a network, the time limits of its steps, and what the GPU is compared with."""

import os
import time

import click
import numpy as np
import pytest
from PIL import Image

from development.benchmarks import offline, thumbnail
from tests.support import write_video


def test_parts_are_joined_and_a_wrong_or_missing_one_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(offline, "BUNDLE", tmp_path / "bundle")
    data = bytes(range(250))
    offline._write_parts(data, 1e-4)
    assert offline._read_parts() == data
    (offline.BUNDLE / "part-1").write_bytes(data[:100])
    with pytest.raises(SystemExit, match="part-1 is damaged"):
        offline._read_parts()
    (offline.BUNDLE / "part-2").unlink()
    with pytest.raises(SystemExit, match="part-2 is missing"):
        offline._read_parts()


@pytest.mark.parametrize(
    ("code", "seconds_left", "outcome"),
    [("pass", 60, "ok"), ("exit(3)", 60, "FAILED with status 3"), ("import time; time.sleep(600)", 0, "STOPPED")],
)
def test_a_step_ends_by_the_deadline_and_tells_how(tmp_path, capsys, code, seconds_left, outcome):
    step = offline.Step("one", ["-c", code], 600)
    assert offline._run_step(step, tmp_path, dict(os.environ), time.monotonic() + seconds_left) == (outcome == "ok")
    assert capsys.readouterr().out.startswith(f"one: {outcome}")


def test_the_peer_saves_the_most_typical_frame_and_sees_them_all(tmp_path, monkeypatch):
    levels = [20, 230, 120, 120, 120, 60, 60]
    video = write_video(tmp_path / "a.mp4", [np.full((64, 64, 3), level, np.uint8) for level in levels])
    monkeypatch.setattr(thumbnail, "_BATCH", 5)
    thumbnail.save_thumbnail(video, tmp_path)
    assert np.mean(Image.open(tmp_path / "a.mp4.jpg")) == pytest.approx(120, abs=3)
    assert len(list(thumbnail.thumbnails(video))) == 2


def test_a_pick_that_differs_or_fails_counts_against_the_gpu(has_torch, monkeypatch, capsys):
    from development.benchmarks import gpu

    picks = iter([{"a": 1, "b": 2, "c": 3, "d": 4}, {"a": 1, "b": 5, "d": 4}])
    monkeypatch.setattr(gpu, "pick_folder", lambda *_: gpu.Picked(1, next(picks)))
    with pytest.raises(click.ClickException, match="only 3 of 4"):
        gpu.measure_picks(list("abcd"), "cuda")
    assert capsys.readouterr().out.splitlines() == [
        "  b: 5 in place of 2",
        "  c: no frame in place of 3",
        "The first pick is the CPU's for 2 of 4 clips: 50.0% (target 95%)",
    ]
