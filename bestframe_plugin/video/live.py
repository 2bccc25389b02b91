"""Frames from a stream that cannot be gone back in, and a stream of pictures for another program."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from typing import BinaryIO, cast

import av
from av.container import InputContainer
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.video.colours.log_tags import grade_of
from bestframe_plugin.video.colours.lut import LutChoice
from bestframe_plugin.video.containers.aperture import stated_margins
from bestframe_plugin.video.containers.boxes import read_from
from bestframe_plugin.video.containers.container import claimed_rates, exact, make_decoder, open_pipe, time_base_of
from bestframe_plugin.video.containers.contents import Contents
from bestframe_plugin.video.containers.timing import CLOCK_JUMP_SECONDS
from bestframe_plugin.video.decoding.index import NO_FRAME
from bestframe_plugin.video.decoding.packets import video_packets
from bestframe_plugin.video.decoding.sizes import fit_inside, with_bars
from bestframe_plugin.video.pictures import combing
from bestframe_plugin.video.pictures.display import Display
from bestframe_plugin.video.pictures.picture import Picture, shrink, without_alpha

_TIME_BASE = Fraction(1, 1_000_000)
_HEAD_BYTES = 1 << 20  # which hold a stream's description of its tracks


class _Recorder:
    """Passes a file on, and keeps the first bytes that are read of it, since a pipe cannot give them again."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._head = file, bytearray()

    def __getattr__(self, name: str) -> object:
        return getattr(self._file, name)

    def read(self, length: int) -> bytes:
        data = self._file.read(length)
        self._head += data[: _HEAD_BYTES - len(self._head)]
        return data

    def contents(self) -> Contents:
        """All of a file, whose index may come last, or else the head of a pipe."""
        if not self._file.seekable():
            return Contents(read_from(bytes(self._head)), len(self._head))
        return Contents(self._read_at, os.fstat(self._file.fileno()).st_size)

    def _read_at(self, start: int, length: int) -> bytes:
        position, _ = self._file.tell(), self._file.seek(start)
        data = self._file.read(length)
        self._file.seek(position)
        return data


def live_frames(file: BinaryIO, lut: LutChoice = None) -> Generator[tuple[Fraction, Picture], None, None]:
    """Each frame as it comes, with its time since the first. A clock that jumps is taken to have run on."""
    recorder = _Recorder(file)
    container, stream = open_pipe(cast(BinaryIO, recorder))
    with container:
        margins, display = stated_margins(recorder.contents(), container, stream), None
        grade = grade_of(recorder.contents(), container, stream, lut)
        for number, (frame, (seconds, shape), combed) in enumerate(combing.classify_live(_decode(container, stream))):
            display = display or replace(Display.of(frame, stream.codec_context.name, margins), grade=grade)
            yield seconds, Picture(number, frame, display, shape, frame.is_corrupt, combed)
        if display is None:
            raise DecodeError(NO_FRAME)


def _decode(container: InputContainer, stream: VideoStream) -> Iterator[tuple[VideoFrame, tuple[Fraction, float]]]:
    """Each frame, with its time and the shape of its pixels."""
    decoder, time_base = make_decoder(stream), time_base_of(stream)
    step, stated = 1 / next(iter(claimed_rates(stream)), Fraction(25)), exact(stream.sample_aspect_ratio)
    has_no_header = container.format.name.startswith("mpeg")
    overriding = None if has_no_header or stated == exact(stream.codec_context.sample_aspect_ratio) else stated
    longest_step = CLOCK_JUMP_SECONDS if has_no_header else float("inf")
    seconds, last_pts, shape = -step, None, 0.0
    for packet in chain(video_packets(container, stream), [None]):
        frames: list[VideoFrame] = []
        with suppress(av.FFmpegError):  # a live source loses packets, and recovers at its next keyframe
            frames = decoder.decode(packet)
        for frame in frames:
            elapsed = 0 if frame.pts is None or last_pts is None else (frame.pts - last_pts) * time_base
            seconds += elapsed if 0 < elapsed <= longest_step else step
            last_pts = frame.pts
            if frame.key_frame or not shape:  # the decoder knows a new shape while older frames are still coming out
                shape = float(overriding or exact(decoder.sample_aspect_ratio) or stated or 1)
            yield frame, (seconds, shape)


class PictureStream:
    """Raw RGB in NUT, which unlike Matroska hands each frame on at once. RGB has no colour tags for it to lose."""

    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write, self._pending, self._last_pts = write, bytearray(), -1
        self._container = av.open(self, "w", "nut", options={"flush_packets": "1", "write_index": "0"})
        self._stream = self._container.add_stream("rawvideo")

    def write(self, data: bytes) -> int:
        """For the muxer. Its output waits here, so that a closed pipe is not met inside FFmpeg's own code."""
        self._pending += data
        return len(data)

    def add(self, seconds: Fraction, pixels: Pixels) -> None:
        encoder, pixels = self._stream.codec_context, without_alpha(pixels)
        if self._last_pts < 0:
            encoder.height, encoder.width = pixels.shape[:2]
            encoder.pix_fmt, encoder.time_base = "rgb24", _TIME_BASE
        size = encoder.width, encoder.height
        pixels = shrink(pixels, fit_inside((pixels.shape[1], pixels.shape[0]), size, size))
        frame = VideoFrame.from_ndarray(with_bars(pixels, size), "rgb24")
        frame.pts = self._last_pts = max(round(seconds / _TIME_BASE), self._last_pts + 1)
        self._container.mux(self._stream.encode(frame))
        data, self._pending = bytes(self._pending), bytearray()
        self._write(data)
