"""Running the review page's server, and working the page in real headless Chromium."""

import base64
import io
import shutil
import subprocess
import threading
from contextlib import closing, contextmanager

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.ratings import read_ratings
from bestframe_plugin.review.address import Address
from bestframe_plugin.review.choices import Choices
from bestframe_plugin.review.server import ReviewServer
from bestframe_plugin.review.session import Session
from tests.media.make_awkward import card
from tests.support import COMMAND, barcode, require, write_video

ODD = "=<img src=x onerror=alert(1)> \"a\",'b'.mp4"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# Each window would otherwise load two pages of the browser's own, which cost more than the one under test.
UNUSED = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,PreloadTopChromeWebUI,SpareRendererForSitePerProcess"
LEAN = ["--disable-gpu", f"--disable-features={UNUSED},OptimizationHints,Translate"]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    require(shutil.which("chromium"), "needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET + LEAN)


@pytest.fixture
def page(browser):
    """Other tabs come from its `context`. Its `dialogs` lists the kinds of dialog that any has shown, and accepted."""
    context, problems = browser.new_context(viewport={"width": 1280, "height": 760}), []
    page = context.new_page()
    page.dialogs = []
    context.on("weberror", lambda error: problems.append(error.error))
    context.on("dialog", lambda dialog: (page.dialogs.append(dialog.type), dialog.accept()))
    context.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or problems.append(sent.url))
    yield page
    context.close()
    assert (problems, "alert" in page.dialogs) == ([], False)


def cards(numbers):
    return [card(number).repeat(20, 0).repeat(20, 1).astype("u1") for number in numbers]


@pytest.fixture(scope="module")
def _videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    write_video(folder / ODD, cards(range(70)), g="20", bf="2", sc_threshold="0")
    write_video(folder / "second.mp4", cards(range(100, 140)))
    return folder


@pytest.fixture
def folder(_videos):
    """The same two files each time, so that their features stay cached. All else in it is removed afterwards."""
    yield _videos
    for path in set(_videos.iterdir()) - {_videos / ODD, _videos / "second.mp4"}:
        shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.fixture
def video(folder):
    return folder / "second.mp4"


@contextmanager
def running(*videos, rater="me", blind=False, out=None, faces=False):
    """The server in this process, which starts sooner than the command. Gives its address."""
    choices = Choices(videos[0].parent / "bestframe-ratings.csv", rater)
    with closing(Session(videos, choices, Scoring(faces=faces), 6, blind, 4)) as session:
        server = ReviewServer(session, Address(choices.id_of(videos[0]), 0), out, videos[0].parent)
        (thread := threading.Thread(target=server.serve)).start()
        try:
            yield server.url
        finally:
            server.stop()
            thread.join()


@contextmanager
def serving(*arguments, **options):
    command = [*COMMAND, "review", "--no-faces", *map(str, arguments), *["--no-browser"] * (not options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as server:
        try:
            server.url = server.stdout.readline().strip()
            yield server
        finally:
            server.terminate()


def on_screen(page, frame=None):
    if frame is not None:
        expect(page.locator("#frame")).to_have_text(str(frame))
    address = page.evaluate("document.getElementById('screen').toDataURL()")
    return barcode(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))))


def ratings_in(folder):
    return {
        (clip.name, frame): 1 + 2 * mean
        for clip in read_ratings(folder / "bestframe-ratings.csv")
        for frame, mean in clip.means.items()
    }


def rated(folder):
    """By frame, where only one video has ratings."""
    return {frame: rating for (_, frame), rating in ratings_in(folder).items()}


def visit(page, address):
    page.goto(address)
    expect(page.locator("#waiting")).to_be_hidden()
    page.wait_for_function("() => [...document.querySelectorAll('.card img')].every((image) => image.complete)")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def choose(page, frame, key):
    press(page, "Home")
    settle(page, 0)
    press(page, *["ArrowRight"] * frame)
    settle(page, frame)
    press(page, key)


def settle(page, frame):
    expect(page.locator("#frame")).to_have_text(str(frame))


def saved(page, tally):
    expect(page.locator("#tally")).to_have_text(tally)
    expect(page.locator("#unsaved")).to_be_hidden()


def save_posters(page, answer):
    page.get_by_text("Save posters").click()
    expect(page.locator("#message")).to_contain_text(answer)


def hold(page, pattern):
    """Keeps matching requests from the server until the function that is returned is called."""
    held, is_over = [], []
    page.route(pattern, lambda route: route.continue_() if is_over else held.append(route))

    def release():
        is_over.append(True)
        for route in held:
            route.continue_()

    return release
