"""The shipped models."""

import json
import shutil

import numpy as np
import pytest

from bestframe_plugin import SetupError, score_video
from bestframe_plugin.features.networks import LANDMARKS_SHA256, MANIFEST_FILE
from bestframe_plugin.features.onnx import OnnxNetwork
from bestframe_plugin.ranking.candid import BASIC_FEATURES, FILTERS
from bestframe_plugin.ranking.heads import KNOTS
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.ranking.model_spec import CANDID_MODEL, REN_MODEL, SHIPPED
from bestframe_plugin.training import monotonic
from tests.support import ROOT


@pytest.mark.parametrize("name", [*SHIPPED.values(), CANDID_MODEL, REN_MODEL, "small-3", "large-2"])
def test_the_manifest_matches_the_files_and_the_code(name):
    assert Model.load(name, verify=True).name == name
    manifest = json.loads((ROOT / "models" / name / MANIFEST_FILE).read_text())
    assert manifest["networks"] == Model.load(name).networks.hashes()
    assert manifest["knots"] == KNOTS.tolist()
    if name == CANDID_MODEL:
        assert (manifest["features"], manifest["filters"]) == (list(BASIC_FEATURES), list(FILTERS))


def test_the_weights_are_small_and_name_no_path():
    files = [path.read_bytes() for path in (ROOT / "models").glob("*/*")]
    assert sum(map(len, files)) < 45e6
    assert not any(b"bestframe_plugin/" in content or b"site-packages" in content for content in files)


@pytest.mark.parametrize("damage", ["no folder", "no manifest", "cut heads", "other signals", "other network"])
def test_a_model_folder_that_cannot_be_used_is_a_clear_error(tmp_path, damage):
    folder = shutil.copytree(ROOT / "models" / CANDID_MODEL, tmp_path / "mine")
    assert Model.load(folder).name == "mine"
    manifest = folder / MANIFEST_FILE
    {
        "no folder": lambda: shutil.rmtree(folder),
        "no manifest": lambda: manifest.write_text("[]"),
        "cut heads": lambda: (folder / "heads.safetensors").write_bytes(b"x"),
        "other signals": lambda: manifest.write_text(manifest.read_text().replace("brightness", "gloom")),
        "other network": lambda: manifest.write_text(manifest.read_text().replace('"scene": "0b', '"scene": "1b')),
    }[damage]()
    with pytest.raises(SetupError, match=r"mine.*[Tt]rain"):
        Model.load(folder)


def test_the_face_models_that_manifests_name_are_those_that_are_converted():
    assert f'_WHEEL_SHA256 = "{LANDMARKS_SHA256}"' in (ROOT / "development" / "conversion" / "mediapipe.py").read_text()


@pytest.mark.parametrize(("model", "runs_it"), [("small", False), ("small-3", True)])
def test_the_second_trunk_runs_only_for_a_model_that_names_it(short_clip, monkeypatch, model, runs_it):
    used, run = set(), OnnxNetwork.__call__
    monkeypatch.setattr(OnnxNetwork, "__call__", lambda own, *given: used.add(own._graph) or run(own, *given))
    score_video(short_clip, frames=[3], model=model, cache=False)
    assert (ROOT / "models" / REN_MODEL / "network.onnx" in used) == runs_it


def test_the_curves_of_blur_overexposure_and_captions_run_one_way():
    model = Model.load()
    allowed = monotonic.directions(model.signals)
    assert {"detail", "blown", "passing_text"} <= set(np.array(model.signals)[allowed.all(1)])
    for curves in (model.heads["curves"], model.heads["curves"] + model.heads["portrait_curves"]):
        assert (np.diff(curves) * allowed).min() > -1e-6


def test_scores_are_pinned(samples, face_models):
    """A change here means a new survey, or new features or weights: those need a new version or model."""
    scores = score_video(samples / "carphone_pristine.mp4", frames=[0, 30, 60, 90], device="cpu")
    assert scores.frames.score == pytest.approx([0.856, 0.772, 0.335, 0.584], abs=0.03)
