"""Input past a limit is refused in one line, under a cap on memory and processor time."""

import io
import json
import subprocess
import sys
from itertools import repeat

import pytest

from bestframe_plugin import DecodeError
from bestframe_plugin.timelines.base import MOST_DEPTH
from bestframe_plugin.timelines.xmeml import XmemlTimeline
from bestframe_plugin.video.io import spool

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
resource.setrlimit(resource.RLIMIT_FSIZE, (10**8, 10**8))
from bestframe_plugin.video.io import spool
spool.append_chunks.__defaults__ = (10**7,)
from bestframe_plugin.cli import main
main()
"""
DEEP = 400_000


def otio_timeline(path):
    pytest.importorskip("opentimelineio")
    from bestframe_plugin.timelines.otio import OtioTimeline

    return OtioTimeline(path)


def stacks(depth, name=""):
    return f'{{"OTIO_SCHEMA":"Stack.1","name":{json.dumps(name)},"children":[' * depth + "]}" * depth


def elements(depth):
    return "<xmeml>" + "<a>" * (depth - 1) + "</a>" * (depth - 1) + "</xmeml>"


def capped(*arguments, **options):
    pytest.importorskip("resource")
    done = subprocess.run([sys.executable, "-c", CAPPED, *arguments], capture_output=True, text=True, **options)
    assert (done.returncode in (1, 2), "Traceback" in done.stderr, "Unexpected" in done.stderr) == (True, False, False)
    return done.stderr


@pytest.mark.parametrize(
    ("command", "name", "content", "cause"),
    [
        ("markers a.otio", "a.otio", lambda: stacks(DEEP, '\\"]}]}\\'), "200 levels"),
        ("markers a.xml", "a.xml", lambda: elements(20 * DEEP), "200 levels"),
        ("pick clip.mp4 --taste a.json", "a.json", lambda: "[" * DEEP, "not a taste"),
        ("pick clip.mp4 --model .", "manifest.json", lambda: "[" * DEEP, "no usable model"),
        ("watch . --once --config a.toml", "a.toml", lambda: "a = " + "[" * DEEP, "nested too deeply"),
        ("watch . --once --config a.toml", "a.toml", lambda: "a." * DEEP + "a = 1", "100 dots"),
        ("watch . --once --config a.toml", "a.toml", lambda: "# a\n" * DEEP, "over 1 MB"),
        ("watch . --once --config a.toml", "a.toml", lambda: "a = " + "1" * DEEP, "not TOML"),
    ],
)
def test_a_file_that_is_nested_without_end(clip, command, name, content, cause):
    if name == "a.otio":
        pytest.importorskip("opentimelineio")
    clip.with_name(name).write_text(content())
    assert cause in capped(*command.split(), cwd=clip.parent)


def test_an_xml_entity_that_multiplies(face_models, tmp_path):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    (tmp_path / "a.xml").write_text(f'<!DOCTYPE xmeml [<!ENTITY e0 "text">{entities}]><xmeml>&e12;</xmeml>')
    assert "not well-formed" in capped("markers", "a.xml", cwd=tmp_path)


def test_endless_standard_input(face_models, tmp_path):
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as source:
        assert "goes on past 0.01 GB" in capped("pick", "-", stdin=source.stdout, cwd=tmp_path)


def test_a_copy_stops_before_the_disk_is_full(monkeypatch):
    file, usage = io.BytesIO(), spool.shutil.disk_usage(".")
    monkeypatch.setattr(spool.shutil, "disk_usage", lambda _: usage._replace(total=10_000, free=5000 - file.tell()))
    with pytest.raises(DecodeError, match="does not fit"):
        spool.append_chunks(file, repeat(bytes(100)))
    assert file.tell() == 4000


@pytest.mark.parametrize(
    ("kind", "nested"),
    [(otio_timeline, lambda depth: stacks(-(-depth // 2), '"[{\\')), (XmemlTimeline, elements)],
)
def test_a_timeline_at_the_limit_is_read_and_written(tmp_path, kind, nested):
    (path := tmp_path / "cut").write_text(nested(MOST_DEPTH))
    path.write_text(kind(path).with_markers([]))
    assert kind(path).uses == []
    path.write_text(nested(MOST_DEPTH + 1))
    with pytest.raises(DecodeError, match="nested over"):
        kind(path)
