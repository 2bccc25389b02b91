"""Avid Media Composer's marker text: user, timecode, track, colour, comment and length."""

from bestframe_plugin.outputs.markers.base import Markers, plain


def render(markers: Markers) -> str:
    return "".join(
        f"bestframe\t{markers.timeline.label(markers.position(marker))}\tV1\t{marker.colour.lower()}\t"
        f"{plain(marker.text)}\t1\n"
        for marker in markers.markers
    )
