"""Picks and markers that cover a video, and lengths of time as people type them."""

from fractions import Fraction

import cv2
import numpy as np
import pytest

from bestframe_plugin import OptionError
from bestframe_plugin.times import parse_time
from tests.support import answers, run, write_video


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("1m", 60), ("1m30s", 90), ("2h", 7200), ("1H 5 min", 3900), ("1.5m", 90), ("250ms", Fraction(1, 4)), ("5S", 5)],
)
def test_units(text, seconds):
    assert parse_time(text) == seconds


@pytest.mark.parametrize("text", ["", "m", "30s1m", "1m30", "1d", "-1m"])
def test_what_is_no_time(text):
    with pytest.raises(OptionError):
        parse_time(text)


def test_each_stretch_gives_its_best_in_order_of_time(flashes, tmp_path):
    video = flashes(tmp_path / "v.mp4", at=(20, 30, 100))
    [answer] = answers(run("pick", video, "--every", "1s", "--json"))
    assert [(pick["rank"], pick["frame"]) for pick in answer["picks"]] == [(1, 20), (2, 30), (3, 100)]
    assert answer["picks"][2]["image"].endswith("v-poster-3.jpg")
    assert "2 of the 5 intervals" in answer["warnings"][0]
    [answer] = answers(run("markers", video, "--every", "0.05m", "--format", "premiere", "--json"))
    assert ([row["frame"] // 72 for row in answer["markers"]], answer["format"]) == ([0, 1], "xmeml")


def test_markers_cover_the_video_unless_a_gap_is_given(face_models, bunny, tmp_path):
    """The first quarter is the sharpest."""
    small = [frame[::2, ::2] for frame in bunny[:120:3]]
    video = write_video(tmp_path / "v.mp4", small[:10] + [cv2.GaussianBlur(f, (0, 0), 0.6) for f in small[10:]], 2)

    def times(*options):
        return [row["time"] for row in answers(run("markers", video, "--json", *options))[0]["markers"]]

    assert [time // 5 for time in times()] == [0, 1, 2, 3]
    assert np.diff(times("--min-gap", 8)).min() >= 8


@pytest.mark.parametrize("options", ["pick --every 0", "pick --every 5 -n 2", "markers --every 5 --per-shot"])
def test_wrong_usage(options):
    assert run(*options.split(), "clip.mp4").returncode == 2
