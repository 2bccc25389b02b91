"""Models, a taste and ratings that 0.2.0 and 0.3.0 wrote open whole, and give the scores that they gave then."""

import json
import shutil
import zlib

import numpy as np
import pytest

from bestframe_plugin import score_video
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.ratings import read_ratings
from bestframe_plugin.review.choices import Choices
from bestframe_plugin.review.crops import CropPlace
from tests.support import ROOT


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The networks are stored as their difference from small-2's. Their manifest's hashes show them to be exact."""
    folder = shutil.copytree(ROOT / "tests/released/trained", tmp_path_factory.mktemp("released") / "trained")
    for path in folder.glob("model/*.xor"):
        difference = np.frombuffer(zlib.decompress(path.read_bytes()), np.uint8)
        (difference ^ np.fromfile(ROOT / "models/small-2" / path.stem, np.uint8)).tofile(path.with_suffix(""))
    return folder


@pytest.mark.parametrize(
    ("name", "option", "more"),
    [
        ("model", "model", {}),
        ("candid-model", "model", {"mode": "candid"}),
        ("taste.json", "taste", {"model": "small-2"}),
    ],
)
def test_it_scores_as_it_did(face_models, samples, trained, name, option, more, monkeypatch):
    """Given the survey that it had then, since a score is relative to that."""
    monkeypatch.setattr("bestframe_plugin.search.sampling._SHORT_STEPS", ((4, 1 / 6), (12, 1 / 3), (24, 2 / 3)))
    scores = score_video(samples / "carphone_pristine.mp4", frames=[0, 30, 60, 90], **{option: trained / name}, **more)
    assert scores.frames.score == pytest.approx(json.loads((trained / "scores.json").read_text())[name], abs=0.01)
    assert scores.warnings == ()


def test_the_review_pages_ratings_are_read(trained):
    (trained / "a.mp4").touch()
    [clip] = read_ratings(trained / "bestframe-ratings.csv")
    assert (clip.name, clip.means) == ("a.mp4", {3: 1, 40: 0})


def test_a_crop_that_was_placed_in_0_3_0_is_read(tmp_path):
    shutil.copytree(ROOT / "tests/released/review-0.3.0", tmp_path, dirs_exist_ok=True)
    video = tmp_path / "second.mp4"
    video.touch()
    choices = Choices(tmp_path / "bestframe-ratings.csv", "me")
    assert list(choices.of_each([video])) == [{0: 3}]
    assert list(choices.crops_of_each([video])) == [{CropPlace(0, "1:1"): ((13, 27, 99, 99), (320, 180))}]


def test_the_taste_applies_whole_to_the_default_model(face_models, samples, trained):
    plain, own = (
        score_video(samples / "bikes.mp4", frames=[9], **more) for more in ({}, {"taste": trained / "taste.json"})
    )
    assert (own.warnings, own.frames.score[0] != plain.frames.score[0]) == ((), True)


@pytest.mark.parametrize(
    ("model", "scores"),
    [("model-0.3.0", [0.5587, 0.6581, 0.6583, 0.6447]), ("small-3", [0.3859, 0.7628, 0.6375, 0.6450])],
)
def test_a_model_of_0_3_0_keeps_its_networks_and_its_scores(face_models, samples, trained, model, scores):
    choice = model if model == "small-3" else trained / model
    found = score_video(samples / "bigbuckbunny.mp4", frames=[5, 40, 75, 110], model=choice)
    assert found.frames.score == pytest.approx(scores, abs=0.01)
    assert Model.load(choice).networks == Model.load("small-3").networks != Model.load().networks
