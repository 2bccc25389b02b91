"""Scoring photos of one moment against each other."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.features import description
from bestframe_plugin.features.extraction import extract
from bestframe_plugin.features.extractor import Record
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.rank import rank
from bestframe_plugin.results import BurstScores, PhotoScore, Progress
from bestframe_plugin.search.engine import Engine
from bestframe_plugin.search.sampling import spread
from bestframe_plugin.video.pictures.photos import read_photo

_BASELINE_PHOTOS = 240  # as many as a long video's survey has frames


def score_photos(paths: Sequence[Path], engine: Engine, on_progress: Progress) -> BurstScores:
    records, results = dict[Path, Record](), dict[Path, PhotoScore]()
    for done, path in enumerate(paths, 1):
        try:
            records[path] = extract(read_photo(path), engine.extractors)
        except DecodeError as error:
            results[path] = PhotoScore(path, None, error=str(error))
        on_progress("Scoring", done, len(paths))
    if records:
        results |= _ranked(dict(sorted(records.items(), key=lambda item: item[1]["statistics"])), engine, on_progress)
    name = engine.model.without("candid").name
    return BurstScores(name, tuple(results[path] for path in paths), engine.warnings)


def _ranked(records: dict[Path, Record], engine: Engine, on_progress: Progress) -> dict[Path, PhotoScore]:
    """`records` are in an order of their own, so that the order in which they were given makes no difference."""
    model, rows, times = engine.model.without("candid"), np.arange(len(records)), np.zeros(len(records))
    features = Features.of(rows, times, list(records.values()), engine.extractors)
    baseline = Baseline.of(features.take(spread(rows, _BASELINE_PHOTOS)))
    if slow := engine.slow_extractors(baseline):
        for done, (path, record) in enumerate(records.items()):
            on_progress(description.STAGE if model.kind == "large" else "Ranking", done, len(records))
            record |= extract(read_photo(path), slow)
        features = Features.of(rows, times, list(records.values()), [*engine.extractors, *slow])
        baseline = replace(baseline, references=features)
    else:
        model = model.quick
    scores = rank(model, baseline, features, engine.adjustments).banded()
    return {path: PhotoScore(path, float(scores.score[row]), scores.reasons[row]) for row, path in enumerate(records)}
