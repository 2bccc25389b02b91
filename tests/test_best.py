"""`bestframe best`: one ranking over many videos."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.support import answers, rgb_frames, run, write_video


@pytest.fixture(scope="module")
def shoot(face_models, bunny, talker, samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shoot")
    street = rgb_frames(samples / "bikes.mp4", width=640, height=360)[96:100]
    clips = {
        "rabbit": bunny[40:44],
        "rabbit again": [cv2.resize(frame[16:, 30:], (640, 360)) for frame in bunny[52:56]],
        "man": talker[8:12],
        "out of focus": [cv2.GaussianBlur(frame, (0, 0), 6) for frame in street],
        "dark": [frame // 9 for frame in street],
    }
    for name, frames in clips.items():
        write_video(folder / f"{name}.mp4", frames)
    return folder


def best(*arguments, cwd):
    done = run("best", "--json", *arguments, cwd=cwd)
    return done.returncode, *answers(done)


def test_poor_clips_give_nothing_and_retakes_give_one(shoot, tmp_path):
    status, answer = best(shoot, cwd=tmp_path)
    assert (status, sorted(Path(pick["video"]).stem.split()[0] for pick in answer["picks"])) == (0, ["man", "rabbit"])
    assert answer["picks"][0]["score"] >= answer["picks"][1]["score"]
    assert "Found 2 of the 20" in answer["warnings"][0]
    for rank, pick in enumerate(answer["picks"], 1):
        assert pick["image"] == f"best/0{rank}-{Path(pick['video']).stem}.jpg"
        frame = rgb_frames(pick["video"])[pick["frame"]]
        assert np.abs(np.asarray(Image.open(tmp_path / pick["image"]), int) - frame).mean() < 4


def test_a_clips_score_does_not_depend_on_its_company(shoot, tmp_path):
    scores = {pick["video"]: pick["score"] for pick in best(shoot, cwd=tmp_path)[1]["picks"]}
    [alone] = best(shoot / "man.mp4", "-n", 1, cwd=tmp_path)[1]["picks"]
    assert alone["score"] == scores[alone["video"]]


def test_a_second_run_removes_only_its_own_unedited_stills(shoot, tmp_path):
    first, second = (tmp_path / pick["image"] for pick in best(shoot, cwd=tmp_path)[1]["picks"])
    (tmp_path / "best" / "notes.txt").write_text("mine")
    best(shoot, "-n", 1, cwd=tmp_path)
    assert {path.name for path in first.parent.iterdir()} == {first.name, "notes.txt"}
    best(shoot, cwd=tmp_path)
    Image.open(second).rotate(180).save(second)
    best(shoot, "-n", 1, cwd=tmp_path)
    assert second.exists()


def test_a_broken_video_costs_only_itself_and_crops_are_cut(shoot, tmp_path):
    (tmp_path / "bad.mp4").write_text("notes")
    status, answer = best(shoot / "man.mp4", "bad.mp4", "-n", 1, "--crop", "1:1,90x160", "-o", "out", cwd=tmp_path)
    assert (status, [error["video"] for error in answer["errors"]]) == (1, ["bad.mp4"])
    sizes = {pick["image"]: Image.open(tmp_path / pick["image"]).size for pick in answer["picks"]}
    assert sizes == {"out/01-man-1x1.jpg": (360, 360), "out/01-man-90x160.jpg": (90, 160)}
