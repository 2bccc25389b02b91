"""What `--enhance` does to pixels: merging neighbours, levels and sharpening."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from bestframe_plugin.compose import still
from bestframe_plugin.compose.merging import merge
from bestframe_plugin.compose.tone import sharpened, with_levels
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.results import Box


@pytest.fixture(scope="module")
def pan(bunny):
    """Nine frames that move by a pixel and a half each."""
    scene = cv2.resize(bunny[0], (384, 216), interpolation=cv2.INTER_AREA)
    return [cv2.warpAffine(scene, np.float32([[1, 0, -1.5 * n], [0, 1, -n]]), (320, 180)) for n in range(9)]


def noisy(frames, level=10):
    random = np.random.default_rng(0)
    return [(frame + random.normal(0, level, frame.shape)).clip(0, 255).astype(np.uint8) for frame in frames]


def merged(frames):
    return merge(frames[4], frames[3::-1], frames[5:])


def error(picture, truth):
    return np.sqrt(np.square(picture.astype(float) - truth).mean())


def test_noise_falls_by_over_5_db(pan):
    frames = noisy(pan)
    assert cv2.PSNR(merged(frames), pan[4]) > cv2.PSNR(frames[4], pan[4]) + 5


def test_a_clean_frame_is_all_but_unchanged(pan):
    assert cv2.PSNR(merged(pan), pan[4]) > 42
    assert np.array_equal(merged([pan[0]] * 9), pan[0])


def test_nothing_comes_from_beyond_a_cut(pan):
    frames, other = noisy(pan), noisy([np.ascontiguousarray(frame[::-1, ::-1]) for frame in pan])
    assert np.array_equal(merge(frames[4], frames[3::-1], other[5:]), merge(frames[4], frames[3::-1], []))
    assert np.array_equal(merge(frames[4], other[:4], other[5:]), frames[4])


def test_a_fast_ball_stays_whole_and_leaves_no_ghost(pan):
    truth = [cv2.circle(frame.copy(), (20 + 35 * n, 90), 7, (240, 240, 240), -1) for n, frame in enumerate(pan)]
    frames = noisy(truth)
    result = merged(frames)
    for n in range(9):
        spot = np.s_[83:97, 13 + 35 * n : 27 + 35 * n]
        assert error(result[spot], truth[4][spot]) < error(frames[4][spot], truth[4][spot]) + 1


def test_eyes_that_are_shut_in_every_neighbour_stay_open(pan):
    def with_eye(frame, is_open):
        frame = cv2.circle(frame.copy(), (160, 90), 30, (200, 160, 140), -1)
        return cv2.ellipse(frame, (160, 90), (8, 4 if is_open else 0), 0, 0, 360, (110, 90, 80), -1)

    truth = [with_eye(pan[0], n == 4) for n in range(9)]
    frames, eye = noisy(truth), np.s_[86:95, 152:169]
    assert error(merged(frames)[eye], truth[4][eye]) < error(frames[4][eye], truth[4][eye]) + 1


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (200, 5), (33, 47)])
def test_any_size_can_be_enhanced(shape):
    frames = noisy([np.full((*shape, 3), 100)] * 9)
    assert sharpened(with_levels(merged(frames)), 1).shape == (*shape, 3)


def test_a_dim_picture_is_lifted_and_keeps_its_hues(pan):
    dim = (pan[0] * 0.35).astype(np.uint8)
    lifted = with_levels(dim)
    assert 1.4 * dim.mean() < lifted.mean() < pan[0].mean()
    before, after = (cv2.cvtColor(own, cv2.COLOR_RGB2HSV)[..., 0].astype(int) for own in (dim, lifted))
    assert np.median(np.abs(before - after)) <= 1


def test_a_well_exposed_picture_keeps_its_levels():
    ramp = np.tile(np.arange(256, dtype=np.uint8)[None, :, None], (40, 1, 3))
    assert np.array_equal(with_levels(ramp), ramp)


def test_a_pale_picture_is_not_stretched_to_white():
    pale = np.tile(np.arange(130, 170, dtype=np.uint8)[None, :, None], (40, 1, 3))
    assert with_levels(pale).max() < 180


@pytest.mark.parametrize("damaged", [None, 2, 6])
def test_neighbours_may_come_in_any_order_and_end_at_damage(pan, damaged):
    pictures = noisy(pan)

    def frames(numbers, _width):
        for number in sorted(numbers, key=lambda number: number != 4):
            if number == damaged:
                raise DecodeError("damaged")
            yield number, pictures[number]

    video = SimpleNamespace(width=320, height=180, frame_count=9)
    expected = pictures[4] if damaged == 2 else merge(pictures[4], pictures[3::-1], pictures[5:damaged])
    assert np.array_equal(still.merged(frames, video, 4, Box(0, 0, 320, 180)), expected)


def test_sharpening_steepens_an_edge_and_leaves_grain():
    edge = cv2.blur(np.repeat(np.uint8([[[80] * 3, [180] * 3]]), 20, 1).repeat(8, 0), (3, 3))
    assert np.diff(sharpened(edge, 1)[0, 18:22:3, 0].astype(int)) > 104
    grain = np.random.default_rng(0).integers(100, 102, (20, 20, 3), np.uint8)
    assert np.array_equal(sharpened(grain, 1), grain)
