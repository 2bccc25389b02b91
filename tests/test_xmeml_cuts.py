"""Which frame of a video an XML cut shows at each of its own frames, as Premiere and Resolve write cuts."""

from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from bestframe_plugin import VideoInfo
from bestframe_plugin.results import Pick
from bestframe_plugin.search.uses import Marked, place, shown_frames
from bestframe_plugin.timecode import Timecode
from bestframe_plugin.timelines.xmeml import XmemlTimeline

RATE = "<rate><timebase>25</timebase><ntsc>FALSE</ntsc></rate>"
VIDEO = VideoInfo(Path("a.mp4"), 16, 9, np.arange(500), Fraction(1, 25), False, Timecode(Fraction(25)), False)
PREMIERE = "<alphatype>none</alphatype>"


def size(width=1920, height=1080):
    return f"<samplecharacteristics><width>{width}</width><height>{height}</height></samplecharacteristics>"


def clip(start, end, first, last, more="", name="a.mp4", picture=(1920, 1080)):
    file = f"<pathurl>{name}</pathurl>{RATE}<duration>500</duration><media><video>{size(*picture)}</video></media>"
    times = f"<start>{start}</start><end>{end}</end><in>{first}</in><out>{last}</out>"
    return f'<clipitem><name>{name}</name>{RATE}{times}<file id="{name}">{file}</file>{more}</clipitem>'


def dissolve(start, end, alignment="center"):
    return f"<transitionitem><start>{start}</start><end>{end}</end><alignment>{alignment}</alignment></transitionitem>"


def effect(kind, graph=(), **values):
    parts = [f"<parameterid>{key}</parameterid><value>{value}</value>" for key, value in values.items()]
    keys = "".join(f"<keyframe><when>{when}</when><value>{value}</value></keyframe>" for when, value in graph)
    parts += [f"<parameterid>graphdict</parameterid>{keys}"] if keys else []
    parameters = "".join(f"<parameter>{part}</parameter>" for part in parts)
    return f"<filter><effect><effectid>{kind}</effectid>{parameters}</effect></filter>"


@pytest.fixture
def shown(tmp_path):
    """By the sequence's frame, the frame of a.mp4 that a marker there would stand for."""

    def read(*tracks):
        video = f"<format>{size()}</format>" + "".join(f"<track>{track}</track>" for track in tracks)
        (path := tmp_path / "cut.xml").write_text(
            f"<xmeml><sequence>{RATE}<media><video>{video}</video></media></sequence></xmeml>"
        )
        timeline, answers = XmemlTimeline(path), []
        for use in timeline.uses:
            rows = (
                zip(*(column.tolist() for column in shown_frames(use, VIDEO)), strict=True)
                if use.path.name == "a.mp4"
                else ()
            )
            answers.append(
                Marked(tuple(place(use, VIDEO, Pick(n, n, 0, "", 0, ()), n, offset) for n, _, offset in rows))
            )
        markers = ElementTree.fromstring(timeline.with_markers(answers)).iter("marker")
        return {int(marker.findtext("in")): int(marker.findtext("name").split()[-1]) for marker in markers}

    return read


@pytest.mark.parametrize(
    "points", [[(0, 60), (190, 270), (390, 450)], [(0, 50), (200, 260), (400, 450)]], ids=["Premiere", "Resolve"]
)
def test_clips_between_dissolves(shown, points):
    """The cuts are at 50 and 110, where frames 200 and 400 begin."""
    first, second, third = (clip(*ends, *own) for ends, own in zip([(0, -1), (-1, -1), (-1, 160)], points, strict=True))
    expected = {n: n for n in range(40)} | {n: n + 150 for n in range(60, 100)} | {n: n + 290 for n in range(120, 160)}
    assert shown(first + dissolve(40, 60) + second + dissolve(100, 120) + third) == expected


@pytest.mark.parametrize(
    ("item", "first", "step"),
    [
        (clip(0, 20, 50, 70, effect("timeremap", speed=200)), 100, 2),
        (clip(0, 20, 100, 140, effect("timeremap", speed=200)), 100, 2),
        (
            clip(0, 20, 50, 70, effect("timeremap", speed=200) + f"<pproTicksIn>{4 * 254016000000}</pproTicksIn>"),
            100,
            2,
        ),
        (clip(0, 20, 7, 27, effect("timeremap", [(7, 100), (27, 140)], speed=200)), 100, 2),
        (clip(0, 20, 200, 220, effect("timeremap", speed=50)), 100, 0.5),
        (clip(0, 20, 9, 29, effect("timeremap", speed=100, reverse="TRUE")), 490, -1),
        (clip(0, 20, 9, 29, effect("timeremap", [(9, 0), (29, 0)], speed=0)), 9, 1),
        (
            clip(0, 20, 9, 29, "<subclipinfo><startoffset>300</startoffset><endoffset>40</endoffset></subclipinfo>"),
            309,
            1,
        ),
    ],
)
def test_retimed_clips_and_subclips(shown, item, first, step):
    assert shown(item) == {n: first + n * step for n in range(20) if n * step % 1 == 0}


@pytest.mark.parametrize(
    "values", [{"speed": 0}, {"speed": 80, "variablespeed": 1}, {"speed": "nan"}, {"speed": "inf"}]
)
def test_freezes_ramps_and_unreadable_speeds_are_left(shown, values):
    assert not shown(clip(0, 20, 9, 29, effect("timeremap", **values)))


@pytest.mark.parametrize(
    ("covers", "more", "name", "picture"),
    [
        (True, PREMIERE, "b.mov", (1920, 1080)),
        (True, PREMIERE + effect("basic", scale=50, center="<horiz>0</horiz><vert>0</vert>"), "b.mov", (3840, 2160)),
        (True, effect("crop", left=0) + effect("opacity", opacity=100), "b.mp4", (1280, 720)),
        (False, "<alphatype>straight</alphatype>", "b.mov", (1920, 1080)),
        (False, PREMIERE, "b.mp4", (1280, 720)),
        (False, PREMIERE + effect("basic", center="<horiz>0.3</horiz><vert>0</vert>"), "b.mp4", (1920, 1080)),
        (False, effect("basic", scale=50), "b.mp4", (3840, 2160)),
        (False, effect("opacity", opacity=40), "b.mp4", (1920, 1080)),
        (False, effect("crop", top=80), "b.mp4", (1920, 1080)),
        (False, "<compositemode>screen</compositemode>", "b.mp4", (1920, 1080)),
        (False, "", "b.mp4", (1080, 1920)),
        (False, "", "logo.png", (1920, 1080)),
        (False, "", "lower third.mov", (1920, 1080)),
    ],
)
def test_only_what_is_opaque_and_fills_the_frame_covers(shown, covers, more, name, picture):
    assert len(shown(clip(0, 20, 0, 20), clip(5, 15, 0, 10, more, name, picture))) == (10 if covers else 20)
