"""Which log curve and gamut a file says that it was recorded in."""

import re
from itertools import islice

from av.container import InputContainer
from av.video.stream import VideoStream

from bestframe_plugin.video.colours import log_curves as log
from bestframe_plugin.video.colours.colour import HLG, PQ, Grade
from bestframe_plugin.video.colours.log_curves import LogEncoding
from bestframe_plugin.video.colours.lut import LutChoice
from bestframe_plugin.video.containers.boxes import boxes
from bestframe_plugin.video.containers.contents import Contents
from bestframe_plugin.video.containers.tracks import description_boxes, track_with_id

_APPLE = {
    b"com.apple.rec2020.apple-log": LogEncoding(log.APPLE_LOG, log.BT2020),
    b"com.apple.apple-wide-gamut.apple-log": LogEncoding(log.APPLE_LOG, log.APPLE_WIDE_GAMUT),  # Apple Log 2
}
_SONY = {
    b"s-log2": LogEncoding(log.S_LOG2, log.S_GAMUT),
    b"s-log3": LogEncoding(log.S_LOG3, log.S_GAMUT),
    b"s-log3-cine": LogEncoding(log.S_LOG3, log.S_GAMUT3_CINE),
}
_SONY_GAMUTS = {b"rec709": log.BT709, b"rec2020": log.BT2020, b"s-gamut3-cine": log.S_GAMUT3_CINE}
_SONY_ITEM = re.compile(rb'name="(CaptureGammaEquation|CaptureColorPrimaries)"\s+value="([^"]*)"')
# A tag's name, and a pattern that its text starts with.
_TAGS = (
    ("com.panasonic.semi-pro.metadata.xml", r".*<CaptureGamma>V-Log ?L?<", LogEncoding(log.V_LOG, log.V_GAMUT)),
    ("com.arri.camera.colorgammasxs", r"LOG-C$", LogEncoding(log.LOG_C3, log.ARRI_WIDE_GAMUT_3)),
    ("com.dji.camera.colorgammasxs", r"D-Log$", LogEncoding(log.D_LOG, log.D_GAMUT)),
)
_XML_REACH_BYTES = 1 << 20
_MOST_BOXES = 32  # at the top of a camera's MP4


def grade_of(contents: Contents, container: InputContainer, stream: VideoStream, lut: LutChoice) -> Grade | None:
    """The user's choice, or else the log encoding that the file names."""
    if lut is not None:
        return None if lut == "none" else lut
    if stream.codec_context.color_trc in (PQ, HLG):
        return None
    return _by_apple(contents, container, stream) or _by_sony(contents, container) or _by_tags(container, stream)


def _by_apple(contents: Contents, container: InputContainer, stream: VideoStream) -> LogEncoding | None:
    """A `logs` box in the track's description, which FFmpeg passes over."""
    if not container.format.name.startswith("mov") or not (track := track_with_id(contents, stream.id)):
        return None
    name = description_boxes(track[b"stsd"]).get(b"logs", b"")
    return _APPLE.get(name.strip(b"\0"))


def _by_sony(contents: Contents, container: InputContainer) -> LogEncoding | None:
    """The camera's XML, which an MP4 holds in a box of its own, and an MXF file in its header or its footer."""
    if container.metadata.get("major_brand") == "XAVC" and container.format.name.startswith("mov"):
        top = islice(boxes(contents.read, 0, contents.size), _MOST_BOXES)
        spans = [(box.content, min(box.end - box.content, _XML_REACH_BYTES)) for box in top if box.kind == b"meta"]
    elif container.format.name == "mxf" and container.metadata.get("company_name", "").lower().startswith("sony"):
        spans = [(0, _XML_REACH_BYTES), (max(contents.size - _XML_REACH_BYTES, 0), _XML_REACH_BYTES)]
    else:
        return None
    items = {name: value.lower() for span in spans for name, value in _SONY_ITEM.findall(contents.read(*span))}
    if not (usual := _SONY.get(items.get(b"CaptureGammaEquation", b""))):
        return None
    return usual._replace(gamut=_SONY_GAMUTS.get(items.get(b"CaptureColorPrimaries", b""), usual.gamut))


def _by_tags(container: InputContainer, stream: VideoStream) -> LogEncoding | None:
    """ffmpeg copies a camera's tags to what it encodes, which may since have been graded. There they prove nothing."""
    own = {key.lower(): text for key, text in stream.metadata.items()}
    if own.get("encoder", "").startswith("Lavc"):
        return None
    tags = own | {key.lower(): text for key, text in container.metadata.items()}
    return next((found for key, pattern, found in _TAGS if re.match(pattern, tags.get(key, ""), re.DOTALL)), None)
