"""Installing the Blender add-on. tests/hosts_real runs it."""

import ast
import sys

import pytest

from tests.support import run


@pytest.mark.skipif(sys.platform != "linux", reason="Blender's settings are elsewhere")
def test_each_version_that_can_run_it_gets_the_add_on(tmp_path):
    env = {"XDG_CONFIG_HOME": tmp_path}
    assert "--folder" in run("install", "blender", env=env).stderr
    for name in ("2.93", "3.4", "5.0", "notes"):
        (tmp_path / "blender" / name).mkdir(parents=True)
    paths = [tmp_path / "blender" / version / "scripts/addons/bestframe_markers.py" for version in ("3.4", "5.0")]
    for count in (2, 4):
        assert run("install", "blender", "-n", count, env=env).stdout.splitlines() == list(map(str, paths))
    command = ast.literal_eval(paths[1].read_text().partition("COMMAND = ")[2].partition("\n")[0])
    assert (command[0], command[4], command[-1]) == (sys.executable, "blender-job", "--count=4")
    run("install", "blender", "--uninstall", env=env)
    assert not list(tmp_path.rglob("*.py"))
