"""Finding a video's shots, and the frames worth trying in each, in one pass of the decoder."""

import numpy as np

from bestframe_plugin.arrays import Floats, Ints
from bestframe_plugin.features.store import plan_for
from bestframe_plugin.ranking import transitions
from bestframe_plugin.ranking.flaws import is_card
from bestframe_plugin.ranking.shots import Appearance, shot_numbers
from bestframe_plugin.results import Flaw
from bestframe_plugin.search import sampling
from bestframe_plugin.search.scorer import VideoScorer

_SAMPLE_SECONDS = 1.0
_SEARCHED_SECONDS = 15.0  # from this length, searching a shot adds little to the cost of decoding it
_CANDIDATES, _SECOND_TRIES = 2, 3
_DIPPED_SHARE = 0.2  # of the brightness on either side
_CHUNK_FRAMES = 512
_FEWEST_SHOT_FRAMES = 2  # a single frame is a flash


def find_shots(scorer: VideoScorer, frames: Ints) -> list[Ints]:
    """Cuts show in a glimpse of every frame, and dissolves in the statistics of a few frames a second."""
    store, lattice = scorer.store, scorer.grid.lattice
    neighbours = sampling.within(lattice, store.seconds, frames, transitions.MARGIN_SECONDS + 1e-6)
    plan = plan_for(neighbours, ()) | plan_for(_samples(scorer, frames), scorer.engine.extractors)
    seen = store.glimpses(frames, plan, "Finding shots")
    # With a dissolve's frames left out, the shots on its two sides meet, and are parted only if they differ.
    mixed = _in_transition(scorer, np.intersect1d(lattice, frames))
    left_out = sampling.within(frames, store.seconds, mixed, sampling.LATTICE_SECONDS / 2)
    whole = Appearance(seen["frame_index"], np.full(len(seen), Flaw.NONE), seen["palette"], seen["layout"])
    kept = np.flatnonzero(~np.isin(whole.frame_index, left_out))
    shots = np.split(whole.frame_index[kept], _starts(whole, kept, store.seconds[whole.frame_index[kept]]))
    return [shot for shot in shots if len(shot) >= min(_FEWEST_SHOT_FRAMES, len(frames))]


def candidates_in(scorer: VideoScorer, frames: Ints, shots: list[Ints]) -> list[Ints]:
    """The best of the frames that `find_shots` measured in each shot, or the whole shot where it is to be searched.

    A shot in which none was good gets a few more first.
    """
    engine, seconds = scorer.engine, scorer.store.seconds
    if engine.mode == "candid" or engine.query or engine.model.kind == "large":
        return shots
    brief = {number: shot for number, shot in enumerate(shots) if np.ptp(seconds[shot]) < _SEARCHED_SECONDS}
    best = _best_among(scorer, _samples(scorer, frames), brief)
    if lacking := {number: shot for number, shot in brief.items() if number not in best}:
        more = np.concatenate([sampling.spread(shot, _SECOND_TRIES) for shot in lacking.values()])
        best |= _best_among(scorer, more, lacking)
    return [best.get(number, shot) for number, shot in enumerate(shots)]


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


def _best_among(scorer: VideoScorer, frames: Ints, shots: dict[int, Ints]) -> dict[int, Ints]:
    """For those of the shots in which any of the frames is good."""
    scored = scorer.score(frames, "Scoring", quick=True)
    is_good = (scored.flaw == Flaw.NONE) & ~scored.blink
    good, scores, best = scored.frame_index[is_good], scored.score[is_good], {}
    for number, shot in shots.items():
        if len(rows := np.flatnonzero(np.isin(good, shot))):
            best[number] = np.sort(good[rows[np.argsort(-scores[rows], kind="stable")[:_CANDIDATES]]])
    return best


def _samples(scorer: VideoScorer, frames: Ints) -> Ints:
    """The survey's, which are measured anyway, and one of the lattice for each second that has none of those."""
    survey, lattice = (np.intersect1d(some, frames) for some in (scorer.grid.survey, scorer.grid.lattice))
    both = np.concatenate([survey, lattice])
    first = np.unique(scorer.store.seconds[both] // _SAMPLE_SECONDS, return_index=True)[1]
    return np.union1d(survey, both[first])


def _in_transition(scorer: VideoScorer, frames: Ints) -> Ints:
    store, surveyed, found = scorer.store, scorer.survey(), []
    for chunk in np.array_split(frames, len(frames) // _CHUNK_FRAMES + 1):
        features = store.read(chunk)
        neighbours = store.read(sampling.within(scorer.grid.lattice, store.seconds, chunk, transitions.MARGIN_SECONDS))
        chances = transitions.transition_chances(surveyed.model.heads, features, surveyed.baseline, neighbours)
        is_mixed = transitions.in_transition(chances, features, surveyed.baseline) & ~is_card(features)
        found.append(features.frame_index[is_mixed])
    return np.concatenate(found)
