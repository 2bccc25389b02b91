"""One size for a video whose frames change in size or shape along the way, and fitting pictures into it."""

import re
import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bestframe_plugin.arrays import Pixels

if TYPE_CHECKING:
    from av.packet import Packet

Size = tuple[int, int]

_SAME_ASPECT = 1.03  # ratio; sizes are rounded to whole blocks, and a stretch this slight does not show
_HEADER_BYTES = 2048  # of a keyframe, which hold its headers even after an encoder's banner
_UNIT_START, _UNIT_BODY = rb"\0\0(?:\x01|\0.)", rb"((?:(?!\0\0[\0\x01]).){1,64})"  # with a start code or a length
_MPEG_SEQUENCE = rb"\0\0\x01\xb3(.{4})"
# Where each codec states the size and shape of its frames. The bytes are only compared; the decoder reads them.
_SIZE_HEADERS = {
    codec: re.compile(pattern, re.DOTALL)
    for codec, pattern in {
        "h264": _UNIT_START + rb"[\x27\x47\x67]" + _UNIT_BODY,
        "hevc": _UNIT_START + rb"\x42\x01" + _UNIT_BODY,
        "mpeg1video": _MPEG_SEQUENCE,
        "mpeg2video": _MPEG_SEQUENCE,
        "mpeg4": rb"\0\0\x01[\x20-\x2f]" + _UNIT_BODY,
        "vp8": rb"\A.{3}\x9d\x01\x2a(.{4})",
        "vp9": rb"\A.\x49\x83\x42(.{5})",
        "av1": rb"\A(?:\x12\0)?\x0a.(.{8})",
        "mjpeg": rb"\xff[\xc0-\xc2]\0.(.{5})",
        "prores": rb"\A.{4}icpf.{4}(.{4})",
    }.items()
}


def size_header(codec: str, packet: "Packet[Any]") -> int | None:
    """A checksum that differs between keyframes of unlike size or shape, or None where the packet states neither."""
    if packet.has_sidedata("new_extradata"):
        return zlib.crc32(bytes(packet.get_sidedata("new_extradata")))
    pattern = _SIZE_HEADERS.get(codec) if packet.is_keyframe else None
    found = pattern and pattern.search(bytes(memoryview(packet)[:_HEADER_BYTES]))
    return zlib.crc32(found[1]) if found else None


def main_size(parts: Sequence[tuple[Size, int]]) -> Size:
    """From each part's size and bytes: the largest of the aspect with most bytes, of which a black leader has few."""
    main, _ = max(parts, key=lambda part: sum(weight for size, weight in parts if _alike(size, part[0])))
    return max(size for size, _ in parts if _alike(size, main))


def fit_inside(own: Size, outer: Size, scaled_outer: Size) -> Size:
    """The size that keeps the aspect of `own` inside `outer`, when that is drawn at `scaled_outer`."""
    if _alike(own, outer):
        return scaled_outer
    wider = own[0] * outer[1] / (own[1] * outer[0])
    return max(round(scaled_outer[0] * min(wider, 1)), 1), max(round(scaled_outer[1] / max(wider, 1)), 1)


def with_bars(pixels: Pixels, size: Size) -> Pixels:
    """In the middle of a black picture of this size."""
    across, down = size[0] - pixels.shape[1], size[1] - pixels.shape[0]
    if not across and not down:
        return pixels
    return np.pad(pixels, ((down // 2, down - down // 2), (across // 2, across - across // 2), (0, 0)))


def _alike(one: Size, other: Size) -> bool:
    return 1 / _SAME_ASPECT < one[0] * other[1] / (one[1] * other[0]) < _SAME_ASPECT
