"""Which frames to read. Every choice follows from the index alone, so it is the same on every run."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bestframe_plugin.arrays import NO_FRAMES, Floats, Ints, Mask
from bestframe_plugin.video.source import Video

LATTICE_SECONDS = 1 / 3
_SHORT_STEPS = ((2.5, 1 / 6), (7, 1 / 3), (24, 2 / 3))  # up to this many seconds, a sample this often
_FEWEST_SAMPLES, _MOST_SAMPLES = 48, 240  # of a long video
_SAMPLES_PER_ROOT_SECOND = 5.0  # 122 in ten minutes
_SNAP_SHARE = 1 / 64  # of the length: a sample moves this far to reach a keyframe, which decodes on its own
_STANDOUT_WINDOW, _STANDOUT_RATIO, _MOST_STANDOUTS = 8, 1.4, 4
_JUMPING_SHARE = 0.8
_SAMPLE_SECONDS = 2 / 3
_PASSED_SECONDS = 150


@dataclass(frozen=True, slots=True, eq=False)
class Grid:
    """A video's fixed sets of frames, each sorted."""

    scope: Ints  # those that stand for the whole video
    keyframes: Ints
    survey: Ints
    samples: Ints  # those that the networks see of a long video's scanned stretches
    lattice: Ints  # three a second, at which dissolves are looked for when shots are parted
    is_short: bool
    can_jump: bool  # whether most of the survey's frames decode on their own
    is_passed: bool  # whether the survey decodes so much of the video that scanning all of it costs little more

    @classmethod
    def of(cls, seconds: Floats, keyframes: Ints, scope: Ints | None = None) -> Self:
        if scope is None or len(scope) == len(seconds):
            scope, played = np.arange(len(seconds)), seconds
        else:
            played = np.cumsum(np.diff(seconds, append=seconds[-1])[scope])
            played -= played[0]
        survey = scope[survey_grid(played, np.flatnonzero(np.isin(scope, keyframes)))]
        samples = scope[lattice(seconds[scope] + _SAMPLE_SECONDS / 2, _SAMPLE_SECONDS)]  # off any regular keyframes
        is_short = _is_short(seconds)
        can_jump = bool(np.isin(survey, keyframes).mean() > _JUMPING_SHARE)
        is_passed = is_short or (not can_jump and played[-1] <= _PASSED_SECONDS)
        return cls(scope, keyframes, survey, samples, scope[lattice(seconds[scope])], is_short, can_jump, is_passed)


def lattice(seconds: Floats, step_seconds: float = LATTICE_SECONDS) -> Ints:
    """The first frame in each step of time, and the last frame of all."""
    first_in_step = np.flatnonzero(np.diff(seconds // step_seconds, prepend=-1))
    return np.union1d(first_in_step, [len(seconds) - 1])


def _is_short(seconds: Floats) -> bool:
    """Whether the survey passes through the whole clip, and does not jump between keyframes."""
    return bool(seconds[-1] <= _SHORT_STEPS[-1][0])


def survey_grid(seconds: Floats, keyframes: Ints) -> Ints:
    """The frames that make a video's baseline: a few a second of a short clip, keyframes of a long one."""
    length = float(seconds[-1])
    if _is_short(seconds):
        return lattice(seconds, next(step for longest, step in _SHORT_STEPS if length <= longest))
    count = int(np.clip(_SAMPLES_PER_ROOT_SECOND * length**0.5, _FEWEST_SAMPLES, _MOST_SAMPLES))
    targets = (np.arange(count) + 0.5) * length / count
    frames = np.searchsorted(seconds, targets, "right") - 1
    if len(keyframes):
        nearest = keyframes[np.rint(np.interp(targets, seconds[keyframes], np.arange(len(keyframes)))).astype(int)]
        frames = np.where(np.abs(seconds[nearest] - targets) <= length * _SNAP_SHARE, nearest, frames)
    return np.unique(frames)


def joined(parts: Iterable[Ints]) -> Ints:
    return np.unique(np.concatenate([NO_FRAMES, *parts]))


def spread(frames: Ints, count: int) -> Ints:
    """At most `count` of the frames, evenly spaced among them."""
    return frames if len(frames) <= count else frames[((np.arange(count) + 0.5) * len(frames) / count).astype(int)]


def coarse_to_fine(frames: Ints) -> list[Ints]:
    """The frames in passes, each of which fills the gaps of those before."""
    return [frames[start::step] for start, step in ((8, 16), (0, 16), (4, 8), (2, 4), (1, 4), (3, 4))]


def standouts(frames: Ints, packet_sizes: Ints) -> Ints:
    """The few frames that took far more bytes than those around them: a flash of sharpness, or a very short shot."""
    sizes = packet_sizes.astype(np.float32)
    windows = sliding_window_view(np.pad(sizes, _STANDOUT_WINDOW, "reflect"), 2 * _STANDOUT_WINDOW + 1)
    # Against the fourth largest, since one frame in three or four is large merely because B-frames lean on it.
    ratio = sizes[frames] / np.sort(windows[frames])[:, -4]
    order = np.argsort(-ratio, kind="stable")[:_MOST_STANDOUTS]
    return np.sort(frames[order[ratio[order] >= _STANDOUT_RATIO]])


def wider_sample(frames: Ints, video: Video, count: int) -> Ints:
    """About `count` of the frames, chosen to find a brief picture among cards: anything new takes bytes to code."""
    if len(frames) <= count:
        return frames
    is_key, packet_sizes = np.isin(frames, video.keyframes), video.packet_sizes
    largest = [
        part[np.argsort(-packet_sizes[part], kind="stable")[: count // 4]] for part in (frames[is_key], frames[~is_key])
    ]
    return np.unique(np.concatenate([*largest, spread(frames, count // 2)]))


def within(frames: Ints, seconds: Floats, centres: Ints, reach_seconds: float) -> Ints:
    """Those of the sorted `frames` that lie within reach of any of the sorted `centres`."""
    return np.asarray(frames[is_within(seconds[frames], seconds[centres], reach_seconds)])


def is_within(times: Floats, centres: Floats, reach_seconds: float) -> Mask:
    """Which times lie within reach of any of the sorted `centres`."""
    return np.asarray(
        np.searchsorted(centres, times - reach_seconds) < np.searchsorted(centres, times + reach_seconds, "right")
    )


def frames_to_reach(frames: Ints, planned: Ints, keyframes: Ints) -> Ints:
    """How many more frames must be decoded to reach each of `frames`, when `planned` will be decoded anyway."""
    starts = np.union1d(keyframes, [0])
    own, theirs = (starts[np.searchsorted(starts, some, "right") - 1] for some in (frames, planned))
    reached = np.where(own[:, None] == theirs, planned, own[:, None]).max(1)
    return np.asarray(np.maximum(frames - reached, 0))
