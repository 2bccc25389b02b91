"""The examples in the README and the docs run as written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *ROOT.glob("models/*/README.md")]
PAGES.append(ROOT / "development" / "data" / "README.md")
EXAMPLES = {
    f"{page.name}:{number}": (language, code)
    for page in PAGES
    for number, (language, code) in enumerate(re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.S))
    if code.startswith(("bestframe ", "ffmpeg ", "from bestframe_plugin"))
    and "ratings.csv" not in code  # see test_training.py
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, clip, bunny, request):
    (clip.parent / "uploads").mkdir()
    shutil.copy(clip, clip.parent / "uploads")
    for number in range(3):
        Image.fromarray(bunny[number * 9]).save(clip.parent / f"IMG_{number}.jpg")
    language, code = EXAMPLES[name]
    if "ffmpeg" in code:
        request.getfixturevalue("has_ffmpeg")
    command = ["bash", "-eo", "pipefail", "-c", code] if language == "sh" else [sys.executable, "-c", code]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(command, cwd=clip.parent, env=os.environ | {"PATH": path}, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout


def test_links_lead_somewhere():
    links = [
        page.parent / target for page in PAGES for target in re.findall(r"]\((?!http)([^)#]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
