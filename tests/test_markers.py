"""`bestframe markers` on videos and on timelines."""

import json
import sqlite3
from fractions import Fraction
from xml.etree import ElementTree

import pytest

from tests.support import ODD_NAME, answers, ffmpeg, rgb_frames, run, write_video

otio = pytest.importorskip("opentimelineio")
RationalTime, TimeRange = otio.opentime.RationalTime, otio.opentime.TimeRange


def marked(*arguments):
    done = run("markers", "--json", *arguments)
    assert done.returncode == 0, done.stderr
    return answers(done)[0]


def test_it_follows_the_sources_timecode_unless_told_otherwise(has_ffmpeg, flashes, tmp_path):
    plain = flashes(tmp_path / "plain.mp4", rate=Fraction(30000, 1001))
    video = ffmpeg("-i", plain, "-c copy -timecode 00:00:58;00", tmp_path / "clip.mov")
    done = run("markers", video, "-n", 3)
    assert done.stdout == f"{tmp_path / 'clip-markers.edl'}\n"
    assert "starts at 00:00:58;00, 29.97 fps, drop frame. In Resolve" in done.stderr
    events = [line.split()[4] for line in (tmp_path / "clip-markers.edl").read_text().splitlines() if " V " in line]
    assert events == ["00:00:58;20", "00:01:00;03", "00:01:01;12"]
    other = marked(
        video, "-n", 3, "--start", "10:00:00:00", "--rate", "59.94", "--non-drop-frame", "-o", tmp_path / "a.csv"
    )
    assert [row["timecode"] for row in other["markers"]] == ["10:00:00:40", "10:00:02:02", "10:00:03:20"]
    assert other["format"] == "csv"
    assert marked(plain)["timeline"] == {"start": "01:00:00:00", "rate": "30000/1001", "drop_frame": False}


def test_variable_rate_footage_is_marked_by_time(has_ffmpeg, flashes, tmp_path):
    gappy = "-vf select='lt(n,30)+gt(n,53)' -fps_mode vfr"
    video = ffmpeg("-i", flashes(tmp_path / "plain.mp4"), gappy, tmp_path / "clip.mkv")
    rows = marked(video, "-n", 3)["markers"]
    assert [(row["frame"], row["timecode"]) for row in rows] == [
        (20, "01:00:00:20"),
        (37, "01:00:02:13"),
        (76, "01:00:04:04"),
    ]


def test_one_marker_a_shot_and_one_a_moment(face_models, bunny, talker, samples, tmp_path):
    bikes = rgb_frames(samples / "bikes.mp4", width=640, height=360)
    video = write_video(tmp_path / "v.mp4", [f[::2, ::2] for f in bunny[:100] + talker[:8] + bikes[:25] + bunny[100:]])
    frames = [row["frame"] for row in marked(video, "--per-shot")["markers"]]
    assert [sum(frame >= cut for cut in (100, 108, 133)) for frame in frames] == [0, 1, 2, 3]
    [moment] = [row for row in marked(video, "--moment", "2.4")["markers"] if row["colour"] == "red"]
    assert 0.4 <= moment["time"] <= 3.4


def test_only_our_own_unedited_file_is_replaced(short_clip):
    path = short_clip.with_name("clip-markers.edl")
    assert [run("markers", short_clip, "-n", count).returncode for count in (2, 1)] == [0, 0]
    path.write_bytes(edited := path.read_bytes().replace(b"Best", b"Worst"))
    refused = run("markers", short_clip)
    assert (refused.returncode, path.read_bytes()) == (1, edited)
    assert "--force" in refused.stderr


@pytest.mark.parametrize(
    "options",
    ["-o x.doc", "--rate 29.5", "--rate fast", "--start 1:00", "-n 2 --per-shot", "--moment soon", "-o - --json"],
)
def test_wrong_usage(options):
    assert run("markers", "clip.mp4", *options.split()).returncode == 2


def span(start, length, rate=24):
    return TimeRange(RationalTime(start, rate), RationalTime(length, rate))


@pytest.fixture
def cut(flashes, tmp_path):
    """The same video twice with trims, once frozen, and a missing one. Its timecode starts at one hour."""
    video = flashes(tmp_path / f"{ODD_NAME}.mp4")
    timeline = otio.schema.Timeline("cut", metadata={"mine": {"keep": 1}})
    timeline.tracks.append(track := otio.schema.Track())
    for name, start, length in (("first", 10, 30), ("second", 55, 20), ("frozen", 90, 15)):
        media = otio.schema.ExternalReference(video.as_uri(), span(86400, 120))
        track.append(otio.schema.Clip(name, media, span(86400 + start, length)))
    track[2].effects.append(otio.schema.FreezeFrame())
    track[0].markers.append(otio.schema.Marker("mine", span(86412, 1)))
    return timeline


def test_an_otio_timeline_gains_markers_and_loses_nothing(cut, tmp_path):
    otio.adapters.write_to_file(cut, str(source := tmp_path / "cut.otio"))
    assert marked(source)["warnings"] == ["Skipped frozen: It is a freeze frame."]
    marked(tmp_path / "cut-markers.otio", "-o", again := tmp_path / "again.otio")
    copy = otio.adapters.read_from_file(str(again))
    clips = list(copy.find_clips())
    assert [[m.marked_range.start_time.value - 86400 for m in clip.markers] for clip in clips] == [[12, 20], [61], []]
    del clips[0].markers[1], clips[1].markers[0]
    assert json.loads(otio.adapters.write_to_string(copy)) == json.loads(source.read_text("utf-8"))


def test_an_otio_subclip_and_a_retimed_clip(has_ffmpeg, cut, tmp_path):
    video = ffmpeg("-i", tmp_path / f"{ODD_NAME}.mp4", "-c copy -timecode 01:00:00:00", tmp_path / "camera.mov")
    part, _, fast = cut.tracks[0]
    part.media_reference = otio.schema.ExternalReference(str(video), span(86450, 40))
    part.source_range, fast.effects[0] = span(86455, 30), otio.schema.LinearTimeWarp(time_scalar=2)
    otio.adapters.write_to_file(cut, str(source := tmp_path / "cut.otio"))
    marked(source)
    marked(tmp_path / "cut-markers.otio", "-o", again := tmp_path / "again.otio")
    copy = otio.adapters.read_from_file(str(again))
    assert [m.marked_range.start_time.value for m in copy.tracks[0][0].markers] == [86412, 86461]
    assert [m.marked_range.start_time.value for m in copy.tracks.markers] == [50 + (100 - 90) / 2]


def test_only_the_ranges_in_use_are_measured(cut, tmp_path):
    otio.adapters.write_to_file(cut, str(source := tmp_path / "cut.otio"))
    assert run("markers", source, env={"BESTFRAME_CACHE": tmp_path / "cache"}).returncode == 0
    [cache] = (tmp_path / "cache/features").glob("*.features")
    rows = sqlite3.connect(cache).execute("SELECT frame FROM features WHERE kind != 'index'")
    seen = {frame for (frame,) in rows}
    assert {20, 61} <= seen <= {*range(10, 40), *range(55, 75)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_premiere_timeline_gains_markers_and_loses_nothing(cut, tmp_path, encoding):
    del cut.tracks[0][2]
    for clip in cut.find_clips():
        clip.media_reference.name = "video"
    text = otio.adapters.write_to_string(cut, "fcp_xml").replace("<media>", "<!-- kept --><media>", 1)
    (source := tmp_path / "cut.xml").write_text(text, encoding)
    marked(source)
    marked(tmp_path / "cut-markers.xml", "-o", again := tmp_path / "again.xml")
    root = ElementTree.parse(again).getroot()
    sequence = root.find(".//sequence")
    assert [marker.findtext("in") for marker in sequence.findall("marker")] == ["10", "36"]
    for marker in sequence.findall("marker"):
        sequence.remove(marker)
    assert ElementTree.canonicalize(ElementTree.tostring(root), strip_text=True) == ElementTree.canonicalize(
        text, strip_text=True
    )
    assert "<!-- kept -->" in again.read_text("utf-8")


def test_a_timeline_opens_nothing_but_local_videos(face_models, cut, tmp_path):
    for clip, address in zip(cut.find_clips(), ("http://127.0.0.1:9/a.mp4", "gone.mp4", "cut.otio"), strict=True):
        clip.media_reference.target_url = address
    otio.adapters.write_to_file(cut, str(source := tmp_path / "cut.otio"))
    done = run("markers", source)
    assert (done.returncode, done.stdout) == (1, "")
    assert "no such file" in done.stderr and "not a file on this machine" in done.stderr
