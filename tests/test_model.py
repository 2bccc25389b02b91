"""The shipped models and their two back ends."""

import json
import shutil
import sys

import numpy as np
import pytest

from bestframe_plugin import SetupError, find_best_frames, score_video
from bestframe_plugin.features import devices
from bestframe_plugin.features.extractor import network_input
from bestframe_plugin.ranking.candid import BASIC_FEATURES, FILTERS
from bestframe_plugin.ranking.heads import KNOTS
from bestframe_plugin.ranking.model import CANDID_MODEL, MANIFEST_FILE, SHIPPED, Model
from bestframe_plugin.video import hardware
from bestframe_plugin.video.source import Video
from tests.support import ROOT, write_video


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
    """A change here means that features or weights changed: raise the extractor's version, or name a new model."""
    scores = score_video(samples / "carphone_pristine.mp4", frames=[0, 30, 60, 90], device="cpu")
    assert scores.frames.score == pytest.approx([0.870, 0.793, 0.365, 0.566], abs=0.03)


@pytest.mark.parametrize("device", ["torch-cpu", "gpu"])
def test_torch_gives_the_scores_of_onnx_runtime(has_torch, clip, bunny, talker, device):
    write_video(clip, [frame[::2, ::2] for frame in bunny[:20] + talker[:30]])
    if device == "gpu" and not (device := devices.usable_gpu()):
        pytest.skip("no GPU here")
    backend = devices.load_backend(Model.load().weights.folder, device)
    images = np.stack([network_input(frame) for frame in bunny[::12]])
    random = np.random.default_rng(0)
    inputs = images, *(random.random((len(images), *shape), np.float32) for shape in ((7, 7), (32,)))
    assert (backend.embed(*inputs)[9] == backend.embed(*(part[9:10] for part in inputs))[0]).all()
    reference, other = (score_video(clip, device=name).frames.score for name in ("cpu", device))
    assert other == pytest.approx(reference, abs=1e-3 if device == "torch-cpu" else 0.02)
    assert (
        reference[find_best_frames(clip, device=device)[0].frame_index]
        >= find_best_frames(clip, device="cpu")[0].score - 0.02
    )


def test_a_device_that_is_not_there_is_a_clear_error():
    absent = "cuda" if sys.platform == "darwin" else "mps"
    with pytest.raises(SetupError, match="--device cpu"):
        devices.load_backend(Model.load().weights.folder, absent)


def test_half_precision_keeps_the_embedding_and_a_full_device_shrinks_the_batch(has_torch, bunny):
    import torch

    from bestframe_plugin.features.torch_backend import TorchBackend

    full, half = (TorchBackend(Model.load().weights.folder, "cpu", 4, half) for half in (False, True))
    inputs = (
        np.stack([network_input(frame) for frame in bunny[::50]]),
        np.zeros((3, 7, 7), "f4"),
        np.zeros((3, 32), "f4"),
    )
    expected, room = full.embed(*inputs), [2]
    assert 0 < np.abs(half.embed(*inputs) - expected).max() < 0.1

    def run_out(_, batch):
        if len(batch[0]) > room[0]:
            raise torch.OutOfMemoryError

    full.network.register_forward_pre_hook(run_out)
    assert (full.embed(*inputs), full.batch_size) == (pytest.approx(expected, abs=1e-3), 2)
    room[0] = 0
    with pytest.raises(SetupError, match="out of memory"):
        full.embed(*inputs)


def test_auto_takes_a_gpu_only_for_a_job_that_repays_it(monkeypatch):
    monkeypatch.setattr(devices, "gpu_in_sight", lambda: True)
    monkeypatch.setattr(devices, "usable_gpu", lambda: "cuda")
    jobs = ((lambda: devices.PICK_FRAMES, False), (lambda: 10**6, False), (lambda: 1, True))
    assert [devices.choose_device("auto", *job) for job in jobs] == ["cpu", "cuda", "cuda"]


def test_decoding_stays_in_software_without_the_device(clip, monkeypatch):
    monkeypatch.setattr(hardware, "_LEAST_PACKETS", 1)
    with Video(clip) as video:
        [(_, before)] = video.stills([30])
        video.try_hardware("no-such-device" if devices.gpu_in_sight() else "cuda")
        [(_, after)] = video.stills([30])
    assert (list(hardware._trial_results.values()), np.array_equal(before, after)) == ([False], True)
