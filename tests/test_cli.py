"""The command line's contract."""

import csv
import io
import os
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from bestframe_plugin import cli
from tests.support import COMMAND, answers, bestframe, rgb_frames, run, write_video


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_pick_writes_a_poster_beside_the_video_and_prints_only_its_path(short_clip):
    before = short_clip.read_bytes()
    done = bestframe("pick", "clip.mp4", cwd=short_clip.parent)
    assert (done.returncode, done.stdout, done.stderr) == (0, "clip-poster.jpg\n", "")
    assert (names(short_clip.parent), short_clip.read_bytes()) == (["clip-poster.jpg", "clip.mp4"], before)


@pytest.mark.parametrize("arguments", ["clip.mp4", ".", "-n 1 clip.mp4", "clip.mp4 --debug"])
def test_a_video_without_a_command_is_picked(short_clip, arguments):
    assert run(*arguments.split(), cwd=short_clip.parent).stdout == "clip-poster.jpg\n"


def test_a_mistyped_command_is_not_taken_for_a_video():
    assert "Did you mean markers?" in run("marker", "clip.mp4").stderr


def test_the_help_lists_everyday_commands_first():
    listed = re.findall(r"^  ([a-z]+)  ", run("--help").stdout, re.MULTILINE)
    assert listed[:3] == ["pick", "best", "markers"]
    assert listed == cli.bestframe.list_commands(None)


@pytest.mark.parametrize("name", cli.bestframe.list_commands(None))
def test_each_command_has_examples_whose_options_exist(name):
    examples = re.findall(rf"^ +bestframe {name}\b([^|\n]*)", run(name, "--help").stdout, re.MULTILINE)
    assert examples
    for example in examples:
        assert run(name, *shlex.split(example), "--help").returncode == 0


def test_a_frame_by_its_number_is_exact_and_counts_as_chosen(short_clip):
    [report] = answers(run("pick", short_clip, "--frame", 0, "--json"))
    still = np.asarray(Image.open(report["picks"][0]["image"]), int)
    assert np.argmin([np.abs(still - frame).mean() for frame in rgb_frames(short_clip)]) == 0
    assert "a person chose" in run("pick", short_clip, "--range", "1-").stderr
    assert "There is no frame 12" in run("pick", short_clip, "--frame", 12).stderr


def test_a_sheet_of_one_short_shot_has_a_frame_from_each_part_of_it(talker, face_models, tmp_path):
    video = write_video(tmp_path / "a.mp4", [frame[::2, ::2] for frame in talker[:48]], 24)
    [report] = answers(run("sheet", video, "-n", 6, "--json"))
    assert (sorted(pick["frame"] // 8 for pick in report["picks"]), report["warnings"]) == (list(range(6)), [])


def test_a_sheet_that_is_filled_up_keeps_a_shot_that_is_very_short(talker, bunny, face_models, tmp_path):
    shots = [*talker[:30], *bunny[:8], *[frame[:, ::-1] for frame in bunny[100:108]], *talker[30:80]]
    video = write_video(tmp_path / "a.mp4", [frame[::2, ::2] for frame in shots], 8)
    picked, tiles = (
        {pick["frame"] for pick in answers(run(command, video, "-n", 8, "--json"))[0]["picks"]}
        for command in ("pick", "sheet")
    )
    assert (picked < tiles, len(tiles), bool(picked & set(range(30, 46)))) == (True, 8, True)


def test_best_gives_the_same_stills_on_worker_processes(short_clip):
    shutil.copy(short_clip, short_clip.with_stem("again"))
    on_threads, on_processes = (
        run("best", ".", "-o", "best", "--json", *more, cwd=short_clip.parent) for more in ([], ["--jobs", 1])
    )
    assert answers(on_threads)[0]["picks"]
    assert on_processes.stdout == on_threads.stdout


def test_json_has_a_line_for_each_input_and_one_bad_file_costs_only_itself(clip):
    (clip.parent / "bad\n.mp4").write_text("notes")
    done = run("pick", "bad\n.mp4", "clip.mp4", "--json", cwd=clip.parent)
    bad, good = answers(done)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert bad == {"schema": 1, "video": "bad\n.mp4", "error": "The file is not a video, or its start is damaged."}
    head = {
        "schema": 1,
        "video": "clip.mp4",
        "model": "small-4",
        "warnings": [],
        "rate": "25/1",
        "variable_rate": False,
    }
    assert good.items() >= (head | {"start_timecode": None}).items()
    [pick] = good["picks"]
    assert list(pick)[:7] == ["rank", "frame", "time", "timecode", "score", "reasons", "image"]
    assert (pick["time"], pick["timecode"]) == (
        pick["frame"] / 25,
        "00:00:{:02}:{:02}".format(*divmod(pick["frame"], 25)),
    )
    assert pick["reasons"]
    still = np.asarray(Image.open(clip.parent / pick["image"]), int)
    assert np.argmin([np.abs(still - frame).mean() for frame in rgb_frames(clip)]) == pick["frame"]


@pytest.mark.parametrize(
    ("options", "written"),
    [
        ("-o out/", ["out/clip-poster.jpg"]),
        ("-o out --format webp", ["out/clip-poster.webp"]),
        ("--format JPG", ["clip-poster.jpg"]),
        ("--crop 1:1 --crop 2:1", ["clip-poster-1x1.jpg", "clip-poster-2x1.jpg"]),
        ("-o a/b.PNG", ["a/b.PNG"]),
        ("-n 2 --min-gap 0.3", ["clip-poster-1.jpg", "clip-poster-2.jpg"]),
        ("-n 2 --min-gap 0.3 -o best.jpg", ["best-1.jpg", "best-2.jpg"]),
        ("--range 1-1.01 -o {stem}/{rank}_{frame:04}_{time}.jpg", ["clip/1_0004_1.000.jpg"]),
    ],
)
def test_output_names(short_clip, options, written):
    done = run("pick", "clip.mp4", *options.split(), cwd=short_clip.parent)
    assert done.stdout.splitlines() == written
    assert names(short_clip.parent) == sorted([*written, "clip.mp4"])


def test_a_still_can_go_to_stdout(short_clip):
    done = bestframe("pick", short_clip, "-o", "-", "--width", 160, encoding=None, errors=None)
    assert Image.open(io.BytesIO(done.stdout)).size == (160, 90)
    assert names(short_clip.parent) == ["clip.mp4"]


@pytest.mark.parametrize(
    "arguments",
    [
        "pick",
        "pick clip.mp4 -n 0",
        "pick clip.mp4 --range 5-2",
        "pick clip.mp4 --range 1 --range 2",
        "pik clip.mp4",
        "--json markers clip.mp4",
        "sheet clip.mp4 -o -",
        "pick clip.mp4 --near soon",
        "pick clip.mp4 -o poster.bmp",
        "pick clip.mp4 -o poster.png --format jpeg",
        "pick clip.mp4 -o {name}.jpg",
        "pick clip.mp4 -o - --json",
        "pick clip.mp4 clip.mp4 -o one.jpg",
        "score clip.mp4 --json --csv",
        "score clip.mp4 --frames 1,x",
        "score clip.mp4 clip.mp4",
        "score --burst a.jpg --plot p.png",
    ],
)
def test_wrong_usage_exits_2(clip, arguments):
    done = run(*arguments.split(), cwd=clip.parent)
    assert (done.returncode, done.stdout, names(clip.parent)) == (2, "", ["clip.mp4"])
    assert "Error: " in done.stderr


def test_a_folder_gives_its_videos_at_any_depth_and_nothing_else(short_clip):
    folder = short_clip.parent
    for name in ("deep/er/b.MOV", "._clip.mp4", ".hidden/c.mp4", "@eaDir/d.mp4", "e.mp4.part", "notes.txt"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(short_clip.read_bytes())
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.mp4")
    done = run("pick", ".", cwd=folder)
    assert (done.returncode, done.stdout.splitlines()) == (0, ["clip-poster.jpg", "deep/er/b-poster.jpg"])


def test_score_gives_the_same_numbers_as_json_and_csv(clip):
    [result] = answers(run("score", clip, "--json"))
    assert [frame["frame"] for frame in result["frames"]] == list(range(75))
    rows = csv.DictReader(io.StringIO(run("score", clip, "--csv", "--frames", "27,3,9", "--no-cache").stdout))
    assert [(int(row["frame"]), float(row["score"])) for row in rows] == [
        (n, result["frames"][n]["score"]) for n in (3, 9, 27)
    ]
    beyond = run("score", clip, "--frames", "75", "--json")
    assert (beyond.returncode, answers(beyond)[0]["error"]) == (
        1,
        "There is no frame 75: the video has frames 0 to 74.",
    )


def test_the_plot_shows_pictures_above_a_curve(clip):
    assert run("score", "clip.mp4", "--plot", "plot.png", cwd=clip.parent).stdout == "plot.png\n"
    plot = np.asarray(Image.open(clip.parent / "plot.png"), int)
    top, bottom = plot[20:120], plot[-300:-60]
    assert (top.min(2) < 200).mean() > 0.3
    assert (bottom[..., 2] - bottom[..., 0] > 80).any(0).mean() > 0.85


def test_a_burst_keeps_its_order_and_its_names_stay_text(bunny, face_models, tmp_path):
    for name, frame in (("z.jpg", bunny[0]), ("=1+1.jpg", bunny[60])):
        Image.fromarray(frame).save(tmp_path / name)
    done = run("score", "--burst", "z.jpg", "gone.jpg", "=1+1.jpg", "--json", cwd=tmp_path)
    entries = answers(done)[0]["frames"]
    assert [(entry["image"], "score" in entry) for entry in entries] == [
        ("z.jpg", True),
        ("gone.jpg", False),
        ("=1+1.jpg", True),
    ]
    assert done.returncode == 1
    assert ",./=1+1.jpg," in run("score", "--burst", "=1+1.jpg", "--csv", cwd=tmp_path).stdout


def test_progress_shows_on_a_terminal(short_clip):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    # With no quiet spell, so that the test does not depend on how long the work takes.
    code = "from bestframe_plugin.cli import console, main; console._QUIET_SECONDS = 0; main()"
    command = [sys.executable, "-c", code, "score", short_clip.rename(short_clip.with_stem("[bold]")), "--json"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        shown = b""
        try:
            while chunk := os.read(ours, 4096):
                shown += chunk
        except OSError:  # how Linux ends a terminal
            os.close(ours)
    assert b"[bold].mp4  Scoring" in shown


@pytest.mark.parametrize("arguments", [["--help"], ["pick", "--help"]])
def test_help_loads_no_heavy_library(arguments):
    done = subprocess.run([COMMAND[0], "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "av", "cv2", "torch"}


def test_a_traceback_needs_debug(clip):
    assert "Traceback" not in run("pick", clip.with_stem("gone")).stderr
    assert "Traceback" in bestframe("pick", clip.with_stem("gone"), "--debug").stderr
