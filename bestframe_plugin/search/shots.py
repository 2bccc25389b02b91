"""Finding a video's shots in one pass of the decoder."""

import numpy as np

from bestframe_plugin.arrays import Floats, Ints
from bestframe_plugin.features.store import plan_for
from bestframe_plugin.ranking import transitions
from bestframe_plugin.ranking.flaws import is_card
from bestframe_plugin.ranking.shots import Appearance, shot_numbers
from bestframe_plugin.results import Flaw
from bestframe_plugin.search import sampling
from bestframe_plugin.search.scorer import VideoScorer

_DIPPED_SHARE = 0.2  # of the brightness on either side
_CHUNK_FRAMES = 512
_FEWEST_SHOT_FRAMES = 2  # a single frame is a flash


def find_shots(scorer: VideoScorer, frames: Ints) -> list[Ints]:
    """Cuts show in a glimpse of every frame, and dissolves in the statistics of a few frames a second."""
    store, lattice = scorer.store, scorer.grid.lattice
    neighbours = sampling.within(lattice, store.seconds, frames, transitions.MARGIN_SECONDS + 1e-6)
    plan = plan_for(neighbours, ()) | plan_for(np.intersect1d(scorer.grid.survey, frames), scorer.engine.extractors)
    seen = store.glimpses(frames, plan, "Finding shots")
    # With a dissolve's frames left out, the shots on its two sides meet, and are parted only if they differ.
    mixed = in_transition(scorer, np.intersect1d(lattice, frames))
    left_out = sampling.within(frames, store.seconds, mixed, sampling.LATTICE_SECONDS / 2)
    whole = Appearance(seen["frame_index"], np.full(len(seen), Flaw.NONE), seen["palette"], seen["layout"])
    kept = np.flatnonzero(~np.isin(whole.frame_index, left_out))
    shots = np.split(whole.frame_index[kept], _starts(whole, kept, store.seconds[whole.frame_index[kept]]))
    return [shot for shot in shots if len(shot) >= min(_FEWEST_SHOT_FRAMES, len(frames))]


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


def in_transition(scorer: VideoScorer, frames: Ints) -> Ints:
    """Those that are part of a fade or a dissolve, by their statistics alone."""
    store, surveyed, found = scorer.store, scorer.survey(), []
    for chunk in np.array_split(frames, len(frames) // _CHUNK_FRAMES + 1):
        features = store.read(chunk)
        neighbours = store.read(sampling.within(scorer.grid.lattice, store.seconds, chunk, transitions.MARGIN_SECONDS))
        chances = transitions.transition_chances(surveyed.model.heads, features, surveyed.baseline, neighbours)
        is_mixed = transitions.in_transition(chances, features, surveyed.baseline) & ~is_card(features)
        found.append(features.frame_index[is_mixed])
    return np.concatenate(found)
