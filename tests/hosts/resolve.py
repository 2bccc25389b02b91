"""A strict stand-in for DaVinci Resolve's scripting API, with the quirks that its users have reported.

Resolve stores a marker that it will never show. The stand-in raises instead, as it does for any unknown call.
"""

import contextlib
import io
import math
import subprocess
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from bestframe_plugin.outputs.markers.resolve_lua import lua_string
from tests.support import run

COLOURS = "Blue Cyan Green Yellow Red Pink Purple Fuchsia Rose Lavender Sky Mint Lemon Sand Cocoa Cream".split()  # noqa: SIM905


class Markable:
    def __init__(self, visible):
        self.visible, self.markers, self.refusals = visible, {}, 0

    def AddMarker(self, frame, color, name, note, duration, data=""):
        assert frame == int(frame) and int(frame) in self.visible, f"marker {frame} is invisible in {self.visible}"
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
        self.properties |= {"Start TC": "10:00:00:00", "Proxy Media Path": ""} | properties

    def GetClipProperty(self, key=None):
        return self.properties[key] if key else dict(self.properties)


class Item(Markable):
    """`at` counts from the timeline's start, and `source_in` in the clip's own frames."""

    def __init__(self, clip, at, length, source_in=0, speed=1, enabled=True, zoom=1.0, slip=0):
        super().__init__(range(source_in, source_in + length))
        self.clip, self.at, self.length, self.source_in = clip, at, length, source_in
        self.speed, self.enabled, self.zoom, self.slip = speed, enabled, zoom, slip
        self.name = clip.name if clip else "Text+"

    @property
    def step(self):
        return self.clip.rate / self.timeline.rate * (self.speed or 1)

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
        return int(self.source_in / self.step) if self.clip else 0

    def GetSourceStartFrame(self):
        return self.source_in + self.slip if self.speed else 0

    def GetSourceEndFrame(self):
        inclusive = self.clip.rate != self.timeline.rate
        return self.source_in + round(self.length * self.step) - inclusive if self.speed else 0

    def GetClipEnabled(self):
        return self.enabled

    def GetProperty(self):
        return {"ZoomX": self.zoom, "ZoomY": self.zoom, "Opacity": 100.0, "CompositeMode": 0}


class Timeline(Markable):
    def __init__(self, rate, *tracks, setting=None, start=None, name="Cut"):
        super().__init__(range(max(item.at + item.length for items in tracks for item in items)))
        self.rate, self.tracks, self.name = Fraction(rate), tracks, name
        self.setting, self.start = setting or round(float(rate), 3), start or 3600 * round(rate)
        self.playhead, self.current, self.disabled_tracks = "01:00:00:00", tracks[0][0], set()
        for items in tracks:
            for item in items:
                item.timeline = self

    def shows(self, frame, track=0):
        """The clip and its frame under a position of the timeline."""
        [item] = [item for item in self.tracks[track] if item.at <= frame < item.at + item.length]
        return item.clip, item.source_in + math.floor((int(frame) - item.at) * item.step)

    def GetStartFrame(self):
        return self.start

    def GetSetting(self, key):
        return {"timelineFrameRate": self.setting, "timelineDropFrameTimecode": "0"}[key]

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


class Resolve:
    """Also stands for the project manager, the project and the media pool."""

    def __init__(self, timeline=None, selected=()):
        self.timeline, self.selected = timeline, list(selected)

    def GetProjectManager(self):
        return self

    GetCurrentProject = GetMediaPool = GetProjectManager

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
    """Under LuaJIT, in the free edition's sandbox, with each API call passed on to the stand-in."""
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

    command = ["luajit", Path(__file__).with_name("sandbox.lua"), script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as lua:
        try:
            for line in lua.stdout:
                target, method, *words = line.split()
                arguments = [bytes.fromhex(word[1:]).decode() if word[0] == "s" else float(word) for word in words]
                print(literal(getattr(objects[int(target)], method)(*arguments)), file=lua.stdin, flush=True)
        except BaseException:
            lua.kill()
            raise
    assert lua.returncode == 0
