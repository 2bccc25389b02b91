"""The bundle for a machine without a network, and the time limits of its steps."""

import os
import time

import pytest

from development.benchmarks import offline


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
