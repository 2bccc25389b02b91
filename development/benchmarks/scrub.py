"""Scrub a long video on the review page in Chromium, and print the memory of the page and the server along the way."""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import psutil
from playwright.sync_api import expect, sync_playwright

from development.benchmarks import inputs

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@click.command(help=__doc__)
@click.argument("video", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--loops", default=1, help="Repeat the video this many times, beside it.")
@click.option("--drags", default=320, show_default=True)
def main(video: Path, loops: int, drags: int) -> None:
    video, chance = inputs.looped(video, loops) if loops > 1 else video, random.Random(0)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        command = [
            sys.executable,
            "-m",
            "bestframe_plugin",
            "review",
            str(video),
            "--no-browser",
            f"--ratings={scratch}/r.csv",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET).new_page()
                page.goto(next(iter(server.stdout or ())))
                expect(page.locator("#waiting")).to_be_hidden(timeout=600_000)
                box, waits = page.locator("#timeline").bounding_box(), []
                assert box
                for drag in range(1, drags + 1):
                    page.mouse.move(box["x"] + box["width"] * chance.random(), box["y"] + 20)
                    page.mouse.down()
                    page.mouse.move(box["x"] + box["width"] * chance.random(), box["y"] + 20, steps=8)
                    began = time.monotonic()
                    with page.expect_response(lambda response: response.url.endswith("slack=0")):
                        page.mouse.up()
                    waits.append(time.monotonic() - began)
                    page.keyboard.press(chance.choice(["ArrowLeft", "ArrowRight"]))
                    if drag in (drags // 4, drags // 2, 3 * drags // 4, drags):
                        page.request_gc()
                        heap = page.context.new_cdp_session(page).send("Runtime.getHeapUsage")["usedSize"]
                        family = psutil.Process().children(recursive=True)
                        tab = max(p.memory_info().rss for p in family if "--type=renderer" in " ".join(p.cmdline()))
                        ours = psutil.Process(server.pid).memory_info().rss
                        sizes = f"heap {heap / 1e6:.1f} MB, tab {tab / 1e6:.0f} MB, server {ours / 1e6:.0f} MB"
                        click.echo(f"After {drag} drags: {sizes}")
                click.echo(f"The exact frame came {sorted(waits)[drags // 2]:.2f} s after letting go, at the median")
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
