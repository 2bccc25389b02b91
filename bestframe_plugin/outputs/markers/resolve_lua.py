"""Results for the Lua menu script, which in Resolve's free edition can load a file but not start a program."""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

from bestframe_plugin.assets import data_folder
from bestframe_plugin.outputs.markers.base import Marker, Markers

FORMAT = 1
TAG = "bestframe/1"  # starts a marker's custom data, which Resolve keeps but never shows
_LONGEST_PATH = 32768


def render(markers: Markers) -> str:
    video = markers.video
    entries = [_entry(marker) for marker in markers.markers]
    head = f"  format = {FORMAT}, frames = {video.frame_count}, variable = {str(video.variable_rate).lower()},"
    head += f"\n  name = {lua_string(video.path.name)},"
    return "\n".join(["return {", head, "  markers = {", *entries, "  },", "}", ""])


def _entry(marker: Marker) -> str:
    pick = marker.pick
    numbers = {"frame": pick.frame_index, "seconds": float(pick.time_seconds)}
    if moment := pick.moment:
        numbers |= {"start_frame": moment.start_frame, "start_seconds": float(moment.start_seconds)}
        numbers |= {"end_frame": moment.end_frame, "end_seconds": float(moment.end_seconds)}
    fields = [f"{key} = {value!r}" for key, value in numbers.items()]
    fields += [f"{key} = {lua_string(text)}" for key, text in host_fields(marker).items()]
    return f"    {{{', '.join(fields)}}},"


def host_fields(marker: Marker) -> dict[str, str]:
    """What Resolve's AddMarker takes. The data repeats the text, so that a marker that the user has edited shows.

    The scripts put the duration before its last field, since only they know it on every timeline.
    """
    data = f"{TAG}|{marker.name}|{marker.note}|{marker.colour}|{marker.pick.frame_index}"
    return {"colour": marker.colour, "name": marker.name, "note": marker.note, "data": data}


def store_folder() -> Path:
    return data_folder() / "resolve"


def store_spellings() -> list[bytes]:
    """The folder's path in each form that Lua may be able to open, with UTF-8 first.

    On Windows, Lua reads a path in the system's code page. A name with letters outside that has only its 8.3 form.
    """
    folder = store_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    spellings = [os.fsencode(folder.as_posix())]
    if sys.platform == "win32":
        short = ctypes.create_unicode_buffer(_LONGEST_PATH)
        ctypes.windll.kernel32.GetShortPathNameW(str(folder), short, _LONGEST_PATH)
        for path in filter(None, (str(folder), short.value)):
            with suppress(UnicodeEncodeError):
                spellings.append(path.replace("\\", "/").encode("mbcs"))
    return list(dict.fromkeys(spellings))


def store_paths(video: Path) -> list[Path]:
    """Where the script looks: under a hash of the path that Resolve has, which may or may not go through links."""
    names = []
    for path in dict.fromkeys([os.path.abspath(video), os.path.realpath(video)]):  # noqa: PTH100
        low = high = 0
        for byte in os.fsencode(path).replace(b"\\", b"/").lower():  # as in the script, whose numbers hold 53 bits
            low, high = (low * 257 + byte) % 2147483647, (high * 65599 + byte) % 2147483629
        names.append(store_folder() / f"{low:08x}{high:08x}.lua")
    return names


def lua_string(text: str | bytes) -> str:
    """A literal in plain ASCII that can hold nothing but text."""
    raw = os.fsencode(text)
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03}" for b in raw) + '"'
