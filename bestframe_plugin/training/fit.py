"""Fitting the network's projection and the ranking curves to rated clips."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from bestframe_plugin.results import Array
from bestframe_plugin.scoring import ranker
from bestframe_plugin.scoring.context import Context, embedding_of
from bestframe_plugin.scoring.features import APPEAL, CONTENT, TITLE_LOGIT, Features
from bestframe_plugin.scoring.signals import SIGNALS, Signals, signals_of
from bestframe_plugin.training.footage import Sample

EMBEDDING_SIZE = 64
# Penalties on the squares of the weights. Cross-validated SD hardly moves when they are halved or doubled.
_TITLE_PENALTY = 3e-3
_APPEAL_PENALTY = 15.0
_CURVE_PENALTY = 30.0
_BEND_PENALTY = 100.0
_SPOILED_MARGIN = 0.6  # rating steps by which a spoiled frame should fall below its original
_SPOILED_WEIGHT, _CURVES_ALONE_WEIGHT = 0.5, 0.3  # of one rated frame
_ACCEPTABLE_RATING = 2.0
_DOUBTFUL_TITLE_LOGIT = 3.0
_ORDINARY_GAIN = 3.0  # in sharpness; below it the ratings decide, and they care little for a busier picture
_IS_SHARPNESS = np.isin(SIGNALS, ranker.SHARPNESS_SIGNALS)


@dataclass(frozen=True, slots=True, eq=False)
class Fit:
    """`trunk features @ projection + offset` is the embedding."""

    projection: Array
    offset: Array
    curves: Array

    def embed(self, features: Features) -> Features:
        """A training sample's features as the finished network would give them."""
        if features.embedding is None:
            return features
        return replace(features, embedding=features.embedding[1:] @ self.projection + self.offset)


def fit_ranker(samples: Sequence[Sample], titles: Array) -> Fit:
    """`titles` holds the embeddings of drawn titles, laid out like those of the samples."""
    clips = [np.stack([f.embedding[1:] for f in s.features.values() if f.embedding is not None]) for s in samples]
    centre = np.concatenate(clips).mean(0)
    scale = np.concatenate([clip - clip.mean(0) for clip in clips]).std(0)
    scale += np.median(scale) / 2
    scale *= np.median(
        [np.sqrt((clip / scale).var(0).sum()) for clip in clips]
    )  # a usual clip's variety is then about 1

    projection = np.zeros((len(centre), EMBEDDING_SIZE), np.float32)
    offset = np.zeros(EMBEDDING_SIZE, np.float32)
    scaled = (np.concatenate(clips) - centre) / scale
    components = np.linalg.eigh(scaled.T @ scaled)[1][:, ::-1]
    projection[:, CONTENT] = components[:, : EMBEDDING_SIZE - CONTENT.start] / scale[:, None]
    offset[CONTENT] = -centre @ projection[:, CONTENT]

    projection[:, TITLE_LOGIT], offset[TITLE_LOGIT] = _fit_titles(titles[:, 1:], samples)

    curves, appeal = _fit_ratings(samples, Fit(projection, offset, np.empty(0)), scale)
    projection[:, APPEAL] = appeal.T / scale[:, None]
    return Fit(projection, offset, curves)


def _fit_titles(titles: Array, samples: Sequence[Sample]) -> tuple[Array, float]:
    """Drawn titles against footage. Edited clips hold real titles, so only some of their frames can serve."""
    plain, edited = [], [np.empty((0, titles.shape[1]), np.float32)]
    for sample in samples:
        rows = {number: f.embedding[np.newaxis, 1:] for number, f in sample.features.items() if f.embedding is not None}
        if sample.clip.kind == "edited":
            edited += [row for number, row in rows.items() if sample.clip.ratings.get(number, 0) >= _ACCEPTABLE_RATING]
        else:
            plain += [*list(rows.values())[::3], sample.not_titles[:, 1:]]
    direction, bias = _tell_apart(titles, np.concatenate(plain))
    # Titles were rated poor, so an acceptable frame that is merely like one is a screen, a drawing or an empty sky.
    acceptable = np.concatenate(edited)
    doubtful = acceptable[acceptable @ direction + bias < _DOUBTFUL_TITLE_LOGIT]
    return _tell_apart(titles, np.concatenate([*plain, doubtful]))


def _tell_apart(titles: Array, others: Array) -> tuple[Array, float]:
    """Logistic regression."""
    rows = np.concatenate([titles, others])
    centre, scale = rows.mean(0), rows.std(0) + 1e-3
    inputs, targets = torch.tensor((rows - centre) / scale), (torch.arange(len(rows)) < len(titles)).float()
    weights, bias = torch.zeros(len(centre), requires_grad=True), torch.zeros(1, requires_grad=True)

    def loss() -> Tensor:
        error = torch.nn.functional.binary_cross_entropy_with_logits(inputs @ weights + bias, targets)
        return error + _TITLE_PENALTY * weights.square().sum()

    _minimise(loss, [weights, bias])
    direction = weights.detach().numpy() / scale
    return direction, bias.item() - float(centre @ direction)


def _fit_ratings(samples: Sequence[Sample], partial: Fit, scale: Array) -> tuple[Array, Array]:
    """Ridge regression on ratings centred within each clip, with spoiled frames pushed below their originals."""
    rated_rows, ratings, spoiled_rows, curve_rows = (
        torch.tensor(np.concatenate(part), dtype=torch.float32)
        for part in zip(*(_rows(sample, partial, scale) for sample in samples), strict=True)
    )
    curves = torch.zeros(len(SIGNALS), len(ranker.KNOTS), requires_grad=True)
    appeal = torch.zeros(2, len(scale), requires_grad=True)
    knot_gaps = torch.tensor(np.diff(ranker.KNOTS), dtype=torch.float32)

    def loss() -> Tensor:
        weights = torch.cat([curves.flatten(), appeal.flatten()])
        slopes = curves.diff() / knot_gaps
        total = (
            (rated_rows @ weights - ratings).square().sum() / 2  # each frame is there twice, once mirrored
            + _SPOILED_WEIGHT * (spoiled_rows @ weights + _SPOILED_MARGIN).relu().square().sum()
            + _CURVES_ALONE_WEIGHT * (curve_rows @ curves.flatten() + _SPOILED_MARGIN).relu().square().sum()
            + _APPEAL_PENALTY * appeal.square().sum()
            + _CURVE_PENALTY * slopes.square().sum()
            + _BEND_PENALTY * slopes.diff().square().sum()
            + curves.square().sum()
        )
        return total / len(samples)

    _minimise(loss, [curves, appeal])
    return curves.detach().numpy(), appeal.detach().numpy()


def _rows(sample: Sample, partial: Fit, scale: Array) -> tuple[Array, Array, Array, Array]:
    """One clip's centred inputs and ratings, then each spoiled frame's inputs less its original's, twice.

    The second time they hold the curves' inputs alone. The curves must see a fault without the network's help,
    or a pick could never say that it is sharp.
    """
    context = Context([(sample.seconds[number], partial.embed(sample.features[number])) for number in sample.survey])

    def signals(number: int, features: Features) -> Signals:
        return signals_of(sample.seconds[number], partial.embed(features), context)

    def row(number: int, features: Features, embedding: Array) -> Array:
        basis = ranker.curve_basis(signals(number, features))
        return np.append(basis, np.outer(ranker.appeal_weights(context), embedding[1:] / scale))

    numbers = [number for number in sample.clip.ratings if number in sample.mirrored]
    plain = {number: row(number, sample.features[number], embedding_of(sample.features[number])) for number in numbers}
    mirrored = [row(number, sample.features[number], sample.mirrored[number]) for number in numbers]
    rated = np.concatenate([rows - rows.mean(0) for rows in (np.array(list(plain.values())), np.array(mirrored))])
    ratings = np.array([sample.clip.ratings[number] for number in numbers])
    spoiled, by_curves = [], []
    for number, worse in sample.spoiled:
        if worse.embedding is not None:
            spoiled.append(row(number, worse, worse.embedding) - plain[number])
            # Also as in a clip where the spoiled look is the usual one, and the original stands out above it.
            gain = signals(number, sample.features[number]).values - signals(number, worse).values
            ordinary = np.minimum(gain, _ORDINARY_GAIN)
            below, above = (ranker.curve_basis(Signals(values, _IS_SHARPNESS, 0)) for values in (ordinary, gain))
            by_curves += [spoiled[-1][: below.size], (below - above).ravel()]
    return rated, np.tile(ratings - ratings.mean(), 2), np.array(spoiled), np.array(by_curves)


def _minimise(loss: Callable[[], Tensor], parameters: list[Tensor]) -> None:
    optimiser = torch.optim.LBFGS(parameters, max_iter=300, history_size=30, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        value = loss()
        torch.autograd.backward(value)
        return value

    optimiser.step(step)  # type: ignore[no-untyped-call]
