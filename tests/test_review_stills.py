"""Crops, and the grid of a whole shoot, on the review page in real headless Chromium."""

# ruff: noqa: F811

import json
import re
import shutil
import threading

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from bestframe_plugin.errors import BestFrameError
from bestframe_plugin.jobs import shoot as shoot_job
from tests.reviewing import (  # noqa: F401
    ODD,
    _videos,
    browser,
    choose,
    folder,
    hold,
    page,
    press,
    ratings_in,
    running,
    save_posters,
    saved,
    settle,
    video,
    visit,
)
from tests.support import answers, rgb_frames, run, wait_for, write_video

CROPS = "bestframe-ratings-crops.json"


def box_in(place):
    rect = place.locator(".crop rect").first
    return rect.evaluate("(rect) => ['x', 'y', 'width', 'height'].map((name) => Number(rect.getAttribute(name)))")


def shown_box(page):
    expect(page.locator("#stage .crop:not(.stale)")).to_be_visible()
    return box_in(page.locator("#stage"))


def shows(page, box):
    expect(page.locator("#crop-box")).to_have_text("{2} \u00d7 {3} at {0}, {1}".format(*box))


def on_page(page, x, y):
    """Where a point of the 320 x 180 frame is, worked out from the picture and not from what is drawn over it."""
    screen = page.locator("#screen").bounding_box()
    scale = min(screen["width"] / 320, screen["height"] / 180)
    return screen["x"] + screen["width"] / 2 + (x - 160) * scale, screen["y"] + screen["height"] / 2 + (y - 90) * scale


def drag(page, start, end):
    page.mouse.move(*on_page(page, *start))
    page.mouse.down()
    page.mouse.move(*on_page(page, *end), steps=2)
    page.mouse.up()


def assert_cut(poster, video, frame, box):
    """The poster has the box's size, and is more like the frame there than a pixel to any side."""
    (x, y, width, height), pixels = box, np.asarray(Image.open(poster), float)
    assert pixels.shape[:2] == (height, width)
    whole = np.pad(rgb_frames(video)[frame], ((1, 1), (1, 1), (0, 0)))
    errors = [
        np.square(whole[y + down :, x + right :][:height, :width] - pixels).mean() for down, right in np.ndindex(3, 3)
    ]
    assert np.argmin(errors) == 4


def test_the_box_on_screen_is_what_is_saved(page, folder, video):
    with running(video) as address:
        choose(visit(page, address), 1, "k")
        page.select_option("#shape", "9:16")
        own = shown_box(page)
        save_posters(page, "second-kept-1-9x16.jpg")
        assert_cut(poster := folder / "second-kept-1-9x16.jpg", video, 1, own)
        page.locator("#message").click()
        drag(page, (own[0] + 50, 90), (-5, 70))
        shows(page, [0, 0, 101, 180])
        drag(page, (100, 179), (73, 131))  # a corner
        shows(page, [0, 0, 74, 132])
        drag(page, (30, 60), (141, 83))
        shows(page, [111, 23, 74, 132])
        touch = page.context.new_cdp_session(page)
        for kind, points in (("touchStart", [(150, 90)]), ("touchMove", [(170, 99)]), ("touchEnd", [])):
            fingers = [dict(zip("xy", on_page(page, *point), strict=True)) for point in points]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        shows(page, [131, 32, 74, 132])
        press(page, "d", "w", "Shift+A", "Shift+S", "-")
        shows(page, placed := [136, 33, 70, 124])
        save_posters(page, "second-kept-1-9x16.jpg")
        assert_cut(poster, video, 1, placed)
        assert box_in(page.locator(".card[data-rating='3']")) == placed
        press(page, "r")
        shows(page, own)
        saved(page, "1 kept, 0 rejected")
    assert json.loads((folder / CROPS).read_text()) == {"format": 1, "crops": []}
    assert (folder / "bestframe-ratings.csv").read_text() == "video,frame,rater,rating,bestframe\nsecond.mp4,1,me,3,1\n"


def test_a_box_outlives_a_slow_server_a_reload_a_second_tab_and_a_restart(page, folder, video):
    def at_first_frame(tab):
        expect(tab.locator("#waiting")).to_be_hidden()
        press(tab, "Home")
        settle(tab, 0)
        return tab

    with running(video) as address:
        press(at_first_frame(visit(page, address)), "c", "c")
        x = shown_box(page)[0]
        page.route("**/choices", lambda route: None)
        drag(page, (x + 90, 90), (7 + 90, 90))
        expect(page.locator("#unsaved")).to_contain_text("Not saved: 1 choice")
        page.reload()
        shows(at_first_frame(page), [7, 0, 180, 180])
        assert not (folder / CROPS).exists()
        page.unroute("**/choices")
        tab = at_first_frame(visit(page.context.new_page(), address))
        press(tab, "Shift+D")
        wait_for(lambda: (folder / CROPS).exists() and "[8, 0, 180, 180]" in (folder / CROPS).read_text())
        shows(page, [8, 0, 180, 180])
        page.close()
    press(tab, "Shift+D")
    expect(tab.locator("#unsaved.failure")).to_contain_text("Not saved: 1 choice. The server is not running.")
    with running(video):
        saved(tab, "0 kept, 0 rejected")
        tab.reload()
        shows(at_first_frame(tab), [9, 0, 180, 180])


def test_stored_crops_are_a_raters_own_and_fit_one_size_of_frame(page, folder, video):
    crop = {
        "video": "second.mp4",
        "rater": "me",
        "frame": 0,
        "shape": "1:1",
        "box": [13, 27, 99, 99],
        "size": [320, 180],
    }
    crops = [crop, crop | {"frame": 1, "size": [640, 360]}, crop | {"frame": 2, "rater": "ana"}]
    (folder / CROPS).write_text(json.dumps({"format": 1, "crops": crops}), "utf-8-sig")
    with running(video) as address:
        visit(page, address).select_option("#shape", "1:1")
        for frame, side in enumerate((99, 180, 180)):
            choose(page, frame, "k")
            assert shown_box(page)[2] == side
        press(page, "-")
        save_posters(page, "second-kept-2-1x1.jpg")
    assert [Image.open(folder / f"second-kept-{frame}-1x1.jpg").width for frame in range(3)] == [99, 180, 172]
    assert all(crop in json.loads((folder / CROPS).read_text())["crops"] for crop in crops)


@pytest.mark.parametrize(("text", "why"), [('{"format": 3}', "a later bestframe"), ('{"format": 1, "cr', "Correct it")])
def test_a_crops_file_that_cannot_be_read_is_left_alone(folder, text, why):
    (folder / CROPS).write_text(text)
    done = run("review", folder, "--no-browser")
    assert (done.returncode, why in done.stderr, (folder / CROPS).read_text()) == (1, True, text)


@pytest.fixture(scope="module")
def _shoot(bunny, talker, samples, face_models, tmp_path_factory):
    folder, bikes = tmp_path_factory.mktemp("shoot"), rgb_frames(samples / "bikes.mp4", width=640, height=360)
    clips = {
        ODD: bunny[30:70:10],
        "bikes.mp4": bikes[90:110:5],
        "cap.mp4": [0 * bunny[0]] * 4,
        "man.mp4": talker[:40:10] + bikes[200:210:5],
    }
    for name, frames in clips.items():
        write_video(folder / name, [frame[::2, ::2] for frame in frames], 4)
    (folder / "broken.mp4").write_bytes(b"no video")
    return folder


@pytest.fixture
def shoot(_shoot):
    yield sorted(_shoot.glob("*.mp4"))
    shutil.rmtree(_shoot / "best", ignore_errors=True)
    for path in _shoot.glob("bestframe-*"):
        path.unlink()


def test_the_grid_has_the_picks_of_best_and_saves_those_that_are_kept(page, shoot, tmp_path):
    folder, tiles = shoot[0].parent, page.locator(".tile")
    [report] = answers(run("best", folder, "-n", 4, "-o", tmp_path, "--json"))
    best = [(pick["video"].removeprefix(f"{folder}/"), pick["frame"]) for pick in report["picks"]]
    with running(*shoot, faces=True) as address:
        press(visit(page, address), "g")
        expect(page.locator("#grid-status")).to_have_text(re.compile(f"{len(best)} frames from . of the 5 videos"))
        assert tiles.locator(".name").all_text_contents() == [f"#{n} {name}" for n, (name, _) in enumerate(best, 1)]
        expect(page.locator("#grid-notes")).to_contain_text("broken.mp4: ")
        tab = page.context.new_page()
        tab.goto(page.url)
        tiles.first.get_by_label("Reject").click()
        press(page, "ArrowRight", "c", "c", "Enter")
        name, frame = best[1]
        settle(page, frame)
        expect(page.locator("#video option:checked")).to_have_text(name)
        press(page, "-", "-")
        placed, other = shown_box(page), next(n for n in range(4) if (name, n) not in best)
        choose(page, other, "k")
        expect(tab.locator(".tile").last).to_contain_text("yours")
        tab.close()
        page.go_back()
        expect(tiles).to_have_count(len(best) + 1)
        expect(tiles.first.locator(".mark")).to_have_text("Rejected")
        page.get_by_text("Keep the rest").click()
        saved(page, f"{len(best)} kept, 1 rejected")
        page.reload()
        saved(page, f"{len(best)} kept, 1 rejected")
        assert ratings_in(folder) == dict.fromkeys([*best, (name, other)], 3) | {best[0]: 1}
        save_posters(page, "Saved")
        for place, (clip, number) in enumerate([*best[1:], (name, other)], 1):
            poster = folder / "best" / f"{clip.removesuffix('.mp4')}-kept-{number}-1x1.jpg"
            assert_cut(poster, folder / clip, number, box_in(tiles.nth(place)))
        assert (box_in(tiles.nth(1)), placed[2], len(list(folder.glob("best/*")))) == (placed, 164, len(best))
        press(page, "ArrowRight", "k", "End", "k")
        save_posters(page, "Removed 2 posters")
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_grid_has_one_cursor_and_shares_its_posters_with_each_videos_view(page, shoot):
    folder, tiles = shoot[0].parent, page.locator(".tile")
    with running(*shoot, faces=True) as address:
        page.goto(f"{address}#best")
        expect(page.locator("#grid-status")).to_contain_text("of the 5 videos")
        tiles.first.get_by_label("Reject").focus()
        press(page, "Tab", "x")
        expect(tiles.nth(1).locator(".mark")).to_have_text("Rejected")
        press(page, "ArrowLeft", "k")
        expect(tiles.first.locator(".framed")).to_be_focused()
        saved(page, "1 kept, 1 rejected")
        save_posters(page, "Saved")
        [poster] = folder.rglob("*.jpg")
        tiles.first.locator(".framed").click()
        expect(page.locator("#badge")).to_have_text("Kept")
        save_posters(page, f"Saved {poster}")
        press(page, "x")
        save_posters(page, f"Removed 1 poster: {poster}")
    assert not list(folder.rglob("*.jpg"))


def test_videos_are_reviewed_while_the_grid_is_made_and_stopping_does_not_wait_for_it(page, shoot, monkeypatch):
    offer, stopped = shoot_job._offer, threading.Event()

    def endless_for_the_last(videos, task, on_progress):
        if task.name == str(shoot[-1]):
            try:
                wait_for(lambda: on_progress("Surveying", 0, 1), 60)
            except BestFrameError:
                stopped.set()
                raise
        return offer(videos, task, on_progress)

    monkeypatch.setattr(shoot_job, "_offer", endless_for_the_last)
    with running(*shoot, faces=True) as address:
        page.goto(f"{address}#best")
        expect(page.locator("#grid-status")).to_contain_text("Looked at 4 of 5 videos")
        page.select_option("#video", label="man.mp4")
        expect(page.locator("#waiting")).to_be_hidden()
        choose(page, 1, "k")
        press(page, "g")
        saved(page, "1 kept, 0 rejected")
        expect(page.locator("#grid-progress")).to_be_visible()
    assert stopped.is_set()


def test_one_person_is_followed_in_the_grid_and_in_each_video(page, shoot):
    folder, names = shoot[0].parent, page.locator(".tile .name")

    def candidates():
        expect(page.locator("#waiting")).to_be_hidden()
        return {int(picture.get_attribute("alt").split()[-1]) for picture in page.locator("#cards .picture").all()}

    with running(*reversed(shoot), faces=True) as address:
        visit(page, address)
        assert max(candidates()) > 3  # the man is in frames 0 to 3
        choose(page, 5, "k")
        choose(page, 1, "k")
        press(page, "p")
        page.get_by_title("Person 1, in 1 video").click()
        expect(page.locator(".person")).to_have_count(1)
        assert {1} < candidates() - {5} <= {0, 1, 2, 3}
        assert page.locator(".person img").evaluate("async (face) => (await face.decode(), face.naturalWidth)")
        page.select_option("#video", label="bikes.mp4")
        expect(page.locator("#message")).to_contain_text("No frame shows")
        assert candidates() == set()
        press(page, "ArrowDown", "g")
        expect(page.locator("#grid-status")).to_contain_text("of the 5 videos")
        assert {name.split()[-1] for name in names.all_text_contents()} == {"man.mp4"}
        expect(page.get_by_alt_text("at frame 5")).to_have_count(0)
        saved(page, "1 kept, 0 rejected")
        save_posters(page, "man-kept-1.jpg")
        assert [path.name for path in folder.glob("best/*")] == ["man-kept-1.jpg"]
        assert (page.evaluate("localStorage.length + sessionStorage.length"), page.url) == (0, f"{address}#best")
        page.get_by_text("Everyone").click()
        expect(page.get_by_alt_text("man.mp4 at frame 5")).to_have_count(1)
    assert [path.name for path in folder.glob("bestframe-*")] == ["bestframe-ratings.csv"]
