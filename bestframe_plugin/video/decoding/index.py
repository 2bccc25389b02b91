"""The frame index: which packet each displayed frame comes from, and when it is shown."""

from contextlib import ExitStack
from dataclasses import dataclass, fields
from itertools import islice
from typing import Self

import av
import numpy as np
from safetensors.numpy import load, save

from bestframe_plugin.arrays import Ints
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.results import Progress
from bestframe_plugin.video.containers.boxes import boxes
from bestframe_plugin.video.containers.container import claimed_rates, open_stream, time_base_of
from bestframe_plugin.video.containers.contents import contents_of
from bestframe_plugin.video.containers.edits import changes_speed, edited_times
from bestframe_plugin.video.containers.timing import NO_TIME, fill_gaps, stitch_clock_jumps
from bestframe_plugin.video.containers.tracks import tables, tracks
from bestframe_plugin.video.decoding.packets import CLOCK_MAY_JUMP, Packets, Scan, scan_packets
from bestframe_plugin.video.decoding.reader import Reader
from bestframe_plugin.video.io.origin import Location
from bestframe_plugin.video.io.remote import Remote

NO_FRAME = "No frame of the video can be decoded: the file is damaged, encrypted or cut short."
# Codecs in which a packet is a frame. Others pack two into one, or send packets that show nothing.
_FRAME_PER_PACKET = ("h264", "hevc", "vvc", "av1", "vp8", "vp9", "mpeg1video", "mpeg2video", "ffv1")
_STORE_DISPLAY_TIMES = ("mov", "matroska", "mpegts", "flv", "mxf", "ivf", "nut")  # AVI has only the decoding order
_MOST_APART_SECONDS = 60  # in a broadcast stream, sound that lies further from the picture has a clock of its own
_MOST_BOXES = 12  # at the top of a plain MP4
_CHECKED_FRAMES = 6  # enough to show whether each field has a packet of its own
_CHECKED_FOR_ORDER = 90  # packets; an encoder that uses B-frames does so within three seconds


@dataclass(frozen=True, slots=True, eq=False)
class FrameIndex:
    packets: Packets
    ordinals: Ints  # the packet of each frame, in display order
    ticks: Ints  # each frame's time since the first
    packets_are_frames: bool  # False where the frames had to be counted by decoding
    cut_short: bool
    lead_ticks: int  # from the start of the file's playing to the first frame
    end_ticks: int  # from the first frame to the end of the picture or the sound, where the file tells it

    def to_bytes(self) -> bytes:
        """Not in NumPy's format, whose headers Python 3.11.5 to 3.11.7 cannot safely parse on two threads."""
        columns = {field.name: getattr(self.packets, field.name) for field in fields(Packets)}
        flags = np.array([self.packets_are_frames, self.cut_short])
        columns |= {"ordinals": self.ordinals, "ticks": self.ticks, "flags": flags}
        columns["span"] = np.array([self.lead_ticks, self.end_ticks], np.int64)
        return save({name: np.ascontiguousarray(column) for name, column in columns.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        saved = load(data)
        packets = Packets(*(saved[field.name] for field in fields(Packets)))
        return cls(packets, saved["ordinals"], saved["ticks"], *saved["flags"].tolist(), *saved["span"].tolist())


def build_index(location: Location, on_progress: Progress) -> tuple[FrameIndex, Reader]:
    """Index by demuxing where a packet is a frame, and by a full decode elsewhere. The caller closes the reader."""
    with ExitStack() as stack:
        container, stream = open_stream(location)
        stack.callback(container.close)
        scan = _scan_remote_index(location, on_progress) or scan_packets(container, stream, on_progress)
        if not len(scan.packets):
            raise DecodeError(NO_FRAME)
        reader = Reader(location, scan.packets, scanned=(container, stream))
        stack.callback(reader.close)
        index = _order_frames(location, reader, scan, on_progress)
        stack.pop_all()
    return index, reader


def _order_frames(location: Location, reader: Reader, scan: Scan, on_progress: Progress) -> FrameIndex:
    packets, cut_short, _ = scan
    stream, format_name = reader.stream, reader.container.format.name
    track_id = stream.id  # decoding may open the file anew, and so close this stream
    codec, reorders, time_base = (
        stream.codec_context.codec,
        bool(stream.codec_context.has_b_frames),
        time_base_of(stream),
    )
    frame_ticks = float(1 / (next(iter(claimed_rates(stream)), 25) * time_base))
    if cut_short and format_name == "mpegts":  # its packets state no length, so the last one's loss is not flagged
        packets.is_shown[-1] = False

    times = np.where(packets.pts != NO_TIME, packets.pts, NO_TIME if (packets.pts != NO_TIME).any() else packets.dts)
    stated_times, complete = times, bool((times != NO_TIME).all())
    if complete and format_name in CLOCK_MAY_JUMP:
        times = stitch_clock_jumps(times, np.where(packets.dts != NO_TIME, packets.dts, times), time_base)
    ordered = format_name.startswith(_STORE_DISPLAY_TIMES) or not reorders
    simple = codec.intra_only or (codec.canonical_name in _FRAME_PER_PACKET and ordered)

    ordinals = _from_packets(reader, packets, times, reorders) if simple and complete else None
    packets_are_frames = ordinals is not None
    if ordinals is None:
        ordinals = _by_decoding(reader, packets, on_progress)
    ticks = np.sort(fill_gaps(times[ordinals], frame_ticks))
    edited = _at_edited_speed(location, track_id, ticks) if format_name.startswith("mov") else None
    if edited is not None:
        ordinals, ticks = ordinals[edited != NO_TIME], edited[edited != NO_TIME]
    if not len(ordinals):
        raise DecodeError(NO_FRAME)
    span = _span(reader, scan.end_seconds, ticks, stated_times[ordinals]) if edited is None else (int(ticks[0]), 0)
    return FrameIndex(packets, ordinals, ticks - ticks[0], packets_are_frames, cut_short, *span)


def _span(reader: Reader, end_seconds: float, ticks: Ints, stated_times: Ints) -> tuple[int, int]:
    """`FrameIndex.lead_ticks` and `end_ticks`. `ticks` are the frames' stated times, mended."""
    container, tick = reader.container, float(time_base_of(reader.stream))
    timed = np.flatnonzero(stated_times != NO_TIME)
    if container.start_time is None or not len(timed):
        return 0, 0
    if container.format.name.startswith("mov") and container.duration:  # an edit list may end before the media does
        end_seconds = min(end_seconds, (container.start_time + container.duration) / av.time_base)
    lead = ticks[0] - container.start_time / av.time_base / tick
    tail = end_seconds / tick - stated_times[timed[-1]]
    most = _MOST_APART_SECONDS / tick if container.format.name in CLOCK_MAY_JUMP else 2**61
    lead, tail = (round(gap) if 0 < gap < most else 0 for gap in (lead, tail))
    return lead, int(ticks[timed[-1]] - ticks[0]) + tail


def _at_edited_speed(location: Location, track_id: int, ticks: Ints) -> Ints | None:
    """None where no edit changes the speed."""
    with contents_of(location) as contents:
        listed = tracks(tables(contents, fragments=False))
        own = [track for track in listed if track[b"tkhd"].after_dates == track_id]
        return edited_times(own[0], ticks) if own and changes_speed(listed) else None


def _scan_remote_index(location: Location, on_progress: Progress) -> Scan | None:
    """A plain MP4 lists its packets in its index, so they can be scanned without fetching them."""
    if not isinstance(location, Remote) or location.read(4, 4) != b"ftyp":
        return None
    with contents_of(location) as contents:
        parts = {box.kind: box for box in islice(boxes(contents.read, 0, contents.size), _MOST_BOXES)}
    if b"mdat" not in parts or b"moov" not in parts or b"moof" in parts:
        return None
    container, stream = open_stream(location, unparsed=True)
    with container:
        location.skipped = range(parts[b"mdat"].content, parts[b"mdat"].end)
        try:
            scan = scan_packets(container, stream, on_progress)
        finally:
            location.skipped = range(0)
        # Without a list of keyframes, the container calls every packet one.
        return scan if stream.codec_context.codec.intra_only or not scan.packets.is_key.all() else None


def _from_packets(reader: Reader, packets: Packets, times: Ints, reorders: bool) -> Ints | None:
    """The shown packets in order of time, or None unless the first few decoded frames agree with that."""
    shown = np.flatnonzero(packets.is_shown)
    ordinals = shown[np.argsort(times[shown], kind="stable")]
    if (np.diff(times[ordinals]) == 0).any():
        return None
    if reorders and (np.diff(times) > 0).all():  # it has no B-frames after all, or their times are in decoding order
        opening = [decoded.ordinal for decoded in reader.everything(min(_CHECKED_FOR_ORDER, len(packets)))]
        if opening != sorted(opening):
            return None
    if ordinals[:1].tolist() == [0] and [d.frame.interlaced_frame for d in reader.opening()] == [False]:
        return ordinals  # the usual case, which one frame settles
    first = [decoded.ordinal for decoded in islice(reader.everything(), _CHECKED_FRAMES)]
    if not first or not packets.is_shown[first[0]]:
        return None
    ordinals = ordinals[times[ordinals] >= times[first[0]]]  # a recording may be joined between keyframes
    return ordinals if ordinals[:_CHECKED_FRAMES].tolist() == first else None


def _by_decoding(reader: Reader, packets: Packets, on_progress: Progress) -> Ints:
    seen: dict[int, None] = {}
    for decoded in reader.everything():
        if packets.is_shown[decoded.ordinal] or not seen:
            seen[decoded.ordinal] = None
        packets.is_key[decoded.ordinal] &= decoded.frame.key_frame  # packed B-frames put the flag on other packets too
        on_progress("Counting frames", len(seen), len(packets))
    return np.array(list(seen), np.int64)
