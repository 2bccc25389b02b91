"""The scheduler and its worker processes."""

import os
import signal
import subprocess
from contextlib import closing
from multiprocessing import active_children
from pathlib import Path

import psutil
import pytest

from bestframe_plugin import SetupError
from bestframe_plugin.jobs.declarations import PosterJob
from bestframe_plugin.jobs.pools import open_scheduler
from bestframe_plugin.jobs.result import run_for_result
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.task import Task
from tests.support import COMMAND, run, wait_for
from tests.watching import faulty, shown, upload, wait_until_gone


def test_a_worker_that_is_killed_while_idle_costs_no_video(tmp_path):
    job = PosterJob(cache=False, faces=False)
    with closing(open_scheduler(job.scoring, 1, None)) as scheduler:
        [worker] = active_children()
        worker.kill()
        wait_for(lambda: not scheduler._pool._processes[0].is_alive)
        result = scheduler.collect(scheduler.submit(run_for_result, Task(upload(tmp_path / "a.mp4", 5), job)))
    assert list(map(shown, map(Path, result.posters))) == [5]


def test_a_model_that_cannot_be_loaded_is_told_at_once(tmp_path):
    with pytest.raises(SetupError, match=tmp_path.name):
        open_scheduler(Scoring(model=str(tmp_path), faces=False), 1, None)
    assert active_children() == []


def test_workers_import_no_upload_from_the_working_folder(folder, monkeypatch):
    monkeypatch.delenv("PYTHONSAFEPATH", raising=False)
    upload(folder / "a.mp4")
    (folder / "multiprocessing.py").write_text("raise SystemExit(9)")
    assert run("pick", ".", "--jobs", 1, "--no-faces", cwd=folder).stdout == "a-poster.jpg\n"


@pytest.mark.parametrize("moment", ["start", "write"])
def test_ctrl_c_ends_a_backfill_with_one_line_and_no_leftovers(folder, tmp_path, moment):
    upload(folder / "a.mp4")
    command = [*COMMAND, "pick", folder, "--jobs", "1", "--no-faces"]
    environment = os.environ | faulty(tmp_path, "slow", *["slow-start"] * (moment == "start"))
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment, process_group=0) as process:
        wait_for((tmp_path / "starting").exists if moment == "start" else lambda: list(folder.glob(".bestframe-*")))
        workers = psutil.Process(process.pid).children()
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=60)[1] == "bestframe: Interrupted. No partial file was left.\n"
    assert (process.returncode, [path.name for path in folder.iterdir()]) == (-signal.SIGINT, ["a.mp4"])
    wait_until_gone(workers)
