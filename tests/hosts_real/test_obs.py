"""The hotkey in the real OBS Studio with default encoder settings, which have a keyframe only every 250 frames."""

import pytest

from tests import test_obs
from tests.hosts import obs

has_obs, script = test_obs.has_obs, test_obs.script


def wait(seconds):
    return " . " * 2 * seconds


@pytest.mark.parametrize(
    ("steps", "presses"),
    [
        (f"record . press . split pause {wait(2)} resume {wait(7)} press {wait(4)} press . stop {wait(4)}", 3),
        (f"buffer {wait(4)} record {wait(7)} press . pause . resume . press . stop {wait(4)} unbuffer {wait(4)}", 2),
        (f"buffer {wait(3)} press {wait(6)} unbuffer {wait(4)}", 1),
    ],
    ids=["paused and split", "sharing the buffer's encoder", "only the buffer"],
)
def test_a_press_is_on_the_frame_that_was_shown(has_obs, script, short_clip, tmp_path, steps, presses):
    (folder := tmp_path / "takes").mkdir()
    calls = obs.record(tmp_path / "home", folder, short_clip, script, steps)
    videos = sorted(folder.glob("*.mkv"))
    errors = [error for video in videos for error in obs.press_errors(video, calls[video])]
    print("Frames late:", errors)
    assert len(videos) == 1 + ("split" in steps)
    assert errors == [pytest.approx(0, abs=obs.TOLERANCE)] * presses
    test_obs.finished(script, len(videos))
    assert len(list(folder.glob("*-moment-1.jpg"))) == len(videos)
