"""OpenTimelineIO: a timeline that holds the videos, with markers on the clips, shaped like Resolve's own exports."""

from importlib.util import find_spec
from typing import Any

from bestframe_plugin.errors import SetupError
from bestframe_plugin.outputs.markers.base import Marker, length_at
from bestframe_plugin.outputs.markers.reel import Reel
from bestframe_plugin.outputs.reports import moment_row

OUR_KEY = "bestframe"  # in a marker's metadata


def require_opentimelineio() -> None:
    if not find_spec("opentimelineio"):
        raise SetupError(
            "OTIO files need OpenTimelineIO, which has no wheel for some systems and is not installed. "
            "Install bestframe with its `otio` extra, which then needs a C++ compiler, or use another format."
        )


def render_reel(reel: Reel) -> str:
    import opentimelineio as otio  # slow, and no other format needs it
    from opentimelineio.opentime import RationalTime, TimeRange

    start = RationalTime(reel.timeline.start, float(reel.timeline.rate))
    timeline = otio.schema.Timeline(reel.title, global_start_time=start)
    picture, sound = (otio.schema.Track(f"{kind} 1", kind=kind) for kind in ("Video", "Audio"))
    for clip in reel.clips:
        source, rate, path = clip.source, float(clip.source.rate), clip.video.path.absolute()
        count = length_at(clip.video, source.rate)
        length = min(float(clip.length * source.rate / reel.timeline.rate), count - clip.source_in)
        whole = TimeRange(RationalTime(source.start, rate), RationalTime(count, rate))
        used = TimeRange(RationalTime(source.start + clip.source_in, rate), RationalTime(length, rate))
        # Resolve's scripted import wants a bare path. One that is not text can only be given as a URL.
        address = str(path) if str(path).isprintable() else path.as_uri()
        picture.append(otio.schema.Clip(clip.name, otio.schema.ExternalReference(address, whole), used))
        sound.append(picture[-1].clone() if clip.video.audio_channels else otio.schema.Gap(duration=used.duration))
        for marker, _ in clip.markers:
            peak = clip.source_frame(marker)
            duration = clip.source_moment(marker).stop - peak
            picture[-1].markers.append(marker_object(marker, RationalTime(peak, rate), duration))
    timeline.tracks.extend([picture, sound] if any(clip.video.audio_channels for clip in reel.clips) else [picture])
    return document(timeline)


def marker_object(marker: Marker, at: Any, duration: int) -> Any:
    """`duration` counts frames at the rate of `at`."""
    import opentimelineio as otio
    from opentimelineio.opentime import RationalTime, TimeRange

    ours = {"rank": marker.pick.rank, "name": marker.name, "note": marker.note, "duration": duration}
    if marker.pick.moment:
        ours["moment"] = moment_row(marker.pick.moment)
    metadata = {OUR_KEY: ours, "Resolve_OTIO": {"Note": marker.note}}
    marked = TimeRange(at, RationalTime(duration, at.rate))
    return otio.schema.Marker(marker.name, marked, marker.colour.upper(), metadata, marker.note)


def document(root: Any) -> str:
    import opentimelineio as otio

    return f"{otio.core.serialize_json_to_string(root)}\n"
