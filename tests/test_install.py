"""A new user's first minutes: a bare environment, outside the checkout, with no torch and no ffmpeg."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support import ROOT, require

pytestmark = pytest.mark.skipif(not os.environ.get("CI"), reason="builds and installs the package; set CI=1 to run it")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


def test_a_fresh_install_picks_a_poster_without_fetching_anything(samples, tmp_path):
    outside = {
        key: value
        for key, value in os.environ.items()
        if not key.startswith(("BESTFRAME", "PYTHON", "XDG_CACHE", "ORT_"))
    }
    require((ROOT / ".git").exists() and shutil.which("uv"), "needs a git checkout, and uv")
    run("uv", "venv", "-p", sys.executable, tmp_path / "venv")
    programs = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, f"git+{ROOT.as_uri()}", env=outside)
    [package] = tmp_path.glob("*.whl")
    assert {name.split("/")[0] for name in zipfile.ZipFile(package).namelist() if ".dist-info" not in name} == {
        "bestframe_plugin"
    }
    run("uv", "pip", "install", "-p", programs / "python", "--only-binary=:all:", package, env=outside)
    installed = {line.split("=")[0] for line in run("uv", "pip", "freeze", "-p", programs / "python").stdout.split()}
    assert installed & {"onnxruntime", "onnx", "pip", "torch"} == {"onnxruntime"}

    (home := tmp_path / "home").mkdir()
    shutil.copy(samples / "carphone_pristine.mp4", home / "clip.mp4")
    user = outside | {"PATH": str(programs), "HOME": str(home), "XDG_CACHE_HOME": str(home / "cache")}
    first = run("bestframe", "pick", "clip.mp4", cwd=home, env=user)
    assert (first.stdout, first.stderr) == ("clip-poster.jpg\n", "")
    poster = (home / "clip-poster.jpg").read_bytes()

    (home / "clip-poster.jpg").unlink()
    run("bestframe", "pick", "clip.mp4", "--no-cache", cwd=home, env=user)
    assert (home / "clip-poster.jpg").read_bytes() == poster
    # ONNX Runtime's telemetry, were it on, would have left its device identifier here.
    assert sorted(path.name for path in (*home.iterdir(), *(home / "cache").iterdir())) == [
        "bestframe",
        "cache",
        "clip-poster.jpg",
        "clip.mp4",
    ]
    assert not (home / "cache/bestframe/models").exists()
    assert "review/page/main.js" in " ".join(zipfile.ZipFile(package).namelist())
    (home / "config/blender/4.5").mkdir(parents=True)
    user |= {"XDG_CONFIG_HOME": str(home / "config")}
    for host in ("resolve", "obs", "blender"):
        assert run("bestframe", "install", host, cwd=home, env=user).stdout.startswith(str(home))
