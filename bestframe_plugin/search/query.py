"""Steering picks toward what a text describes.

SigLIP 2 is too slow for every frame. It sees a set of unlike frames, and each other frame takes the match of those
that it most resembles, so that among frames that match, the usual score still decides.
"""

import hashlib

import numpy as np

from bestframe_plugin.pipeline.analysis import Analysis
from bestframe_plugin.pipeline.large import ask_siglip
from bestframe_plugin.results import Array, Flaw
from bestframe_plugin.scoring.context import embedding_of
from bestframe_plugin.scoring.features import CONTENT
from bestframe_plugin.scoring.scorer import Seen
from bestframe_plugin.scoring.siglip import MEANING_SIZE
from bestframe_plugin.selection import grid

_UNLIKE_FRAMES = (12, 64)  # for a short clip and at most; one more for each four seconds
_CLOSER_FRAMES = 8  # more, that resemble the best matches
_MOST_SCOUTS = 600
_REACH = 0.5  # between embeddings, whose spread within a usual shot is 1
# In cosines. A picture of the thing named has about 0.1 and an unrelated one about 0.
_AS_GOOD, _ONE_STEP_WORSE, _NO_MATCH = 0.008, 0.012, 0.05


def apply_query(analysis: Analysis) -> None:
    """From now on the analysis's scores count the engine's query, if it has one."""
    query = analysis.engine.query
    if not query or analysis.has_query or not analysis.context():
        return
    scouts = np.union1d(
        analysis.survey_grid, grid.spread(np.intersect1d(analysis.video.keyframes, analysis.scope), _MOST_SCOUTS)
    )
    found = {n: f for n, f in analysis.collect(scouts, "Surveying").items() if f.embedding is not None}
    best_flaw = max((features.flaw for features in found.values()), default=Flaw.NONE)
    numbers = np.array([number for number, features in found.items() if features.flaw == best_flaw])
    if not len(numbers):
        return
    contents, text = np.array([embedding_of(found[n])[CONTENT] for n in numbers.tolist()]), _text(analysis, query)

    def matches(rows: list[int]) -> Array:
        meanings = ask_siglip(analysis, set(numbers[rows].tolist()), "meaning", lambda seen: seen[:, :MEANING_SIZE])
        return np.array(
            [meanings[n] @ text / np.linalg.norm(meanings[n]) if n in meanings else 0 for n in numbers[rows].tolist()]
        )

    rows = _most_unlike(contents, int(min(_UNLIKE_FRAMES[0] + analysis.seconds[-1] / 4, _UNLIKE_FRAMES[1])))
    guessed = _blend(contents, contents[rows], matches(rows))
    rows += [row for row in np.argsort(-guessed, kind="stable").tolist() if row not in rows][:_CLOSER_FRAMES]
    known = matches(rows)
    best = float(_blend(contents[rows], contents[rows], known).max())

    def steer(seen: Seen) -> float:
        [match] = _blend(embedding_of(seen.features)[np.newaxis, CONTENT], contents[rows], known)
        return -max(best - float(match) - _AS_GOOD, 0) / _ONE_STEP_WORSE

    warning = "Nothing in the video looks much like the query." if known.max() < _NO_MATCH else None
    analysis.set_query(steer, numbers[rows][np.argsort(-known)[:_CLOSER_FRAMES]], warning)


def _text(analysis: Analysis, query: str) -> Array:
    cache, kind = analysis.source.cache, f"text {hashlib.sha256(query.encode(errors='replace')).hexdigest()[:16]}"
    if not (known := cache.extras(kind, [0])):
        analysis.on_progress("Loading SigLIP 2 (1.4 GB to fetch, once)", 0, 0)
        cache.put_extras(kind, known := {0: analysis.engine.siglip().describe_text(query)})
    return np.asarray(known[0] / np.linalg.norm(known[0]))


def _most_unlike(contents: Array, count: int) -> list[int]:
    """Each is the farthest from those before it, so that a short shot is not lost among long ones."""
    rows, nearest = [len(contents) // 2], np.full(len(contents), np.inf)
    while len(rows) < count:
        nearest = np.minimum(nearest, np.linalg.norm(contents - contents[rows[-1]], axis=1))
        if nearest.max() < _REACH / 2:
            break
        rows.append(int(nearest.argmax()))
    return rows


def _blend(contents: Array, anchors: Array, values: Array) -> Array:
    apart = np.square(contents[:, None] - anchors).sum(2)
    weights = np.exp((apart.min(1, keepdims=True) - apart) / (2 * _REACH**2))
    return np.asarray(weights @ values / weights.sum(1))
