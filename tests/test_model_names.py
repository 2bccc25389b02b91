"""Every shipped model can be chosen by its name, wherever a model can be chosen."""

import pickle
import shutil
from pathlib import Path

import pytest

from bestframe_plugin import OptionError, find_best_frames, score_video
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.ranking.model_spec import SHIPPED, ModelSpec, is_shipped_name
from bestframe_plugin.training.saving import save_model
from tests.support import ROOT, answers, run
from tests.watching import upload

NAMES = sorted(path.name for kind in ("small", "large", "candid") for path in (ROOT / "models").glob(f"{kind}-*"))


@pytest.mark.parametrize("name", NAMES)
def test_a_name_reaches_workers_and_hosts_as_a_name(name, tmp_path):
    assert Model.load(pickle.loads(pickle.dumps(ModelSpec.of(name)))).name == name
    assert str(ROOT).encode() not in pickle.dumps(ModelSpec.of(name))
    mode = "candid" if name.startswith("candid") else "best"
    for host in ("resolve", "blender"):
        done = run("install", host, "--model", name, "--mode", mode, "--folder", tmp_path / host)
        script = Path(done.stdout.splitlines()[0])
        assert f"'--model={name}'" in script.read_text("utf-8")


def test_an_earlier_model_works_with_jobs(folder, thread_workers):
    upload(folder / "a.mp4")
    [report] = answers(run("pick", folder, "--jobs", 1, "--no-faces", "--model", "small-2", "--json"))
    assert report["model"] == "small-2"


def test_an_earlier_model_works_in_a_watchers_file_of_options(folder, tmp_path, thread_workers):
    upload(folder / "a.mp4")
    (tmp_path / "watch.toml").write_text("model = 'small-2'\nno-faces = true\n")
    done = run("watch", folder, "--once", "--settle", 0, "--config", tmp_path / "watch.toml")
    assert (done.returncode, (folder / "a-poster.jpg").exists()) == (0, True), done.stderr


@pytest.mark.parametrize("choice", ["large", "large-2", "a folder"])
def test_a_large_model_is_known_whatever_it_is_called(choice, tmp_path):
    if choice == "a folder":
        choice = shutil.copytree(ROOT / "models" / SHIPPED["large"], tmp_path / "mine")
    with pytest.raises(OptionError, match="large model"):
        find_best_frames(tmp_path / "a.mp4", model=choice, budget=5)


def test_a_candid_model_is_refused_outside_candid_mode(short_clip, tmp_path):
    with pytest.raises(OptionError, match="candid-1 works only in candid mode"):
        score_video(short_clip, model="candid-1")
    done = run("install", "resolve", "--model", "candid-1", "--folder", tmp_path / "scripts")
    assert "only in candid mode" in done.stderr
    assert not (tmp_path / "scripts").exists()


def test_a_candid_model_that_finds_no_face_gives_its_bases_name(short_clip, face_models):
    scores = score_video(short_clip, frames=[3], model="candid-1", mode="candid")
    assert (scores.model, scores.mode) == ("small-2", "best")


def test_only_a_ranking_models_own_name_is_shipped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert all(is_shipped_name(name) and ModelSpec.of(name).is_shipped for name in (*SHIPPED, *NAMES))
    for name in ("small-99", "large-mine", "scene-1", "./small", Path("small-2")):
        folder = shutil.copytree(ROOT / "models" / SHIPPED["small"], tmp_path / name)
        spec = ModelSpec.of(name)
        assert (spec.is_shipped, spec.kind, str(spec)) == (False, "small", str(folder))


def test_a_folder_that_is_trained_again_meanwhile_is_loaded_as_it_is_now(tmp_path):
    model = Model.load()
    save_model(tmp_path, model.heads, model.networks, model.signals)
    spec = ModelSpec.of(tmp_path)
    save_model(tmp_path, {**model.heads, "curves": model.heads["curves"] * 0}, model.networks, model.signals)
    assert not Model.load(spec).heads["curves"].any()
