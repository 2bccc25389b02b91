"""WebVTT, with a cue from each marker to the next."""

import html
import math

from bestframe_plugin.outputs.markers.base import Markers, plain


def render(markers: Markers) -> str:
    """Times are rounded up, so that a seek lands inside the frame."""
    video = markers.video
    times = [video.lead_seconds + marker.pick.time_seconds for marker in markers.markers] + [video.playing_seconds]
    clocks = [clock(math.ceil(1000 * seconds)) for seconds in times]
    cues = (
        f"{start} --> {end}\n{html.escape(plain(marker.text), quote=False)}\n"
        for marker, start, end in zip(markers.markers, clocks, clocks[1:], strict=False)
    )
    return "\n".join(["WEBVTT\n", *cues])


def clock(milliseconds: int) -> str:
    seconds = milliseconds // 1000
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{milliseconds % 1000:03}"
