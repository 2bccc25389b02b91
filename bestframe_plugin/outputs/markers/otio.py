"""OpenTimelineIO: a timeline that holds the video, with markers on the clip, shaped like Resolve's own exports."""

from importlib.util import find_spec
from typing import Any

from bestframe_plugin.errors import SetupError
from bestframe_plugin.outputs.markers.base import Marker, Markers, length_at

OUR_KEY = "bestframe"  # in a marker's metadata


def require_opentimelineio() -> None:
    if not find_spec("opentimelineio"):
        raise SetupError(
            "OTIO files need OpenTimelineIO, which has no wheel for some systems and is not installed. "
            "Install bestframe with its `otio` extra, which then needs a C++ compiler, or use another format."
        )


def render(markers: Markers) -> str:
    import opentimelineio as otio  # slow, and no other format needs it
    from opentimelineio.opentime import RationalTime, TimeRange

    video, rate, path = markers.video, float(markers.source.rate), markers.video.path.absolute()
    whole = TimeRange(
        RationalTime(markers.source.start, rate), RationalTime(length_at(video, markers.source.rate), rate)
    )
    # Resolve's scripted import wants a bare path. One that is not text can only be given as a URL.
    address = str(path) if str(path).isprintable() else path.as_uri()
    timeline = otio.schema.Timeline(
        markers.title, global_start_time=RationalTime(markers.timeline.start, float(markers.timeline.rate))
    )
    for kind in ("Video", "Audio")[: 1 + bool(video.audio_channels)]:
        timeline.tracks.append(otio.schema.Track(f"{kind} 1", kind=kind))
        timeline.tracks[-1].append(
            otio.schema.Clip(markers.title, otio.schema.ExternalReference(address, whole), whole)
        )
    for marker in markers.markers:
        timeline.tracks[0][0].markers.append(marker_object(marker, RationalTime(markers.source_frame(marker), rate)))
    return document(timeline)


def marker_object(marker: Marker, at: Any) -> Any:
    import opentimelineio as otio
    from opentimelineio.opentime import RationalTime, TimeRange

    text = {"name": marker.name, "note": marker.note}
    metadata = {OUR_KEY: {"rank": marker.pick.rank, **text}, "Resolve_OTIO": {"Note": marker.note}}
    return otio.schema.Marker(
        marker.name, TimeRange(at, RationalTime(1, at.rate)), marker.colour.upper(), metadata, marker.note
    )


def document(root: Any) -> str:
    import opentimelineio as otio

    return f"{otio.core.serialize_json_to_string(root)}\n"
