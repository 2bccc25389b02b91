"""A moment in reports, marker files, timelines, Resolve and previews."""

import csv
import io
import json
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import get_args
from xml.etree import ElementTree

import numpy as np
import pytest

from bestframe_plugin import Pick, Picks, VideoInfo
from bestframe_plugin.outputs import xmp
from bestframe_plugin.outputs.animation import RATES
from bestframe_plugin.outputs.markers import FORMATS, fcpxml, xmeml
from bestframe_plugin.outputs.markers.base import Marker, Markers, timeline_for
from bestframe_plugin.outputs.markers.reel import Reel
from bestframe_plugin.outputs.markers.wording import is_our_wording
from bestframe_plugin.results import Moment, MomentKind, ShootPick
from bestframe_plugin.search.engine import load_engine
from bestframe_plugin.search.preview import preview_frames
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.scorer import open_scorer
from bestframe_plugin.timecode import Timecode
from tests.hosts.resolve import Clip, Item, Resolve, Timeline, Transition, run_lua, run_python
from tests.support import FOOTAGE, answers, bestframe, require, rgb_frames, run, write_video

otio = pytest.importorskip("opentimelineio")

RATE = Fraction(24)
BEFORE, AFTER = 6, 10  # frames of the moment that `jumps` gives every pick


def video_info(rate=RATE, ticks=None):
    is_variable = ticks is not None
    timecode = Timecode.starting_at("10:00:00:00", rate)
    timing = ticks if is_variable else np.arange(600), 1 / rate, is_variable, timecode
    return VideoInfo(Path("/media/clip.mov"), 1920, 1080, *timing, True)


def moment_of(video, start, end, kind="jump"):
    end_seconds = video.time_of(end) if end < video.frame_count else video.duration_seconds
    return Moment(kind, start, end, video.time_of(start), end_seconds)


def pick_at(video, frame, start=None, end=None, kind="jump", reasons=("sharp",)):
    moment = None if start is None else moment_of(video, start, end, kind)
    return Pick(1, frame, video.time_of(frame), "", 0.8, reasons, moment=moment)


def markers_of(video, *picks, rate=None):
    return Markers.place(video, timeline_for(video, None, rate, None), [Marker(pick) for pick in picks])


def three_markers(video, rate=None):
    """A moment, a pick without one, and a moment that lasts to the video's end."""
    picks = pick_at(video, 100, 88, 118), pick_at(video, 200), pick_at(video, 590, 580, 600, "laugh")
    return markers_of(video, *picks, rate=rate)


@pytest.fixture
def jumps(monkeypatch):
    """Every pick is the peak of a jump, whatever the models see."""
    answer = Request.answer

    def with_jumps(request, scores):
        found, video = answer(request, scores), scores.video
        spans = [(max(p.frame_index - BEFORE, 0), min(p.frame_index + AFTER, video.frame_count)) for p in found]
        return replace(
            found, picks=tuple(replace(p, moment=moment_of(video, *s)) for p, s in zip(found, spans, strict=True))
        )

    monkeypatch.setattr(Request, "answer", with_jumps)


def frames_at(label, rate):
    return otio.opentime.from_timecode(label, rate).value - 36000 * rate


def read_edl(text, rate):
    events = [line.split() for line in text.splitlines() if " V " in line]
    assert all(frames_at(event[5], rate) - frames_at(event[4], rate) == 1 for event in events)
    notes = [line for line in text.splitlines() if "|D:" in line]
    return [(frames_at(e[4], rate), int(note.rpartition("|D:")[2])) for e, note in zip(events, notes, strict=True)]


def read_otio(text, rate):
    [clip] = otio.adapters.read_from_string(text).find_clips()
    ranges = [marker.marked_range for marker in clip.markers]
    return [(r.start_time.value_rescaled_to(rate) - 36000 * rate, r.duration.value_rescaled_to(rate)) for r in ranges]


def read_xmeml(text, rate):
    ranges = [marker.marked_range for marker in otio.adapters.read_from_string(text, "fcp_xml").tracks.markers]
    return [(one.start_time.value, one.duration.value or 1) for one in ranges]


def read_fcpxml(text, rate, tag="marker"):
    found = ElementTree.fromstring(text).iter(tag)
    seconds = [[Fraction(one.get(key).removesuffix("s")) for key in ("start", "duration")] for one in found]
    return [((start - 36000) * rate, duration * rate) for start, duration in seconds]


def read_avid(text, rate):
    return [(frames_at(row[1], rate), int(row[5])) for row in csv.reader(io.StringIO(text), "excel-tab")]


def read_csv(text, rate):
    return [(frames_at(row["timecode"], rate), int(row["duration"])) for row in csv.DictReader(io.StringIO(text))]


READERS = {
    "edl": read_edl,
    "otio": read_otio,
    "xmeml": read_xmeml,
    "fcpxml": read_fcpxml,
    "avid": read_avid,
    "csv": read_csv,
    "kdenlive": lambda text, rate: [(guide["pos"], guide.get("duration", 1)) for guide in json.loads(text)],
}


@pytest.mark.parametrize("form", READERS)
def test_a_marker_is_on_the_peak_and_lasts_to_the_moments_end(form):
    render, read = FORMATS[form].render, READERS[form]
    assert read(render(three_markers(video_info())), 24) == [(100, 18), (200, 1), (590, 10)]
    held = video_info(ticks=np.arange(600) * 2)
    assert read(render(three_markers(held)), 24) == [(200, 36), (400, 1), (1180, 19)]
    first, _, last = read(render(three_markers(video_info(), Fraction(48))), 48)
    assert (first, last) == ((200, 36), (1180, 20))


def test_a_moment_shorter_than_a_frame_of_the_timeline_keeps_its_marker():
    video = video_info(Fraction(120))
    markers = markers_of(video, pick_at(video, 100, 99, 101), pick_at(video, 599, 598, 600), rate=RATE)
    assert read_edl(FORMATS["edl"].render(markers), 24) == [(20, 1), (119, 1)]


def test_the_whole_moment_is_a_keyword_in_final_cut_and_has_columns_in_csv():
    markers = three_markers(video_info())
    text = FORMATS["fcpxml"].render(markers)
    assert read_fcpxml(text, 24, "keyword") == [(88, 30), (580, 20)]
    assert [keyword.get("value") for keyword in ElementTree.fromstring(text).iter("keyword")] == ["Jump", "Laugh"]
    header, jump, plain, _ = csv.reader(io.StringIO(FORMATS["csv"].render(markers)))
    assert header[:9] == ["rank", "frame", "time", "timecode", "name", "colour", "score", "reasons", "video"]
    assert jump[10:] == ["jump", "3.666667", "4.916667", "88", "118", "10:00:03:16", "10:00:04:22"]
    assert plain[10:] == [""] * 7


def test_spans_do_not_overlap_in_avid():
    video = video_info()
    markers = markers_of(video, pick_at(video, 100, 90, 150), pick_at(video, 130, 90, 150))
    assert read_avid(FORMATS["avid"].render(markers), 24) == [(100, 30), (130, 20)]


def test_what_a_marker_says():
    video = video_info()
    assert Marker(pick_at(video, 100, 88, 118)).text == (
        "Jump. Score 0.80, rank 1: sharp. The jump runs from 0.50 s before this frame to 0.75 s after"
    )
    assert Marker(pick_at(video, 9, reasons=("typical of the video",))).text == "Best frame 1. Score 0.80"
    assert Marker(pick_at(video, 100, 88, 118), True).name == "Moment 1"


@pytest.mark.parametrize("kind", get_args(MomentKind))
def test_our_wording_is_known_again_until_it_is_edited(kind):
    marker = Marker(pick_at(video_info(), 100, 88, 118, kind))
    assert is_our_wording(marker.name, marker.note)
    assert not is_our_wording("Throw" if kind == "jump" else "Jump", marker.note)
    assert not is_our_wording("Best frame 1", marker.note)
    assert not is_our_wording(marker.name, f"{marker.note} use this")
    assert not is_our_wording(marker.name, "Score 0.80: sharp")
    assert is_our_wording("Best frame 7", "Score 0.31: typical of the video, strong picture overall")  # of 0.3.0


def test_xmp_markers_have_a_duration_and_one_that_was_resized_stays():
    markers = three_markers(video_info())
    packet = xmp.with_markers(None, markers)
    assert [one.text for one in ElementTree.fromstring(packet).findall(".//{*}duration")] == ["18", "10"]
    assert xmp.with_markers(packet, markers).count(b"<xmpDM:name>") == 3
    resized = packet.replace(b"duration>18<", b"duration>40<")
    assert xmp.with_markers(resized, markers).count(b"<xmpDM:name>") == 4


def test_chapters_of_moments_are_replaced_on_a_second_run(jumps, has_ffmpeg, short_clip):
    copy = run("embed", short_clip, "--chapters", "-n", 1, "--no-faces").stdout.strip()
    done = run("embed", copy, "--chapters", "-n", 1, "--no-faces")
    assert done.returncode == 0, done.stderr
    assert b"Jump. Score" in Path(done.stdout.strip()).read_bytes()


def test_a_select_is_the_moment_with_handles():
    video = video_info()
    picks = pick_at(video, 10, 5, 20), pick_at(video, 200, 150, 300), pick_at(video, 250), pick_at(video, 590, 580, 600)
    shoot = [ShootPick(1, p.frame_index, p.time_seconds, "", 0.8, (), moment=p.moment, video=video) for p in picks]
    reel = Reel.selects("selects", shoot)
    assert [(clip.source_in, clip.source_in + clip.length) for clip in reel.clips] == [(0, 44), (126, 324), (556, 600)]
    assert read_xmeml(xmeml.render_reel(reel), 24) == [(10, 10), (44 + 74, 100), (44 + 124, 1), (242 + 34, 10)]
    assert read_fcpxml(fcpxml.render_reel(reel), 24, "keyword") == [(5, 15), (150, 150), (580, 20)]


@pytest.fixture(scope="module")
def video(flashes, tmp_path_factory):
    """Pictures at frames 20, 61 and 100 of 120."""
    return flashes(tmp_path_factory.mktemp("media") / "clip.mp4")


def cut_of(video, *parts):
    def span(start, length):
        return otio.opentime.TimeRange(otio.opentime.RationalTime(start, 24), otio.opentime.RationalTime(length, 24))

    timeline = otio.schema.Timeline("cut")
    timeline.tracks.append(otio.schema.Track())
    for start, length in parts:
        media = otio.schema.ExternalReference(video.as_uri(), span(0, 120))
        media.name = "video"
        timeline.tracks[0].append(otio.schema.Clip("clip", media, span(start, length)))
    return timeline


def test_an_otio_timeline_has_durations_and_spares_a_resized_marker(jumps, video, tmp_path):
    cut = cut_of(video, (10, 30), (50, 15), (90, 15))
    cut.tracks[0][2].effects.append(otio.schema.LinearTimeWarp(time_scalar=2))
    otio.adapters.write_to_file(cut, str(tmp_path / "0.otio"))

    def marked_again(number):
        assert run("markers", tmp_path / f"{number}.otio", "-o", tmp_path / f"{number + 1}.otio").returncode == 0
        copy = otio.adapters.read_from_file(str(tmp_path / f"{number + 1}.otio"))
        ranges = [marker.marked_range for item in (*copy.find_clips(), copy.tracks) for marker in item.markers]
        return copy, [(one.start_time.value, one.duration.value) for one in ranges]

    copy, ranges = marked_again(0)
    assert ranges == [(20, AFTER), (61, 4), (45 + 5, AFTER / 2)]
    resized, as_0_3_0_wrote = (clip.markers[0] for clip in copy.tracks[0][:2])
    assert (resized.name, resized.metadata["bestframe"]["moment"]["start_frame"]) == ("Jump", 20 - BEFORE)
    for marker, length in ((resized, 3), (as_0_3_0_wrote, 1)):
        start = marker.marked_range.start_time
        marker.marked_range = otio.opentime.TimeRange(start, otio.opentime.RationalTime(length, 24))
    del as_0_3_0_wrote.metadata["bestframe"]["duration"]
    otio.adapters.write_to_file(copy, str(tmp_path / "1.otio"))
    assert marked_again(1)[1] == [(20, 3), *ranges]


def test_a_premiere_timeline_has_durations_and_spares_a_renamed_marker(jumps, video, tmp_path):
    source, first, second = (tmp_path / f"{name}.xml" for name in ("cut", "first", "second"))
    source.write_text(otio.adapters.write_to_string(cut_of(video, (10, 30), (50, 15)), "fcp_xml"))
    [line] = answers(run("markers", source, "-o", first, "--json"))
    assert [clip["markers"][0]["moment"]["end_frame"] for clip in line["clips"]] == [20 + AFTER, 61 + AFTER]
    assert read_xmeml(first.read_text(), 24) == [(10, AFTER), (41, 4)]
    moved = first.read_text().replace("<in>10</in><out>20<", "<in>1</in><out>11<").replace("<in>41<", "<in>42<")
    first.write_text(moved.replace(">Jump<", ">Throw<", 1))
    assert run("markers", first, "-o", second).returncode == 0
    found = ElementTree.parse(second).findall(".//sequence/marker")
    assert [(m.findtext("name"), m.findtext("in")) for m in found] == [("Throw", "1"), ("Jump", "10"), ("Jump", "41")]


@pytest.fixture(scope="module")
def menu(face_models, tmp_path_factory):
    done = run("install", "resolve", "-n", 3, "--folder", tmp_path_factory.mktemp("scripts"))
    return {Path(line).stem: Path(line) for line in done.stdout.splitlines()}


@pytest.fixture(params=["python", "lua"])
def mark(request, jumps, menu, video):
    if request.param == "python":
        return lambda timeline: run_python(menu["Mark timeline"], Resolve(timeline))
    request.getfixturevalue("has_luajit")
    assert run("markers", video, "-n", 3, "--format", "resolve-lua").returncode == 0
    return lambda timeline: run_lua(menu["Apply saved markers"], Resolve(timeline))


def durations(target):
    return {frame: marker["duration"] for frame, marker in target.markers.items()}


def test_durations_in_resolve_follow_speed_and_stop_at_a_cut_a_cover_or_a_transition(mark, video):
    clip, ramped = Clip(video, RATE, 120), Clip(video, RATE, 105)
    items = [
        Item(clip, 0, 15, 10),
        Item(clip, 15, 15, 90, speed=2),
        Item(clip, 30, 50, 50, speed=0.5),
        Item(clip, 80, 25, 110, speed=-1),
        Item(clip, 105, 30, 10),
        Item(clip, 135, 22, 10),
        Transition(149, 16),
        Item(ramped, 165, 30, 30, ramp=True),
    ]
    mark(timeline := Timeline(RATE, items, [Item(Clip("/elsewhere/top.mov", RATE, 99), 118, 3)]))
    assert durations(timeline) == {10: 5, 20: AFTER / 2, 52: 2 * AFTER, 90: BEFORE + 1, 115: 3, 145: 4}
    assert {marker["name"] for marker in timeline.markers.values()} == {"Jump"}
    assert durations(ramped) == {20: AFTER, 61: AFTER, 100: 5}


def test_resolve_replaces_our_markers_of_any_version_but_spares_a_resized_one(mark, video):
    timeline = Timeline(RATE, [item := Item(Clip(video, RATE, 120), 0, 115)])
    timeline.AddMarker(5, "Blue", "Best frame 4", "Score 0.70", 1, "bestframe/1|Best frame 4|Score 0.70|Blue|5")
    mark(timeline)
    timeline.markers[61]["duration"] = 4.0
    item.source_in = 3
    mark(timeline)
    assert durations(timeline) == {17: AFTER, 58: AFTER, 61: 4, 97: AFTER}
    assert timeline.markers[17]["customData"].rpartition("|")[2] == "20"  # which the export of stills reads


def test_the_best_of_a_bin_is_cut_on_moments(jumps, menu, video):
    resolve = Resolve(clips=[clip := Clip(video, RATE, 60)])
    run_python(menu["Best of bin"], resolve)
    [item] = resolve.timeline.tracks[0]
    assert (item.source_in, item.length * item.step) == (0, 20 + AFTER + 24)
    assert (durations(clip), durations(resolve.timeline)) == ({20: AFTER}, {20 / item.step: AFTER / item.step})


def test_blenders_markers_are_named_after_the_moment(jumps, video):
    strip = {"path": str(video), "start": 0, "end": 40, "hidden": [], "length": 120, "clip_rate": 24, "scene_rate": 24}
    strip |= {"speed": 1, "reversed": False, "rounds": True}
    strip |= {"content_start": 0, "content_trim_start": 0, "content_trim_end": 0}
    (job := video.with_name("job.json")).write_text(json.dumps({"protocol": 1, "strips": {"a": strip}}))
    assert answers(run("blender-job", job))[0]["a"]["markers"] == [[20, "Jump"]]


def test_a_preview_is_cut_on_the_moment(face_models, bunny, tmp_path):
    path = write_video(tmp_path / "v.mp4", [frame[::4, ::4] for frame in bunny[:125]])
    with open_scorer(path, load_engine(faces=False)) as scorer:

        def shown(seconds, *pick):
            picks = Picks(scorer.video, "", (pick_at(scorer.video, *pick),), ())
            frames = preview_frames(scorer, picks, np.arange(125), seconds, Fraction(25))
            assert frames == list(range(frames[0], frames[-1] + 1))
            return frames[0], frames[-1] + 1

        assert shown(None, 50, 45, 90) == (45 - 10, 90 + 10)
        assert shown(None, 50) == (32, 62)
        assert shown(1.04, 50, 45, 90) == (44, 70)
        assert shown(None, 60, 10, 110) == (10, 110)


def test_the_preview_command_follows_moments_unless_it_is_given_a_length(jumps, bunny, tmp_path):
    path = write_video(tmp_path / "v.mp4", [frame[::4, ::4] for frame in bunny[:100]])
    command = "preview", path, "-n", 1, "--format", "mp4", "--no-faces"
    lengths = [len(rgb_frames(run(*command, *more).stdout.strip())) / RATES["mp4"] for more in ((), ("--length", 2))]
    assert lengths == pytest.approx([(BEFORE + AFTER) / 25 + 0.8, 2], abs=0.05)


def test_a_real_smile_is_in_every_report(face_models, tmp_path):
    clip = FOOTAGE / "portrait" / "man_door_smile.mp4"
    require(clip.exists(), "needs the rated footage")
    [pick] = answers(run("pick", clip, "-o", tmp_path, "--json"))[0]["picks"]
    moment = pick["moment"]
    assert moment["kind"] in ("laugh", "smile")
    assert moment["start_frame"] <= pick["frame"] < moment["end_frame"]
    assert moment["start"] <= pick["time"] < moment["end"]
    assert answers(run("score", clip, "--frames", pick["frame"], "--json"))[0]["frames"][0]["moment"] == moment
    [row] = csv.DictReader(io.StringIO(run("score", clip, "--frames", pick["frame"], "--csv").stdout))
    assert (row["moment_kind"], int(row["moment_end_frame"])) == (moment["kind"], moment["end_frame"])
    with clip.open("rb") as piped:
        bestframe("filter", "--width", 32, "--report", tmp_path / "report", stdin=piped)
    assert json.loads((tmp_path / "report").read_text())["moment"] == moment
    near = f"{moment['start']}-{moment['end']}"
    [marker] = answers(run("markers", clip, "-n", 1, "--range", near, "-o", tmp_path, "--json"))[0]["markers"]
    assert marker["name"] == marker["moment"]["kind"].capitalize()
    assert marker["duration"] == marker["moment"]["end_frame"] - marker["frame"]
