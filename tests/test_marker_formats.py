"""Each marker format, read back by a reader that is not ours."""

import csv
import io
import json
import subprocess
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bestframe_plugin import Pick, VideoInfo
from bestframe_plugin.jobs.declarations import MARKER_FORMAT
from bestframe_plugin.outputs.markers import FORMATS
from bestframe_plugin.outputs.markers.base import Marker, Markers, timeline_for
from bestframe_plugin.timecode import Timecode
from tests.support import ODD_NAME, ffmpeg, run
from tests.support import probe as probe_file

otio = pytest.importorskip("opentimelineio")

NTSC = Fraction(30000, 1001)
KINDS = {
    "23.976": (Fraction(24000, 1001), "10:00:00:00"),
    "25": (Fraction(25), "09:59:58:07"),
    "29.97": (NTSC, "01:00:00:00"),
    "29.97 drop": (NTSC, "00:59:30;12"),
    "59.94": (2 * NTSC, "01:00:00:00"),
    "59.94 drop": (2 * NTSC, "01:00:00;00"),
    "variable": (Fraction(30), "00:00:00:00"),
}
FRAMES = (0, 1, 1799, 1801, 17983, 39999)
ODD_TEXT = "a|b <c> =d; \"e\" 'f' #g \\ --> & ]]\nh\ti"


def build(kind, reasons=("sharp",), name="clip"):
    """Markers, and where each must be on the timeline. At the variable rate, every other frame is held."""
    rate, start = KINDS[kind]
    positions = np.arange(40000) * (3 if kind == "variable" else 2) // 2
    timecode = Timecode.starting_at(start, rate)
    video = VideoInfo(
        Path(f"/media/{name}.mov"), 1920, 1080, positions, 1 / rate, kind == "variable", timecode, True, 2
    )
    markers = [Marker(Pick(rank, n, video.time_of(n), "", 0.8, reasons)) for rank, n in enumerate(FRAMES, 1)]
    return Markers.place(video, timeline_for(video, None, None, None), markers), positions[list(FRAMES)].tolist()


def frames_since_start(label, kind):
    rate, start = KINDS[kind]
    late, early = (otio.opentime.from_timecode(text, float(rate)).value for text in (label, start))
    return late - early


def read_edl(text, kind):
    clips = otio.adapters.read_from_string(text, "cmx_3600", rate=float(KINDS[kind][0]), ignore_timecode_mismatch=True)
    start = otio.opentime.from_timecode(KINDS[kind][1], float(KINDS[kind][0])).value
    return [clip.source_range.start_time.value - start for clip in clips.find_clips()]


def read_otio(text, kind):
    timeline = otio.adapters.read_from_string(text, "otio_json")
    [clip] = timeline.video_tracks()[0]
    assert timeline.global_start_time == otio.opentime.from_timecode(KINDS[kind][1], float(KINDS[kind][0]))
    return [clip.transformed_time(m.marked_range.start_time, timeline.tracks).value for m in clip.markers]


def read_xmeml(text, kind):
    timeline = otio.adapters.read_from_string(text, "fcp_xml")
    assert timeline.tracks.markers[0].marked_range.start_time.rate == pytest.approx(float(KINDS[kind][0]))
    assert round(timeline.global_start_time.value) == Timecode.starting_at(KINDS[kind][1], KINDS[kind][0]).start
    return [marker.marked_range.start_time.value for marker in timeline.tracks.markers]


def read_fcpxml(text, kind):
    """By its rational times: OpenTimelineIO's adapter takes 29.97 for 29."""
    root = ElementTree.fromstring(text)
    clip = root.find(".//asset-clip")

    def seconds(element, key):
        return Fraction(element.get(key).removesuffix("s"))

    assert seconds(clip, "offset") == seconds(root.find(".//sequence"), "tcStart") == seconds(clip, "start")
    return [(seconds(marker, "start") - seconds(clip, "start")) * KINDS[kind][0] for marker in clip]


READERS = {
    "edl": read_edl,
    "otio": read_otio,
    "xmeml": read_xmeml,
    "fcpxml": read_fcpxml,
    "avid": lambda text, kind: [frames_since_start(line.split("\t")[1], kind) for line in text.splitlines()],
    "csv": lambda text, kind: [frames_since_start(row["timecode"], kind) for row in csv.DictReader(io.StringIO(text))],
    "kdenlive": lambda text, kind: [guide["pos"] for guide in json.loads(text)],
}


def probe(form, text):
    """The start and text of each chapter or cue."""
    demuxer, entries = ("ffmetadata", "-show_chapters") if form == "chapters" else ("webvtt", "-show_packets")
    command = ["ffprobe", "-v", "error", "-f", demuxer, entries, "-of", "json", "-"]
    [found] = json.loads(subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout).values()
    return [(Fraction(row.get("start", row.get("pts")), 1000), row.get("tags", {}).get("title")) for row in found]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", READERS)
def test_frames_are_exact(form, kind):
    markers, positions = build(kind)
    assert READERS[form](FORMATS[form].render(markers), kind) == positions


def test_fcpxml_through_the_adapter_where_that_is_right():
    markers, positions = build("25")
    [timeline] = otio.adapters.read_from_string(FORMATS["fcpxml"].render(markers), "fcpx_xml")
    [clip] = timeline.find_clips()
    assert [(m.marked_range.start_time - clip.source_range.start_time).value for m in clip.markers] == positions


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", ["chapters", "vtt"])
def test_a_seek_to_a_chapter_or_cue_lands_inside_its_frame(has_ffmpeg, form, kind):
    markers, positions = build(kind)
    assert [int(start * KINDS[kind][0]) for start, _ in probe(form, FORMATS[form].render(markers))] == positions


@given(st.sampled_from(sorted(KINDS)), st.floats(0, 1, exclude_max=True))
def test_labels_agree_with_opentimelineio_all_day(kind, share):
    rate, start = KINDS[kind]
    last = otio.opentime.from_timecode(f"23:59:59{start[8]}{round(rate) - 1}", float(rate)).value
    frames, counting = int(share * (last + 1)), Timecode(rate, start[8] == ";")
    label = counting.label(frames)
    assert otio.opentime.from_timecode(label, float(rate)).value == counting.count(label) == frames


@pytest.mark.parametrize("form", READERS)
def test_odd_text_moves_and_adds_no_marker(form):
    markers, positions = build("25", (ODD_TEXT,), ODD_NAME)
    assert READERS[form](FORMATS[form].render(markers), "25") == positions


def test_odd_text_stays_text(has_ffmpeg, has_luajit):
    markers, _ = build("25", (ODD_TEXT,), f"={ODD_NAME}")
    texts = {form: known.render(markers) for form, known in FORMATS.items()}
    note, path = markers.markers[0].note, str(markers.video.path)
    flat = note.replace("\n", " ").replace("\t", " ")
    fcpxml, xmeml = (ElementTree.fromstring(texts[form]) for form in ("fcpxml", "xmeml"))
    assert fcpxml.find(".//marker").get("note") == xmeml.findtext(".//marker/comment") == flat
    for address in (fcpxml.find(".//media-rep").get("src"), xmeml.findtext(".//pathurl")):
        assert unquote(urlsplit(address).path) == path
    assert next(iter(otio.adapters.read_from_string(texts["otio"]).find_clips())).markers[0].comment == note
    assert json.loads(texts["kdenlive"])[0]["comment"] == f"Best frame 1. {note}"
    assert probe("chapters", texts["chapters"])[0][1] == texts["avid"].split("\t")[4] == f"Best frame 1. {flat}"
    assert "<" not in texts["vtt"] and texts["vtt"].count("-->") == len(FRAMES)
    assert texts["edl"].count("|") == 3 * len(FRAMES)
    row = next(csv.DictReader(io.StringIO(texts["csv"])))
    assert (row["reasons"], row["video"]) == (ODD_TEXT, f"./{markers.video.path.name}")
    program = f"local saved = (function() {texts['resolve-lua']} end)() io.write(saved.name, saved.markers[1].note)"
    shown = subprocess.run(["luajit", "-"], input=program.encode(), capture_output=True, check=True).stdout
    assert shown.decode() == markers.video.path.name + note


def test_the_edl_and_avid_layouts():
    markers, _ = build("29.97 drop")
    markers = replace(markers, markers=markers.markers[2:3])
    assert FORMATS["edl"].render(markers) == (
        "TITLE: clip\r\nFCM: DROP FRAME\r\n\r\n"
        "001  001      V     C        01:00:30;11 01:00:30;12 01:00:30;11 01:00:30;12  \r\n"
        "Score 0.80: sharp |C:ResolveColorCyan |M:Best frame 3 |D:1\r\n\r\n"
    )
    assert FORMATS["avid"].render(markers) == "bestframe\t01:00:30;11\tV1\tcyan\tBest frame 3. Score 0.80: sharp\t1\n"


def test_an_odd_rate_gives_a_timeline_that_editors_have():
    video = VideoInfo(Path("/v.mp4"), 16, 9, np.arange(900), Fraction(1, 29), False, Timecode(Fraction(29)), False)
    markers = [Marker(Pick(1, 580, Fraction(20), "", 0.8, ()))]
    root = ElementTree.fromstring(
        FORMATS["fcpxml"].render(Markers.place(video, timeline_for(video, None, None, None), markers))
    )
    assert {form.get("frameDuration") for form in root.iter("format")} == {"1001/30000s"}
    assert root.find(".//marker").get("start") == f"{599 * 1001}/30000s"


def test_the_printed_chapters_command_keeps_a_timecode_track(shell, short_clip, tmp_path):
    sound = "-f lavfi -i sine=d=3 -c:v copy -timecode 10:00:00:00"
    video, copy = ffmpeg("-i", short_clip, sound, tmp_path / "camera.mp4"), tmp_path / "copy.mp4"
    done = run("markers", video, "-n", 1, "--format", "chapters")
    names = {"VIDEO": video, "CHAPTERS": done.stdout.strip(), "COPY": copy}
    words = done.stderr[done.stderr.index("ffmpeg -i") :].splitlines()[0].split()
    subprocess.run([names.get(word, word) for word in words], env=shell, capture_output=True, check=True)
    found = probe_file(copy, "-show_chapters", "-show_streams")
    assert found["chapters"][-1]["tags"]["title"].startswith("Best frame 1")
    streams = {stream["codec_tag_string"]: stream for stream in found["streams"]}
    assert "mp4a" in streams and streams["tmcd"]["tags"]["timecode"].startswith("10:00:00:0")


def test_the_option_offers_every_format():
    assert set(MARKER_FORMAT.choices) == {*FORMATS, "resolve", "premiere", "final-cut"}
