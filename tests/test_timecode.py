"""Timecode, frame rates, and times as people type them."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bestframe_plugin import OptionError, VideoInfo, times
from bestframe_plugin.timecode import Timecode, real_rate
from bestframe_plugin.video.containers.timing import find_rate

NTSC = Fraction(30000, 1001)
KINDS = [(Fraction(24000, 1001), False), (Fraction(25), False), (NTSC, False), (NTSC, True), (2 * NTSC, True)]


def video(start="01:00:00;00", count=3000):
    return VideoInfo(
        Path("v.mov"),
        16,
        9,
        np.arange(count) * 1001,
        Fraction(1, 30000),
        False,
        Timecode.starting_at(start, NTSC),
        True,
    )


@pytest.mark.parametrize(
    ("rate", "frames", "label"),
    [
        (NTSC, 1799, "00:00:59;29"),
        (NTSC, 1800, "00:01:00;02"),
        (NTSC, 17981, "00:09:59;29"),
        (NTSC, 17982, "00:10:00;00"),
        (NTSC, 107892, "01:00:00;00"),
        (NTSC, 24 * 107892, "00:00:00;00"),
        (2 * NTSC, 3600, "00:01:00;04"),
    ],
)
def test_known_drop_frame_labels(rate, frames, label):
    assert Timecode(rate, drop_frame=True).label(frames) == label


@given(st.sampled_from(KINDS), st.integers(0, 2_000_000), st.integers(0, 2_000_000))
def test_labels_lead_back_to_their_frames(kind, start, frames):
    timecode = Timecode(*kind, start)
    assert timecode.frames_to(timecode.label(frames)) == frames


@pytest.mark.parametrize(
    ("rate", "timeline", "source"),
    [
        (29, NTSC, NTSC),
        ("29.5", NTSC, NTSC),
        (31, 30, 30),
        (59, 2 * NTSC, 2 * NTSC),
        (15, 30, 15),
        (240, 120, 240),
        ("12.5", 25, 25),
    ],
)
def test_odd_rates_conform_to_real_ones(rate, timeline, source):
    own = Timecode.starting_at("10:00:07:00", Fraction(rate))
    assert (real_rate(own.rate), own.conformed().rate, own.conformed().label(0)) == (timeline, source, "10:00:07:00")


@pytest.mark.parametrize("label", ["00:01:00;01", "00:00:00;30", "00:60:00;00"])
def test_labels_that_no_frame_has_are_refused(label):
    with pytest.raises(OptionError, match=label):
        Timecode(NTSC, drop_frame=True).count(label)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), (" 1.5s ", 1.5), (".25", 0.25), ("1:30", 90), ("90:00", 5400), ("1:02:03.5", 3723.5)],
)
def test_times_as_typed(text, seconds):
    assert times.parse_time(text) == seconds


@pytest.mark.parametrize("time", ["", "abc", "1,5", "1:75", "-3", "1e9", "nan", float("nan"), float("inf"), -1])
def test_other_times_are_refused(time):
    with pytest.raises(OptionError, match="not a time"):
        times.parse_time(time)


@pytest.mark.parametrize(
    ("ranges", "first", "last", "count"),
    [
        (["1-2"], 30, 59, 30),
        (["1 \N{EN DASH} 2"], 30, 59, 30),
        (["-1", "0.5-1.5"], 0, 44, 45),
        (["1:39-"], 2968, 2999, 32),
        (["01:00:59;29-01:01:00;03"], 1799, 1800, 2),
        (["00:59:00;02-01:00:00;02"], 0, 1, 2),
    ],
)
def test_ranges_are_half_open(ranges, first, last, count):
    frames = times.frames_in(ranges, video())
    assert (frames[0], frames[-1], len(frames)) == (first, last, count)


@given(st.integers(0, 2999))
def test_a_printed_time_or_timecode_names_its_frame_again(frame):
    info = video(start="23:59:30;00")
    assert times.frame_at(f"{float(info.time_of(frame)):.6f}", info) == frame
    assert times.frame_at(info.timecode_of(frame), info) == frame


def test_a_timecode_before_the_start_names_the_videos_own():
    with pytest.raises(OptionError, match="timecode 01:00:00;00 to"):
        times.frame_at("00:00:05:00", video())


@pytest.mark.parametrize("rate", [Fraction(24000, 1001), Fraction(24), NTSC, Fraction(30), 2 * NTSC, Fraction(7, 2)])
def test_a_rate_is_found_through_millisecond_timestamps_and_a_wrong_header(rate):
    ticks = np.rint(np.arange(500) * 1000 / float(rate)).astype(int)
    assert find_rate(ticks, Fraction(1, 1000), [Fraction(1000), Fraction(25)]) == (rate, False)
