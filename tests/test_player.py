"""docs/player.md, followed in Chromium with the player that it names."""

import io
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

from PIL import Image
from playwright.sync_api import expect

from tests.reviewing import browser, cards, page  # noqa: F401
from tests.serving import serving
from tests.support import ROOT, barcode, require, wait_for, write_video

SECONDS = 13


def is_listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def test_the_tile_shown_is_that_of_the_time_hovered(page, face_models, tmp_path):  # noqa: F811
    require(shutil.which("npm") and shutil.which("curl"), "needs npm and curl")
    write_video(tmp_path / "clip.mp4", cards(range(SECONDS)), 1)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    blocks = re.findall(r"```\w+\n(.*?) *```", (ROOT / "docs" / "player.md").read_text("utf-8"), re.S)
    start, ask, install, html, host = (dedent(block).replace("8080", str(port)) for block in blocks)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    environment |= {
        "npm_config_audit": "false",
        "npm_config_ignore_scripts": "true",
        "npm_config_prefer_offline": "true",
    }
    shell, there = ["bash", "-ec"], {"cwd": tmp_path, "env": environment}
    assert start.split() == ["bestframe", "serve"]
    with serving(tmp_path, "--jobs", 1) as service:
        asking = ask.replace("http://127.0.0.1:8765", service.address)
        subprocess.run([*shell, f"export no_proxy=127.0.0.1\n{asking}"], check=True, **there)
    subprocess.run([*shell, install], check=True, **there)
    (tmp_path / "site" / "index.html").write_text(html)

    with subprocess.Popen([*shell, host], stdout=subprocess.DEVNULL, process_group=0, **there) as web_server:
        try:
            wait_for(lambda: is_listening(port))
            page.goto(f"http://127.0.0.1:{port}")
            tile, label = (page.locator(f".plyr__preview-thumb__{part}-container") for part in ("image", "time"))
            expect(tile).to_be_attached()
            page.wait_for_function(f"document.querySelector('video').duration == {SECONDS}")
            expect(page.locator(".plyr__poster")).to_have_css("background-image", re.compile("poster.jpg"))
            poster = page.locator(".plyr__poster").screenshot(
                style=".plyr__control, .plyr__controls {opacity: 0 !important}"
            )
            assert (
                barcode(Image.open(io.BytesIO(poster))) == barcode(Image.open(tmp_path / "site/poster.jpg")) is not None
            )
            bar = page.locator(".plyr__progress").bounding_box()
            for second in (0, 11, 6):
                page.mouse.move(bar["x"] + bar["width"] * (second + 0.5) / SECONDS, bar["y"] + bar["height"] / 2)
                expect(label).to_have_text(f"00:{second:02}")
                expect(page.locator(".plyr__preview-thumb")).to_have_css("opacity", "1")
                expect(tile.locator("img").last).to_have_js_property("complete", True)
                seen = tile.screenshot(style=".plyr__preview-thumb__time-container {visibility: hidden}")
                assert barcode(Image.open(io.BytesIO(seen))) == second
            page.screenshot(path=tmp_path / "player.png")
        finally:
            os.killpg(web_server.pid, signal.SIGTERM)
