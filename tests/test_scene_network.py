"""The scene networks' files, on real frames."""

import hashlib
import json

import cv2
import numpy as np
import onnxruntime
import pytest
from safetensors.numpy import load_file

from tests.support import ROOT

FOLDER = ROOT / "models" / "scene-1"
MANIFEST = json.loads((FOLDER / "manifest.json").read_bytes())


def run(name, pictures):
    """From bytes, with the weights handed over as the model's card says."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if name == "network":
        weights = load_file(FOLDER / "network.safetensors")
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in weights.values()]
        options.add_external_initializers(list(weights), values)
    return onnxruntime.InferenceSession((FOLDER / f"{name}.onnx").read_bytes(), options).run(None, {"images": pictures})


@pytest.fixture(scope="module")
def squares(bunny):
    """A frame, the same with a subtitle, and the same blurred."""
    plain = cv2.resize(bunny[0], (224, 224), interpolation=cv2.INTER_AREA)
    written = cv2.putText(
        plain.copy(), "Where is everyone today?", (30, 205), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255,) * 3
    )
    return np.stack([plain, written, cv2.GaussianBlur(plain, (0, 0), 3)])


def test_the_files_match_their_checksums():
    found = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in FOLDER.glob("*.[os]*")}
    assert found == MANIFEST["sha256"]


def test_a_subtitle_shows_in_the_text_map(squares):
    text = run("network", squares)[2][:, MANIFEST["maps"].index("text")]
    assert text[0].max() < 0.3
    assert text[1, 24:26, 6:20].max(0).mean() > 0.5


@pytest.mark.parametrize("name", ["network", "finalist"])
def test_blur_shows_in_its_concept(name, squares):
    plain, _, blurred = run(name, squares)[1][:, MANIFEST["concepts"].index("blurred")]
    assert blurred > plain + 1


def test_torch_agrees_with_onnx_runtime(squares):
    torch = pytest.importorskip("torch")
    from bestframe_plugin.features.scene_network import SceneNetwork

    network = SceneNetwork().eval().requires_grad_(False)
    network.load_state_dict(
        {name: torch.tensor(array) for name, array in load_file(FOLDER / "network.safetensors").items()}
    )
    for ours, theirs in zip(network(torch.from_numpy(squares)), run("network", squares), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)
