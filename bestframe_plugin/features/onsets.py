"""Sudden sounds, such as that of a ball on a racket: the spectral flux of the sound track."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bestframe_plugin.arrays import Floats, Ints
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.video.decoding.sound import SAMPLE_RATE

STEPS_PER_SECOND = 30

_VERSION = 1
_PART_STEPS = 120  # that are read and cached together, so that a step's value is the same for any request
_WINDOW, _HOPS_PER_STEP, _LAG_HOPS = 256, 4, 2
_LOWEST_BIN = 8  # 500 Hz; below it lie wind and hum
_FLOOR_SHARE, _SILENCE = 0.3, 1e-3  # of the mean magnitude, and the magnitude under which nothing is heard
_MARGIN_SECONDS = 0.05


def onsets_at(store: FeatureStore, steps: Ints) -> Floats:
    """How sharply the sound rises at each of these sorted steps. About 0.5 for a hit, and 0 without sound."""
    found = np.zeros(len(steps), np.float32)
    if not store.video.info.audio_channels:
        return found
    parts = steps // _PART_STEPS
    for part in np.unique(parts[steps >= 0]).tolist():
        data = store.remember(f"onsets {_VERSION} {part}", lambda part=part: _measure(store, part))  # type: ignore[misc]
        found[parts == part] = np.frombuffer(data, "<f4")[steps[parts == part] % _PART_STEPS]
    return found


def _measure(store: FeatureStore, part: int) -> bytes:
    start = part * _PART_STEPS / STEPS_PER_SECOND - _MARGIN_SECONDS
    samples = store.video.sound(start, _PART_STEPS / STEPS_PER_SECOND + 2 * _MARGIN_SECONDS)
    hops = np.arange(-_LAG_HOPS, _PART_STEPS * _HOPS_PER_STEP) - (_HOPS_PER_STEP - 1) / 2
    centres = (hops / _HOPS_PER_STEP / STEPS_PER_SECOND + _MARGIN_SECONDS) * SAMPLE_RATE
    windows = sliding_window_view(samples, _WINDOW)[np.rint(centres).astype(int) - _WINDOW // 2]
    magnitudes = np.abs(np.fft.rfft(windows * np.hanning(_WINDOW)))[:, _LOWEST_BIN:]
    levels = np.log(magnitudes + _FLOOR_SHARE * magnitudes.mean() + _SILENCE)
    flux = np.maximum(levels[_LAG_HOPS:] - levels[:-_LAG_HOPS], 0).mean(1)
    rise = np.maximum(flux - np.median(flux), 0)
    return bytes(rise.reshape(_PART_STEPS, _HOPS_PER_STEP).max(1).astype("<f4").tobytes())
