"""Decoding on the GPU, where a trial shows that it is faster and gives the same pictures."""

import time
from contextlib import closing
from typing import Any

import av
import numpy as np

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.video.origin import Location
from bestframe_plugin.video.packets import Packets
from bestframe_plugin.video.reader import Reader

_TRIAL_PACKETS = 60
_LEAST_PACKETS = 50 * _TRIAL_PACKETS  # a shorter video would not repay the trial
_LEAST_GAIN = 1.2
_trial_results: dict[tuple[Any, ...], bool] = {}


def is_faster(device: str, software: Reader, location: Location, packets: Packets) -> bool:
    """Tried once for each kind of stream."""
    codec = software.stream.codec_context
    kind = (device, codec.name, codec.profile, codec.width, codec.height, codec.pix_fmt)
    if kind not in _trial_results and len(packets) >= _LEAST_PACKETS:
        try:
            with closing(Reader(location, packets, device)) as hardware:
                same = _first_picture(hardware) == _first_picture(software)
                _trial_results[kind] = same and _LEAST_GAIN * _trial_seconds(hardware) < _trial_seconds(software)
        except (
            av.FFmpegError,
            DecodeError,
            NotImplementedError,
            RuntimeError,
            StopIteration,
        ):  # no such device or codec
            _trial_results[kind] = False
    return _trial_results.get(kind, False)


def _first_picture(reader: Reader) -> tuple[Any, ...]:
    frame = next(reader.everything(1)).frame
    grey = np.asarray(frame.reformat(format="gray").to_ndarray())
    return frame.colorspace, frame.color_range, frame.color_trc, frame.color_primaries, grey.tobytes()


def _trial_seconds(reader: Reader) -> float:
    began = time.perf_counter()
    decoded = sum(not frame.damaged for frame in reader.everything(_TRIAL_PACKETS))
    return (time.perf_counter() - began) / max(decoded, 1e-6)
