"""Every recipe, under two versions of ffmpeg, gives exactly the frames that bestframe reports."""

import json
import os
import subprocess
import sys
from functools import cache

import pytest
from filelock import FileLock
from PIL import Image

from bestframe_plugin import find_best_frames
from bestframe_plugin.video.seeking import seek_seconds
from bestframe_plugin.video.source import Video
from tests.media.make_awkward import H264, Corpus
from tests.support import ROOT, barcode, probe, run

FIRST_BARCODES = {"constant.mp4": 0, "variable.mkv": 0, "edit-list.mp4": 12, "late-start.mp4": 0, "broadcast.ts": 0}
# The recipes that pipe cannot use the cache, and `seek.sh` starts ffmpeg for each pick.
THOROUGH = bool(os.environ.get("THOROUGH"))
FRAMES, MANY = (260, 200) if THOROUGH else (125, 105)  # ffmpeg refuses a flat sum of over 100 terms


@pytest.fixture(scope="session")
def cards(awkward):
    folder = awkward.with_name("cards")
    with FileLock(f"{folder}.lock"):
        if not (folder / "broadcast.ts").exists():
            folder.mkdir(exist_ok=True)
            corpus, options = Corpus(folder), {"size": (160, 90), "count": FRAMES}
            corpus.clip("constant.mp4", f"{H264} -bf 3 -b_strategy 0", rate="30000/1001", **options)
            gappy = "setpts='if(lt(N,50),N,3*N-100)'"
            corpus.clip("variable.mkv", f"{H264} -bf 2 -fps_mode passthrough", vf=gappy, **options)
            corpus.ffmpeg("-ss 0.39 -i constant.mp4 -c copy", "edit-list.mp4")
            sound = "-f lavfi -i sine=d=10:r=8000 -itsoffset 0.7"
            corpus.ffmpeg(f"{sound} -i constant.mp4 -c:v copy -output_ts_offset 5", "late-start.mp4")
            corpus.ffmpeg("-i constant.mp4 -c copy -output_ts_offset 3600", "broadcast.ts")
    return folder


@cache
def picked(video, count):
    frames = [pick.frame_index for pick in find_best_frames(video, count, min_gap_seconds=0)]
    assert len(frames) == count
    return frames


def follow(recipe, shell, *arguments):
    program = [sys.executable] if recipe.endswith(".py") else ["bash"]
    command = [*program, ROOT / "ffmpeg_filter" / recipe, *map(str, arguments)]
    return subprocess.run(command, env=shell, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def saved(recipe, shell, video, tmp_path, *arguments):
    """The frame numbers that the saved pictures show."""
    done = follow(recipe, shell, video, folder := tmp_path / "100% it's out", *arguments)
    assert done.returncode == 0, done.stderr
    return [
        barcode(Image.open(path).convert("RGB")) - FIRST_BARCODES[video.name] for path in sorted(folder.glob("*.png"))
    ]


def reported(tmp_path):
    [report] = tmp_path.glob("*/frames.jsonl")
    return [json.loads(line)["frame"] for line in report.read_text().splitlines()]


def matrix(*quick):
    """Every file with one and with many picks under THOROUGH, and otherwise only these."""
    cases = [(name, count) for name in FIRST_BARCODES for count in (1, MANY)]
    return pytest.mark.parametrize(("name", "count"), cases if THOROUGH else quick)


@matrix(("constant.mp4", 1), *((name, MANY if name == "variable.mkv" else 6) for name in FIRST_BARCODES))
def test_select(shell, cards, tmp_path, name, count):
    assert saved("select.sh", shell, cards / name, tmp_path, count, "--min-gap=0") == sorted(
        picked(cards / name, count)
    )


@matrix(("late-start.mp4", 6))
def test_graph(shell, cards, tmp_path, name, count):
    frames = sorted(pick.frame_index for pick in find_best_frames(cards / name, count))
    assert saved("graph.py", shell, cards / name, tmp_path, count) == frames


@matrix(*((name, 6) for name in FIRST_BARCODES))
def test_seek(shell, cards, tmp_path, name, count):
    if name.endswith(".ts"):
        done = follow("seek.sh", shell, cards / name, tmp_path / "out", count)
        assert (done.returncode, "--print select" in done.stderr, list(tmp_path.iterdir())) == (1, True, [])
    else:
        assert saved("seek.sh", shell, cards / name, tmp_path, count, "--min-gap=0") == picked(cards / name, count)


@matrix(("variable.mkv", 6), ("edit-list.mp4", 1))
def test_filter(shell, cards, tmp_path, name, count):
    frames = saved("filter.sh", shell, cards / name, tmp_path, count)
    assert (frames, 1 <= len(frames) <= count) == (reported(tmp_path), True)


@matrix(("broadcast.ts", 1))
def test_live(shell, cards, tmp_path, name, count):
    frames = saved("live.sh", shell, cards / name, tmp_path, 1 if count == 1 else 0.1)
    assert frames == reported(tmp_path)
    assert len(frames) >= FRAMES // 30 * (1 if count == 1 else 10)


@pytest.mark.parametrize("name", FIRST_BARCODES if THOROUGH else ["edit-list.mp4"])
def test_poster(shell, cards, tmp_path, name):
    [pick] = json.loads(follow("poster.sh", shell, cards / name, tmp_path / "p.jpg", "scale=320:180").stdout)["picks"]
    assert barcode(Image.open(tmp_path / "p.jpg")) == pick["frame"] + FIRST_BARCODES[name]


@pytest.mark.parametrize("name", FIRST_BARCODES if THOROUGH else ["broadcast.ts"])
def test_cover(shell, cards, tmp_path, name):
    [pick] = json.loads(follow("cover.sh", shell, cards / name, copy := tmp_path / "c.mkv").stdout)["picks"]
    subprocess.run(["ffmpeg", "-v", "error", "-i", copy, "-map", "0:v:1", tmp_path / "c.png"], check=True)
    assert probe(copy, "-show_chapters")["chapters"]
    assert barcode(Image.open(tmp_path / "c.png").convert("RGB")) == pick["frame"]  # the remux drops an edit list


def test_each_seek_in_an_open_gop_is_exact_or_refused(shell, awkward, tmp_path):
    with Video(path := awkward / "open-gop.mp4") as video:
        times = {number: seek_seconds(video, number) for number in range(11, 19)}
    assert None in times.values()
    for number, time in ((number, time) for number, time in times.items() if time is not None):
        command = ["ffmpeg", "-y", "-ss", f"{float(time):.6f}", "-i", path, "-frames:v", "1", tmp_path / "a.png"]
        subprocess.run(command, env=shell, check=True, capture_output=True)
        assert barcode(Image.open(tmp_path / "a.png").convert("RGB")) == number


def test_printing_saves_no_still_unless_asked(clip):
    frame, time = (run("pick", clip, "--print", kind).stdout for kind in ("frame", "time"))
    assert (float(time), list(clip.parent.iterdir())) == (int(frame) / 25, [clip])
    assert run("pick", clip, "--print", "frame", "-o", clip.parent / "{frame}.png").stdout == frame
    assert (clip.parent / f"{int(frame)}.png").exists()
