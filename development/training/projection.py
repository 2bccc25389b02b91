"""The network's linear read-outs: the title logit, image quality, and components that tell frames apart."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.scene import CONTENT_SIZE
from bestframe_plugin.training.fusion import within_clip_scale
from development.training.solve import minimise, ridge

_TITLE_PENALTY = 3e-3
_QUALITY_PENALTY = 1000.0
_DOUBTFUL_TITLE_LOGIT = 3.0


def fit_projection(
    clips: Sequence[Floats], title: tuple[Floats, float], quality: tuple[Floats, float]
) -> tuple[Floats, Floats]:
    """`pooled @ projection + offset` is the embedding, but for the ranker's score. `clips` are pooled features."""
    rows, scale = np.concatenate(clips), within_clip_scale(clips)
    centre = rows.mean(0)
    scaled = (rows - centre) / scale
    components = np.linalg.eigh(scaled.T @ scaled)[1][:, ::-1]
    content = components[:, :CONTENT_SIZE] / scale[:, None]
    projection = np.column_stack([title[0], 0 * centre, quality[0], content])
    return projection.astype(np.float32), np.array([title[1], 0, quality[1], *(-centre @ content)], np.float32)


def fit_quality(pooled: Floats, opinions: Floats) -> tuple[Floats, float]:
    centre, scale = pooled.mean(0), pooled.std(0) + 1e-3
    direction = ridge((pooled - centre) / scale, opinions - opinions.mean(), _QUALITY_PENALTY) / scale
    return direction, float(opinions.mean() - centre @ direction)


def fit_titles(titles: Floats, plain: Floats, acceptable: Floats) -> tuple[Floats, float]:
    """Drawn titles against footage. `acceptable` are well-rated frames of edited clips, which may hold real titles."""
    direction, bias = tell_apart(titles, plain)
    # Titles were rated poor, so an acceptable frame that is merely like one is a screen, a drawing or an empty sky.
    doubtful = acceptable[acceptable @ direction + bias < _DOUBTFUL_TITLE_LOGIT]
    return tell_apart(titles, np.concatenate([plain, doubtful]))


def tell_apart(titles: Floats, others: Floats) -> tuple[Floats, float]:
    """Logistic regression."""
    rows = np.concatenate([titles, others])
    centre, scale = rows.mean(0), rows.std(0) + 1e-3
    inputs, targets = torch.tensor((rows - centre) / scale), (torch.arange(len(rows)) < len(titles)).float()
    weights, bias = torch.zeros(len(centre), requires_grad=True), torch.zeros(1, requires_grad=True)

    def loss() -> Tensor:
        error = torch.nn.functional.binary_cross_entropy_with_logits(inputs @ weights + bias, targets)
        return error + _TITLE_PENALTY * weights.square().sum()

    minimise(loss, [weights, bias])
    direction = weights.detach().numpy() / scale
    return direction, bias.item() - float(centre @ direction)
