"""Adjusting scores toward what a text describes.

SigLIP 2 is too slow for every frame. It sees a set of unlike frames, and each other frame takes the match of those
that it most resembles, so that among frames that match, the model still decides.
"""

import hashlib
from typing import NamedTuple

import numpy as np

from bestframe_plugin.arrays import NO_FRAMES, Floats, Ints
from bestframe_plugin.features import description
from bestframe_plugin.features.plans import plan_for
from bestframe_plugin.features.siglip import MEANING_SIZE, describe_text
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.ranking.comparison import Comparison
from bestframe_plugin.ranking.flaws import is_card, own_flaws
from bestframe_plugin.ranking.rank import Adjustment
from bestframe_plugin.search.engine import Engine
from bestframe_plugin.search.sampling import Grid, spread

_FEWEST_UNLIKE, _MOST_UNLIKE, _SECONDS_PER_UNLIKE = 12, 64, 4
_CLOSER_FRAMES = 8  # more, that resemble the best matches
_MOST_KEYFRAMES = 600
_REACH = 0.5  # between embeddings, whose spread within a usual shot is 1
# In cosines. A picture of the thing named has about 0.1 and an unrelated one about 0.
_AS_GOOD, _ONE_STEP_WORSE, _FAR_WORSE, _NO_MATCH = 0.008, 0.012, 0.035, 0.04


class Query(NamedTuple):
    adjustments: tuple[Adjustment, ...] = ()
    frames: Ints = NO_FRAMES  # good matches, which the search should not miss


def prepare_query(store: FeatureStore, engine: Engine, grid: Grid, title_level: float) -> Query:
    if not engine.query:
        return Query()
    samples = np.union1d(grid.survey, spread(np.intersect1d(store.video.keyframes, grid.scope), _MOST_KEYFRAMES))
    store.prefetch(plan_for(samples, engine.extractors), "Surveying")
    found = store.read(samples, engine.extractors)
    flaws = own_flaws(found, title_level)
    found = found.take((flaws == flaws.min(initial=255)) & ~is_card(found))
    if not len(found):
        return Query()
    contents, text = found["readouts"]["content"], _text_embedding(store, engine, engine.query)

    def matches(rows: list[int]) -> Floats:
        numbers = found.frame_index[rows]
        store.prefetch(plan_for(numbers, [engine.available.description]), description.STAGE)
        meanings = store.read(np.sort(numbers), [engine.available.description])["description"]["vector"][
            :, :MEANING_SIZE
        ]
        return np.asarray(meanings @ text / np.linalg.norm(meanings, axis=1))[np.argsort(np.argsort(numbers))]

    rows = _most_unlike(contents, int(min(_FEWEST_UNLIKE + store.seconds[-1] / _SECONDS_PER_UNLIKE, _MOST_UNLIKE)))
    guessed = _blend(contents, contents[rows], matches(rows))
    rows += [row for row in np.argsort(-guessed, kind="stable").tolist() if row not in rows][:_CLOSER_FRAMES]
    known = matches(rows)
    best = float(_blend(contents[rows], contents[rows], known).max())

    def adjust(frames: Comparison) -> Floats:
        match = _blend(frames.features["readouts"]["content"], contents[rows], known)
        is_match = (match >= best - _FAR_WORSE) & (known.max() >= _NO_MATCH)
        return np.where(is_match, -np.maximum(best - match - _AS_GOOD, 0) / _ONE_STEP_WORSE, -np.inf)

    return Query((adjust,), np.sort(found.frame_index[rows][np.argsort(-known)[:_CLOSER_FRAMES]]))


def _text_embedding(store: FeatureStore, engine: Engine, query: str) -> Floats:
    store.on_progress(description.STAGE, 0, 0)
    asked = (engine.available.description.version + query).encode(errors="replace")
    key = f"text {hashlib.sha256(asked).hexdigest()[:16]}"
    data = store.remember(key, lambda: describe_text(query).astype("<f4").tobytes())
    return np.asarray((text := np.frombuffer(data, "<f4")) / np.linalg.norm(text))


def _most_unlike(contents: Floats, count: int) -> list[int]:
    """Each is the farthest from those before it, so that a short shot is not lost among long ones."""
    rows, nearest = [len(contents) // 2], np.full(len(contents), np.inf)
    while len(rows) < count:
        nearest = np.minimum(nearest, np.linalg.norm(contents - contents[rows[-1]], axis=1))
        if nearest.max() < _REACH / 2:
            break
        rows.append(int(nearest.argmax()))
    return rows


def _blend(contents: Floats, anchors: Floats, values: Floats) -> Floats:
    apart = np.square(contents[:, None] - anchors).sum(2)
    weights = np.exp((apart.min(1, keepdims=True) - apart) / (2 * _REACH**2))
    return np.asarray((weights * values).sum(1) / weights.sum(1))
