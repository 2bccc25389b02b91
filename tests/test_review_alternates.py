"""Alternates on the review page, in a real browser."""

# ruff: noqa: F811

import pytest
from playwright.sync_api import expect

from tests.reviewing import browser, hold, page, press, rated, running, save_posters, saved, settle, visit  # noqa: F401
from tests.support import write_video
from tests.test_alternates import panning


@pytest.fixture
def clip(bunny, tmp_path):
    return write_video(tmp_path / "clip.mp4", panning(bunny[40], 75))


def frames_offered(tab):
    """The candidate's, and then those of its alternates."""
    expect(tab.locator("#alternates-status")).to_have_text("Alternates")
    return [int(one.get_attribute("alt").split()[1]) for one in tab.locator(".alternate img").all()]


def test_an_alternate_takes_its_candidates_place_in_both_tabs_and_after_a_reload(page, clip):
    with running(clip) as address:
        candidate, first, *_ = offered = frames_offered(visit(page, address))
        assert all(0 < abs(frame - candidate) <= 12 for frame in offered[1:])
        other = visit(page.context.new_page(), address)
        press(page, "k", "n")
        settle(page, first)
        press(page, "u")
        saved(page, "1 kept, 0 rejected")
        assert rated(clip.parent) == {first: 3}
        marks = ["", "Kept", *[""] * (len(offered) - 2)]
        expect(other.locator(".alternate .mark")).to_have_text(marks)
        page.reload()
        expect(page.locator(".alternate .mark")).to_have_text(marks)
        save_posters(page, f"clip-kept-{first}.jpg")
        other.locator(".alternate").first.click()
        other.locator("#use-alternate").click()
        expect(page.locator(".alternate .mark").first).to_have_text("Kept")
        saved(other, "1 kept, 0 rejected")
        assert rated(clip.parent) == {candidate: 3}


def test_a_slow_or_failed_answer_never_shows_another_candidates_alternates(page, clip):
    with running(clip) as address:
        release = hold(page, "**/alternates/*")
        visit(page, address)
        expect(page.locator("#alternates-status")).to_contain_text("Looking")
        first, second = (int(one.get_attribute("alt").split()[1]) for one in page.locator(".card .picture").all()[:2])
        press(page, "u", "n", "ArrowDown")
        settle(page, second)
        release()
        assert frames_offered(page)[0] == second
        expect(page.locator("#tally")).to_have_text("0 kept, 0 rejected")
        page.route("**/alternates/*", lambda route: route.fulfill(status=500, json={"error": "No."}))
        page.reload()
        expect(page.locator("#alternates-status")).to_contain_text("could not")
        page.unroute("**/alternates/*")
        press(page, "ArrowDown")
        settle(page, second)
        press(page, "ArrowUp")
        settle(page, first)
        assert frames_offered(page)[0] == first
