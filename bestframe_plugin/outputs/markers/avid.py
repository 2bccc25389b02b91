"""Avid Media Composer's marker text: user, timecode, track, colour, comment and length."""

from bestframe_plugin.outputs.markers.base import Markers, plain


def render(markers: Markers) -> str:
    """A span stops at the next marker, since it is not known whether Media Composer takes a marker inside one."""
    positions = [markers.position(marker) for marker in markers.markers]
    lines = []
    for row, marker in enumerate(markers.markers):
        position = positions[row]
        end = min([position + markers.duration(marker), *positions[row + 1 : row + 2]])
        fields = markers.timeline.label(position), "V1", marker.colour.lower(), plain(marker.text), str(end - position)
        lines.append("\t".join(["bestframe", *fields]) + "\n")
    return "".join(lines)
