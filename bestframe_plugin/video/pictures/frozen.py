"""A decoded frame as bytes, and back, so that the cache can spare a long decode."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
from av.video.frame import VideoFrame

from bestframe_plugin.video.pictures.picture import Picture, filtered

_COLOUR = ("colorspace", "color_range", "color_trc", "color_primaries")
_CHROMA_SITINGS = ("left", "unspecified", "topleft")


def freeze(picture: Picture) -> bytes | None:
    """None unless it thaws to the same picture. PyAV does not tell where chroma is sited, so that is found by trial."""
    frame = picture.frame
    if not frame.format.is_planar or frame.interlaced_frame or picture.combing or picture.damaged:
        return None
    facts: dict[str, Any] = {"size": (frame.width, frame.height, frame.format.name), "shape": picture.pixel_aspect}
    facts |= {"colour": [int(getattr(frame, key)) for key in _COLOUR], "lines": [p.line_size for p in frame.planes]}
    planes, expected = b"".join(map(bytes, frame.planes)), picture.still(256)
    for siting in _CHROMA_SITINGS:
        data = json.dumps(facts | {"siting": siting}).encode() + b"\n" + planes
        if np.array_equal(replace(picture, frame=thaw(data)[0]).still(256), expected):
            return data
    return None


def chroma_siting(picture: Picture) -> str:
    """FFmpeg's name for it, found by trial."""
    expected = picture.still(256)
    stills = ((own, replace(picture, frame=_sited(picture.frame, own)).still(256)) for own in _CHROMA_SITINGS)
    return next((siting for siting, still in stills if np.array_equal(still, expected)), "unspecified")


def _sited(frame: VideoFrame, siting: str) -> VideoFrame:
    return filtered([frame], ("setparams", f"chroma_location={siting}"))[0]


def thaw(data: bytes) -> tuple[VideoFrame, float]:
    """The frame, and the shape of its pixels."""
    facts, start = json.loads(data[: data.index(b"\n")]), data.index(b"\n") + 1
    frame = VideoFrame(*facts["size"])
    for key, value in zip(_COLOUR, facts["colour"], strict=True):
        setattr(frame, key, value)
    for plane, line in zip(frame.planes, facts["lines"], strict=True):
        rows = np.frombuffer(data, np.uint8, plane.height * line, start).reshape(-1, line)
        shared, start = min(line, plane.line_size), start + rows.size  # each pads its lines in its own way
        np.asarray(memoryview(plane)).reshape(-1, plane.line_size)[:, :shared] = rows[:, :shared]
    return _sited(frame, facts["siting"]), facts["shape"]
