"""The face models that the build converts, and doing without them."""

import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import cv2
import numpy as np
import pytest

from bestframe_plugin import assets
from bestframe_plugin.features.onnx import OnnxNetwork
from tests.support import answers, require, run

SIDES = {assets.DETECTOR: 192, assets.MESH: 192, assets.IRIS: 64}
# What LiteRT 2.4 gives for `pattern` with the published files: five evenly spread values of each output.
PUBLISHED = {
    assets.DETECTOR: [[-5.758, -0.704, -2.542, 2.668, -8.409], [-11.109, -6.597, -5.883, -9.448, -24.035]],
    assets.MESH: [[98.388, -1.075, -7.245, -0.742, 7.743], [-7.019, -7.019, -7.019, -7.019, -7.019]],
    assets.IRIS: [[26.942, 1.602, 46.232, 40.365, -3.441], [36.562, 41.49, 28.934, 34.442, -3.277]],
}


def pattern(side):
    return np.fromfunction(lambda n, y, x, c: (x * x // 37 + y * (c + 2)) % 256, (1, side, side, 3)).astype(np.uint8)


def faces(talker, side):
    return np.stack([cv2.resize(frame[40:300, 200:460], (side, side)) for frame in talker[::40]])


@pytest.fixture
def own_models(face_models, tmp_path, monkeypatch):
    """A copy of the face models, which is used in their place."""
    folder, shipped = shutil.copytree(face_models, tmp_path / "face_models"), assets.shipped_folder
    monkeypatch.setattr(assets, "shipped_folder", lambda name: folder if name == folder.name else shipped(name))
    return folder


@pytest.mark.parametrize("name", SIDES)
def test_a_converted_model_answers_as_the_published_one(face_models, name):
    outputs = OnnxNetwork(face_models / name)(pattern(SIDES[name]))
    for [output], expected in zip(outputs, PUBLISHED[name], strict=True):
        assert output[np.linspace(0, len(output) - 1, 5, dtype=int)] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("name", SIDES)
def test_neither_a_batch_nor_threads_change_an_answer(face_models, talker, name):
    network, images = OnnxNetwork(face_models / name), faces(talker, SIDES[name])
    with ThreadPoolExecutor(len(images)) as pool:
        alone = list(pool.map(network, images[:, np.newaxis]))
    for together, parts in zip(network(images), zip(*alone, strict=True), strict=True):
        np.testing.assert_array_equal(together, np.concatenate(parts))


@pytest.mark.parametrize("name", SIDES)
def test_the_torch_form_answers_as_the_onnx_one(has_torch, face_models, talker, name):
    import torch

    from bestframe_plugin.features.faces.torch_network import TorchFaceNetwork

    images = faces(talker, SIDES[name])
    outputs = TorchFaceNetwork((face_models / name).with_suffix(".safetensors"))(torch.from_numpy(images))
    for output, expected in zip(outputs, OnnxNetwork(face_models / name)(images), strict=True):
        np.testing.assert_allclose(output, expected, atol=2e-3)


def test_the_build_refuses_a_missing_wheel_and_one_that_is_not_the_pinned_one(tmp_path, monkeypatch):
    require(find_spec("onnx") and find_spec("pip"), "needs pip and the `train` extra")
    from development.conversion.mediapipe import convert_face_models

    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    with pytest.raises(RuntimeError, match="could not download"):
        convert_face_models(tmp_path / "out")
    with zipfile.ZipFile(tmp_path / "mediapipe-0.10.21-py3-none-any.whl", "w") as wheel:
        wheel.writestr(
            "mediapipe-0.10.21.dist-info/METADATA", "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.21\n"
        )
        wheel.writestr("mediapipe-0.10.21.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    with pytest.raises(RuntimeError, match="not the pinned file"):
        convert_face_models(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_without_a_face_model_the_error_names_the_ways_out(clip, own_models):
    (own_models / assets.IRIS).unlink()
    done = run("pick", clip, clip, "--json")
    [line] = done.stderr.splitlines()
    assert all(words in line for words in (assets.IRIS, "Install bestframe again", "--no-faces"))
    assert (done.returncode, ["error" in answer for answer in answers(done)]) == (1, [True, True])

    [result] = answers(run("pick", clip, "--no-faces", "--json"))
    assert result["warnings"] == ["Faces were not looked for, so a pick may show a blink."]


def test_doctor_tells_a_working_setup_from_a_broken_one(own_models):
    def faces_line():
        done = run("doctor")
        return done.returncode, next(line for line in done.stdout.splitlines() if line.split()[1] == "faces")

    status, line = faces_line()
    assert (status, line.startswith("ok")) == (0, True)

    (own_models / assets.IRIS).write_text("cut short")
    status, line = faces_line()
    assert (status, line.startswith("PROBLEM"), assets.IRIS in line) == (1, True, True)


def test_a_script_that_installs_the_models_and_names_their_folder_works(clip, tmp_path, monkeypatch):
    monkeypatch.setenv("BESTFRAME_MODELS", str(folder := tmp_path / "image" / "models"))
    assert [run("models", "install").stdout for _ in range(2)] == [f"{folder}\n"] * 2
    assert (folder.is_dir(), run("pick", clip).returncode) == (True, 0)
