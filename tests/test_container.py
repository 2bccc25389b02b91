"""The Containerfile, as far as it can be checked without a container engine."""

import json
import re
import tomllib

from tests.support import ROOT, run

CONTAINERFILE = (ROOT / "Containerfile").read_text("utf-8")


def test_the_build_is_sent_all_that_the_wheel_is_made_from():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    hook_packages = re.findall(r"from (development\.\w+)", (ROOT / "hatch_build.py").read_text("utf-8"))
    needed = {
        *wheel["packages"],
        *wheel["force-include"],
        *project["project"]["license-files"],
        project["project"]["readme"],
        *(package.replace(".", "/") for package in hook_packages),
    }
    assert needed <= set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text("utf-8"), re.MULTILINE))


def test_the_image_does_not_run_as_root():
    last_stage = CONTAINERFILE.rpartition("\nFROM ")[2]
    assert int(re.findall(r"^USER (\d+)$", last_stage, re.MULTILINE)[-1]) > 0


def test_the_default_command_has_only_options_that_exist():
    command = json.loads(re.search(r"^CMD (.*)", CONTAINERFILE, re.MULTILINE)[1])
    assert run(*command, "--help").returncode == 0
    assert run(*command, "--no-such-option", "--help").returncode == 2
