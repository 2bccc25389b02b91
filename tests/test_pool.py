"""Every task that the worker processes are given comes to an end."""

import os
import threading
import time
from concurrent.futures import wait
from contextlib import closing
from functools import partial
from multiprocessing import active_children
from pathlib import Path

import psutil
import pytest

from bestframe_plugin.jobs.pool import LocalPool
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.task import Task
from tests.support import wait_for
from tests.watching import wait_until_gone

TASK = Task(Path("none.mp4"), Scoring(faces=False))
_is_reading, _may_read = threading.Event(), threading.Event()


class _SlowToRead:
    """An answer that holds up the parent's reading, as a loaded machine does."""

    def __reduce__(self):
        return _read_slowly, ()


class _Unreadable:
    def __reduce__(self):
        return int, ("not a number",)


def _read_slowly():
    _is_reading.set()
    _may_read.wait(60)


def _answer_with(make, *_):
    return make()


def _answer_after(signal_file, *_):
    while not signal_file.exists():
        time.sleep(0.01)
    return "answered"


@pytest.fixture(scope="module")
def pool():
    with closing(LocalPool(TASK.job.scoring, 1)) as pool:
        yield pool
    assert active_children() == []


def test_cancelling_a_task_that_its_worker_has_finished_does_not_lose_the_next(pool, tmp_path):
    worker = psutil.Process(pool.run(partial(_answer_with, os.getpid), TASK).result(60))
    first = pool.run(partial(_answer_with, _SlowToRead), TASK)
    second = pool.run(partial(_answer_after, tmp_path / "go"), TASK)
    assert _is_reading.wait(60)
    first.cancel()
    wait_until_gone([worker])
    _may_read.set()
    (tmp_path / "go").touch()
    assert second.result(60) == "answered"
    assert wait([first], 60).done == {first}


@pytest.mark.parametrize("make", [threading.Lock, _Unreadable, exit, lambda: "this function cannot be sent"])
def test_a_task_or_an_answer_that_cannot_be_passed_is_an_error_of_that_task_alone(pool, make):
    failing = pool.run(partial(_answer_with, make), TASK)
    following = pool.run(partial(_answer_with, list), TASK)
    assert isinstance(failing.exception(60), Exception)
    assert following.result(60) == []


def test_a_worn_worker_is_replaced(pool, monkeypatch):
    monkeypatch.setattr("bestframe_plugin.jobs.pool._TASKS_PER_PROCESS", 1)
    futures = [pool.run(partial(_answer_with, os.getpid), TASK) for _ in range(2)]
    assert len({future.result(60) for future in futures}) == 2


def test_closing_ends_the_tasks_under_way_and_those_that_wait(pool, tmp_path):
    futures = [pool.run(partial(_answer_after, tmp_path / "never"), TASK) for _ in range(3)]
    wait_for(active_children)
    pool.close()
    assert [future.done() for future in futures] == [True] * 3
