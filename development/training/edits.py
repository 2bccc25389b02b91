"""Training the transition network on fades, dissolves and cuts made from the footage."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.random import Generator

from bestframe_plugin.arrays import Floats, Mask, Pixels
from bestframe_plugin.features.statistics import SIGNATURE_SOURCE_SIZE, signature
from bestframe_plugin.ranking import transitions
from bestframe_plugin.search import sampling
from bestframe_plugin.video.pictures.picture import shrink
from development.training import title_pictures

REEL_STEP_SECONDS = sampling.LATTICE_SECONDS / 2
_FRAMES_PER_EDIT = 24
# The weaker picture's share of a frame. Between these, a frame is neither surely clean nor surely mixed.
_CLEAN_SHARE, _MIXED_SHARE = 0.03, 0.15
_EPOCHS, _BATCH = 24, 512


def make_examples(reels: Sequence[Pixels], count: int, random: Generator) -> tuple[Floats, Mask]:
    """Network inputs from `count` random edits, and whether each frame is in a transition."""
    titles = [shrink(title_pictures.title(random), SIGNATURE_SOURCE_SIZE) for _ in range(40)]
    rows, labels = [], []
    for _ in range(count):
        pictures, mixed_share, scorable = _edit(reels, titles, random)
        signatures = np.array([signature(picture) for picture in pictures])
        # Real frames fall anywhere between their neighbours, and the network is told how far away those are.
        seconds = (np.arange(len(pictures)) + random.uniform(-0.45, 0.45, len(pictures))) * REEL_STEP_SECONDS
        lattice = np.arange(random.integers(2), len(pictures), 2)
        survey_step = random.choice([1, 1, 2, 6, 18])  # long videos have few neighbours beyond the margin
        clear = scorable & ((mixed_share <= _CLEAN_SHARE) | (mixed_share >= _MIXED_SHARE))
        for frame in random.permutation(np.flatnonzero(clear))[:_FRAMES_PER_EDIT].tolist():
            near = np.abs(seconds[lattice] - seconds[frame]) <= transitions.MARGIN_SECONDS
            neighbours = lattice[near | (np.arange(len(lattice)) % survey_step == 0)]
            rows.append(
                transitions.describe(seconds[frame], signatures[frame], seconds[neighbours], signatures[neighbours])
            )
            labels.append(mixed_share[frame] >= _MIXED_SHARE)
    return np.array(rows), np.array(labels)


def fit_transitions(rows: Floats, labels: Mask) -> dict[str, Floats]:
    """The weights that `transitions.transition_chance` takes."""
    torch.manual_seed(0)
    centre, spread = rows.mean(0), rows.std(0) + 1e-3
    inputs, targets = torch.tensor((rows - centre) / spread), torch.tensor(labels, dtype=torch.float32)
    first, second, last = torch.nn.Linear(rows.shape[1], 96), torch.nn.Linear(96, 32), torch.nn.Linear(32, 1)
    network = torch.nn.Sequential(first, torch.nn.ReLU(), torch.nn.Dropout(0.15), second, torch.nn.ReLU(), last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    steps = _EPOCHS * len(rows) // _BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps)
    for _ in range(steps):
        batch = torch.randint(len(rows), (_BATCH,))
        optimiser.zero_grad()
        loss = torch.nn.functional.binary_cross_entropy_with_logits(network(inputs[batch])[:, 0], targets[batch])
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()
    weights: dict[str, Floats] = {}
    for name, layer in (("first", first), ("second", second), ("last", last)):
        matrix, bias = layer.weight.detach().numpy().T, layer.bias.detach().numpy()
        if layer is first:
            matrix, bias = matrix / spread[:, None], bias - (centre / spread) @ matrix
        weights |= {f"transition.{name}": np.ascontiguousarray(matrix), f"transition.{name}_bias": bias}
    return weights


def _edit(reels: Sequence[Pixels], titles: Sequence[Pixels], random: Generator) -> tuple[list[Pixels], Floats, Mask]:
    """One long shot, or two or three joined. Returns the frames, their mixed shares, and which show footage."""
    shots = int(random.choice([1, 2, 3], p=(0.3, 0.4, 0.3)))
    holds = random.choice([0, 2, 5, 9, 18, 30, 60] if shots > 1 else [12, 24, 48, 72, 120], shots)
    holds[random.integers(shots)] += 2
    joins = np.where(random.random(shots - 1) < 0.3, 0, np.exp(random.uniform(np.log(2), np.log(60), shots - 1)))
    joins = np.append(joins.astype(int), 0)
    length = int(holds.sum() + joins.sum())
    is_card = random.random(shots) < 0.45
    is_card[random.integers(shots)] = False
    eased, held = random.random(2) < (0.25, 0.08)

    mix, start = np.zeros((length, shots)), 0
    for shot, (hold, join) in enumerate(zip(holds, joins, strict=True)):
        mix[start : start + hold, shot] = 1
        if join:
            ramp = (np.arange(join) + random.random()) / join
            ramp = ramp**2 * (3 - 2 * ramp) if eased else ramp
            ramp = np.full(join, random.uniform(0.3, 0.7)) if held else ramp  # a mix that stands still
            mix[start + hold : start + hold + join, shot : shot + 2] = np.column_stack([1 - ramp, ramp])
        start += hold + join
    sources = [[_card(titles, random)] * length if card else _footage(reels, length, random) for card in is_card]
    pictures: list[Pixels] = []
    for frame, shares in enumerate(mix):
        a, b = np.flatnonzero(shares)[[0, -1]]
        pictures.append(np.asarray(cv2.addWeighted(sources[a][frame], shares[a], sources[b][frame], 1 - shares[a], 0)))
    footage_share = mix[:, ~is_card].max(1)
    return pictures, 1 - footage_share, footage_share > 0.05


def _card(titles: Sequence[Pixels], random: Generator) -> Pixels:
    title = titles[int(random.integers(len(titles)))]
    return (np.zeros_like(title), np.zeros_like(title), np.full_like(title, 255), title)[random.integers(4)]


def _footage(reels: Sequence[Pixels], length: int, random: Generator) -> list[Pixels]:
    """A clip at some speed, played back and forth for as long as is needed, in some light."""
    reel = reels[int(random.integers(len(reels)))]
    steps = (random.integers(2 * len(reel)) + np.arange(length) * random.choice([0, 0.5, 1, 1, 1, 1, 2])).astype(int)
    frames = np.abs((steps + len(reel) - 1) % (2 * len(reel) - 2) - (len(reel) - 1))
    gain = random.choice([1, 1, 1, random.uniform(0.4, 1.2)])
    lift = random.choice([0, 0, 0, 100 * max(1 - gain, 0)])
    return [cv2.convertScaleAbs(reel[frame], alpha=gain, beta=lift) for frame in frames]
