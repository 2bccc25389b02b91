"""Decoding chosen packets exactly, while skipping all the work that they do not depend on.

Each packet is stamped with its ordinal before it is decoded. A frame then says which packet it came from, wherever
a seek landed and whatever the file's own timestamps are worth.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, cast

import av
import numpy as np
from av.video.frame import PictureType, VideoFrame

from bestframe_plugin.arrays import Ints
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.video.containers.container import (
    SKIPS_UNREFERENCED,
    Hardware,
    Opened,
    exact,
    make_decoder,
    open_stream,
    time_base_of,
)
from bestframe_plugin.video.containers.timing import NO_TIME
from bestframe_plugin.video.decoding.packets import Packets, VideoPacket, video_packets
from bestframe_plugin.video.io.origin import Location

_READ_THROUGH_BYTES = 1 << 20  # reading this far in a local file is cheaper than a seek
_DECODE_THROUGH_PACKETS = 2  # decoding this many is cheaper than restarting the decoder's threads
_DECODE_THROUGH_IN_HARDWARE = 30  # where a restart may build the whole decoder again
_MAX_REORDER = 32  # a frame that has not come this many packets after its own never will
_SEEK_BACK_SECONDS = (0, 1, 10)
_KEYFRAMES_BACK = (0, 1, 3)  # a keyframe may be damaged, or flagged wrongly
# With intra refresh, a keyframe only starts a sweep across the picture. x264 makes the decoder wait for as many
# reference frames as the sweep has frames, which with 16 B-frames between them is 17 keyframes.
_KEYFRAMES_BACK_IN_REFRESH = (*_KEYFRAMES_BACK, 7, 18)


class Decoded(NamedTuple):
    ordinal: int
    frame: VideoFrame
    damaged: bool  # it, or a frame that it builds on, was decoded with errors


class Reader:
    """One open file and its decoder."""

    def __init__(
        self, location: Location, packets: Packets, hardware: Hardware | None = None, scanned: Opened | None = None
    ) -> None:
        """`scanned` is the file, already open and read to its end. Opening costs as much as a keyframe or two.

        With `hardware`, damage raises an error, since such a decoder does not tell how far it reaches.
        """
        self.location, self._packets, self._hardware = location, packets, hardware
        self._offsets = np.concatenate([[0], np.cumsum(packets.size, dtype=np.int64)])
        key_times = packets.pts[packets.is_key]
        self._can_seek = bool((key_times != NO_TIME).all() and (np.diff(key_times) > 0).all())
        self._opening: list[Decoded] | None = None
        self._intra_refresh = False  # found out when a keyframe gives no picture
        self._restarts = 0  # of the decoder, by which a suspended read sees that another has used it
        self._open(scanned)

    def close(self) -> None:
        self.container.close()

    def everything(self, packet_count: int | None = None) -> Iterator[Decoded]:
        """A plain decode from the start, of all the packets or of this many."""
        return self._decode(0, packet_count or len(self._packets), needed=None)

    def opening(self) -> list[Decoded]:
        """What the first packet gives on its own, even where an edit list hides it."""
        if self._opening is None:
            self._opening = list(self._decode(0, 1, needed=None, hidden_too=True))
        return self._opening

    def read(self, ordinals: Sequence[int], keyframes: Ints, starts: Ints, *, may_skip: bool) -> Iterator[Decoded]:
        """The frames of these packets, which are given in display order. Those that do not decode are left out.

        `keyframes` holds the ordinals where decoding can start, and `starts` the position in it for each frame.
        `may_skip` promises that each packet is one whole frame. Several reads may be open at once, in one thread:
        one that was interrupted decodes again from its keyframe.
        """
        runs: list[deque[tuple[int, int]]] = []
        reach, through = 0, _DECODE_THROUGH_IN_HARDWARE if self._hardware else _DECODE_THROUGH_PACKETS
        for ordinal, start in zip(ordinals, starts.tolist(), strict=True):
            if not runs or keyframes[start] > reach + 1 + through:
                runs.append(deque())
            runs[-1].append((ordinal, start))
            reach = max(reach, ordinal)
        for run in runs:
            while run:
                yield from self._read_run(run, keyframes, may_skip)

    def _read_run(self, run: deque[tuple[int, int]], keyframes: Ints, may_skip: bool) -> Iterator[Decoded]:
        """Decode one unbroken stretch. Where its first frame does not come, begin again at an earlier keyframe.

        It leaves in `run` what needs another call.
        """
        waiting = {ordinal for ordinal, _ in run}
        stop = min(max(waiting) + 1 + (0 if may_skip else _MAX_REORDER), len(self._packets))
        first, start = run[0]
        backs = _KEYFRAMES_BACK_IN_REFRESH if self._intra_refresh else _KEYFRAMES_BACK
        beginnings = sorted({int(keyframes[max(start - back, 0)]) for back in backs}, reverse=True)
        skips = may_skip and not self._intra_refresh  # FFmpeg 8 can miss the end of a sweep while it skips
        for beginning in beginnings:
            last_try, started = beginning == beginnings[-1], self._intra_refresh or self._decoder.name != "h264"
            for decoded in self._decode(beginning, stop, frozenset(waiting) if skips else None):
                started |= decoded.ordinal == beginning
                if decoded.ordinal not in waiting:
                    continue
                if first in waiting and decoded.ordinal != first and not (last_try and started):
                    break
                while (passed := run.popleft()[0]) != decoded.ordinal:
                    waiting.remove(passed)
                waiting.remove(decoded.ordinal)
                restarts = self._restarts
                yield decoded
                if not waiting or self._restarts != restarts:
                    return
            if not started:
                self._intra_refresh = True
                return
            if first not in waiting:
                break
        run.clear()  # the rest cannot be decoded

    def _decode(
        self, start: int, stop: int, needed: frozenset[int] | None, hidden_too: bool = False
    ) -> Iterator[Decoded]:
        self._restarts += 1
        self._go_to(start)
        self._decoder.flush_buffers()
        skips = needed is not None and self._decoder.name in SKIPS_UNREFERENCED
        damaged_from: int | None = None
        for ordinal in range(start, stop + 1):
            packet = self._next_packet() if ordinal < stop else None  # None drains the decoder
            self._decoder.skip_frame = "NONREF" if skips and needed and ordinal not in needed else "DEFAULT"
            if packet is not None:
                if self._hardware and packet.is_corrupt:
                    raise DecodeError("A packet is damaged.")
                if hidden_too and packet.is_discard:  # PyAV cannot clear that flag
                    packet = cast(VideoPacket, av.Packet(bytes(packet)))
                packet.pts = packet.dts = ordinal
            try:
                frames = self._decoder.decode(packet)
            except av.FFmpegError:
                if self._hardware:
                    raise
                # With threads the error surfaces late, while frames from before the bad packet are still to come.
                damaged_from = ordinal if damaged_from is None else damaged_from
                frames = [] if packet is not None else self._drain()
            for frame in frames:
                if frame.pts is None:
                    continue
                if frame.key_frame and damaged_from is not None and frame.pts >= damaged_from:
                    damaged_from = None
                if frame.is_corrupt and frame.pict_type != PictureType.B and damaged_from is None:
                    damaged_from = frame.pts
                yield Decoded(
                    frame.pts, frame, frame.is_corrupt or (damaged_from is not None and frame.pts >= damaged_from)
                )

    def _drain(self) -> list[VideoFrame]:
        """The frames still held after an error at the very end."""
        try:
            return self._decoder.decode(None)
        except av.FFmpegError:
            return []

    def _open(self, scanned: Opened | None = None) -> None:
        self.container, self.stream = scanned or open_stream(self.location)
        try:
            self._decoder = make_decoder(self.stream, self._hardware)
        except BaseException:
            self.close()
            raise
        self._source: Iterator[VideoPacket] = video_packets(self.container, self.stream)
        self._position = len(self._packets) if scanned else 0

    @property
    def pixel_aspect(self) -> float:
        """The width of a pixel over its height, as the bitstream gave it most lately."""
        return float(exact(self._decoder.sample_aspect_ratio) or 1)

    def _next_packet(self) -> VideoPacket:
        packet = next(self._source, None)
        if packet is None:
            raise DecodeError("The file changed or became unreadable while it was being read. Try again.")
        self._position += 1
        return packet

    def _go_to(self, ordinal: int) -> None:
        """Make `ordinal` the next packet: by seeking where that works, or else by reading up to it."""
        ahead = self._offsets[ordinal] - self._offsets[self._position]
        if self._can_seek and ordinal and not 0 <= ahead <= _READ_THROUGH_BYTES * isinstance(self.location, Path):
            self._load_parameter_sets()
            if any(self._seek(ordinal, back) for back in _SEEK_BACK_SECONDS):
                return
            self._can_seek, ahead = False, -1
        if ahead < 0 and not self._rewind():
            self.close()
            self._open()
        if ordinal:
            self._load_parameter_sets()
        while self._position < ordinal:
            self._next_packet()

    def _rewind(self) -> bool:
        """Only in containers with an index, where a seek leaves nothing behind."""
        is_indexed = self.container.format.name.startswith(("mov", "matroska"))
        return is_indexed and self._can_seek and bool(self._packets.is_key[0]) and self._seek(0, 0)

    def _load_parameter_sets(self) -> None:
        """Show the decoder the first packet: parameter sets and encoder quirks may be stated only there."""
        if self._position == 0:
            deque(self.everything(1), maxlen=0)

    def _seek(self, ordinal: int, back_seconds: int) -> bool:
        """Try to make `ordinal` the next packet. Seeks land late in MPEG-TS, so check what arrives."""
        pts, dts, size = (int(column[ordinal]) for column in (self._packets.pts, self._packets.dts, self._packets.size))
        by_pts = dts == NO_TIME or self.container.format.name.startswith(("mov", "matroska"))
        try:
            target = (pts if by_pts else dts) - int(back_seconds / time_base_of(self.stream))
            self.container.seek(target, stream=self.stream)
        except av.FFmpegError:
            return False
        source = video_packets(self.container, self.stream)
        for packet in source:
            if packet.pts == pts and packet.size == size:
                self._source, self._position = chain([packet], source), ordinal
                return True
            if packet.dts is not None and packet.dts > pts:
                break
        return False
