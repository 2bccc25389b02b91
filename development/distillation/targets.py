"""SigLIP 2's description as the students are to give it."""

import torch
from torch import Tensor

from bestframe_plugin.features.scene_network import EMBEDDING_SIZE
from development.distillation.teachers import Describer

_ALTERED_SHARE, _BETWEEN_CLIPS_SHARE = 0.3, 0.1  # of the covariance, beside that of plain frames within a clip
_WHITENING = 0.25  # the power of its variance that a component is divided by; 0.5 would whiten in full


def differences(rows: Tensor) -> Tensor:
    """Within each pair, at the scale of deviations from a clip's mean."""
    return (rows[::2] - rows[1::2]) / 2**0.5


class Targets:
    """Fitted to the descriptions of pairs of plain frames, and of altered ones."""

    def __init__(self, describer: Describer, plain: Tensor, altered: Tensor) -> None:
        self._describer, self.centre, scale = describer, plain.mean(0), differences(plain).std(0)
        parts = (
            (differences(plain), 1),
            (differences(altered), _ALTERED_SHARE),
            (plain - self.centre, _BETWEEN_CLIPS_SHARE),
        )
        covariance = sum(share * (rows / scale).T @ (rows / scale) / len(rows) for rows, share in parts)
        variances, axes = (part[..., -EMBEDDING_SIZE:].flip(-1) for part in torch.linalg.eigh(covariance))
        self.projection = axes / variances.clamp(min=1e-3) ** _WHITENING / scale[:, None]
        self.projection /= ((plain - self.centre) @ self.projection).std()
        concepts = describer.concepts(plain)
        self.concept_centre, self.concept_scale = concepts.mean(0), concepts.std(0)

    def __call__(self, descriptions: Tensor) -> Tensor:
        """The embedding and the concepts in one row."""
        concepts = (self._describer.concepts(descriptions) - self.concept_centre) / self.concept_scale
        return torch.cat([(descriptions - self.centre) @ self.projection, concepts], 1)
