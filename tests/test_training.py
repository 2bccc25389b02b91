"""`train` and `evaluate`, on ratings that go against the shipped model: upside down is the best."""

import json
import signal
import subprocess

import numpy as np
import pytest

from bestframe_plugin import find_best_frames
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.ranking.model_spec import REN_MODEL
from bestframe_plugin.ratings import read_ratings
from bestframe_plugin.training import fit
from tests.support import COMMAND, rgb_frames, run, wait_for, write_video

pytestmark = pytest.mark.usefixtures("face_models")


@pytest.fixture
def rated(samples, talker, bunny, tmp_path):
    """Six clips in which the upside-down frames are rated 3 and the others 1 or 2. Returns the ratings file."""
    bikes, rows = rgb_frames(samples / "bikes.mp4", width=640, height=360), ["video;frame;rater;rating"]
    for number, source in enumerate([talker, talker[60:], bunny, bunny[60:], bikes, bikes[140:]]):
        flipped = np.random.default_rng(number).permutation(12) < 3
        frames = [frame[:: -2 if flip else 2, ::2] for frame, flip in zip(source[::2], flipped, strict=False)]
        write_video(tmp_path / f"{number}.mp4", frames, rate=6)
        rows += [f"{number}.mp4;{frame};me;{3 if flip else 1 + frame % 2}" for frame, flip in enumerate(flipped)]
    (tmp_path / "ratings.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    return tmp_path / "ratings.csv"


def figures(*arguments):
    done = run("evaluate", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return {name: own["SD"][0] for name, own in json.loads(done.stdout)["pickers"].items()}


def test_a_trained_model_follows_its_ratings_and_a_killed_run_ends_the_same(rated, tmp_path):
    whole, resumed, work = tmp_path / "whole", tmp_path / "resumed", tmp_path / "work"
    assert run("train", rated, "-o", whole, "--work", tmp_path / "other").stdout == f"{whole}\n"
    found = figures(rated, "--model", whole, "--model", "small")
    assert found[str(whole)] < 0.3 < 0.8 < min(found["small"], found["Random frame"])
    picks = find_best_frames(tmp_path / "4.mp4", model=whole)
    assert (picks.model, read_ratings(rated)[4].means[picks[0].frame_index]) == ("whole", 1)

    with subprocess.Popen([*COMMAND, "train", rated, "-o", resumed, "--work", work]) as process:
        wait_for(lambda: list(work.glob("features/*.npz")))
        process.kill()
    assert process.returncode == -signal.SIGKILL
    finished = {path: path.stat().st_mtime_ns for path in work.glob("features/*.npz")}
    assert run("train", rated, "-o", resumed, "--work", work).returncode == 0
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    assert (resumed / "manifest.json").read_text() == (whole / "manifest.json").read_text()


def test_cross_validation_never_trains_on_the_clip_that_it_scores(rated, tmp_path, monkeypatch):
    taught, train = [], fit.train
    monkeypatch.setattr(fit, "train", lambda seen, *rest: (taught.append(seen), train(seen, *rest))[1])
    monkeypatch.setattr(fit, "signal_names", lambda: ("detail", "eyes"))
    rated.with_name("clips.csv").write_text("video,group\n0.mp4,talker\n1.mp4,talker\n")
    clips = read_ratings(rated)
    pickers = fit.cross_validate(clips, read_ratings(rated)[:3], False, tmp_path, lambda *_: None)
    left_out = [sorted({clip.name for clip in clips} - {one.source.name for one in seen}) for seen in taught]
    assert sorted(left_out) == [["0.mp4", "1.mp4"], ["2.mp4"], ["3.mp4"], ["4.mp4"], ["5.mp4"]]
    assert all([len(own) for own in scores] == [12] * 6 for scores in pickers.values())


def test_the_papers_networks_are_compared_and_can_be_trained_into_a_model(has_torch, rated, tmp_path, monkeypatch):
    from bestframe_plugin.training import ren, siamese
    from development.training import ren_model

    monkeypatch.setattr(siamese, "_LEAST_STEPS", 8)
    clips, work = read_ratings(rated), tmp_path / "work"
    pickers = ren.ablations(clips, [], 0, work, lambda *_: None)
    assert set(pickers) == {"Pairwise softmax", "Euclidean loss", "Siamese CNN, all pairs", *siamese.STAGES}
    assert all([len(set(own)) for own in scores] == [12] * 6 for scores in pickers.values())
    ren_model.train(clips, Model.load(REN_MODEL), tmp_path / "ren", work, lambda *_: None)
    assert clips[4].means[find_best_frames(clips[4].path, model=tmp_path / "ren")[0].frame_index] == 1


def test_evaluate_prints_a_table(rated):
    lines = run("evaluate", rated).stdout.splitlines()
    assert [cell.strip() for cell in lines[0].split("|")[1:6]] == ["Picker", "SD", "RD", "AP", "poor"]
    assert lines[2].startswith("| Random frame") and "0.25 (0.25 to 0.25)" in lines[2]
    assert lines[-1] == "6 clips, with 95% intervals. Differences are from small."


@pytest.mark.parametrize("command", ["evaluate", "train"])
def test_a_frame_past_the_end_is_named_by_its_line(rated, tmp_path, command):
    rated.write_bytes(rated.read_bytes() + b"\r\n0.mp4;12;me;2")
    done = run(command, rated, *["-o", tmp_path / "model"] * (command == "train"))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "line 74: 0.mp4 has no frame 12" in done.stderr


def test_train_leaves_a_folder_of_other_files_alone(rated, tmp_path):
    before = set(tmp_path.iterdir())
    done = run("train", rated, "-o", tmp_path)
    assert (done.returncode, "--force" in done.stderr, set(tmp_path.iterdir())) == (1, True, before)
