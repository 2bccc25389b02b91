"""Marker files: a module for each format, each of which turns `Markers` into text."""

from collections.abc import Callable
from typing import NamedTuple

from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.errors import OptionError
from bestframe_plugin.outputs.markers import avid, chapters, edl, fcpxml, kdenlive, otio, resolve_lua, table, vtt, xmeml
from bestframe_plugin.outputs.markers.base import Markers
from bestframe_plugin.outputs.markers.reel import Reel
from bestframe_plugin.timecode import Timecode


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    render: Callable[[Markers], str]
    hint: str  # how to import it
    uses_timecode: bool = True

    def hint_for(self, timeline: Timecode) -> str:
        form = "drop frame" if timeline.drop_frame else "non-drop"
        facts = f"For a timeline that starts at {timeline.label(0)}, {float(timeline.rate):.5g} fps, {form}. "
        return facts * self.uses_timecode + self.hint


def _as_one_clip(render_reel: Callable[[Reel], str]) -> Callable[[Markers], str]:
    return lambda markers: render_reel(Reel.whole(markers))


FORMATS = {
    "edl": Format(
        (".edl",),
        edl.render,
        "In Resolve, right-click the timeline in the Media Pool: Timelines > Import > Timeline Markers from EDL.",
    ),
    "fcpxml": Format((".fcpxml",), _as_one_clip(fcpxml.render_reel), "In Final Cut Pro: File > Import > XML."),
    "xmeml": Format((".xml",), _as_one_clip(xmeml.render_reel), "In Premiere: File > Import."),
    "otio": Format((".otio",), _as_one_clip(otio.render_reel), "In Resolve: File > Import > Timeline."),
    "avid": Format((".txt",), avid.render, "In Media Composer, right-click in the Markers window: Import Markers."),
    "kdenlive": Format((".json",), kdenlive.render, "In Kdenlive, choose Import in the menu of the guides list."),
    "chapters": Format(
        (".ffmeta", ".ffmetadata"),
        chapters.render,
        # MP4 refuses a copied timecode track, and with -dn ffmpeg makes a new one from the picture's tag.
        "Add them to a copy: ffmpeg -i VIDEO -i CHAPTERS -map 0 -dn -map_chapters 1 -c copy COPY",
        False,
    ),
    "vtt": Format((".vtt",), vtt.render, 'In a web page: <track kind="chapters" src="FILE">', False),
    "csv": Format((".csv",), table.render, "Open it in a spreadsheet, as UTF-8."),
    "resolve-lua": Format(
        (".lua",), resolve_lua.render, "In Resolve: Workspace > Scripts > bestframe > Apply saved markers.", False
    ),
}
POINTING_FORMATS = ("fcpxml", "xmeml", "otio", "resolve-lua")
"""Those that hold their video's path."""


def format_of(file: AnyPath) -> str:
    for name, known in FORMATS.items():
        if file.suffix.lower() in known.suffixes:
            return name
    suffixes = ", ".join(known.suffixes[0] for known in FORMATS.values())
    raise OptionError(
        f"{file.suffix} is not the extension of a marker format. Use one of {suffixes}, or give --format."
    )
