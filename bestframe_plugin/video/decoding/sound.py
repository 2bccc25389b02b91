"""Reading a stretch of a video's first sound track."""

from collections.abc import Iterator
from contextlib import suppress
from typing import cast

import av
import numpy as np
from av.audio.codeccontext import AudioCodecContext
from av.audio.frame import AudioFrame

from bestframe_plugin.arrays import Floats
from bestframe_plugin.video.containers.container import Opened, time_base_of
from bestframe_plugin.video.containers.timing import NO_TIME
from bestframe_plugin.video.decoding.index import FrameIndex

SAMPLE_RATE = 16000

_FILL_WITH_NOISE = ("aac", "aac_latm", "ac3", "eac3")
_MOST_DRIFT_SECONDS = 0.15  # between the file's clock and the frames' times; AVI states only the decoding order
_RUN_UP_SECONDS = 0.2  # a decoder needs some packets to settle
_MOST_INTERLEAVING_SECONDS = 2.0  # by which the picture may be stored ahead of its sound


def clock_offset(index: FrameIndex, tick_seconds: float) -> float | None:
    """The file's own time at the first frame. None where its clock jumps, so that sound cannot be matched to frames."""
    pts, dts = index.packets.pts[index.ordinals], index.packets.dts[index.ordinals]
    stated = np.where(pts != NO_TIME, pts, dts)
    offsets = (stated - index.ticks)[stated != NO_TIME] * tick_seconds
    if not len(offsets) or np.ptp(offsets) > 2 * _MOST_DRIFT_SECONDS:
        return None
    return float(np.median(offsets))


def read_sound(opened: Opened, start: float, seconds: float) -> Floats:
    """Mono at SAMPLE_RATE, from this time on the file's clock. What is missing or damaged is silence."""
    samples = np.zeros(round(seconds * SAMPLE_RATE), np.float32)
    resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
    place = None
    with suppress(av.FFmpegError, ValueError):  # PyAV raises the latter where the sound changes its layout
        for frame in _frames(opened, start - _RUN_UP_SECONDS, start + seconds):
            if frame.time is None:
                continue
            if place is None:
                place = round((frame.time - start) * SAMPLE_RATE)
            for resampled in resampler.resample(frame):
                own = resampled.to_ndarray()[0, max(-place, 0) : max(len(samples) - place, 0)]
                samples[max(place, 0) :][: len(own)] = own
                place += resampled.samples
    return np.nan_to_num(samples, posinf=0, neginf=0)


def _frames(opened: Opened, start: float, end: float) -> Iterator[AudioFrame]:
    container, picture = opened
    sound = next(own for own in container.streams.audio if own.codec_context)
    decoder = _decoder(sound.codec_context)
    first_tick = picture.start_time or 0
    tick = round((start - _MOST_INTERLEAVING_SECONDS) / time_base_of(picture))
    container.seek(max(tick, first_tick), stream=picture)  # most containers index only the picture
    for packet in container.demux(picture, sound):
        if packet.dts is None or packet.time_base is None:
            continue
        time = packet.dts * float(packet.time_base)
        is_sound = packet.stream is sound
        if time > end + (0 if is_sound else _MOST_INTERLEAVING_SECONDS):
            return
        if is_sound and time + (packet.duration or 0) * float(packet.time_base) >= start:
            yield from decoder.decode(packet)


def _decoder(stated: AudioCodecContext) -> AudioCodecContext:
    """A new one where a seek does not reset its random numbers, so that what was read before makes no difference."""
    if stated.name not in _FILL_WITH_NOISE:
        return stated
    decoder = cast(AudioCodecContext, av.CodecContext.create(stated.name, "r"))
    for name in ("extradata", "sample_rate", "layout"):
        setattr(decoder, name, getattr(stated, name))
    return decoder
