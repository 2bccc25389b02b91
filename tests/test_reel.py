"""The selects reel, read back by readers that are not ours."""

import math
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from bestframe_plugin import VideoInfo
from bestframe_plugin.outputs.markers import fcpxml, xmeml
from bestframe_plugin.outputs.markers import otio as otio_format
from bestframe_plugin.outputs.markers.reel import Reel
from bestframe_plugin.results import ShootPick
from bestframe_plugin.timecode import Timecode
from tests.support import answers, run

otio = pytest.importorskip("opentimelineio")

NTSC = Fraction(30000, 1001)
# Rate, start, size, sound channels, frames and picks. The first has picks at both ends, and two that share a select.
VIDEOS = {
    "a": (NTSC, "10:00:00;00", (1920, 1080), 2, 900, (3, 400, 430, 899)),
    "b": (Fraction(24), "01:00:00:00", (3840, 2160), 1, 500, (251,)),
    "c": (Fraction(25), "00:00:00:00", (1080, 1920), 0, 20, (7,)),
    "d": (Fraction(25), "23:00:00:00", (1920, 1080), 4, 300, (133,)),
}
PICKS = [(name, frame) for name, facts in VIDEOS.items() for frame in facts[-1]]


def mixed_reel():
    picks = []
    for rank, (name, frame) in enumerate(reversed(PICKS), 1):
        rate, start, size, channels, count, _ = VIDEOS[name]
        timing = np.arange(count), 1 / rate, False, Timecode.starting_at(start, rate), True
        video = VideoInfo(Path(f"/media/{name}.mov"), *size, *timing, channels)
        picks.append(ShootPick(rank, frame, frame / rate, "", 0.8, (), video=video))
    return Reel.selects("selects", picks)


def test_otio():
    timeline = otio.adapters.read_from_string(otio_format.render_reel(mixed_reel()))
    picture, sound = timeline.tracks
    found = []
    for clip in picture:
        assert clip.available_range().clamped(clip.source_range) == clip.source_range
        assert clip.duration().to_seconds() < 5.1
        assert clip.available_range().start_time.to_timecode() == VIDEOS[clip.name][1]
        for at in (marker.marked_range.start_time for marker in clip.markers):
            assert clip.source_range.contains(at)
            found.append((clip.name, (at - clip.available_range().start_time).value))
    assert found == PICKS
    assert [item.name for item in sound] == ["a", "a", "a", "b", "", "d"]
    assert [item.duration() for item in sound] == [clip.duration() for clip in picture]


def test_fcpxml():
    def seconds(element, key):
        return Fraction(element.get(key).removesuffix("s"))

    root, found = ElementTree.fromstring(fcpxml.render_reel(mixed_reel())), []
    end = seconds(sequence := root.find(".//sequence"), "tcStart")
    for clip in root.iter("asset-clip"):
        asset, rate = root.find(f".//asset[@id='{clip.get('ref')}']"), VIDEOS[clip.get("name")][0]
        assert seconds(clip, "offset") == end and (end * NTSC).denominator == 1
        end += seconds(clip, "duration")
        assert (
            0
            <= seconds(clip, "start") - seconds(asset, "start")
            <= seconds(asset, "duration") - seconds(clip, "duration")
        )
        assert (clip.find("conform-rate[@scaleEnabled='0']") is None) == (rate == NTSC)
        found += [
            (asset.get("name"), (seconds(m, "start") - seconds(asset, "start")) * rate) for m in clip.iter("marker")
        ]
    assert (found, end) == (PICKS, seconds(sequence, "tcStart") + seconds(sequence, "duration"))


def test_premiere_xml_shows_each_pick_under_its_marker():
    timeline = otio.adapters.read_from_string(xmeml.render_reel(mixed_reel()), "fcp_xml")
    [picture], found = timeline.video_tracks(), []
    for at in (marker.marked_range.start_time for marker in timeline.tracks.markers):
        found.append(picture.child_at_time(at).name)
    assert found == [name for name, _ in PICKS]
    root, found = ElementTree.fromstring(xmeml.render_reel(mixed_reel())), []
    for at in (int(marker.findtext("in")) for marker in root.iter("marker")):
        for item in root.findall("sequence/media/video/track/clipitem"):
            name, start, end, first = (
                item.findtext("name"),
                *(int(item.findtext(key)) for key in ("start", "end", "in")),
            )
            found += [(name, math.floor((first + at - start) / NTSC * VIDEOS[name][0]))] if start <= at < end else []
    assert found == PICKS


def test_premiere_xml_has_every_channel_linked_and_every_picture_fitted():
    root = ElementTree.fromstring(xmeml.render_reel(mixed_reel()))
    for item in root.findall("sequence/media/video/track/clipitem"):
        name, channels = item.findtext("name"), []
        assert item.findtext("filter//value") == {"b": "50", "c": "56.25"}.get(name)
        for link in item.findall("link"):
            place = "sequence/media/{}/track[{}]/clipitem[{}]"
            other = root.find(place.format(*map(link.findtext, ("mediatype", "trackindex", "clipindex"))))
            assert (other.get("id"), other.findtext("start")) == (link.findtext("linkclipref"), item.findtext("start"))
            channels += [int(index.text) for index in other.findall("sourcetrack/trackindex")]
        assert channels == list(range(1, VIDEOS[name][3] + 1))
    assert [track.get("premiereTrackType") for track in root.findall(".//audio/track")] == ["Stereo"] * 2 + ["Mono"] * 4
    assert len(root.findall(".//pathurl")) == len(VIDEOS)


def test_best_replaces_only_its_own_reel(short_clip):
    folder, reel = short_clip.parent, short_clip.with_name("selects.otio")
    command = "best", short_clip.name, "--timeline", reel.name, "-n"
    assert run(*command, 2, cwd=folder).stdout.splitlines()[-1] == reel.name
    [line] = answers(run(*command, 1, "--json", cwd=folder))
    [clip] = otio.adapters.read_from_file(str(folder / line["timeline"])).find_clips()
    assert [marker.marked_range.start_time.value for marker in clip.markers] == [line["picks"][0]["frame"]]
    assert clip.media_reference.target_url == str(short_clip)
    reel.write_text("mine")
    refused = run(*command, 1, cwd=folder)
    assert (refused.returncode, reel.read_text(), "--force" in refused.stderr) == (1, "mine", True)
    assert run(*command, 1, "--force", cwd=folder).returncode == 0 and reel.read_text() != "mine"
    assert run("best", short_clip, "--timeline", "selects.edl", cwd=folder).returncode == 2
