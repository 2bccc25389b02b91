"""A good frame for each stretch of a seek bar, for about the price of one keyframe each."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Pixels
from bestframe_plugin.features.extractor import Record
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking import tiles as ranking
from bestframe_plugin.search import sampling
from bestframe_plugin.search.scorer import VideoScorer

_PAST_A_BLINK_SECONDS = 0.4
_SECOND_TRIES, _LAST_TRIES = 2, 8
_HELD_OVER_SHARE = 0.25  # of a stretch: a frame from before it that stays this long belongs to it too
_ROUNDING_SECONDS = 1e-6


class Tile(NamedTuple):
    frame_index: int
    pixels: Pixels


class _Stretch(NamedTuple):
    frames: Ints
    tries: list[int]  # in the order in which they are looked at


def choose_tiles(scorer: VideoScorer, numbers: range, every_seconds: Fraction, width: int) -> list[Tile | None]:
    """For each of these stretches, counted from the seek bar's start. None where nothing can be decoded."""
    store, extractors = scorer.store, [scorer.engine.available.faces_alone]
    player_seconds = store.seconds + float(scorer.video.lead_seconds)
    stretches = {n: _stretch(player_seconds, store.video.keyframes, n, every_seconds) for n in numbers}
    best: dict[int, Tile] = {}
    penalty = dict.fromkeys(numbers, np.inf)

    def look(wanted: Mapping[int, Sequence[int]]) -> Iterator[tuple[int, Tile, Record]]:
        owners = defaultdict(list)
        for number, frames in wanted.items():
            for frame in frames:
                owners[frame].append(number)
        for picture, record in store.pictures(np.array(sorted(owners), int), extractors):
            tile = Tile(picture.frame_index, picture.still(width))
            for number in owners[picture.frame_index]:
                store.on_progress("Choosing tiles", int(picture.frame_index), len(store.seconds))
                yield number, tile, record

    def features(seen: Sequence[tuple[int, Tile, Record]]) -> Features:
        frames = np.array([tile.frame_index for _, tile, _ in seen], int)
        return Features.of(frames, store.seconds[frames], [record for *_, record in seen], extractors)

    def keep_better(seen: Sequence[tuple[int, Tile, Record]]) -> None:
        for (number, tile, _), own in zip(seen, ranking.penalties(features(seen), exposure).tolist(), strict=True):
            if own < penalty[number]:
                best[number], penalty[number] = tile, own

    first = list(look({n: stretch.tries[:1] for n, stretch in stretches.items()}))
    exposure = ranking.exposure_of(features(first))
    keep_better(first)
    for one in look({n: stretch.tries[1:] for n, stretch in stretches.items() if penalty[n]}):
        keep_better([one])
    hopeless = {n: stretch.frames for n, stretch in stretches.items() if penalty[n] >= ranking.SEVERE}
    for one in look({n: _last_tries(scorer, frames) for n, frames in hopeless.items()}):
        keep_better([one])
    return [best.get(number) for number in numbers]


def _stretch(seconds: Floats, keyframes: Ints, number: int, every_seconds: Fraction) -> _Stretch:
    """Its keyframes come first, from the middle outwards, and then frames that are quick to reach from the first."""
    start, middle, end = (float((number + share) * every_seconds) for share in (0, 0.5, 1))
    held_over = int(np.searchsorted(seconds, start + _HELD_OVER_SHARE * (end - start), "right")) - 1
    first, stop = np.searchsorted(seconds, np.subtract((start, end), _ROUNDING_SECONDS)).tolist()
    frames = np.arange(first := max(min(first, held_over), 0), max(stop, first + 1))

    def shown_at(times: Floats) -> list[int]:
        return list(np.clip(np.searchsorted(seconds, times, "right") - 1, frames[0], frames[-1]).tolist())

    keys = keyframes[slice(*np.searchsorted(keyframes, (frames[0], frames[-1] + 1)))]
    nearest_first = keys[np.argsort(np.abs(seconds[keys] - middle), kind="stable")].tolist()
    tries: list[int] = []
    for frame in nearest_first or shown_at(np.array([middle])):
        if len(tries) <= _SECOND_TRIES and all(abs(seconds[frame] - seconds[tries]) >= _PAST_A_BLINK_SECONDS):
            tries.append(frame)
    steps = np.array([1, 2, -1, -2]) * _PAST_A_BLINK_SECONDS + seconds[tries[0]]
    tries += shown_at(steps[np.argsort((steps < start) | (steps >= end), kind="stable")])
    return _Stretch(frames, list(dict.fromkeys(tries))[: 1 + _SECOND_TRIES])


def _last_tries(scorer: VideoScorer, frames: Ints) -> list[int]:
    """A picture in a blank stretch lies at one of its ends, or took bytes to code."""
    return list(np.union1d(sampling.wider_sample(frames, scorer.store.video, _LAST_TRIES), frames[[0, -1]]).tolist())
