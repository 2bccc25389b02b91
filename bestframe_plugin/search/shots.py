"""Finding a video's shots in one pass of the decoder."""

from collections.abc import Iterator, Sequence

import numpy as np

from bestframe_plugin.arrays import NO_FRAMES, Floats, Ints
from bestframe_plugin.features.extractor import Extractor
from bestframe_plugin.features.plans import Plan, plan_for
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking import transitions
from bestframe_plugin.ranking.shots import Appearance, shot_numbers
from bestframe_plugin.results import Flaw
from bestframe_plugin.search import sampling, scanning
from bestframe_plugin.search.ranker import Ranker
from bestframe_plugin.search.sampling import Grid

_DIPPED_SHARE = 0.2  # of the brightness on either side
_PART_SECONDS, _OVERLAP_SECONDS = 100.0, 6.0
_FEWEST_SHOT_FRAMES = 2  # a single frame is a flash


def find_shots(store: FeatureStore, ranker: Ranker, grid: Grid, frames: Ints) -> Iterator[list[Ints]]:
    """The shots that end in each part of the frames. The ranker's samples are measured in the same pass.

    Each part is given before the next is read, so that a search of its shots finds their pictures still at hand.
    """
    seconds, unfinished = store.seconds, NO_FRAMES
    parts = np.split(frames, 1 + np.flatnonzero(np.diff(seconds[frames] // _PART_SECONDS)))
    for number, part in enumerate(parts, 1):
        around = sampling.within(frames, seconds, part, _OVERLAP_SECONDS)
        store.prefetch(_plan(around, grid, seconds, ranker.extractors), "Finding shots")
        shots = []
        for shot in _shots_among(scanning.segments_around(store, around, grid.scope).scan, around, ranker, grid):
            if len(own := np.intersect1d(shot, part)):
                goes_on = len(unfinished) and unfinished[-1] >= shot[0]
                shots += [] if goes_on else [unfinished]
                unfinished = np.append(unfinished, own) if goes_on else own
        shots += [unfinished] if number == len(parts) else []
        yield [shot for shot in shots if len(shot) >= min(_FEWEST_SHOT_FRAMES, len(frames))]


def plan_ahead(frames: Ints, grid: Grid, seconds: Floats, extractors: Sequence[Extractor]) -> Plan:
    """What the survey's pass can do on its way: all of `find_shots`' reading, unless that is long."""
    is_brief = grid.is_passed or np.ptp(seconds[frames]) <= _PART_SECONDS
    return _plan(frames, grid, seconds, extractors) if is_brief else {}


def _plan(frames: Ints, grid: Grid, seconds: Floats, extractors: Sequence[Extractor]) -> Plan:
    samples = np.intersect1d(frames, grid.survey if grid.is_passed else grid.samples)
    return scanning.scan_plan(frames, grid.scope, seconds) | plan_for(samples, extractors)


def in_transition(scan: Features, frames: Ints, ranker: Ranker) -> Ints:
    """Those of these frames of the scan that are part of a fade or a dissolve. A flat frame is in neither."""
    rows = scan.take(np.isin(scan.frame_index, frames) & ~transitions.is_flat(scan["scan"]["signature"]))
    chances = transitions.transition_chances(ranker.model.heads, rows, ranker.baseline, scan)
    is_faded = ranker.baseline.derive(transitions.scanned_exposure).is_faded(rows["scan"]["signature"])
    return rows.frame_index[(chances > transitions.LIKELY) | is_faded]


def _shots_among(scan: Features, frames: Ints, ranker: Ranker, grid: Grid) -> list[Ints]:
    """With a dissolve's frames left out, the shots on its two sides meet, and are parted only if they differ."""
    mixed = in_transition(scan, np.intersect1d(grid.lattice, frames), ranker)
    scan = scan.take(np.isin(scan.frame_index, frames))
    mixed_seconds = scan.seconds[np.isin(scan.frame_index, mixed)]
    kept = np.flatnonzero(~sampling.is_within(scan.seconds, mixed_seconds, sampling.LATTICE_SECONDS / 2))
    whole = Appearance.of(scan, np.full(len(scan), Flaw.NONE))
    return np.split(scan.frame_index[kept], _starts(whole, kept, scan.seconds[kept]))


def _starts(whole: Appearance, kept: Ints, seconds: Floats) -> list[int]:
    """The places among the `kept` rows at which a shot follows another.

    A dissolve's ends stay in, so a gap is also judged from further out. A cut or a dip to black within it parts even
    two like views.
    """

    def numbers_of(rows: Ints) -> Ints:
        return shot_numbers(Appearance._make(column[rows] for column in whole))

    numbers, by_cuts, levels = numbers_of(kept), shot_numbers(whole), whole.layout.mean(1)
    starts = (1 + np.flatnonzero(np.diff(numbers))).tolist()
    for place in np.flatnonzero(np.diff(kept) > 1).tolist():
        further = seconds[place : place + 2] + np.array([-0.5, 0.5]) * sampling.LATTICE_SECONDS
        sides = kept[places := np.minimum(np.searchsorted(seconds, further), len(kept) - 1)]
        dips = levels[slice(*sides)].min() < _DIPPED_SHARE * levels[sides].min()
        if not np.ptp(numbers[places]) and (dips or np.ptp(by_cuts[sides]) or numbers_of(sides).any()):
            starts.append(place + 1)
    return sorted(starts)
