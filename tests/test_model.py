"""The shipped models."""

import json
import shutil

import pytest

from bestframe_plugin import SetupError, score_video
from bestframe_plugin.ranking.candid import BASIC_FEATURES, FILTERS
from bestframe_plugin.ranking.heads import KNOTS
from bestframe_plugin.ranking.model import CANDID_MODEL, MANIFEST_FILE, SHIPPED, Model
from tests.support import ROOT


@pytest.mark.parametrize("name", [*SHIPPED.values(), CANDID_MODEL])
def test_the_manifest_matches_the_files_and_the_code(name):
    assert Model.load(name, verify=True).name == name
    manifest = json.loads((ROOT / "models" / name / MANIFEST_FILE).read_text())
    assert manifest["knots"] == KNOTS.tolist()
    if name == CANDID_MODEL:
        assert (manifest["features"], manifest["filters"]) == (list(BASIC_FEATURES), list(FILTERS))


def test_the_weights_are_small_and_name_no_path():
    files = [path.read_bytes() for path in (ROOT / "models").glob("*/*")]
    assert sum(map(len, files)) < 40e6
    assert not any(b"bestframe_plugin/" in content or b"site-packages" in content for content in files)


@pytest.mark.parametrize("damage", ["no folder", "no manifest", "cut heads", "other signals"])
def test_a_model_folder_that_cannot_be_used_is_a_clear_error(tmp_path, damage):
    folder = shutil.copytree(ROOT / "models" / CANDID_MODEL, tmp_path / "mine")
    assert Model.load(folder).name == "mine"
    manifest = folder / MANIFEST_FILE
    {
        "no folder": lambda: shutil.rmtree(folder),
        "no manifest": lambda: manifest.write_text("[]"),
        "cut heads": lambda: (folder / "heads.safetensors").write_bytes(b"x"),
        "other signals": lambda: manifest.write_text(manifest.read_text().replace("brightness", "gloom")),
    }[damage]()
    with pytest.raises(SetupError, match=r"mine.*[Tt]rain"):
        Model.load(folder)


def test_scores_are_pinned(samples, face_models):
    """A change here means a new survey, or new features or weights: those need a new version or model."""
    scores = score_video(samples / "carphone_pristine.mp4", frames=[0, 30, 60, 90], device="cpu")
    assert scores.frames.score == pytest.approx([0.853, 0.782, 0.358, 0.525], abs=0.03)
