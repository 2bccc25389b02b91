"""FCPXML 1.9: a project that holds the videos, with markers on the clips. The format has no marker colours."""

from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from bestframe_plugin.outputs.markers.base import Marker, length_at, plain
from bestframe_plugin.outputs.markers.reel import Clip, Reel
from bestframe_plugin.outputs.markers.wording import moment_name
from bestframe_plugin.timecode import Timecode

_NAMED_RATES = ("23.98", "24", "25", "29.97", "30", "47.95", "48", "50", "59.94", "60")


def render_reel(reel: Reel) -> str:
    timeline, root = reel.timeline, Element("fcpxml", version="1.9")
    resources = SubElement(root, "resources")
    form = _add_format(resources, reel.width, reel.height, timeline.rate)
    event = SubElement(SubElement(root, "library"), "event", name="bestframe")
    times = {"duration": _time(reel.length, timeline.rate), "tcStart": _time(timeline.start, timeline.rate)}
    project = SubElement(event, "project", name=reel.title)
    spine = SubElement(SubElement(project, "sequence", times, format=form, tcFormat=_drop(timeline)), "spine")
    assets: dict[Path, dict[str, str]] = {}
    for clip, start in zip(map(_as_final_cut_reads, reel.clips), reel.starts, strict=True):
        source, path = clip.source, clip.video.path
        assets[path] = assets.get(path) or _add_asset(resources, clip)
        times = {"offset": _time(timeline.start + start, timeline.rate), "duration": _time(clip.length, timeline.rate)}
        times["start"] = _time(source.start + clip.source_in, source.rate)
        element = SubElement(spine, "asset-clip", assets[path] | times, tcFormat=_drop(source))
        if source.rate != timeline.rate:  # Final Cut would otherwise change the speed between rates that are close
            named = {"srcFrameRate": name} if (name := f"{float(source.rate):.4g}") in _NAMED_RATES else {}
            SubElement(element, "conform-rate", named, scaleEnabled="0")
        for marker, _ in clip.markers:
            _add_marker(element, clip, marker)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE fcpxml>\n{tostring(root, "unicode")}\n'


def _add_marker(element: Element, clip: Clip, marker: Marker) -> None:
    """In the source's time, which counts its start timecode. The whole moment is a keyword's range."""
    rate, peak, moment = clip.source.rate, clip.source_frame(marker), clip.source_moment(marker)
    text = {"value": plain(marker.name), "note": plain(marker.note)}
    SubElement(element, "marker", text, start=_time(peak, rate), duration=_time(moment.stop - peak, rate))
    if marker.pick.moment:
        times = {"start": _time(moment.start, rate), "duration": _time(len(moment), rate)}
        SubElement(element, "keyword", times, value=moment_name(marker.pick.moment.kind))


def _as_final_cut_reads(clip: Clip) -> Clip:
    """Final Cut Pro is reported to pass over Sony's `rtmd` track, and then to find no media at that timecode."""
    video = clip.video
    return replace(clip, video=replace(video, timecode=Timecode(video.rate))) if video.has_only_sony_timecode else clip


def _add_format(resources: Element, width: int, height: int, rate: Fraction) -> str:
    key = f"r{len(resources) + 1}"
    SubElement(resources, "format", id=key, width=str(width), height=str(height), frameDuration=_time(1, rate))
    return key


def _add_asset(resources: Element, clip: Clip) -> dict[str, str]:
    """Returns the attributes by which a clip refers to it."""
    video, source = clip.video, clip.source
    media = {"name": clip.name, "format": _add_format(resources, video.width, video.height, source.rate)}
    times = {"start": _time(source.start, source.rate), "duration": _time(length_at(video, source.rate), source.rate)}
    key = f"r{len(resources) + 1}"
    asset = SubElement(resources, "asset", media | times, id=key, hasVideo="1")
    if video.audio_channels:
        asset.attrib |= {"hasAudio": "1", "audioSources": "1", "audioChannels": str(video.audio_channels)}
    SubElement(asset, "media-rep", kind="original-media", src=video.path.absolute().as_uri())
    return media | {"ref": key}


def _time(frames: int, rate: Fraction) -> str:
    return f"{frames * rate.denominator}/{rate.numerator}s"


def _drop(timecode: Timecode) -> str:
    return "DF" if timecode.drop_frame else "NDF"
