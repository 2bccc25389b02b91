"""A strict stand-in for DaVinci Resolve's scripting API, with the quirks that its users have reported.

Resolve stores a marker that it will never show. The stand-in raises instead, as it does for any unknown call.
"""

import contextlib
import io
import json
import math
import subprocess
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from bestframe_plugin.outputs.markers.resolve_lua import lua_string
from tests.support import run

COLOURS = "Blue Cyan Green Yellow Red Pink Purple Fuchsia Rose Lavender Sky Mint Lemon Sand Cocoa Cream".split()  # noqa: SIM905


VERSIONS = ("18.6", "19.1", "20", "21.1")
_SINCE = {
    "19.1": "GetSourceStartFrame GetSourceEndFrame GetSelectedClips",
    "21.1": "GetSpeed GetProperties GetSettings",
}
_DEPRECATED_IN_21_1 = ("GetProperty", "GetSetting")  # they still work there, but must not be needed


class Api:
    """Offers only the calls of the version that was opened last."""

    version = "20"

    def __dir__(self):
        lacking = [name for since, names in _SINCE.items() if Api.version < since for name in names.split()]
        lacking += _DEPRECATED_IN_21_1 if Api.version == "21.1" else ()
        return [name for name in dir(type(self)) if name not in lacking]

    def __getattribute__(self, name):
        if name[0].isupper() and name not in self.__dir__():
            raise AttributeError(f"Resolve {Api.version} has no {name}")
        return super().__getattribute__(name)


class Markable(Api):
    def __init__(self, visible):
        self.visible, self.markers, self.refusals = visible, {}, 0

    def AddMarker(self, frame, color, name, note, duration, data=""):
        assert frame == int(frame) and int(frame) in self.visible, f"marker {frame} is invisible in {self.visible}"
        assert duration == int(duration) and frame + duration <= self.visible.stop, f"marker {frame} is too long"
        assert color in COLOURS and name and isinstance(note, str) and isinstance(data, str)
        if self.refusals:
            self.refusals -= 1
            return False
        if frame in self.markers or duration < 1:
            return False
        marker = {"color": color, "duration": float(duration), "note": note, "name": name, "customData": data}
        self.markers[float(frame)] = marker
        return True

    def GetMarkers(self):
        return {frame: dict(marker) for frame, marker in self.markers.items()} or None

    def DeleteMarkerAtFrame(self, frame):
        return self.markers.pop(frame, None) is not None

    def GetName(self):
        return self.name


class Clip(Markable):
    def __init__(self, path, rate, frames, **properties):
        super().__init__(range(frames))
        self.name, self.rate = Path(path).name, Fraction(rate)
        self.properties = {"File Path": str(path), "FPS": round(float(rate), 3), "Frames": str(frames)}
        self.properties |= {"Start TC": "10:00:00:00", "Proxy Media Path": "", "Start": "0"}
        self.properties |= {"Alpha mode": "None", "Resolution": "3840x2160"} | properties

    def GetClipProperty(self, key=None):
        return self.properties[key] if key else dict(self.properties)


class Item(Markable):
    """`at` counts from the timeline's start, and `source_in` in the clip's own frames.

    A speed of None is that of a timeline that was imported from XML, which reads as zero. `values` are the Inspector's.
    """

    def __init__(self, clip, at, length, source_in=0, speed=1, enabled=True, slip=0, ramp=False, **values):
        super().__init__(range(source_in, source_in + length))
        self.clip, self.at, self.length, self.source_in = clip, at, length, source_in
        self.speed, self.enabled, self.slip, self.ramp, self.values = speed, enabled, slip, ramp, values
        self.name = clip.name if clip else "Text+"

    @property
    def step(self):
        return self.clip.rate / self.timeline.rate * Fraction(self.speed or 1)

    def exported(self):
        effects = [{"OTIO_SCHEMA": "Effect.1"}]
        if self.ramp:
            effects.append({"OTIO_SCHEMA": "TimeEffect.1"})
        elif self.speed != 1:
            effects.append({"OTIO_SCHEMA": "LinearTimeWarp.1", "time_scalar": float(self.speed or 0)})
        return {"OTIO_SCHEMA": "Clip.2", "name": self.name, "effects": effects}

    def AddMarker(self, *arguments):
        assert self.step == 1, "an item's marker units are unknown at mixed rates and speeds"
        return super().AddMarker(*arguments)

    def GetMediaPoolItem(self):
        return self.clip

    def GetStart(self):
        return self.timeline.start + self.at

    def GetDuration(self):
        return self.length

    def GetLeftOffset(self):
        if not self.clip:
            return 0
        return int((self.source_in if self.step > 0 else self.source_in + 1 - len(self.clip.visible)) / self.step)

    def GetSourceStartFrame(self):
        return int(self.clip.properties["Start"]) + self.source_in + self.slip if self.speed else 0

    def GetSourceEndFrame(self):
        inclusive, span = self.clip.rate != self.timeline.rate, round(self.length * self.step) + 20 * self.ramp
        return int(self.clip.properties["Start"]) + self.source_in + span - inclusive if self.speed else 0

    def GetSpeed(self):
        return {"Percentage": 100.0 * (self.speed or 0)}

    def GetClipEnabled(self):
        return self.enabled

    def GetFusionCompCount(self):
        return 0

    def GetProperty(self):
        return {
            "ZoomX": 1.0,
            "ZoomY": 1.0,
            "Pan": 0.0,
            "Opacity": 100.0,
            "CompositeMode": 0,
            "Scaling": 0,
        } | self.values

    GetProperties = GetProperty


class Transition(Item):
    """It is listed among the clips that it overlaps."""

    def __init__(self, at, length):
        super().__init__(None, at, length)
        self.name = "Cross Dissolve"

    def exported(self):
        return {"OTIO_SCHEMA": "Transition.1", "name": self.name}

    def GetProperty(self):
        return {}

    GetProperties = GetProperty


class Timeline(Markable):
    def __init__(self, rate, *tracks, setting=None, start=None, name="Cut"):
        super().__init__(range(max(item.at + item.length for items in tracks for item in items) if tracks[0] else 0))
        self.rate, self.tracks, self.name = Fraction(rate), tracks, name
        self.setting, self.start = setting or round(float(rate), 3), start or 3600 * round(rate)
        self.playhead, self.current, self.disabled_tracks = "01:00:00:00", next(iter(tracks[0]), None), set()
        for items in tracks:
            for item in items:
                item.timeline = self

    def shows(self, frame, track=0):
        """The clip and its frame under a position of the timeline."""
        [item] = [item for item in self.tracks[track] if item.clip and item.at <= frame < item.at + item.length]
        return item.clip, item.source_in + math.trunc((int(frame) - item.at) * item.step)

    def GetStartFrame(self):
        return self.start

    def settings(self):
        size = {"timelineResolutionWidth": "1920", "timelineResolutionHeight": "1080"}
        scaling = {"timelineInputResMismatchBehavior": "scaleToFit"}
        return {"timelineFrameRate": self.setting, "timelineDropFrameTimecode": "0"} | size | scaling

    GetSettings = settings

    def GetSetting(self, key):
        return self.settings()[key]

    def Export(self, path, kind, subtype):
        assert (kind, subtype) == ("EXPORT_OTIO", "EXPORT_NONE")
        tracks = [{"kind": "Video", "children": [item.exported() for item in items]} for items in self.tracks]
        Path(path).write_text(json.dumps({"tracks": {"children": tracks}}, indent=4, ensure_ascii=False), "utf-8")
        return True

    def GetTrackCount(self, kind):
        return {"video": len(self.tracks)}[kind]

    def GetItemListInTrack(self, kind, index):
        assert kind == "video" and index >= 1
        return list(self.tracks[int(index) - 1]) or None

    def GetIsTrackEnabled(self, kind, index):
        return index not in self.disabled_tracks

    def GetCurrentVideoItem(self):
        return self.current

    def GetCurrentTimecode(self):
        return self.playhead

    def SetCurrentTimecode(self, label):
        self.playhead = label
        return True


class Resolve(Api):
    """Also stands for the project manager, the project, the media pool and its current bin."""

    EXPORT_OTIO, EXPORT_NONE = "EXPORT_OTIO", "EXPORT_NONE"

    def __init__(self, timeline=None, selected=(), clips=(), version="20"):
        self.timeline, self.selected, self.clips = timeline, list(selected), list(clips)
        self.timelines, Api.version = [timeline] if timeline else [], version

    def GetProjectManager(self):
        return self

    GetCurrentProject = GetMediaPool = GetCurrentFolder = GetProjectManager

    def GetName(self):
        return "Day 1"

    def GetClipList(self):
        return self.clips or None

    def GetTimelineCount(self):
        return len(self.timelines)

    def GetTimelineByIndex(self, index):
        assert index >= 1
        return self.timelines[index - 1]

    def CreateEmptyTimeline(self, name):
        if any(timeline.name == name for timeline in self.timelines):
            return None
        self.timelines.append(Timeline(60, [], name=name))
        return self.timelines[-1]

    def SetCurrentTimeline(self, timeline):
        self.timeline = timeline
        return True

    def AppendToTimeline(self, parts):
        """Version 18 includes `endFrame`. A length is rounded down to frames of the timeline."""
        [part], timeline = parts, self.timeline
        clip, first, end = part["mediaPoolItem"], part["startFrame"], part["endFrame"] + (Api.version == "18.6")
        assert 0 <= first < end <= len(clip.visible)
        item = Item(clip, len(timeline.visible), math.floor((end - first) * timeline.rate / clip.rate), first)
        item.timeline, timeline.visible = timeline, range(item.at + item.length)
        timeline.tracks[0].append(item)
        return [item]

    def GetCurrentTimeline(self):
        return self.timeline

    def GetSelectedClips(self):
        return self.selected or None

    def ExportCurrentFrameAsStill(self, path):
        with Path(path).open("x") as still:
            still.write(self.timeline.playhead)
        return True


def _in_this_process(command, **_):
    done = run(*command[command.index("resolve-job") :])
    return SimpleNamespace(returncode=done.returncode, communicate=lambda: (done.stdout.encode(), done.stderr.encode()))


def run_python(script, resolve, in_process=True):
    """As the menu runs it: with a global `resolve`, and no `__file__`. Returns what the console shows."""
    start = _in_this_process if in_process else subprocess.Popen
    with contextlib.redirect_stdout(console := io.StringIO()), patch("subprocess.Popen", start):
        exec(compile(script.read_text("ascii"), str(script), "exec"), {"resolve": resolve, "__name__": "__main__"})
    return console.getvalue()


def run_lua(script, resolve):
    """Under LuaJIT, which from 21.1 is sandboxed, with each API call passed on to the stand-in."""
    objects = [resolve]

    def literal(value):
        match value:
            case None:
                return "nil"
            case bool() | int() | float():
                return str(value).lower()
            case str():
                return lua_string(value)
            case list():
                return "{" + "".join(f"{literal(item)}, " for item in value) + "__flags = 4194304}"
            case dict():
                return "{" + ", ".join(f"[{literal(key)}] = {literal(item)}" for key, item in value.items()) + "}"
        objects.append(value)
        return f"object({len(objects) - 1})"

    command = ["luajit", Path(__file__).with_name("sandbox.lua"), script, "sandboxed" * (Api.version == "21.1")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as lua:
        try:
            for line in lua.stdout:
                target, method, *words = line.split()
                arguments = [bytes.fromhex(word[1:]).decode() if word[0] == "s" else float(word) for word in words]
                call = getattr(objects[int(target)], method, None)
                print(literal(call(*arguments)) if call else "error('no such call')", file=lua.stdin, flush=True)
        except BaseException:
            lua.kill()
            raise
    assert lua.returncode == 0
