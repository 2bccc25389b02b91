"""The measure of motion: the camera's apart from the subject's, upright, and the same however it is read."""

from itertools import pairwise

import cv2
import numpy as np
import pytest

from bestframe_plugin.features.motion import MOTION, POINTS, SIDE, motion_between, motion_extractor
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.ranking.subject_motion import SubjectMotion
from bestframe_plugin.search.engine import load_engine
from tests.support import ffmpeg, write_video

PAN, RISE = 4, 3  # pixels a frame, at the size that is measured


@pytest.fixture(scope="module")
def rising(bunny, talker):
    """A patch rises against the world while the camera pans right."""
    frames = []
    for number in range(12):
        frame = bunny[0][90:270, PAN * number : PAN * number + SIDE].copy()
        top, left = 100 - RISE * number, 200 - PAN * number
        frame[top : top + 40, left : left + 30] = talker[0][100:260:4, 200:320:4]
        frames.append(frame)
    return frames


def read(path, frames, lookback=1):
    with FeatureStore(path, load_engine("cpu", faces=False).backend, use_cache=False) as store:
        return store.read(np.array(frames), [motion_extractor(30 * lookback)])["motion"]


def subject_shift(motion):
    return np.median(motion["point_shift"].astype(float), (0, 1))


def test_the_subjects_motion_is_told_from_the_cameras(rising):
    motion = motion_between(rising[3][..., 1].copy(), rising[4][..., 1].copy())
    assert motion["camera_shift"][0] == pytest.approx((-PAN, 0), abs=0.2)
    assert subject_shift(motion) == pytest.approx((0, -RISE), abs=0.4)
    assert np.median(motion["point_place"][0].astype(float), 0) == pytest.approx((199, 108), abs=15)


def test_flat_pictures_and_a_change_of_size_show_no_motion():
    flat = np.full((180, SIDE), 90, np.uint8)
    assert not motion_between(flat, flat)["moving"].any()
    assert not motion_between(flat[:100], flat)["moving"].any()


@pytest.mark.parametrize("coding", ["", "-pix_fmt yuv420p10le", "-vf scale=1280:720"])
def test_it_is_the_same_at_any_size_and_depth(has_ffmpeg, rising, tmp_path, coding):
    path = ffmpeg("-i", write_video(tmp_path / "a.mp4", rising), f"{coding} -crf 12", tmp_path / "b.mp4")
    assert subject_shift(read(path, range(2, 10))) == pytest.approx((0, -RISE), abs=0.4)


def test_up_is_up_in_a_video_that_is_stored_on_its_side(has_ffmpeg, rising, tmp_path):
    sideways = write_video(tmp_path / "a.mp4", [np.ascontiguousarray(np.rot90(frame, -1)) for frame in rising])
    path = ffmpeg("-i", sideways, "-c copy -metadata:s:v rotate=90", tmp_path / "b.mp4")
    assert subject_shift(read(path, range(2, 10))) == pytest.approx((0, -RISE), abs=0.4)


def test_a_frame_measures_the_same_alone_and_a_fast_video_skips_frames(rising, tmp_path):
    path = write_video(tmp_path / "a.mp4", rising)
    assert read(path, [7]).tobytes() == read(path, range(1, 12))[[6]].tobytes()
    assert subject_shift(read(path, [4, 6, 8], lookback=2)) == pytest.approx((0, -2 * RISE), abs=0.6)


def test_a_frame_that_is_shown_twice_is_no_pause(rising):
    greys = [frame[..., 1].copy() for frame in rising for _ in range(2)]
    motion = np.concatenate([motion_between(before, after) for before, after in pairwise(greys)])
    seconds = np.arange(1, len(greys)) / 30
    inputs = SubjectMotion.of(motion, seconds, np.full(len(seconds), 1 / 30), seconds[4:-4], 0 * seconds[4:-4])
    upward = -np.median(inputs.velocity[..., 1], 1)
    assert upward.min() > 0.6 * upward.max() > 0


def test_a_small_subject_is_followed_closely_and_in_the_same_units(bunny, talker):
    ground = cv2.resize(bunny[0][..., 1], (2 * SIDE, 360))
    pair = ground.copy(), ground.copy()
    for grey, top in zip(pair, (200, 196), strict=True):
        grey[top : top + 24, 400:412] = talker[0][100:268:7, 200:320:10, 1]
    [fine] = motion_between(*pair)
    [coarse] = motion_between(*(cv2.resize(grey, (SIDE, 180), interpolation=cv2.INTER_AREA) for grey in pair))
    assert np.median(fine["point_shift"], 0) == pytest.approx((0, -2), abs=0.4)
    assert np.median(fine["point_place"], 0) == pytest.approx((203, 105), abs=4)
    assert len(np.unique(fine["point_place"], axis=0)) > 1.5 * len(np.unique(coarse["point_place"], axis=0))


def test_of_two_players_the_subject_is_the_one_who_moves_more():
    motion, random = np.zeros(40, MOTION), np.random.default_rng(0)
    motion["moving"] = motion["change"] = 1
    motion["point_place"] = random.normal(0, 6, (40, POINTS, 2)) + ([(60, 120)] * 36 + [(250, 50)] * 28)
    seconds = np.arange(40) / 30
    weight = SubjectMotion.of(motion, seconds, np.full(40, 1 / 30), seconds, np.zeros(40)).weight
    assert weight[:, :36].mean() > 0.7
    assert weight[:, 36:].max() < 0.01
