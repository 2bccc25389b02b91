"""`pick --jobs`, here and on a real Dask cluster on loopback."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from safetensors.numpy import load_file, save_file

from bestframe_plugin.assets import sha256_of
from bestframe_plugin.cores import cpu_quotas
from tests.support import COMMAND, ROOT, answers, require, run, wait_for
from tests.watching import faulty, upload


def test_finished_videos_are_skipped_and_failures_summed_up(thread_workers, tmp_path):
    for name in "abc":
        upload(tmp_path / f"in/{name}.mp4")
    (tmp_path / "in/bad.mp4").write_text("notes")

    def summary(*options):
        done = run("pick", "in", "--jobs", 2, "--no-faces", *options, cwd=tmp_path)
        assert (done.returncode, sorted(done.stdout.split())) == (1, [f"in/{name}-poster.jpg" for name in "abc"])
        assert "in/bad.mp4: The file is not a video" in done.stderr.splitlines()[-1]
        return done.stderr.splitlines()[-2]

    assert summary() == "bestframe: 3 done, 0 already finished, 1 failed:"
    (tmp_path / "in/a-poster.jpg").unlink()
    upload(tmp_path / "in/b.mp4", 2)
    assert "2 done, 1 already" in summary()
    assert "3 done, 0 already" in summary("--width", 64)


def test_a_model_that_was_trained_again_has_the_videos_done_again(thread_workers, tmp_path):
    upload(tmp_path / "in/a.mp4")
    model = shutil.copytree(ROOT / "models/small-2", tmp_path / "mine")

    def summary():
        return run("pick", tmp_path / "in", "--jobs", 1, "--no-faces", "--model", model).stderr.splitlines()[-1]

    assert ["1 done" in summary() for _ in range(2)] == [True, False]
    heads = load_file(model / "heads.safetensors")
    save_file({name: values * 0.99 for name, values in heads.items()}, model / "heads.safetensors")
    manifest = json.loads((model / "manifest.json").read_text())
    manifest["sha256"]["heads.safetensors"] = sha256_of(model / "heads.safetensors")
    (model / "manifest.json").write_text(json.dumps(manifest))
    assert "1 done" in summary()


def test_a_cluster_gives_the_local_results_though_a_worker_is_killed(clip, samples, tmp_path):
    require(find_spec("distributed"), "needs the `cluster` extra")
    (library := tmp_path / "library").mkdir()
    for video in (clip, samples / "carphone_pristine.mp4", *(upload(tmp_path / f"{n}.mp4", n) for n in range(4))):
        shutil.copy(video, library)
    dask, where = [Path(sys.executable).with_name("dask")], ["--scheduler-file", tmp_path / "scheduler.json"]
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    options = {"env": os.environ | faulty(tmp_path, "slow"), "cwd": tmp_path, "stderr": subprocess.DEVNULL}
    started = [subprocess.Popen([*dask, "scheduler", *where, *loopback, "--port", "0"], **options)]
    try:
        worker = [*dask, "worker", *where, *loopback, "--nthreads", "1", "--local-directory", tmp_path]
        started += [subprocess.Popen([*worker, nanny], **options) for nanny in ("--no-nanny", "--nanny")]
        address = json.loads(wait_for(lambda: where[1].exists() and where[1].read_text()))["address"]
        command = [*COMMAND, "pick", library, "--json", "--no-cache", "--scheduler", address]
        started.append(client := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        wait_for(lambda: len(list(library.glob(".bestframe-*"))) == 2)  # both are in mid-write
        started[1].kill()
        started[1].wait()
        (tmp_path / "slow").unlink()
        remote = sorted(map(json.loads, client.communicate(timeout=200)[0].splitlines()), key=lambda row: row["video"])
    finally:
        for process in started:
            process.kill()
            process.wait()
    files = {path: path.read_bytes() for path in library.iterdir()}
    assert (client.returncode, len(files)) == (0, 12)
    assert answers(run("pick", library, "--json", "--no-cache")) == remote
    assert {path: path.read_bytes() for path in library.iterdir()} == files


def test_a_containers_quota_is_found(tmp_path):
    (tmp_path / "membership").write_text("0::/system/unit\n")
    for group, limit in (("system", "150000 100000"), ("system/unit", "max 100000")):
        (tmp_path / group).mkdir()
        (tmp_path / group / "cpu.max").write_text(limit)
    assert cpu_quotas(tmp_path, tmp_path / "membership") == [1.5]
