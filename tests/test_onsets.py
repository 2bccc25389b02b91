"""A sudden sound is found at the frame where a viewer hears it, in any container, and damage only silences it."""

import numpy as np
import pytest

from bestframe_plugin.features.onsets import STEPS_PER_SECOND, onsets_at
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.search.engine import load_engine
from tests.support import ffmpeg

CLICK_STEPS = [45, 120, 195, 270]  # the second lies where two parts meet
PICTURE = "-f lavfi -i testsrc2=size=64x36:rate=25:duration=10"
CLICKS = "-f lavfi -i aevalsrc='(random(0)-0.5)*(0.01+exp(-90*mod(t+1,2.5))*gt(t,1))':s=48000:d=10"
STEPS = np.arange(-10, 11 * STEPS_PER_SECOND)


def onsets_of(path, steps=STEPS):
    with FeatureStore(path, load_engine("cpu", faces=False).backend, use_cache=False) as store:
        return onsets_at(store, steps)


def heard(path):
    """The steps of the loudest onsets, after the sound's own start."""
    onsets = onsets_of(path) * (STEPS > 20)
    is_top = (onsets > 1) & (onsets >= np.roll(onsets, 1)) & (onsets > np.roll(onsets, -1))
    return STEPS[is_top].tolist()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", "-g 25"),
        ("a.mkv", ""),
        ("a.ts", "-c:v libx264 -c:a ac3 -ac 6"),
        ("a.avi", ""),
        ("a.mpg", ""),
        ("a.mov", "-c:a pcm_s24le -ac 2 -output_ts_offset 100"),
    ],
)
def test_a_click_is_heard_at_its_time(tmp_path, name, options):
    assert heard(ffmpeg(PICTURE, CLICKS, options, tmp_path / name)) == pytest.approx(CLICK_STEPS, abs=1)


def test_sound_that_starts_late_keeps_its_place(tmp_path):
    path = ffmpeg(PICTURE, "-itsoffset 0.5", CLICKS, "-c:a flac", tmp_path / "a.mkv")
    assert heard(path) == pytest.approx(np.add(CLICK_STEPS, 15), abs=1)


def test_a_step_has_the_same_onset_in_any_request(tmp_path):
    path = ffmpeg(PICTURE, CLICKS, "-g 25", tmp_path / "a.mp4")
    assert onsets_of(path, STEPS[260:]).tolist() == onsets_of(path)[260:].tolist()


def test_no_sound_and_sound_that_cannot_be_matched_give_no_onsets(tmp_path):
    assert not onsets_of(ffmpeg(PICTURE, tmp_path / "a.mp4")).any()
    piece = ffmpeg(PICTURE, CLICKS, "-c:v libx264", tmp_path / "a.ts").read_bytes()
    (tmp_path / "joined.ts").write_bytes(piece + piece)  # its clock starts again
    assert not onsets_of(tmp_path / "joined.ts").any()


def test_damage_loses_only_the_sound_around_it(tmp_path):
    path = ffmpeg(PICTURE, CLICKS, "-g 25", tmp_path / "a.mp4")
    damaged = ffmpeg("-i", path, "-c copy -bsf:a noise=amount='between(n,10,60)'", tmp_path / "b.mp4")
    assert heard(damaged)[-2:] == pytest.approx(CLICK_STEPS[-2:], abs=1)
