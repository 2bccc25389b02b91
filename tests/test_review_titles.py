"""Typing a title on the review page, in real headless Chromium."""

# ruff: noqa: F811

import base64
import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.reviewing import (  # noqa: F401
    _videos,
    browser,
    choose,
    folder,
    hold,
    page,
    press,
    running,
    save_posters,
    saved,
    video,
    visit,
)

TITLE = "<img src=x onerror=alert(1)> kx"  # whose letters are the page's keys too


def poster_on(page):
    expect(page.locator("#poster")).to_have_attribute("data-state", "ready")
    expect(page.locator("#poster")).to_be_visible()
    address = page.evaluate("document.getElementById('poster').toDataURL()")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("RGB")).astype(int)


def test_the_poster_on_show_is_the_one_that_is_saved(page, video):
    with running(video) as address:
        choose(visit(page, address), 3, "k")
        press(page, "t")
        untitled = poster_on(page)
        release = hold(page, "**/posters/*")
        page.keyboard.type(TITLE)
        page.select_option("#finish-preset", "youtube")
        expect(page.locator("#poster")).to_have_attribute("data-state", "stale")
        release()
        shown = poster_on(page)
        saved(page, "1 kept, 0 rejected")
        assert (untitled.shape, shown.shape) == ((180, 320, 3), (720, 1280, 3))
        expect(page.locator("#finish-note")).to_contain_text("1280 \u00d7 720")
        assert page.locator("#finish-small").bounding_box()["width"] == 168
        assert not list(video.parent.glob("*.jpg"))
        save_posters(page, "second-kept-3-1280x720.jpg")
        assert np.abs(np.asarray(Image.open(video.with_name("second-kept-3-1280x720.jpg"))) - shown).mean() < 0.5

        other = visit(page.context.new_page(), address)
        press(other, "t")
        expect(other.locator("#finish-title")).to_have_value(TITLE)
        expect(other.locator("#shape")).to_have_value("16:9")
        other.fill("#finish-title", "far too many words " * 10)
        expect(page.locator("#finish-note")).to_contain_text("too long")
        before = video.with_name("second-kept-3-1280x720.jpg").read_bytes()
        save_posters(page, "too long")
        assert video.with_name("second-kept-3-1280x720.jpg").read_bytes() == before
