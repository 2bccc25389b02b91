"""What the peak network learns from: the motion of real clips and of filmed figures, with their peaks."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Mask, Pixels, Records
from bestframe_plugin.assets import sha256_of
from bestframe_plugin.features.extractor import cache_key
from bestframe_plugin.features.motion import motion_between, motion_extractor
from bestframe_plugin.features.onsets import STEPS_PER_SECOND, onsets_at
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.ranking.action_peaks import KINDS
from bestframe_plugin.ranking.activity import needs_fine_motion
from bestframe_plugin.ranking.subject_motion import SubjectMotion
from bestframe_plugin.search.engine import Engine
from bestframe_plugin.training.work import Arrays, stored
from development.moments import sounds, staging
from development.moments.labels import LabelledClip, Peak

_CONTEXT_SECONDS, _MOST_SECONDS = 2, 30
_UNLABELLED_SECONDS = 6


class Example(NamedTuple):
    inputs: SubjectMotion
    is_labelled: Mask  # for each step
    peaks: Floats  # (peaks, 5): the step, the kind's number, the steps of the start and the end, and whether it is main


def of_clip(clip: LabelledClip, scenes: Records, engine: Engine, work: Path) -> Example:
    """`scenes` are of some of its frames."""
    with FeatureStore(clip.path, engine.backend) as store:
        is_fine = needs_fine_motion(store.video.info, scenes)
        key = key_of(sha256_of(clip.path), clip.frames, cache_key(motion_extractor(STEPS_PER_SECOND, is_fine)))
        arrays = stored(work / "motion" / f"{key}.npz", lambda: _measured(store, clip, is_fine))
        return _example(arrays, onsets_at(store, _steps(arrays)), clip.frames, clip.peaks)


def _measured(store: FeatureStore, clip: LabelledClip, is_fine: bool) -> Arrays:
    """Of a clip without a range or peaks, only the start is read."""
    rate, count = float(store.video.info.rate), len(store.seconds)
    own = clip.frames or range(count if clip.peaks else round(_UNLABELLED_SECONDS * rate))
    extractor = motion_extractor(rate, is_fine)
    frames = np.arange(extractor.lookback, count, extractor.lookback)
    first = own.start - _CONTEXT_SECONDS * rate
    end = min(own.stop + _CONTEXT_SECONDS * rate, first + _MOST_SECONDS * rate)
    found = store.read(frames[(frames >= first) & (frames < end)], [extractor])
    intervals = found.seconds - store.seconds[found.frame_index - extractor.lookback]
    return {"motion": found["motion"], "seconds": found.seconds, "frames": found.frame_index, "gaps": intervals}


def of_figures(seeds: range, backgrounds: Sequence[Pixels], work: Path) -> list[Example]:
    code = code_hashes("figures", "actions", "staging")
    folder = work / "figures" / key_of(code, len(backgrounds), cache_key(motion_extractor(STEPS_PER_SECOND)))
    found = []
    for seed in seeds:
        arrays = stored(folder / f"{seed}.npz", lambda seed=seed: _filmed(seed, backgrounds))  # type: ignore[misc]
        peaks = [Peak(frame, KINDS[int(kind)], start, end, True) for frame, kind, start, end in arrays["events"]]
        onsets = sounds.onsets_of(peaks, _steps(arrays), np.random.default_rng(seed))
        found.append(_example(arrays, onsets, None, peaks))
    return found


def _filmed(seed: int, backgrounds: Sequence[Pixels]) -> Arrays:
    take = staging.film(backgrounds, np.random.default_rng(seed))
    frames = np.arange(1, len(take.frames))
    events = [(event.peak, KINDS.index(event.kind), event.start, event.end) for event in take.events]
    return {
        "motion": np.concatenate([motion_between(take.frames[n - 1], take.frames[n]) for n in frames]),
        "seconds": frames / staging.RATE,
        "frames": frames,
        "gaps": np.full(len(frames), 1 / staging.RATE),
        "events": np.reshape(events, (-1, 4)) * np.array([staging.RATE, 1, staging.RATE, staging.RATE]),
    }


def _steps(arrays: Arrays) -> Ints:
    first, last = np.rint(arrays["seconds"][[0, -1]] * STEPS_PER_SECOND).astype(int)
    return np.arange(first, last + 1)


def _example(arrays: Arrays, onsets: Floats, labelled: range | None, peaks: Sequence[Peak]) -> Example:
    seconds, times = arrays["seconds"], _steps(arrays) / STEPS_PER_SECOND
    frames = np.interp(times, seconds, arrays["frames"])

    def step(frame: float) -> float:
        return float(np.interp(frame, frames, np.arange(len(frames))))

    rows = [
        (step(peak.frame), KINDS.index(peak.kind), step(peak.start), step(peak.stop), peak.is_main)
        for peak in peaks
        if peak.frame <= frames[-1] + 2
    ]
    is_labelled = (frames >= labelled.start) & (frames < labelled.stop) if labelled else np.ones(len(frames), bool)
    inputs = SubjectMotion.of(arrays["motion"], seconds, arrays["gaps"], times, onsets)
    return Example(inputs, is_labelled, np.reshape(rows, (-1, 5)))


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def code_hashes(*modules: str) -> list[str | None]:
    return [sha256_of(Path(__file__).with_stem(name)) for name in modules]
