"""Final Cut 7 XML, which Premiere reads: a sequence that holds the video, with markers on the sequence."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any
from xml.etree.ElementTree import Element, indent, tostring

from bestframe_plugin.outputs.markers.base import Marker, Markers, length_at, plain
from bestframe_plugin.timecode import Timecode

# Premiere's own values, as ABGR. It writes none for green, its default.
_COLOURS = {"Cyan": 4292277273, "Blue": 4294741314, "Red": 4281740498}


def render(markers: Markers) -> str:
    video, rate, name = markers.video, markers.timeline.rate, markers.title
    picture = {"width": video.width, "height": video.height, "pixelaspectratio": "square"}
    file = {
        "@id": "file-1",
        "name": plain(video.path.name),
        "pathurl": video.path.absolute().as_uri().replace("file:///", "file://localhost/"),
        "rate": _rate(markers.source.rate),
        "duration": length_at(video, markers.source.rate),
        "timecode": _timecode(markers.source),
        "media": {"video": {"samplecharacteristics": {"rate": _rate(markers.source.rate), **picture}}}
        | ({"audio": {"channelcount": video.audio_channels}} if video.audio_channels else {}),
    }
    whole = {"name": name, "enabled": "TRUE", "duration": markers.length, "rate": _rate(rate)}
    whole |= {"start": 0, "end": markers.length, "in": 0, "out": markers.length}
    media: dict[str, Any] = {
        "video": {
            "format": {"samplecharacteristics": {"rate": _rate(rate), **picture}},
            "track": {"clipitem": {"@id": "clipitem-1", **whole, "file": file}},
        }
    }
    if video.audio_channels:
        audio = {"file": {"@id": "file-1"}, "sourcetrack": {"mediatype": "audio", "trackindex": 1}}
        media["audio"] = {"track": {"clipitem": {"@id": "clipitem-2", **whole, **audio}}}
    facts = {"@id": "sequence-1", "name": name, "duration": markers.length, "rate": _rate(rate), "media": media}
    root = _element("xmeml", {"@version": "4", "sequence": facts | {"timecode": _timecode(markers.timeline)}})
    root[0].extend([marker_element(marker, markers.position(marker)) for marker in markers.markers])
    indent(root, "\t")
    return document(root)


def marker_element(marker: Marker, position: int) -> Element:
    colour = {"pproColor": _COLOURS[marker.colour]} if marker.colour in _COLOURS else {}
    point = {"comment": plain(marker.note), "name": plain(marker.name), "in": position, "out": -1}
    return _element("marker", point | colour)


def document(root: Element) -> str:
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE xmeml>\n{tostring(root, "unicode")}\n'


def _element(tag: str, content: object) -> Element:
    """A mapping's keys become children, or attributes where they start with @."""
    element = Element(tag)
    if not isinstance(content, Mapping):
        element.text = str(content)
        return element
    for key, value in content.items():
        if key.startswith("@"):
            element.set(key[1:], value)
        else:
            element.append(_element(key, value))
    return element


def _rate(rate: Fraction) -> dict[str, object]:
    return {"timebase": round(rate), "ntsc": "TRUE" if rate.denominator == 1001 else "FALSE"}


def _timecode(timecode: Timecode) -> dict[str, object]:
    form = "DF" if timecode.drop_frame else "NDF"
    return {"rate": _rate(timecode.rate), "string": timecode.label(0), "frame": timecode.start, "displayformat": form}
