"""Training the peak network on short stretches, each slowed, mirrored and turned at random."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.motion import POINTS
from bestframe_plugin.features.onsets import STEPS_PER_SECOND
from bestframe_plugin.ranking.action_peaks import KINDS
from bestframe_plugin.ranking.subject_motion import SubjectMotion
from development.moments.examples import Example
from development.moments.network import PeakNetwork

_BATCH, _STEPS, _POINTS = 16, 96, 40
_PEAK_SPREAD = 2.2  # steps
_HOLD = KINDS.index("hold")
_HOLD_TARGET, _MINOR_TARGET = 0.6, 0.4
_SLOWED_SHARE, _DRIFTING_SHARE, _NEAR_PEAK_SHARE = 0.15, 0.3, 0.75
_MUTED_SHARE = 0.15
_LEVEL_NOISE = (0.35, 0.05, 0.3, 0.15, 0.3, 0.3, 0.15, 0)
_RANKING_WEIGHT, _DETAIL_WEIGHT = 0.1, 0.03
_REACH_SECONDS = (0.1, 2.5)
_NO_KIND = -1


def fit_peaks(
    examples: Sequence[Example], weights: Floats, rounds: int, rate: float, seed: int, start: PeakNetwork | None = None
) -> PeakNetwork:
    """`weights` say how often each example is drawn, and `rate` is the highest learning rate."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    network = deepcopy(start).train() if start else PeakNetwork()
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=rounds, pct_start=0.1)
    for drawn in random.choice(len(examples), (rounds, _BATCH), p=weights / weights.sum()):
        batch = zip(*(_stretch(examples[number], random) for number in drawn), strict=True)
        *inputs, target, kind, reach, is_labelled = (torch.from_numpy(np.stack(part)) for part in batch)
        logit, kinds, reaches = network(*inputs)
        loss = _peak_loss(logit, target, is_labelled)
        if (at_peak := kind != _NO_KIND).any():
            loss += _DETAIL_WEIGHT * functional.cross_entropy(kinds[at_peak], kind[at_peak])
            loss += _DETAIL_WEIGHT * functional.l1_loss(reaches[at_peak], reach[at_peak])
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        schedule.step()
    return network.eval()


def _peak_loss(logit: Tensor, target: Tensor, is_labelled: Tensor) -> Tensor:
    """Each step must have the right chance, and a peak must also beat the other steps of its stretch."""
    loss = functional.binary_cross_entropy_with_logits(logit[is_labelled], target[is_labelled])
    sharpened = (target * is_labelled).square()
    has_peak = sharpened.amax(1) > 0.25
    if not has_peak.any():
        return loss
    wanted = functional.normalize(sharpened[has_peak], 1)
    return loss + _RANKING_WEIGHT * functional.cross_entropy((logit - 30 * ~is_labelled)[has_peak], wanted)


def _stretch(example: Example, random: np.random.Generator) -> tuple[NDArray[np.generic], ...]:
    slowness = random.uniform(1.3, 3.5) if random.random() < _SLOWED_SHARE else random.lognormal(0, 0.2)
    middle = float(random.choice(np.flatnonzero(example.is_labelled)))
    if len(example.peaks) and random.random() < _NEAR_PEAK_SHARE:
        middle = random.choice(example.peaks[:, 0]) + random.uniform(-0.4, 0.4) * _STEPS / slowness
    places = middle + (np.arange(_STEPS) - _STEPS / 2) / slowness
    steps = np.rint(places).astype(int)
    is_labelled = np.isin(steps, np.flatnonzero(example.is_labelled))
    return *_varied(example.inputs.take(steps), slowness, random), *_targets(example, places, slowness), is_labelled


def _varied(inputs: SubjectMotion, slowness: float, random: np.random.Generator) -> SubjectMotion:
    points = random.permutation(POINTS)[:_POINTS]
    angle = random.normal(0, 0.1)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    turn *= np.array([random.choice([-1, 1]) * random.lognormal(0, 0.2), 1]) * random.lognormal(0, 0.12)
    gain = random.lognormal(0, 0.2) / slowness
    velocity = gain * inputs.velocity[:, points] @ turn
    speeds = gain * np.hstack([inputs.speeds[:, :2] @ turn, inputs.speeds[:, 2:4] @ turn, inputs.speeds[:, 4:]])
    if random.random() < _DRIFTING_SHARE:
        drift = random.normal(0, (4, 1))
        velocity += drift
        speeds[:, random.choice([0, 2])] += drift[0] * random.choice([-1, 1])
    varied = (
        inputs.place[:, points] @ turn,
        velocity,
        inputs.weight[:, points],
        inputs.trust[:, points] * random.lognormal(0, 0.25),
        speeds,
        inputs.levels + random.normal(0, _LEVEL_NOISE),
        inputs.onsets * random.lognormal(0, 0.25) * (random.random() > _MUTED_SHARE),
    )
    return SubjectMotion(*(part.astype(np.float32) for part in varied))


def _targets(example: Example, places: Floats, slowness: float) -> tuple[NDArray[np.generic], ...]:
    """At each step: the chance of a peak, its kind, and the logs of its reach."""
    target = np.zeros(_STEPS, np.float32)
    kinds = np.full(_STEPS, _NO_KIND)
    reach = np.zeros((_STEPS, 2), np.float32)
    for step, kind, start, end, is_main in example.peaks:
        lags = (places - step) * slowness
        own = np.exp(-0.5 * np.square(lags / _PEAK_SPREAD) / slowness)
        if kind == _HOLD:
            own = _HOLD_TARGET * np.exp(-0.5 * np.square(np.maximum(np.abs(lags - 3) - 5, 0) / 4))
        own *= 1 if is_main else _MINOR_TARGET
        is_nearest = (own > target) & (own > 0.3)
        kinds[is_nearest] = kind
        reach[is_nearest] = np.log(
            np.clip(np.array([step - start, end - step]) * slowness / STEPS_PER_SECOND, *_REACH_SECONDS)
        )
        np.maximum(target, own, out=target, casting="unsafe")
    return target, kinds, reach
