"""Resolve's marker EDL, laid out as Resolve exports it: an event is one frame long, whatever its duration."""

from bestframe_plugin.errors import OptionError
from bestframe_plugin.outputs.markers.base import Markers, plain

_MOST_EVENTS = 999


def render(markers: Markers) -> str:
    if len(markers.markers) > _MOST_EVENTS:
        raise OptionError(f"An EDL holds at most {_MOST_EVENTS} markers. Ask for fewer, or choose another format.")
    timeline = markers.timeline
    lines = [f"TITLE: {_text(markers.title)}", f"FCM: {'DROP' if timeline.drop_frame else 'NON-DROP'} FRAME", ""]
    for number, marker in enumerate(markers.markers, 1):
        span = " ".join(timeline.label(markers.position(marker) + step) for step in (0, 1))
        lines.append(f"{number:03}  001      V     C        {span} {span}  ")
        fields = f"|C:ResolveColor{marker.colour} |M:{_text(marker.name)} |D:{markers.duration(marker)}"
        lines += [f"{_text(marker.note)} {fields}", ""]
    return "\r\n".join([*lines, ""])


def _text(text: str) -> str:
    """The format has no way to escape the bar that parts its fields."""
    return plain(text).replace("|", "\N{BROKEN BAR}")
