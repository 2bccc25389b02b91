"""Training the ranking network of Ren et al. in the paper's three stages, on the frozen trunk's features."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bestframe_plugin.features.network import FROZEN_SIZE, Ranker
from bestframe_plugin.features.trunk import POOLED_SIZE
from bestframe_plugin.files import write_whole
from bestframe_plugin.results import Progress, no_progress
from bestframe_plugin.training.fusion import within_clip_scale
from bestframe_plugin.training.losses import Loss, Sampling, clip_loss, pairs

STAGES = ("Siamese CNN", "Face Heatmap CNN", "Face Quality CNN")

_EPOCHS = 4  # of each stage
_LEAST_STEPS = 120
_BATCH_CLIPS = 12
_SCORE_RATE, _HIDDEN_RATE = 2e-3, 3e-3
_SCORE_PENALTY = 2.0  # on the last layer's squared weights, against the loss summed over clips
_HIDDEN_DECAY = 0.3
_SCORE_UNITS = {"piecewise": 0.25, "euclidean": 1.0, "softmax": 4.0}  # the size that each loss gives to scores


class Frames(NamedTuple):
    """The ranker's input for some frames."""

    pooled: Tensor
    maps: Tensor  # in half precision
    heatmaps: Tensor
    faces: Tensor

    def at_stage(self, stage: int = len(STAGES) - 1) -> "Frames":
        """With zeros for the branches that this stage does not have yet."""
        return Frames(self.pooled, self.maps.float(), self.heatmaps * (stage >= 1), self.faces * (stage >= 2))


class Example(NamedTuple):
    """One clip's rated frames, as they are and mirrored."""

    views: tuple[Frames, Frames]
    ratings: Tensor


@dataclass(frozen=True, slots=True)
class Recipe:
    loss: Loss = "piecewise"
    sampling: Sampling = "best"
    stages: int = len(STAGES)
    seed: int = 0


def fit_stages(
    examples: Sequence[Example], recipe: Recipe, work: Path, on_progress: Progress = no_progress
) -> list[Ranker]:
    """The network after each stage. Every epoch is saved in `work`, and a run on the same data goes on from there."""
    examples = [example for example in examples if len(set(example.ratings.tolist())) > 1]
    torch.manual_seed(recipe.seed)
    ranker, rankers = _untrained(examples), []
    batches = -(-len(examples) // _BATCH_CLIPS)
    epochs = max(_EPOCHS, -(-_LEAST_STEPS // batches))
    key = _key(examples, recipe)
    for stage in range(recipe.stages):
        hidden = [weights for name, weights in ranker.named_parameters() if not name.startswith("score")]
        optimiser = torch.optim.AdamW(
            [
                {"params": ranker.score.parameters(), "weight_decay": 0},
                {"params": hidden, "weight_decay": _HIDDEN_DECAY},
            ]
        )
        checkpoint, start = work / "checkpoints" / f"{key}-{stage}.pt", 0
        if checkpoint.exists():
            start, weights, state = torch.load(checkpoint, weights_only=True)
            ranker.load_state_dict(weights)
            optimiser.load_state_dict(state)
        for epoch in range(start, epochs):
            random = np.random.default_rng([recipe.seed, stage, epoch])
            for step, batch in enumerate(np.array_split(random.permutation(len(examples)), batches)):
                fading = 1 - (epoch + step / batches) / epochs
                for group, rate in zip(
                    optimiser.param_groups, (_SCORE_RATE * _SCORE_UNITS[recipe.loss], _HIDDEN_RATE), strict=True
                ):
                    group["lr"] = rate * fading
                loss = _batch_loss(ranker, [examples[row] for row in batch], stage, recipe, random)
                optimiser.zero_grad()
                torch.autograd.backward(loss + _SCORE_PENALTY / len(examples) * ranker.score.weight.square().sum())
                optimiser.step()
            buffer = io.BytesIO()
            torch.save((epoch + 1, ranker.state_dict(), optimiser.state_dict()), buffer)
            checkpoint.parent.mkdir(parents=True, exist_ok=True)
            write_whole(checkpoint, buffer.getvalue())
            on_progress(f"Training the {STAGES[stage]}", epoch + 1, epochs)
        rankers.append(Ranker().eval().requires_grad_(False))
        rankers[-1].load_state_dict(ranker.state_dict())
    return rankers


def _batch_loss(
    ranker: Ranker, batch: Sequence[Example], stage: int, recipe: Recipe, random: np.random.Generator
) -> Tensor:
    """The Siamese pathways share their weights, so each frame passes once and serves in all of its pairs."""
    views = [example.views[random.integers(2)] for example in batch]
    frames = Frames(*(torch.cat(part) for part in zip(*views, strict=True))).at_stage(stage)
    scores = ranker(*frames).split([len(example.ratings) for example in batch])
    losses = [
        clip_loss(own, example.ratings, pairs(example.ratings, recipe.sampling), recipe.loss)
        for own, example in zip(scores, batch, strict=True)
    ]
    return torch.stack(losses).mean()


@torch.no_grad()
def _untrained(examples: Sequence[Example]) -> Ranker:
    """With its inputs scaled to this data. The face branches give zeros until their stage feeds them."""
    ranker = Ranker()
    plain = [example.views[0] for example in examples]
    frozen = [ranker.frozen(frames.pooled, frames.maps.float()).numpy() for frames in plain]
    ranker.centre[:] = torch.tensor(np.mean([clip.mean(0) for clip in frozen], 0))
    for part in (slice(POOLED_SIZE), slice(POOLED_SIZE, FROZEN_SIZE)):
        ranker.scale[part] = torch.tensor(within_clip_scale([clip[:, part] for clip in frozen]))
    ranker.map_scale[:, 0, 0] = (
        torch.stack([frames.maps[0] for frames in plain]).float().square().mean((0, 2, 3)).sqrt() + 1e-3
    )
    for silent in ("score.weight", "heatmap.bias", "face.bias"):
        ranker.get_parameter(silent).zero_()
    return ranker


def _key(examples: Sequence[Example], recipe: Recipe) -> str:
    """All that a checkpoint depends on, this code included. How many stages follow does not change the earlier ones."""
    key = hashlib.sha256(repr((recipe.loss, recipe.sampling, recipe.seed)).encode())
    for module in ("siamese.py", "losses.py"):
        key.update(Path(__file__).with_name(module).read_bytes())
    for (frames, _), ratings in examples:
        for part in (frames.pooled, frames.heatmaps, frames.faces, ratings):
            key.update(part.numpy().tobytes())
    return key.hexdigest()[:24]
