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
from tests.hosts.resolve import VERSIONS, Clip, Item, Resolve, Timeline, Transition, run_lua, run_python
from tests.support import ODD_NAME, ROOT, ffmpeg, run, write_video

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
        return lambda timeline, version="20": run_python(menu["Mark timeline"], Resolve(timeline, version=version))
    request.getfixturevalue("has_luajit")
    return lambda timeline, version="20": run_lua(menu["Apply saved markers"], Resolve(timeline, version=version))


each_version = pytest.mark.parametrize("version", VERSIONS)


@each_version
def test_trims_a_clip_used_twice_and_what_lies_on_top(mark, video, version):
    clip = Clip(video, FILM, 120)
    below = [Item(clip, 0, 60, 15, slip=1), Item(clip, 70, 65, 55)]
    above = [
        Item(None, 0, 10),
        Item(clip, 40, 10, 0, ZoomX=0.4, ZoomY=0.4),
        Item(clip, 70, 10, 0),
        Item(clip, 110, 10, enabled=False),
    ]
    mark(timeline := Timeline(FILM, below, above), version)
    assert sorted(timeline.markers) == [5, 46, 115]
    assert [timeline.shows(frame)[1] for frame in sorted(timeline.markers)] == [20, 61, 100]
    assert not clip.markers


def test_only_what_is_opaque_and_fills_the_frame_covers(mark, video):
    other = "/elsewhere/top.mov"
    tops = [
        *(Item(Clip(other, FILM, 99), 0, 30, **{key: 50.0}) for key in ("Pan", "CropTop", "Opacity", "RotationAngle")),
        Item(Clip(other, FILM, 99, **{"Alpha mode": "Straight"}), 0, 30),
        Item(Clip(other, FILM, 99, Resolution="1080x1920"), 0, 30),
        Item(Clip(other, FILM, 99, Resolution="640x360"), 0, 30, Scaling=1),
        Item(Clip("", FILM, 99), 0, 30),
        Item(Clip(other, FILM, 99, Resolution="1280x720"), 50, 30),
    ]
    mark(timeline := Timeline(FILM, [Item(Clip(video, FILM, 120), 0, 120)], *([top] for top in tops)))
    assert 20 in timeline.markers and 61 not in timeline.markers


@each_version
def test_mixed_rates_speeds_subclips_and_transitions(mark, video, version):
    clip, subclip = Clip(video, FILM, 120), Clip(video, FILM, 60, Start="50")
    subclip.name = "part"
    items = [Item(clip, 7, 100, 10), Item(clip, 107, 45, 70, speed=2), Item(clip, 152, 100, 50, speed=0.5)]
    items += [Transition(244, 16), Item(subclip, 252, 125, 10)]  # frame 61 lies in the dissolve
    mark(timeline := Timeline(Fraction(5, 2) * FILM, items, setting="59.94 DF"), version)
    shown = [timeline.shows(frame) for frame in sorted(timeline.markers)]
    if clip.markers:  # Lua learns only that some use of a clip is retimed
        assert (version, shown, sorted(clip.markers)) == ("18.6", [(subclip, 50)], [20, 61, 100])
    else:
        assert shown == [(clip, 20), (clip, 100), (clip, 61), (subclip, 50)]


def test_a_reversed_clip(mark, video):
    mark(timeline := Timeline(FILM, [Item(Clip(video, FILM, 120), 0, 60, 110, speed=-1)]))
    assert [(frame, timeline.shows(frame)[1]) for frame in sorted(timeline.markers)] == [(10, 100), (49, 61)]


@pytest.mark.parametrize("version", ["18.6", "20", "21.1"])
def test_a_ramp_or_an_unknown_speed_marks_the_pool_clip(mark, video, version):
    ramped, imported = Clip(video, FILM, 120), Clip(video, FILM, 120)
    items = [Item(ramped, 0, 50, 30, ramp=True), Item(imported, 50, 50, 10, speed=None)]
    mark(timeline := Timeline(FILM, items), version)
    assert (timeline.markers, sorted(ramped.markers), sorted(imported.markers)) == ({}, [20, 61, 100], [20, 61, 100])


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


def test_a_subclip_of_variable_rate_video(mark, video, tmp_path):
    gappy = ffmpeg("-i", video, "-vf select='lt(n,30)+gt(n,53)' -fps_mode vfr", tmp_path / "gappy.mkv")
    assert run("markers", gappy, "-n", 3, "--format", "resolve-lua").returncode == 0
    mark(timeline := Timeline(FILM, [Item(Clip(gappy, FILM, 35, Start="55"), 0, 30, 2)]))
    assert sorted(timeline.markers) == [61 - 57]


@each_version
def test_the_best_of_a_bin(menu, video, bunny, tmp_path, version):
    dark = Clip(write_video(tmp_path / "dark.mp4", [bunny[0][::4, ::4] * 0] * 12), 25, 12)
    first, rest = Clip(video, FILM, 40), Clip(video, FILM, 70, Start="50")
    resolve = Resolve(clips=[Clip("", FILM, 50), dark, first, rest], selected=[dark], version=version)
    for _ in range(2):
        run_python(menu["Best of bin"], resolve)
    assert [timeline.name for timeline in resolve.timelines] == ["Best of Day 1", "Best of Day 1 2"]
    marked = [(clip, frame) for clip in (dark, first, rest) for frame in sorted(clip.markers)]
    assert (first, 20) in marked and set(marked) <= {(first, 20), (rest, 11), (rest, 50)}
    assert [resolve.timeline.shows(frame) for frame in sorted(resolve.timeline.markers)] == marked
    names = sorted(marker["name"] for marker in resolve.timeline.markers.values())
    assert names == [f"Best frame {rank + 1}" for rank in range(len(marked))]


def test_lua_opens_its_folder_by_whichever_spelling_works(has_luajit, menu, video, tmp_path):
    """On Windows, the UTF-8 spelling of an account's name opens nothing."""
    text = menu["Apply saved markers"].read_text().replace("STORES = {", 'STORES = {"C:/Users/Zo\\195\\171", ')
    (script := tmp_path / "apply.lua").write_text(text)
    run_lua(script, Resolve(None, [clip := Clip(video, FILM, 120)], version="21.1"))
    assert sorted(clip.markers) == [20, 61, 100]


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
    shipped = ROOT / "models" / Model.load().name
    manifest = json.loads((shipped / "manifest.json").read_text()) | {"base": shipped.name, "sha256": {}}
    (mine := tmp_path / "mine").mkdir()
    (mine / "manifest.json").write_text(json.dumps(manifest))
    shutil.copy(shipped / "heads.safetensors", mine)
    done = run("install", "resolve", "--model", "mine", "--folder", tmp_path, cwd=tmp_path)
    texts = "".join(Path(path).read_text() for path in done.stdout.splitlines())
    assert (f"--model={mine}" in texts, str(shipped) in texts) == (True, False)
