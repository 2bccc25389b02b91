"""Load the HTTP service with good and broken uploads while its workers are killed, and check every answer."""

import base64
import io
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fractions import Fraction
from functools import partial
from pathlib import Path

import click
import numpy as np
import psutil
import requests
from PIL import Image

from bestframe_plugin import find_best_frames
from bestframe_plugin.video.encode import encode_clip

_CLIPS, _TIMED = 8, 15
_MOST_GROWTH = 1.15
_KILLED = "The worker crashed (signal 9)."


def clip(number: int) -> bytes:
    """Two frames of texture, so that the service's own work is much of the whole."""
    frames = np.random.default_rng(number).integers(60, 200, (2, 9, 16, 3), np.uint8).repeat(10, 1).repeat(10, 2)
    return encode_clip(frames, Fraction(25), "mp4", "libx264", "yuv420p", options={"preset": "ultrafast"})


def ask(address: str, video: bytes, as_form: bool) -> tuple[int, bytes | str]:
    """The status, and the picture or the reason."""
    with requests.Session() as session:
        session.trust_env = False
        post = partial(session.post, f"{address}/v1/pick", timeout=300)
        answer = post(files={"video": ("video", video)}) if as_form else post(video, headers={"Accept": "image/*"})
    if not answer.ok:
        return answer.status_code, answer.json()["error"]
    return 200, base64.b64decode(answer.json()["picks"][0]["image"].split(",")[1]) if as_form else answer.content


def pixels(picture: bytes) -> bytes:
    """The files differ in their tags, which name the kind of job."""
    return Image.open(io.BytesIO(picture)).tobytes()


def verdict(status: int, content: bytes | str, expected: bytes | None) -> str:
    if status == 200:
        is_right = isinstance(content, bytes) and expected and pixels(content) == pixels(expected)
        return "right picture" if is_right else "WRONG"
    if status == 422 and expected is None and content:
        return "broken video refused"
    return (
        "refused, since its worker was killed" if (status, content) == (500, _KILLED) else f"WRONG {status} {content!r}"
    )


def workers_of(server: psutil.Process) -> list[psutil.Process]:
    found = []
    for child in server.children():
        with suppress(psutil.Error):
            found += [child] if "--multiprocessing-fork" in child.cmdline() else []
    return found


def milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - started)


@click.command(help=__doc__)
@click.option("--requests", "total", default=500, show_default=True)
@click.option("--clients", default=16, show_default=True)
@click.option("--kills", default=8, show_default=True)
def main(total: int, clients: int, kills: int) -> None:
    chance, clips = random.Random(0), [clip(number) for number in range(_CLIPS)]
    good = [(video, find_best_frames(video)[0].to_bytes()) for video in clips]
    broken = [b"", chance.randbytes(50_000), clips[0][: len(clips[0]) // 2], b"#EXTM3U\n#EXTINF:1,\na.mp4\n"]
    cases = [(chance.choice(broken), None) if n % 10 == 9 else chance.choice(good) for n in range(total)]
    # Kills come in the first 60%, so that the workers that are measured last have done many videos.
    kill_at = set(chance.sample(range(total // 5, total * 3 // 5), kills))
    verdicts, lock, memory = Counter[str](), threading.Lock(), list[tuple[int, int]]()
    command = [sys.executable, "-m", "bestframe_plugin", "serve", "--port", "0"]
    with (
        tempfile.TemporaryDirectory() as temporary,
        psutil.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=os.environ | {"TMPDIR": temporary}
        ) as server,
    ):
        try:
            address = server.stdout.readline().decode().strip()

            def client(number: int) -> None:
                video, expected = cases[number]
                found = verdict(*ask(address, video, as_form=number % 3 == 0), expected)
                with lock, suppress(psutil.Error, IndexError, ValueError):
                    verdicts[found] += 1
                    if not verdicts.total() % 50:
                        click.echo(f"{verdicts.total()} answered", err=True)
                    if verdicts.total() in kill_at:
                        chance.choice(workers_of(server)).kill()
                    largest = max(worker.memory_info().rss for worker in workers_of(server))
                    memory.append((server.memory_info().rss, largest))

            with ThreadPoolExecutor(clients) as pool:
                list(pool.map(client, range(total)))
            served, direct = (
                partial(ask, address, clips[0], False),
                partial(lambda: find_best_frames(clips[0])[0].to_bytes()),
            )
            timed = [(milliseconds(served), milliseconds(direct)) for _ in range(_TIMED)]
        finally:
            server.terminate()
        status, left = server.wait(), [path.name for path in Path(temporary).iterdir()]

    tenth = len(memory) // 10
    early, late = (
        [*map(statistics.median, zip(*part, strict=True))] for part in (memory[tenth : 2 * tenth], memory[-tenth:])
    )
    served_ms, direct_ms = map(statistics.median, zip(*timed, strict=True))
    figures = {
        "answers": verdicts,
        "service MB, in the second and the last tenth": [round(early[0] / 1e6), round(late[0] / 1e6)],
        "largest worker MB, likewise": [round(early[1] / 1e6), round(late[1] / 1e6)],
        "one request at a time, over the same work in Python": round(served_ms / direct_ms, 2),
        "temporary files left": left,
        "exit status": status,
    }
    click.echo(json.dumps(figures, indent=2))
    has_grown = any(after > before * _MOST_GROWTH for before, after in zip(early, late, strict=True))
    sys.exit(int(any(name.startswith("WRONG") for name in verdicts) or has_grown or bool(left) or status != 0))


if __name__ == "__main__":
    main()
