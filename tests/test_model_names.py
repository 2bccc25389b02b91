"""Every shipped model can be chosen by its name, wherever a model can be chosen."""

from pathlib import Path

import pytest

from bestframe_plugin import OptionError
from bestframe_plugin.jobs.settings import Job, Posters, Scoring
from bestframe_plugin.jobs.task import with_absolute_paths
from bestframe_plugin.ranking.model import Model
from tests.support import ROOT, answers, run
from tests.watching import upload

NAMES = sorted(path.name for kind in ("small", "large", "candid") for path in (ROOT / "models").glob(f"{kind}-*"))


@pytest.mark.parametrize("name", NAMES)
def test_a_name_reaches_workers_and_hosts_as_a_name(name, tmp_path):
    assert Model.load(with_absolute_paths(Job(Scoring(model=name))).scoring.model).name == name
    for host in ("resolve", "blender"):
        done = run("install", host, "--model", name, "--folder", tmp_path / host)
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


def test_the_large_model_is_known_by_its_versioned_name():
    with pytest.raises(OptionError, match="the large model"):
        Job(Scoring(model="large-2"), Posters.of(budget=5))
