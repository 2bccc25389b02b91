"""A preset shows the picture between coloured bands, and a screencast's main window."""

import cv2
import numpy as np
import pytest

from bestframe_plugin import find_best_frames
from bestframe_plugin.compose.contents import Kind, contents_of
from bestframe_plugin.compose.insets import WHOLE, between_bands, inset_of, main_window
from bestframe_plugin.compose.rects import Rect
from bestframe_plugin.features.scene import CONCEPTS, SCENE
from tests.support import write_video
from tests.test_layouts import FRAME, TALL, SceneWithoutFaces, person, scene

BLUE = (40, 150, 240)
WINDOW = Rect(0.25, 0.2, 0.8, 0.85)


def in_bands(picture, ground):
    """360 x 640, with the picture from row 200 up to row 440."""
    framed = np.array(ground, np.uint8)
    framed[200:440] = cv2.resize(picture, (360, 240), interpolation=cv2.INTER_AREA)
    return framed


def with_headline(picture):
    return cv2.putText(in_bands(picture, np.full((640, 360, 3), BLUE)), "HEADLINE", (30, 130), 0, 2, (255,) * 3, 5)


def desktop():
    """With the map of its text."""
    pixels, text = np.full((1080, 1920, 3), BLUE, np.uint8), np.zeros((28, 28), np.uint8)
    x, y, width, height = WINDOW.scaled(1920, 1080).box()
    pixels[y : y + height, x : x + width] = 250
    for row in range(y + 80, y + height - 40, 60):
        cv2.putText(pixels, "a line of text in the main window", (x + 40, row), 0, 1.5, (0, 0, 0), 2)
    text[7:22, 8:21] = 255
    return pixels, text


def test_bands_are_found_around_a_headline_and_at_the_sides(bunny):
    framed = with_headline(bunny[0])
    assert between_bands(framed) == pytest.approx((0, 200 / 640, 1, 440 / 640), abs=0.01)
    assert between_bands(framed.transpose(1, 0, 2).copy()) == pytest.approx((200 / 640, 0, 440 / 640, 1), abs=0.01)


def test_a_blurred_ground_is_a_band(bunny):
    ground = cv2.GaussianBlur(cv2.resize(bunny[0], (360, 640)), (0, 0), 30) // 4
    assert between_bands(in_bands(bunny[0] // 2 + 100, ground)) == pytest.approx((0, 0.3125, 1, 0.6875), abs=0.01)


def test_a_black_bar_on_one_side_of_a_dark_picture_is_a_band_and_a_night_sky_is_not(bunny):
    barred = bunny[0] // 32 + 10
    rows = len(barred) // 6
    barred[:rows] = 0
    assert between_bands(barred) == pytest.approx((0, 1 / 6, 1, 1), abs=0.02)
    barred[: 2 * rows, : barred.shape[1] // 2] = 0
    assert between_bands(barred) == pytest.approx(WHOLE)


def test_an_ordinary_picture_has_no_bands(bunny, talker):
    skyline = bunny[0].copy()
    skyline[:150] = BLUE
    skyline[60:150, 300:420] = bunny[0][200:290, 300:420]
    assert [between_bands(own) for own in (bunny[0], talker[0], skyline)] == [pytest.approx(WHOLE)] * 3


def test_the_main_window_holds_most_of_the_text_and_is_not_too_small():
    pixels, text = desktop()
    assert main_window(pixels, text / 255, 0.3) == pytest.approx(WINDOW, abs=0.01)
    assert main_window(pixels, text / 255, 0.6) == WHOLE
    assert main_window(pixels, np.ones((28, 28)), 0.3) == WHOLE


@pytest.mark.parametrize(("concept", "expected"), [("screencast", WINDOW), ("slide", WHOLE)])
def test_only_a_screencast_is_cut_to_its_window(concept, expected):
    pixels, text = desktop()
    record = np.zeros(1, SCENE)
    record["text"], record["concepts"][0, CONCEPTS.index(concept)] = text, 3
    frame = SceneWithoutFaces(scene=record)
    assert inset_of(frame, contents_of(frame, FRAME), pixels, TALL) == pytest.approx(expected.scaled(1920, 1080), abs=9)


def test_an_inset_loses_no_face_and_shows_no_half_of_a_caption(bunny):
    pixels, frame = cv2.resize(with_headline(bunny[0]), (1920, 1080)), {"scene": np.zeros(1, SCENE)}
    caption = (Kind.TEXT, Rect(500, 700, 1400, 780))
    assert inset_of(frame, scene(*person(960, 520), caption), pixels, TALL) == pytest.approx((0, 338, 1920, 700), abs=9)
    assert inset_of(frame, scene(*person(960, 150)), pixels, TALL) == FRAME


def test_a_preset_shows_no_band_and_a_size_keeps_it(face_models, bunny, tmp_path):
    video = write_video(tmp_path / "v.mp4", [with_headline(bunny[0])] * 3)
    [for_site], [sized] = (find_best_frames(video, **own) for own in ({"preset": "shorts"}, {"size": "1080x1920"}))
    assert for_site.box.y >= 200 and for_site.box.y + for_site.box.height <= 440
    assert sized.box.height == 640
