"""OpenTimelineIO: a timeline that holds the videos, with markers on the clips, shaped like Resolve's own exports."""

from importlib.util import find_spec
from typing import Any

from bestframe_plugin.errors import SetupError
from bestframe_plugin.outputs.markers.base import Marker, Markers, length_at
from bestframe_plugin.outputs.markers.reel import Reel

OUR_KEY = "bestframe"  # in a marker's metadata


def require_opentimelineio() -> None:
    if not find_spec("opentimelineio"):
        raise SetupError(
            "OTIO files need OpenTimelineIO, which has no wheel for some systems and is not installed. "
            "Install bestframe with its `otio` extra, which then needs a C++ compiler, or use another format."
        )


def render(markers: Markers) -> str:
    return render_reel(Reel.whole(markers))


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
            picture[-1].markers.append(marker_object(marker, RationalTime(clip.source_frame(marker), rate)))
    timeline.tracks.extend([picture, sound] if any(clip.video.audio_channels for clip in reel.clips) else [picture])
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
