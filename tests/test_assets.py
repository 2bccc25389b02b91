"""Fetching the face models, and doing without them."""

import shutil
import zipfile

import pytest

from tests.support import answers, bestframe


@pytest.fixture
def fresh(tmp_path):
    """The environment of a new machine whose package index is an empty folder."""
    (index := tmp_path / "index").mkdir()
    return {"BESTFRAME_MODELS": "", "BESTFRAME_CACHE": tmp_path / "cache", "PIP_NO_INDEX": 1, "PIP_FIND_LINKS": index}


def test_without_the_face_models_the_error_names_every_way_out(clip, fresh):
    done = bestframe("pick", clip, clip, "--json", env=fresh)
    [line] = done.stderr.splitlines()
    assert all(way in line for way in ("could not be fetched", "models install", "BESTFRAME_MODELS", "--no-faces"))
    assert (done.returncode, ["error" in answer for answer in answers(done)]) == (1, [True, True])


def test_scoring_without_faces_is_never_silent(clip, fresh):
    [result] = answers(bestframe("pick", clip, "--no-faces", "--json", env=fresh))
    assert result["warnings"] == ["Faces were not looked for, so a pick may show a blink."]


def test_a_wheel_that_is_not_the_pinned_one_is_refused(fresh):
    with zipfile.ZipFile(fresh["PIP_FIND_LINKS"] / "mediapipe-0.10.21-py3-none-any.whl", "w") as wheel:
        wheel.writestr(
            "mediapipe-0.10.21.dist-info/METADATA", "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.21\n"
        )
        wheel.writestr("mediapipe-0.10.21.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        wheel.writestr("mediapipe/modules/face_landmark/face_landmark.tflite", "something else")
    done = bestframe("models", "install", env=fresh)
    assert (done.returncode, "not the pinned file" in done.stderr) == (1, True)
    assert list(fresh["BESTFRAME_CACHE"].rglob("*.tflite")) == []


def test_doctor_tells_a_working_setup_from_a_broken_one(face_models, fresh, tmp_path):
    def faces_line(env):
        done = bestframe("doctor", env=env)
        return done.returncode, next(line for line in done.stdout.splitlines() if line.split()[1] == "faces")

    status, line = faces_line(fresh)
    assert (status, line.startswith("note"), "bestframe models install" in line) == (0, True, True)
    assert not fresh["BESTFRAME_CACHE"].exists()

    folder = shutil.copytree(face_models, tmp_path / "models")
    status, line = faces_line(fresh | {"BESTFRAME_MODELS": folder})
    assert (status, line.startswith("ok")) == (0, True)

    (folder / "iris_landmark.tflite").write_text("cut short")
    status, line = faces_line(fresh | {"BESTFRAME_MODELS": folder})
    assert (status, line.startswith("PROBLEM"), "iris_landmark.tflite" in line) == (1, True, True)
