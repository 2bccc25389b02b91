"""Sizes of their own, boxes, focus, black bars, AVIF, and room for a title."""

import cv2
import numpy as np
import pytest
from PIL import Image

from bestframe_plugin import read_frames
from tests.support import answers, run, write_video


def picked(*arguments):
    done = run("pick", "--json", *arguments)
    assert done.returncode == 0, done.stderr
    return answers(done)[0]["picks"]


@pytest.fixture(scope="module")
def sides(face_models, talker, tmp_path_factory):
    """A face on the left of a plain wall, and then on its right."""
    wall, face = np.full((180, 200, 3), 150, np.uint8), [cv2.resize(f[:, 190:470], (120, 180)) for f in talker[:4]]
    frames = [np.hstack([one, wall]) for one in face] + [np.hstack([wall, one]) for one in face]
    return write_video(tmp_path_factory.mktemp("sides") / "v.mp4", frames, 4)


def test_each_shape_takes_its_size_and_the_box_is_what_the_still_shows(short_clip):
    wide, tall, square = picked(short_clip, "--crop", "128x72,108X192,1:1", "--width", 180, "--format", "png")
    for pick, size in ((wide, (128, 72)), (tall, (108, 192)), (square, (180, 180))):
        assert Image.open(pick["image"]).size == (pick["image_width"], pick["image_height"]) == size
    (x, y, width, height), [(_, frame)] = square["box"], read_frames(short_clip, [square["frame"]])
    assert np.array_equal(np.asarray(Image.open(square["image"])), frame[y : y + height, x : x + width])


def test_the_size_is_that_after_fitting_the_bytes(short_clip):
    [pick] = picked(short_clip, "--max-bytes", "3k")
    assert Image.open(pick["image"]).width == pick["image_width"] < 320
    assert pick["box"] == [0, 0, 320, 180]


def test_bars_are_trimmed_only_when_asked(face_models, bunny, tmp_path):
    video = write_video(tmp_path / "v.mp4", [np.pad(f[::2, ::2], ((30, 30), (0, 0), (0, 0))) for f in bunny[:4]])
    [whole], [trimmed] = picked(video), picked(video, "--trim-bars")
    assert (whole["box"], trimmed["box"], trimmed["image_height"]) == ([0, 0, 320, 240], [0, 30, 320, 180], 180)


def test_avif_is_ours_to_replace_until_it_is_edited(short_clip):
    [first], [again] = (picked(short_clip, "--format", "avif") for _ in range(2))
    assert (first["image"], Image.open(first["image"]).format) == (again["image"], "AVIF")
    Image.open(first["image"]).rotate(180).save(first["image"])
    assert run("pick", short_clip, "--format", "avif").returncode == 1


def test_the_title_gets_the_empty_side_and_the_focus_is_the_face(sides, tmp_path):
    [left], [right] = (picked(sides, "--text-room", side, "-o", tmp_path / side) for side in ("left", "right"))
    assert (left["frame"] >= 4, right["frame"] < 4) == (True, True)
    assert (left["focus"][0] > 0.7, right["focus"][0] < 0.3) == (True, True)


def test_a_cut_moves_the_face_aside_for_the_title(face_models, talker, tmp_path):
    frames = [np.pad(cv2.resize(f[:, 190:470], (80, 120)), ((0, 0), (200, 200), (0, 0)), "mean") for f in talker[:4]]
    video = write_video(tmp_path / "v.mp4", frames)
    left, right = (picked(video, "--crop", "16:9", "--text-room", side)[0]["focus"][0] for side in ("left", "right"))
    assert 0.1 < right < 0.47 < 0.53 < left < 0.9


@pytest.mark.parametrize("options", ["--crop 99999x99999", "--crop 16:0", "--text-room middle", "--max-bytes 5"])
def test_wrong_usage(options):
    assert run("pick", "clip.mp4", *options.split()).returncode == 2
