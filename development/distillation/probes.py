"""Small read-outs of DINOv2's patches, which carry the labels of a few pictures over to every frame."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from development.distillation.stacks import DEVICE

_UNITS, _BATCH = 64, 32


class Probe(nn.Module):
    """Patch features to maps of logits."""

    def __init__(self, channels: int, maps: int) -> None:
        super().__init__()
        self.patches = nn.Sequential(nn.Dropout2d(0.3), nn.Conv2d(channels, _UNITS, 1), nn.GELU())
        self.around = nn.Sequential(
            nn.Conv2d(_UNITS + 1, 32, 5, padding=2), nn.GELU(), nn.Conv2d(32, maps, 3, padding=1)
        )

    def forward(self, features: Tensor) -> Tensor:
        line = torch.linspace(-1, 1, features.shape[-1], device=features.device) ** 2
        off_centre = (line + line[:, None]).expand(len(features), 1, -1, -1)
        logits: Tensor = self.around(torch.cat([self.patches(features.float()), off_centre], 1))
        return logits


def fit_probe(features: Tensor, wanted: Tensor, loss: Callable[[Tensor, Tensor], Tensor], steps: int) -> Probe:
    """`loss` takes logits and what is wanted, a row for each picture."""
    probe = Probe(features.shape[1], wanted.shape[1]).to(DEVICE)
    optimiser = torch.optim.AdamW(probe.parameters(), weight_decay=0.3)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=steps)
    for _ in range(steps):
        rows = torch.randint(len(features), (min(_BATCH, len(features)),), device=DEVICE)
        optimiser.zero_grad()
        torch.autograd.backward(loss(probe(features[rows]).flatten(1), wanted[rows].flatten(1)))
        optimiser.step()
        schedule.step()
    return probe.eval().requires_grad_(False)
