"""Both Resolve scripts, with the real command, against the stand-in."""

import ast
import copy
import json
import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bestframe_plugin import read_frames
from bestframe_plugin.ranking.model import Model
from tests.hosts.resolve import Clip, Item, Resolve, Timeline, run_lua, run_python
from tests.support import ODD_NAME, ROOT, run

NTSC, FILM = Fraction(30000, 1001), Fraction(24000, 1001)


@pytest.fixture(scope="module")
def menu(face_models, tmp_path_factory):
    home = tmp_path_factory.mktemp('it\'s "home"')
    done = run("install", "resolve", "-n", 3, "--self-check", env={"HOME": home}, cwd=home)
    assert done.returncode == 0, done.stderr
    return {Path(line).stem: Path(line) for line in done.stdout.splitlines()}


@pytest.fixture(scope="module")
def video(flashes, tmp_path_factory):
    """Pictures at frames 20, 61 and 100 of 120, with results saved for the Lua script."""
    path = flashes(tmp_path_factory.mktemp("media") / f"{ODD_NAME}]]\\.mp4", rate=FILM)
    assert run("markers", path, "-n", 3, "--format", "resolve-lua").returncode == 0
    return path


@pytest.fixture(params=["python", "lua"])
def mark(request, menu):
    if request.param == "python":
        return lambda timeline: run_python(menu["Mark timeline"], Resolve(timeline))
    request.getfixturevalue("has_luajit")
    return lambda timeline: run_lua(menu["Apply saved markers"], Resolve(timeline))


def test_trims_a_clip_used_twice_and_what_lies_on_top(mark, video):
    clip = Clip(video, FILM, 120)
    below = [Item(clip, 0, 60, 15, slip=1), Item(clip, 70, 65, 55)]
    above = [
        Item(None, 0, 10),
        Item(clip, 40, 10, 0, zoom=0.4),
        Item(clip, 70, 10, 0),
        Item(clip, 110, 10, enabled=False),
    ]
    mark(timeline := Timeline(FILM, below, above))
    assert sorted(timeline.markers) == [5, 46, 115]
    assert [timeline.shows(frame)[1] for frame in sorted(timeline.markers)] == [20, 61, 100]
    assert not clip.markers


def test_mixed_rates(mark, video):
    mark(timeline := Timeline(2 * NTSC, [Item(Clip(video, FILM, 120), 7, 250, 10)], setting="59.94 DF"))
    assert [timeline.shows(frame)[1] for frame in sorted(timeline.markers)] == [20, 61, 100]


def test_a_changed_or_unknown_speed_marks_the_pool_clip(mark, video):
    fast, imported = Clip(video, FILM, 120), Clip(video, FILM, 120)
    mark(timeline := Timeline(FILM, [Item(fast, 0, 50, 10, speed=2), Item(imported, 50, 50, 10, speed=None)]))
    assert (timeline.markers, sorted(fast.markers), sorted(imported.markers)) == ({}, [20, 61, 100], [20, 61, 100])


def test_a_rerun_replaces_only_our_unedited_markers(mark, video):
    timeline = Timeline(FILM, [item := Item(Clip(video, FILM, 120), 0, 110)])
    timeline.AddMarker(20, "Green", "Best frame 1", "mine", 5)
    mark(timeline)
    timeline.markers[100]["note"] = "use this one"
    users = copy.deepcopy({frame: timeline.markers[frame] for frame in (20, 100)})
    assert sorted(timeline.markers) == [20, 61, 100]
    item.source_in = 3
    mark(timeline)
    assert sorted(timeline.markers) == [17, 20, 58, 97, 100]
    assert {frame: timeline.markers[frame] for frame in users} == users


def test_camera_raw_goes_by_its_proxy(mark, video, tmp_path):
    (raw := tmp_path / "A001.braw").write_bytes(bytes(5000))
    good, other = (Clip(raw, FILM, frames, **{"Proxy Media Path": str(video)}) for frames in (120, 130))
    mark(timeline := Timeline(FILM, [Item(good, 0, 30, 50)]))
    assert list(timeline.markers) == [11]
    mark(timeline := Timeline(FILM, [Item(other, 0, 30, 50)]))
    assert not timeline.markers


def test_a_subclip_is_not_marked_as_if_it_began_the_file(mark, video):
    mark(timeline := Timeline(FILM, [Item(Clip(video, FILM, 70), 0, 70)]))
    assert not timeline.markers


def test_the_self_check(mark, menu):
    mark(timeline := Timeline(24, [Item(Clip(menu["bestframe-self-check"], 24, 120), 0, 96, 24)]))
    assert list(timeline.markers) == [2 * 24 + 13 - 24]


def test_each_skipped_clip_has_its_reason(menu, video, tmp_path):
    (broken := tmp_path / "broken.mp4").write_bytes(b"not a video")
    clips = [None, Clip("", FILM, 50), Clip(tmp_path / "gone.mov", FILM, 50), Clip(broken, FILM, 50)]
    items = [Item(clip, 30 * row, 30) for row, clip in enumerate([Clip(video, FILM, 120), *clips])]
    timeline = Timeline(FILM, items, [Item(Clip(video, FILM, 120), 0, 30)])
    timeline.disabled_tracks = {2}
    timeline.AddMarker(125, "Blue", "Best frame 4", "Score 0.70", 1, "bestframe/1|Best frame 4|Score 0.70|Blue|5")
    console = run_python(menu["Mark timeline"], Resolve(timeline))
    assert sorted(timeline.markers) == [20, 125]
    for reason in ("title", "compound", "offline", "broken.mp4: The file is not a video", "disabled", "Added 1 "):
        assert reason in console


def test_nothing_changes_when_analysis_or_resolve_fails(menu, video, tmp_path):
    timeline = Timeline(FILM, [item := Item(Clip(video, FILM, 120), 0, 110)])
    run_python(menu["Mark timeline"], Resolve(timeline), in_process=False)
    before, item.source_in = copy.deepcopy(timeline.markers), 3
    assert len(before) == 3
    (script := tmp_path / "failing.py").write_text(menu["Mark timeline"].read_text().replace("=small", "=absent"))
    assert "Stopped" in run_python(script, Resolve(timeline), in_process=False)
    timeline.refusals = 1
    assert "Close any dialog" in run_python(menu["Mark timeline"], Resolve(timeline))
    assert timeline.markers == before


def test_the_current_clip_and_the_pool_and_their_stills(menu, video):
    clip = Clip(video, FILM, 120)
    timeline = Timeline(FILM, [Item(clip, 0, 30), Item(clip, 30, 40, 50)], name="../a/b")
    timeline.current = timeline.tracks[0][1]
    resolve = Resolve(timeline, [clip])
    run_python(menu["Mark current clip"], resolve)
    run_python(menu["Mark selected pool clips"], resolve)
    assert (list(timeline.current.markers), sorted(clip.markers), timeline.markers) == ([61], [20, 61, 100], {})
    assert "Saved 4 still" in run_python(menu["Export marked frames"], resolve)
    *ungraded, graded = sorted(menu["bestframe-self-check"].parent.glob("Pictures/bestframe/*/*"))
    assert (graded.read_text(), timeline.playhead) == ("01:00:01:17", "01:00:00:00")
    assert [
        np.array_equal(Image.open(still), dict(read_frames(video, [n]))[n])
        for n, still in zip((100, 20, 61), ungraded, strict=True)
    ] == [True] * 3


def test_export_on_a_drop_frame_timeline(menu):
    timeline = Timeline(NTSC, [Item(None, 0, 2000)], setting="29.97 DF", start=107892, name="drop")
    timeline.AddMarker(1800, "Blue", "A", "b", 1, "bestframe/1|A|b|Blue|5")
    run_python(menu["Export marked frames"], Resolve(timeline))
    [still] = menu["bestframe-self-check"].parent.glob("Pictures/bestframe/*/drop-*")
    assert still.read_text() == "01:01:00;02"
    still.unlink()


def test_lua_marks_selected_pool_clips_and_leaves_unknown_ones(has_luajit, menu, video):
    known, unknown = Clip(video, FILM, 120), Clip("/elsewhere/clip.mov", FILM, 120)
    run_lua(menu["Apply saved markers"], Resolve(None, [known, unknown]))
    assert (sorted(known.markers), unknown.markers) == ([20, 61, 100], {})


def test_the_python_script_is_fit_for_python_3_6():
    tree = ast.parse((ROOT / "resolve_script/menu.py").read_text(), feature_version=(3, 6))
    assert not any(isinstance(node, ast.ImportFrom) and "bestframe" in node.module for node in ast.walk(tree))


def test_uninstalling_keeps_the_users_files(face_models, tmp_path):
    ours = run("install", "resolve", "--folder", tmp_path).stdout.splitlines()
    (theirs := tmp_path / "Utility/bestframe/mine.py").write_text("print(1)")
    assert sorted(run("install", "resolve", "--folder", tmp_path, "--uninstall").stdout.splitlines()) == sorted(ours)
    assert list(theirs.parent.iterdir()) == [theirs]
    theirs.rename(ours[0])
    refused = run("install", "resolve", "--folder", tmp_path)
    assert (refused.returncode, Path(ours[0]).read_text()) == (1, "print(1)")


def test_the_scripts_name_the_users_model_and_not_its_base(face_models, tmp_path):
    shipped = Model.load().weights.folder
    manifest = json.loads((shipped / "manifest.json").read_text()) | {"base": shipped.name, "sha256": {}}
    (mine := tmp_path / "mine").mkdir()
    (mine / "manifest.json").write_text(json.dumps(manifest))
    shutil.copy(shipped / "heads.safetensors", mine)
    done = run("install", "resolve", "--model", "mine", "--folder", tmp_path, cwd=tmp_path)
    texts = "".join(Path(path).read_text() for path in done.stdout.splitlines())
    assert (f"--model={mine}" in texts, str(shipped) in texts) == (True, False)
