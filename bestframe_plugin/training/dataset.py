"""Rated clips as a model's extractors see them: the baseline, the rated frames, and a few of those made worse."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.errors import RatingsError
from bestframe_plugin.features.extraction import extract
from bestframe_plugin.features.extractor import Extractor, cache_key
from bestframe_plugin.features.plans import plan_for
from bestframe_plugin.features.scan import SCAN
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.comparison import Comparison
from bestframe_plugin.ranking.flaws import is_card
from bestframe_plugin.ratings import RatedClip
from bestframe_plugin.results import Progress
from bestframe_plugin.search.engine import Engine
from bestframe_plugin.search.scorer import VideoScorer, open_scorer
from bestframe_plugin.search.survey import read_survey
from bestframe_plugin.training import augmentations
from bestframe_plugin.training.work import Arrays, fingerprint, for_each, stored
from bestframe_plugin.video.pictures.photos import Photo
from bestframe_plugin.video.pictures.picture import ANALYSIS_SIDE

MOST_RATED_FRAMES = 2000  # of one video, whose frames are all held at once and paired with each other
_AUGMENTED_FRAMES = 1


@dataclass(frozen=True, slots=True, eq=False)
class TrainingClip:
    """Blank frames and bars are left out, since no head sees them."""

    source: RatedClip
    rated: Comparison
    ratings: Floats
    augmented: Comparison
    originals: Comparison  # a row for each augmented frame, with the same columns

    @property
    def baseline(self) -> Baseline:
        return self.rated.baseline

    @property
    def has_finalist(self) -> bool:
        """Whether that network has seen its rated and augmented frames, as it has in all but close portraits."""
        return self.baseline.references is not None


def load_clips(
    clips: Sequence[RatedClip],
    engine: Engine,
    more: Sequence[Extractor],
    work: Path,
    on_progress: Progress,
    described: bool = False,
) -> list[TrainingClip]:
    """`more` extractors see only the rated and the augmented frames, and SigLIP 2, for `described`, the rated."""
    for clip in clips:
        if len(clip.means) > MOST_RATED_FRAMES:
            raise RatingsError(
                f"{clip.name} has over {MOST_RATED_FRAMES:,} rated frames. Thin them out to train on it."
            )
    learned = tuple(own for own in engine.extractors if own not in (SCAN, engine.available.focus))  # those serve rules
    keys = [cache_key(own) for own in (*learned, engine.available.finalist, *more) if own]
    small = replace(engine, extractors=learned)

    def load(clip: RatedClip) -> TrainingClip:
        def measure() -> Arrays:
            with open_scorer(clip.path, small) as scorer:
                return _measure(clip, scorer, more, np.random.default_rng(int(fingerprint(clip), 16)))

        def describe() -> Arrays:
            with open_scorer(clip.path, small) as scorer:
                return {"description": rated_frames(clip, scorer, [engine.available.description])["description"]}

        arrays = stored(work / "features" / f"{fingerprint(clip, keys)}.npz", measure)
        survey, rated, augmented = (_table(arrays, part) for part in ("survey", "rated", "augmented"))
        baseline = Baseline.of(survey)
        if "finalist" in rated.columns:
            baseline = replace(baseline, references=rated)
        if described and baseline.scene_weight:
            vectors = stored(
                work / "described" / f"{fingerprint(clip, cache_key(engine.available.description))}.npz", describe
            )
            rated = replace(rated, columns={**rated.columns, **vectors})
        rated = rated.take(~is_card(rated) & baseline.has_pictures)
        augmented = augmented.take(~is_card(augmented) & np.isin(augmented.frame_index, rated.frame_index))
        means, originals = clip.means, rated.take(np.searchsorted(rated.frame_index, augmented.frame_index))
        originals = replace(originals, columns={name: originals[name] for name in augmented.columns})
        ratings = np.array([means[number] for number in rated.frame_index.tolist()])
        return TrainingClip(
            clip, Comparison(rated, baseline), ratings, Comparison(augmented, baseline), Comparison(originals, baseline)
        )

    return for_each(clips, load, "Reading clips", on_progress)


def rated_frames(clip: RatedClip, scorer: VideoScorer, extractors: Sequence[Extractor]) -> Features:
    """Raises RatingsError for a frame that the video does not have."""
    clip.check_length(scorer.video.frame_count)
    rated = scorer.store.read(np.array(list(clip.means)), extractors)
    if lost := set(clip.means).difference(rated.frame_index.tolist()):
        raise RatingsError(f"Frame {min(lost)} of {clip.name} is rated but cannot be decoded. Remove its rows.")
    return rated


def _measure(clip: RatedClip, scorer: VideoScorer, more: Sequence[Extractor], random: np.random.Generator) -> Arrays:
    clip.check_length(scorer.video.frame_count)
    store, engine, numbers = scorer.store, scorer.engine, np.array(list(clip.means))
    extractors = [*engine.extractors, *more]
    finalist = [engine.available.finalist] if engine.available.finalist else []
    ahead = [] if scorer.grid.is_short else finalist  # the store keeps only a short clip's squares
    survey = read_survey(store, engine.extractors, scorer.grid, scorer.budget, plan_for(numbers, extractors + ahead))
    baseline = Baseline.of(survey)
    extractors += finalist if baseline.scene_weight else []
    rated = rated_frames(clip, scorer, extractors)
    originals, records = [], []
    for picture in store.video.read(random.permutation(numbers)[:_AUGMENTED_FRAMES].tolist()):
        centres = rated.take(rated.frame_index == picture.frame_index).faces["centre"]
        for worse in augmentations.worse_copies(picture.rgb(ANALYSIS_SIDE), centres[:1], random):
            originals.append(picture.frame_index)
            records.append(extract(Photo(worse), extractors))
    augmented = Features.of(np.array(originals), store.seconds[originals], records, extractors)
    return {
        f"{part}.{name}": column
        for part, table in (("survey", baseline.survey), ("rated", rated), ("augmented", augmented))
        for name, column in {"frame_index": table.frame_index, "seconds": table.seconds, **table.columns}.items()
    }


def _table(arrays: Arrays, part: str) -> Features:
    columns = {name.removeprefix(f"{part}."): column for name, column in arrays.items() if name.startswith(part)}
    return Features(columns.pop("frame_index"), columns.pop("seconds"), columns)
