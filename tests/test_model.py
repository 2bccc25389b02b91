"""The shipped model, its two back ends, and the code that trains it."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest

from bestframe_plugin import SetupError, assets, find_best_frames, score_video
from bestframe_plugin.scoring import backends
from bestframe_plugin.scoring.features import EXTRACTOR_VERSION, network_input
from bestframe_plugin.scoring.model import MANIFEST_FILE, Model
from bestframe_plugin.scoring.ranker import KNOTS, reasons
from bestframe_plugin.scoring.signals import SIGNALS, Signals
from tests.support import ROOT, rgb_frames, write_video


def test_the_manifest_matches_the_files_and_the_code():
    model = Model.load()
    manifest = json.loads((model.folder / MANIFEST_FILE).read_text())
    assert {name: assets.sha256_of(model.folder / name) for name in model.checksums} == model.checksums
    assert (manifest["extractor_version"], manifest["knots"]) == (EXTRACTOR_VERSION, KNOTS.tolist())
    assert sum(path.stat().st_size for path in model.folder.parent.rglob("*")) < 25e6


def test_scores_are_pinned(samples, face_models):
    """A change here means that features or weights changed: raise EXTRACTOR_VERSION, or name a new model."""
    scores = score_video(samples / "carphone_pristine.mp4", frames=[0, 30, 60, 90], device="cpu")
    assert scores.frames.score == pytest.approx([0.824, 0.831, 0.334, 0.694], abs=0.03)


@pytest.mark.parametrize("device", ["torch-cpu", "gpu"])
def test_torch_gives_the_scores_of_onnx_runtime(has_torch, clip, bunny, device):
    if device == "gpu" and not (device := backends.usable_gpu()):
        pytest.skip("no GPU here")
    backend = backends.load_backend(Model.load().folder, device)
    images = np.stack([network_input(frame) for frame in bunny[::12]])
    assert (backend.embed(images)[9] == backend.embed(images[9:10])[0]).all()
    reference, other = (score_video(clip, device=name).frames.score for name in ("cpu", device))
    assert other == pytest.approx(reference, abs=1e-4 if device == "torch-cpu" else 0.02)
    assert (
        reference[find_best_frames(clip, device=device)[0].frame_index]
        >= find_best_frames(clip, device="cpu")[0].score - 0.02
    )


def test_a_device_that_is_not_there_is_a_clear_error():
    absent = "cuda" if sys.platform == "darwin" else "mps"
    with pytest.raises(SetupError, match="--device cpu"):
        backends.load_backend(Model.load().folder, absent)


def test_reasons_name_only_what_raised_the_score_and_is_true():
    def told(rises, values, has_face=True):
        weights = np.array([has_face or "eyes" not in name for name in SIGNALS], float)
        signals = Signals(np.array([values.get(name, 0.0) for name in SIGNALS]), weights, 0)
        return reasons(np.array([rises.get(name, 0.0) for name in (*SIGNALS, "network")]), signals)

    assert told({"detail": 0.1, "eyes": 0.3, "network": 0.5}, {"detail": 1}) == (
        "eyes open",
        "sharp",
        "strong picture overall",
    )
    assert told({"detail": -0.1, "eyes": 0.3}, {"detail": 1}) == ("eyes open",)
    assert told({"detail": 0.1, "eyes": 0.3}, {"detail": -1, "narrowest_eyes": -2}) == ()
    assert told({"eyes": 0.3}, {}, has_face=False) == ()


def test_training_makes_a_model_that_learned_from_its_ratings(has_torch, footage, face_models, tmp_path):
    """On a few short clips, with ratings that say only 'the brighter the better'."""
    with (footage / "clips.csv").open(newline="", encoding="utf-8") as file:
        names = [row["video"] for row in csv.DictReader(file) if "grid_" in row["video"]][:5]
    clips, ratings = ["video,kind,group"], ["video,frame,rater,rating"]
    for number, name in enumerate(names):
        levels = np.random.default_rng(number).permutation(np.arange(12) % 3 + 1)
        frames = [
            (frame * (0.55 + 0.15 * level)).astype(np.uint8)
            for frame, level in zip(rgb_frames(footage / name), levels, strict=False)
        ]
        write_video(tmp_path / f"{number}.mp4", frames, rate=6)
        clips.append(f"{number}.mp4,{'portrait' if number % 2 else 'everyday'},{number}")
        ratings += [f"{number}.mp4,{frame},model,{level}" for frame, level in enumerate(levels)]
    (tmp_path / "clips.csv").write_text("\n".join(clips))
    (tmp_path / "ratings.csv").write_text("\n".join(ratings))
    out = tmp_path / "model"
    command = [sys.executable, "-m", "bestframe_plugin.training", tmp_path, "--out", out, "--work", tmp_path / "work"]
    subprocess.run([*command, "--titles", "50"], check=True)
    figures = json.loads((out / MANIFEST_FILE).read_text())["cross_validation"]["ranking"]
    assert figures["Model"]["SD"] < 0.3 < figures["Random frame"]["SD"]
    assert backends.OnnxBackend(out).embed(np.zeros((2, 224, 224, 3), np.uint8)).shape == (2, 64)
    assert str(ROOT).encode() not in (out / backends.ONNX_FILE).read_bytes()
