"""FFmpeg's metadata file, with a chapter from each marker to the next."""

import math
import re
from itertools import pairwise

from bestframe_plugin.outputs.markers.base import Markers, plain


def render(markers: Markers) -> str:
    """Times are milliseconds, which MP4 keeps, and are rounded up, so that a seek lands inside the frame."""
    starts = {math.ceil(1000 * (markers.video.lead_seconds + m.pick.time_seconds)): m.text for m in markers.markers}
    starts = {0: "Start"} | starts  # MP4 would otherwise move the first chapter to zero
    lines = [";FFMETADATA1"]
    for start, end in pairwise([*starts, math.ceil(1000 * markers.video.playing_seconds)]):
        title = re.sub(r"([=;#\\])", r"\\\1", plain(starts[start]))
        lines += ["", "[CHAPTER]", "TIMEBASE=1/1000", f"START={start}", f"END={end}", f"title={title}"]
    return "\n".join([*lines, ""])
