"""The table of a stream's packets, made by demuxing alone, and whether the file ends before it should."""

import math
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import av
import numpy as np
from av.container import InputContainer
from av.packet import Packet
from av.video.stream import VideoStream

from bestframe_plugin.arrays import Ints, Mask
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.results import Progress
from bestframe_plugin.video.containers.claims import MAX_FRAMES, TOO_LONG
from bestframe_plugin.video.containers.container import claimed_rates, time_base_of
from bestframe_plugin.video.containers.timing import NO_TIME
from bestframe_plugin.video.decoding.sizes import size_header

VideoPacket: TypeAlias = "Packet[VideoStream]"  # generic only to the type checker

# Containers whose header states the length. The others estimate it, which proves nothing.
_STATES_DURATION = ("matroska,webm", "flv", "mxf", "asf")
CLOCK_MAY_JUMP = ("mpegts", "mpeg")  # recordings in these are joined by plain concatenation
_DURATION_SLACK_SECONDS = 0.25  # the last packet's own duration is often missing
_TRANSPORT_PACKET_BYTES = (188, 192, 204)


@dataclass(frozen=True, slots=True, eq=False)
class Packets:
    """Parallel arrays in decoding order. A packet's position here is its ordinal."""

    pts: Ints
    dts: Ints
    size: Ints
    is_key: Mask  # decoding can start here
    is_shown: Mask  # not hidden by an edit list, nor a reference-only frame
    size_header: Ints  # the same for packets whose frames have the same size and shape

    def __len__(self) -> int:
        return len(self.size)


class Scan(NamedTuple):
    packets: Packets
    cut_short: bool
    end_seconds: float  # of the last picture or sound, on the file's own clock as it stands there


def video_packets(container: InputContainer, stream: VideoStream) -> Iterator[VideoPacket]:
    """The stream's packets from the file's current position, until its end or until it cannot be parsed."""
    try:
        yield from (packet for packet in container.demux(stream) if packet.size)
    except av.FFmpegError:
        return


def scan_packets(container: InputContainer, stream: VideoStream, on_progress: Progress) -> Scan:
    """Read the whole file without decoding."""
    ends, may_jump = dict[int, float](), container.format.name in CLOCK_MAY_JUMP
    columns = array("q")
    file_size, broken_end, unparsable, changes_setup = container.size or 0, False, False, False
    is_vp8 = stream.codec_context.name == "vp8"
    codec, header = stream.codec_context.codec.canonical_name, 0
    last_position, stride = None, 0  # all packets start a multiple of `stride` bytes apart
    try:
        for packet in container.demux():
            if not packet.size:
                continue
            if packet.pts is not None:
                end = (packet.pts + (packet.duration or 0)) * packet.time_base.numerator / packet.time_base.denominator
                ends[packet.stream_index] = end if may_jump else max(ends.get(packet.stream_index, end), end)
            if packet.stream_index != stream.index:
                continue
            shown = not packet.is_discard and not (is_vp8 and not memoryview(packet)[0] & 0x10)  # VP8's show_frame bit
            changes_setup |= bool(columns) and (packet.has_sidedata("new_extradata") or packet.has_sidedata("palette"))
            pts, dts = (NO_TIME if time is None else time for time in (packet.pts, packet.dts))
            header = size_header(codec, packet) or header
            # A packet that sets the decoder up anew may not be jumped over, so nothing after it is a starting point.
            columns.extend((pts, dts, packet.size, packet.is_keyframe and not changes_setup, shown, header))
            broken_end = packet.is_corrupt
            if (position := packet.pos) is not None:
                last_position, stride = position, math.gcd(stride, position - (last_position or position))
            if len(columns) > 6 * MAX_FRAMES:
                raise DecodeError(TOO_LONG)
            if len(columns) % 1200 == 0:
                on_progress("Indexing", max(packet.pos or 0, 0), file_size)
    except av.FFmpegError:
        unparsable = True
    if container.format.name == "mpegts":
        unparsable |= _ends_within_a_transport_packet(file_size, stride)
    table = np.array(columns, np.int64).reshape(-1, 6).T
    packets = Packets(
        table[0].copy(),
        table[1].copy(),
        table[2].astype(np.int32),
        table[3] > 0,
        table[4] > 0,
        table[5].astype(np.uint32),
    )
    if broken_end:
        packets.is_shown[-1] = False
    cut_short = broken_end or unparsable or _is_truncated(container, stream, packets, max(ends.values(), default=0))
    played = [ends.get(own.index, -math.inf) for own in (stream, *container.streams.audio)]
    return Scan(packets, cut_short, max(played))


def _is_truncated(container: InputContainer, stream: VideoStream, packets: Packets, end_seconds: float) -> bool:
    """Whether the container's own bookkeeping reaches past the end of the file."""
    name, file_size = container.format.name, container.size or 0
    if name == "avi":
        return bool(len(packets) and packets.dts[-1] + 1 + _slack_ticks(stream) < stream.frames)
    if name in _STATES_DURATION:
        slack = max(_DURATION_SLACK_SECONDS, 2 / float(next(iter(claimed_rates(stream)), 1)))
        return end_seconds + slack < (container.duration or 0) / av.time_base
    entries = stream.index_entries
    return name.startswith("mov") and len(entries) > 0 and entries[-1].pos + entries[-1].size > file_size


def _ends_within_a_transport_packet(file_size: int, stride: int) -> bool:
    """The stride tells which size this file's packets have, unless bytes were lost or added within it."""
    sizes = [size for size in _TRANSPORT_PACKET_BYTES if not stride % size] or _TRANSPORT_PACKET_BYTES
    return all(file_size % size for size in sizes)


def _slack_ticks(stream: VideoStream) -> float:
    return _DURATION_SLACK_SECONDS / float(time_base_of(stream))
