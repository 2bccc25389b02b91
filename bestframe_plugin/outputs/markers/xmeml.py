"""Final Cut 7 XML, which Premiere reads: a sequence that holds the videos, with markers on the sequence."""

from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, indent, tostring

from bestframe_plugin.outputs.markers.base import Marker, length_at, plain
from bestframe_plugin.outputs.markers.reel import Clip, Reel
from bestframe_plugin.timecode import Timecode

Node = dict[str, Any]

# Premiere's own values, as ABGR. It writes none for green, its default.
_COLOURS = {"Cyan": 4292277273, "Blue": 4294741314, "Red": 4281740498}
_NO_END = -1  # of a marker that is a point


class _Track(NamedTuple):
    """Premiere writes a stereo track as two, and every other channel on a mono track of its own."""

    kind: str  # video, stereo or mono
    channel: int = 1

    def takes(self, clip: Clip) -> bool:
        count = clip.video.audio_channels
        return self.kind == "video" or ((self.kind == "stereo") == (count == 2) and self.channel <= count)


def render_reel(reel: Reel) -> str:
    rate, most = reel.timeline.rate, max(2, *(clip.video.audio_channels for clip in reel.clips))
    offered = [_Track("video"), *(_Track(kind, n + 1) for kind in ("stereo", "mono") for n in range(most))]
    tracks: dict[_Track, list[Node]] = {track: [] for track in offered if any(map(track.takes, reel.clips))}
    files: dict[Path, int] = {}
    for number, (clip, start) in enumerate(zip(reel.clips, reel.starts, strict=True), 1):
        is_new, file = clip.video.path not in files, files.setdefault(clip.video.path, len(files) + 1)
        own = {track: place for place, track in enumerate(tracks) if track.takes(clip)}
        links = [
            _link(f"clipitem-{number}-{place}", track, place, len(tracks[track]) + 1) for track, place in own.items()
        ]
        for track, place in own.items():
            # In and out count at the sequence's rate, which is how Premiere and Resolve read them.
            item: Node = {"@id": f"clipitem-{number}-{place}", "masterclipid": f"masterclip-{file}", "name": clip.name}
            item |= {"enabled": "TRUE", "duration": length_at(clip.video, rate), "rate": _rate(rate)}
            item |= {"start": start, "end": start + clip.length, "in": clip.head, "out": clip.head + clip.length}
            item["file"] = {"@id": f"file-{file}"} | (_file(clip) if is_new and not place else {})
            if place:
                item |= {"@premiereChannelType": track.kind}
                item["sourcetrack"] = {"mediatype": "audio", "trackindex": track.channel}
            elif (scale := min(reel.width / clip.video.width, reel.height / clip.video.height)) != 1:
                item["filter"] = _scaled(scale)
            tracks[track].append(item | {"link": links if len(links) > 1 else []})
    picture = {"format": _picture(reel.width, reel.height, rate), "track": {"clipitem": tracks.pop(offered[0])}}
    media: Node = {"video": picture}
    if tracks:
        media["audio"] = {"numOutputChannels": 2, "track": [_sound_track(*track) for track in tracks.items()]}
    facts = {"@id": "sequence-1", "@explodedTracks": "true", "name": reel.title, "duration": reel.length}
    facts |= {"rate": _rate(rate), "media": media, "timecode": _timecode(reel.timeline)}
    root = _element("xmeml", {"@version": "4", "sequence": facts})
    for clip, start in zip(reel.clips, reel.starts, strict=True):
        root[0].extend([marker_element(marker, start + span.start, len(span)) for marker, span in clip.markers])
    indent(root, "\t")
    return document(root)


def marker_element(marker: Marker, position: int, duration: int) -> Element:
    colour = {"pproColor": _COLOURS[marker.colour]} if marker.colour in _COLOURS else {}
    end = position + duration if duration > 1 else _NO_END
    fields = {"comment": plain(marker.note), "name": plain(marker.name), "in": position, "out": end}
    return _element("marker", fields | colour)


def document(root: Element) -> str:
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE xmeml>\n{tostring(root, "unicode")}\n'


def _file(clip: Clip) -> Node:
    video, source = clip.video, clip.source
    return {
        "name": plain(video.path.name),
        "pathurl": video.path.absolute().as_uri().replace("file:///", "file://localhost/"),
        "rate": _rate(source.rate),
        "duration": length_at(video, source.rate),
        "timecode": _timecode(source),
        "media": {"video": _picture(video.width, video.height, source.rate)}
        | ({"audio": {"channelcount": video.audio_channels}} if video.audio_channels else {}),
    }


def _picture(width: int, height: int, rate: Fraction) -> Node:
    size = {"width": width, "height": height, "pixelaspectratio": "square"}
    return {"samplecharacteristics": {"rate": _rate(rate), **size}}


def _scaled(scale: float) -> Node:
    """Premiere shows a clip pixel for pixel unless it is told to scale it."""
    effect = {"name": "Basic Motion", "effectid": "basic", "effectcategory": "motion", "effecttype": "motion"}
    parameter = {"parameterid": "scale", "name": "Scale", "value": f"{100 * scale:.6g}"}
    return {"effect": {**effect, "mediatype": "video", "parameter": parameter}}


def _link(item: str, track: _Track, place: int, clip_number: int) -> Node:
    """`place` is 0 for the picture, and counts the sound tracks from 1."""
    link = {"linkclipref": item, "mediatype": "audio" if place else "video", "trackindex": place or 1}
    return link | {"clipindex": clip_number} | ({"groupindex": 1} if track.kind == "stereo" else {})


def _sound_track(track: _Track, items: list[Node]) -> Node:
    index, count = (track.channel - 1, 2) if track.kind == "stereo" else (0, 1)
    facts = {"@currentExplodedTrackIndex": str(index), "@totalExplodedTrackCount": str(count)}
    output = {"outputchannelindex": track.channel} if track.kind == "stereo" else {}
    return {**facts, "@premiereTrackType": track.kind.title(), "clipitem": items, **output}


def _element(tag: str, content: object) -> Element:
    """A mapping's keys become children, or attributes where they start with @. A list repeats its tag."""
    element = Element(tag)
    if not isinstance(content, Mapping):
        element.text = str(content)
        return element
    for key, value in content.items():
        if key.startswith("@"):
            element.set(key[1:], value)
        else:
            element.extend([_element(key, one) for one in (value if isinstance(value, list) else [value])])
    return element


def _rate(rate: Fraction) -> dict[str, object]:
    return {"timebase": round(rate), "ntsc": "TRUE" if rate.denominator == 1001 else "FALSE"}


def _timecode(timecode: Timecode) -> dict[str, object]:
    form = "DF" if timecode.drop_frame else "NDF"
    return {"rate": _rate(timecode.rate), "string": timecode.label(0), "frame": timecode.start, "displayformat": form}
