"""Two people on the review page, in real headless Chromium."""

# ruff: noqa: F811

import json
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.reviewing import browser, choose, page, press, running, save_posters, saved, settle, visit  # noqa: F401
from tests.support import write_video
from tests.test_people import SIDE, heads, shoot  # noqa: F401
from tests.test_review_stills import CROPS, assert_cut, shown_box


@pytest.fixture
def videos(shoot, tmp_path):
    """Ann is seen the most. In the first she is on the left, and Bea on the right."""
    return sorted(shutil.copytree(shoot, tmp_path / "shoot").iterdir())


def crop_for(page, person):
    page.get_by_title(f"Person {person},").click()
    expect(page.locator("#waiting")).to_be_hidden()
    press(page, "Home")
    settle(page, 0)
    return shown_box(page)


def test_each_person_has_their_own_crop_of_a_shared_frame(page, videos):
    best = videos[0].with_name("best")
    with running(*videos, faces=True) as address:
        choose(visit(page, address), 0, "k")
        page.select_option("#shape", "1:1")
        press(page, "p")
        beas = crop_for(page, 2)
        crop_for(page, 1)
        press(page, "-", "-")
        anns = shown_box(page)
        save_posters(page, "pair-person1-kept-0-1x1.jpg")
        assert (crop_for(page, 2), anns[2] < beas[2], anns[0] < beas[0]) == (beas, True, True)
        save_posters(page, "pair-person2-kept-0-1x1.jpg")
        page.reload()
        press(visit(page, page.url), "p")
        assert crop_for(page, 1) == anns
    assert_cut(best / "pair-person1-kept-0-1x1.jpg", videos[0], 0, anns)
    assert_cut(best / "pair-person2-kept-0-1x1.jpg", videos[0], 0, beas)
    stored = json.loads(videos[0].with_name(CROPS).read_text())
    assert (stored["format"], [crop["face"][0] < SIDE for crop in stored["crops"]]) == (2, [True])


def test_a_chosen_face_never_stands_for_someone_else_after_a_restart(page, videos, heads, bunny):
    with running(*videos, faces=True) as address:
        press(visit(page, address), "c", "c", "p")
        assert crop_for(page, 2)[0] > SIDE / 2  # Bea
    with running(*videos, faces=True):
        choose(page, 0, "k")
        saved(page, "1 kept, 0 rejected")
        save_posters(page, "pair-person2-kept-0-1x1.jpg")
    beas = videos[0].with_name("best") / "pair-person2-kept-0-1x1.jpg"
    before = beas.read_bytes()
    more = write_video(videos[0].with_name("z.mp4"), [np.hstack([bunny[0][:SIDE, :SIDE], heads["bea"][0]])] * 10, 2)
    with running(*videos, more, faces=True):
        press(page, "ArrowRight")
        expect(page.locator("#people-status")).to_contain_text("Choose the person again")
        expect(page.locator("#people [aria-pressed=true]")).to_have_text("Everyone")
        assert crop_for(page, 2)[0] < SIDE / 2  # Ann, now
        save_posters(page, "pair-person2-me-kept-0-1x1.jpg")
    assert beas.read_bytes() == before
