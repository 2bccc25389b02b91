"""Clip markers as XMP, which is how Premiere shows markers on a source clip."""

import re
import uuid
from fractions import Fraction
from xml.dom import minidom
from xml.parsers.expat import ExpatError
from xml.sax.saxutils import escape

from bestframe_plugin.errors import OutputError
from bestframe_plugin.outputs.markers.base import Markers, conformed, conformed_moment, plain
from bestframe_plugin.timecode import timeline_rate

_RDF, _MEDIA = "http://www.w3.org/1999/02/22-rdf-syntax-ns#", "http://ns.adobe.com/xmp/1.0/DynamicMedia/"
_PREFIXES = f'xmlns:rdf="{_RDF}" xmlns:xmpDM="{_MEDIA}"'
_EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_RDF}"/></x:xmpmeta>'.encode()
_PACKET = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>{}<?xpacket end="w"?>'
_TIME = re.compile(r"(\d{1,20})f([1-9]\d{0,19})(?:s(\d{1,20}))?")  # a count of frames, and their rate


def parse(packet: bytes | None) -> minidom.Element:
    """The root, with the prefixes as they were written. Raises OutputError."""
    try:
        document = minidom.parseString((packet or b"").strip(b"\0 \t\r\n") or _EMPTY)
        if document.documentElement and document.getElementsByTagNameNS(_RDF, "RDF"):
            return document.documentElement
    except (ExpatError, RecursionError, LookupError, ValueError):
        pass
    raise OutputError("The video's own XMP is damaged, and markers would replace it. Leave out --markers.")


def with_markers(packet: bytes | None, markers: Markers) -> bytes:
    """The packet with a track of these markers. Of what it held, only our earlier, unedited markers go."""
    root = parse(packet)
    [graph, *_] = [root] if root.localName == "RDF" else root.getElementsByTagNameNS(_RDF, "RDF")
    descriptions = _children(graph, "Description")
    bags = [bag for each in descriptions for tracks in _children(each, "Tracks") for bag in _children(tracks, "Bag")]
    if not bags:
        about = escape(descriptions[0].getAttributeNS(_RDF, "about"), {'"': "&quot;"}) if descriptions else ""
        tracks = "<xmpDM:Tracks><rdf:Bag/></xmpDM:Tracks>"
        added = _append(graph, f'<rdf:Description {_PREFIXES} rdf:about="{about}">{tracks}</rdf:Description>')
        bags = list(added.getElementsByTagNameNS(_RDF, "Bag"))
    for track in _children(bags[0], "li"):
        _remove_ours(bags[0], track)
    _append(bags[0], _track(markers))
    return _PACKET.format(root.toxml()).encode()


def _track(markers: Markers) -> str:
    rate, items = timeline_rate(markers.video.rate), []
    for marker in markers.markers:
        frame = conformed(markers.video, marker.pick.frame_index, rate)
        duration = conformed_moment(markers.video, marker.pick, rate).stop - frame if marker.pick.moment else 0
        name, note = marker.name, plain(marker.note)
        guid = _guid(frame / rate, duration / rate, name, note)
        fields = _fields(startTime=str(frame), name=name, comment=note, guid=guid)
        if duration:
            fields += _fields(duration=str(duration))
        items.append(f'<rdf:li rdf:parseType="Resource">{fields}</rdf:li>')
    rate_text = f"f{rate.numerator}" + f"s{rate.denominator}" * (rate.denominator > 1)
    fields = _fields(trackName="Comment", trackType="Comment", frameRate=rate_text)
    listed = f"<xmpDM:markers><rdf:Seq>{''.join(items)}</rdf:Seq></xmpDM:markers>"
    return f'<rdf:li {_PREFIXES} rdf:parseType="Resource">{fields}{listed}</rdf:li>'


def _guid(seconds: Fraction, duration: Fraction, name: str, note: str) -> str:
    """It fits a marker until someone moves, resizes or rewords it, in whichever track Premiere has put it since."""
    length = f"|{duration}" if duration else ""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"bestframe/1|{seconds}|{name}|{note}{length}"))


def _remove_ours(bag: minidom.Element, track: minidom.Element) -> None:
    for listed in track.getElementsByTagNameNS(_MEDIA, "markers"):
        for sequence in _children(listed, "Seq"):
            items = _children(sequence, "li")
            ours = [item for item in items if _is_ours(item, _field(track, "frameRate"))]
            for item in ours:
                sequence.removeChild(item)
            if ours and ours == items:
                bag.removeChild(track)
                return


def _is_ours(marker: minidom.Element, rate: str) -> bool:
    start = _seconds(_field(marker, "startTime"), rate)
    duration = _seconds(_field(marker, "duration") or "0", rate)
    if start is None or duration is None:
        return False
    return _field(marker, "guid") == _guid(start, duration, _field(marker, "name"), _field(marker, "comment"))


def _seconds(frames: str, rate: str) -> Fraction | None:
    time = _TIME.fullmatch(frames + rate)
    return Fraction(int(time[1]) * int(time[3] or 1), int(time[2])) if time else None


def _field(item: minidom.Element, name: str) -> str:
    """RDF lets a field be an element or an attribute, of the item or of a description inside it."""
    [holder, *_] = [*_children(item, "Description"), item]
    texts = [
        node.data for field in _children(holder, name) for node in field.childNodes if isinstance(node, minidom.Text)
    ]
    return "".join(texts) or holder.getAttributeNS(_MEDIA, name)


def _fields(**values: str) -> str:
    return "".join(f"<xmpDM:{name}>{escape(value)}</xmpDM:{name}>" for name, value in values.items())


def _children(parent: minidom.Element, name: str) -> list[minidom.Element]:
    elements = (node for node in parent.childNodes if isinstance(node, minidom.Element))
    return [node for node in elements if node.localName == name and node.namespaceURI in (_RDF, _MEDIA)]


def _append(parent: minidom.Element, text: str) -> minidom.Element:
    element = minidom.parseString(text).documentElement
    assert element
    return parent.appendChild(element)
