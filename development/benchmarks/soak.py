"""Put the watcher through uploads, renames, deletions and SIGKILL; then measure its memory, idle cost and delay."""

import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import click
import numpy as np
import psutil
from PIL import Image

from bestframe_plugin.files import file_version
from bestframe_plugin.jobs.result import Result
from bestframe_plugin.jobs.state import open_state, state_path
from bestframe_plugin.video.encode import encode_clip

_SETTLE = 1.0
_COMMAND = (sys.executable, "-m", "bestframe_plugin", "watch", "--json", f"--settle={_SETTLE}")
_BITS, _CELL = 12, 16
_THEIRS = b"a person's own poster"
_ABSENT = -1
_BUSY_SHARE = 0.01
_SUFFIXES = (".mp4", ".mkv", ".ts", ".mov")

Expected = dict[Path, int | None]
"""Each poster that must result, with its number, or None where a person's must stay."""

Change = Callable[[Path, Path, int], Expected]


def clip(number: int, container: str) -> bytes:
    """Twelve frames of texture that carry `number` in stripes."""
    frames = np.random.default_rng(number).integers(60, 200, (12, 14, _BITS * 2, 3), np.uint8).repeat(8, 1).repeat(8, 2)
    frames[:, :_CELL] = 255 * ((number >> np.arange(_BITS)) & 1).repeat(_CELL)[:, None]
    return encode_clip(frames, Fraction(25), container, "libx264", "yuv420p", options={"preset": "ultrafast"})


def number_in(poster: Path) -> int | None:
    try:
        row = np.asarray(Image.open(poster).convert("L"))[_CELL // 2, _CELL // 2 :: _CELL]
    except OSError:  # missing, or cut short
        return None
    return int((row > 128) @ (1 << np.arange(_BITS)))


def rename_video(video: Path, poster: Path, number: int) -> Expected:
    """Its old poster stays, since the watcher deletes nothing for a video that is gone."""
    video.rename(video.with_stem(f"{number}r"))
    return {poster.with_name(f"{number}r-poster.jpg"): number}


def rename_both(video: Path, poster: Path, number: int) -> Expected:
    poster.rename(poster.with_name(f"{number}r-poster.jpg"))
    return rename_video(video, poster, number) | {poster: _ABSENT}


def change_container(video: Path, poster: Path, number: int) -> Expected:
    """The two lie side by side for a while, as in a library that is being converted."""
    video.with_suffix(".mov").write_bytes(clip(4095 - number, "mov"))
    time.sleep(number % 3 * 2 * _SETTLE)
    video.unlink()
    return {poster: 4095 - number}


def delete_video(video: Path, poster: Path, number: int) -> Expected:
    video.unlink()
    return {}


def delete_poster(video: Path, poster: Path, number: int) -> Expected:
    poster.unlink()
    return {}


_CHANGES = {6: rename_video, 7: rename_both, 8: change_container, 9: delete_video, 10: delete_poster}


def upload_all(folder: Path, count: int, seconds: float) -> Expected:
    chance, expected, slow = random.Random(0), Expected(), list[threading.Thread]()

    def in_chunks(path: Path, content: bytes, pause: float) -> None:
        with path.open("wb", 0) as file:
            for start in range(0, len(content), len(content) // 4):
                file.write(content[start : start + len(content) // 4])
                time.sleep(pause)

    def once_done(change: Change, path: Path, poster: Path, number: int) -> None:
        while not poster.exists():
            time.sleep(_SETTLE / 2)
        expected.update(change(path, poster, number))

    for number in range(count):
        container, suffix = chance.choice([("mp4", "mp4"), ("matroska", "mkv"), ("mpegts", "ts")])
        (path := folder / f"user{number % 20}" / f"{number}.{suffix}").parent.mkdir(exist_ok=True)
        poster, kind, content = path.with_name(f"{number}-poster.jpg"), number % 20, clip(number, container)
        expected |= {} if kind == 0 else {poster: None if number % 50 == 1 else number}
        if number % 50 == 1:
            poster.write_bytes(_THEIRS)
        if kind == 0:
            path.write_bytes(chance.choice([chance.randbytes(5000), b"", clip(number, "mp4")[:900]]))
        elif kind == 2:  # replaced, once the first content may have its poster
            path.write_bytes(clip(4095 - number, container))
            slow.append(threading.Timer(3 * _SETTLE, path.write_bytes, [content]))
            slow[-1].start()
        elif kind in (3, 4, 5):  # the last stalls for longer than the settle time
            slow.append(threading.Timer(0, in_chunks, [path, content, _SETTLE * (2.5 if kind == 5 else 0.5)]))
            slow[-1].start()
        elif change := _CHANGES.get(kind):
            path.write_bytes(content)
            slow.append(threading.Thread(target=once_done, args=(change, path, poster, number)))
            slow[-1].start()
        else:
            path.write_bytes(content)
        time.sleep(seconds / count)
    for thread in slow:
        thread.join()
    return {poster: number for poster, number in expected.items() if number != _ABSENT}


@contextmanager
def watching(folder: Path, *options: str) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen([*_COMMAND, folder, *options], stdout=subprocess.PIPE) as watcher:
        try:
            yield watcher
        finally:
            watcher.terminate()


def events(watcher: "subprocess.Popen[bytes]", kind: str) -> Iterator[None]:
    return (None for line in watcher.stdout or () if json.loads(line)["event"] == kind)


def family(watcher: "subprocess.Popen[bytes]") -> list[psutil.Process]:
    """The watcher, multiprocessing's resource tracker, and the workers."""
    parent = psutil.Process(watcher.pid)
    return [parent, *sorted(parent.children(), key=lambda child: "--multiprocessing-fork" in child.cmdline())]


def cpu_share(watcher: "subprocess.Popen[bytes]", seconds: float) -> float:
    """Of one core, over the next seconds."""

    def used() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in family(watcher))

    before = used()
    time.sleep(seconds)
    return (used() - before) / seconds


def survive_kills(folder: Path, count: int, kills: int) -> int:
    """Returns how many videos are good."""
    expected: Expected = {}
    uploads = threading.Thread(target=lambda: expected.update(upload_all(folder, count, 4.5 * kills)))
    uploads.start()
    chance, busy = random.Random(1), 0
    for _ in range(kills):
        with watching(folder) as watcher:
            for _ in events(watcher, "watching"):  # from then on, however long a busy machine takes to start it
                threading.Timer(chance.uniform(2, 5), watcher.kill).start()
        with open_state(state_path(folder)) as state:
            busy += any(row.status == "working" for row in state.unfinished())
    with subprocess.Popen([*_COMMAND, folder], stdout=subprocess.DEVNULL) as watcher:  # some changes await a poster
        uploads.join()
        watcher.terminate()
    subprocess.run([*_COMMAND, folder, "--once"], stdout=subprocess.DEVNULL, check=False)
    wrong = [p for p, n in expected.items() if (p.read_bytes() != _THEIRS if n is None else number_in(p) != n)]
    others = [p for p in folder.rglob("*") if p.is_file() and p.suffix not in _SUFFIXES and p not in expected]
    theirs = sum(number is None for number in expected.values())
    click.echo(f"{count} uploads, {len(range(0, count, 20))} broken, {theirs} with a person's poster.")
    click.echo("One in twenty each: replaced, " + ", ".join(change.__name__ for change in _CHANGES.values()) + ".")
    click.echo(f"{kills} kills, {busy} in mid-job: {len(wrong)} posters wrong or missing, {len(others)} other files.")
    if wrong or others:
        raise click.ClickException(f"For instance {[*wrong, *others][0]}.")
    return sum(path.suffix in _SUFFIXES for path in folder.rglob("*")) - len(range(0, count, 20))


def measure_memory(folder: Path, good: int) -> None:
    """Kills would hide a leak, so one watcher does the whole folder again."""
    with watching(folder, f"--out={folder.with_name('out')}") as watcher:
        for done, _ in zip(range(1, good + 1), events(watcher, "done"), strict=False):
            if done in (good // 10, good // 2, good):
                own, tracker, *workers = (f"{process.memory_info().rss / 1e6:.0f} MB" for process in family(watcher))
                click.echo(f"After {done} videos: watcher {own}, tracker {tracker}, workers {' and '.join(workers)}.")


def measure_idling(folder: Path, files: int, seconds: float) -> None:
    """One real job finishes, and its row is copied for the other files."""
    (folder / "first.mp4").write_bytes(clip(1, "mp4"))
    subprocess.run([*_COMMAND, folder, "--once"], stdout=subprocess.DEVNULL, check=True)
    with open_state(state_path(folder)) as state:
        [row] = state.everything()
        for number in range(files):
            (path := folder / str(number % 500) / f"{number}.mp4").parent.mkdir(exist_ok=True)
            path.write_bytes(b"video")
            (poster := path.with_name(f"{number}-poster.jpg")).touch()
            name, result = str(path.relative_to(folder)), Result(posters=(str(poster),)).to_json()
            state.put(replace(row, path=name, version=str(file_version(path)), result=result))
    with watching(folder) as watcher:
        next(events(watcher, "watching"))
        while cpu_share(watcher, 3) > _BUSY_SHARE:  # its first scan checks every row of the state
            pass
        share = cpu_share(watcher, seconds)
        click.echo(f"Idle on {files} videos and their posters for {seconds:.0f} s: {share:.2%} of a core.")
        delays = []
        for number in range(5):
            content, began = clip(number, "mp4"), time.monotonic()
            (folder / "7" / f"new{number}.mp4").write_bytes(content)
            next(events(watcher, "done"))
            delays.append(time.monotonic() - began - _SETTLE)
        click.echo(f"A new file's poster came at most {max(delays):.2f} s after the settle time, analysis included.")


@click.command(help=__doc__)
@click.option("--uploads", default=1000, type=click.IntRange(20, 2000), show_default=True)
@click.option("--kills", default=20, show_default=True)
@click.option("--idle-files", default=50_000, show_default=True)
@click.option("--idle-seconds", default=180.0, show_default=True)
def main(uploads: int, kills: int, idle_files: int, idle_seconds: float) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BESTFRAME_DATA"] = scratch
        (busy := Path(scratch, "uploads")).mkdir()
        (idle := Path(scratch, "library")).mkdir()
        measure_memory(busy, survive_kills(busy, uploads, kills))
        measure_idling(idle, idle_files, idle_seconds)


if __name__ == "__main__":
    main()
