"""The peak network: it pools each step's moving points, and then convolves over time."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bestframe_plugin.features.onsets import STEPS_PER_SECOND
from bestframe_plugin.ranking.action_peaks import KINDS

_POINT_INPUTS, _MOMENTS, _STEP_INPUTS, _RULES = 11, 66, 15, 24
_HEADS = 2  # each pools the points that it chooses, such as those of the fastest limb
_DILATIONS = (1, 2, 4, 8, 16, 1)
_USUAL_SPEED = 3  # sizes of the subject a second; far above it, speeds count by their logs
_HEIGHT_SPREADS = ((1, 4), (1, 10), (4, 14))  # in steps: a height under a short filter, less that under a long one
_ONSET_LAGS = (-2, 1, 4)  # in steps
_LOCAL_STEPS = 45  # to each side, for the largest value nearby


class PeakNetwork(nn.Module):
    """Takes a batch of `SubjectMotion`. For each step it gives a peak's logit, its kinds' and its log reach."""

    def __init__(self, width: int = 64, point_width: int = 32, dropout: float = 0.08) -> None:
        super().__init__()
        self.points = nn.Sequential(
            nn.Linear(_POINT_INPUTS, point_width), nn.ReLU(), nn.Linear(point_width, point_width), nn.ReLU()
        )
        self.attention = nn.Linear(point_width, _HEADS)
        self.steps = nn.Sequential(
            nn.Dropout(dropout),
            nn.Linear((1 + _HEADS) * point_width + _MOMENTS + _STEP_INPUTS + _RULES, width),
            *(_Block(width, dilation, dropout) for dilation in _DILATIONS),
        )
        self.outputs = nn.Linear(width + _RULES, 1 + len(KINDS) + 2)
        self.rules = _Rules()
        with torch.no_grad():  # it starts from the rule that a peak is where the subject stands highest
            self.outputs.bias[0] = -3
            self.outputs.weight[:, width:] = 0
            self.outputs.weight[0, [width + 1, width + 4]] = 0.5

    def forward(
        self,
        place: Tensor,
        velocity: Tensor,
        weight: Tensor,
        trust: Tensor,
        speeds: Tensor,
        levels: Tensor,
        onsets: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        shares = (weight / (weight.sum(2, keepdim=True) + 1e-3))[:, :, None]
        rules = self.rules(velocity, shares, levels, onsets)
        own = _compressed(velocity)
        mean = shares @ own
        relative = _compressed(velocity - _USUAL_SPEED * torch.sinh(mean))
        limb_speed = _length(relative)
        motion = torch.cat([own, relative, _compressed(_length(velocity)), limb_speed], 3)
        place = torch.asinh(place)
        points = self.points(torch.cat([place, motion, trust, weight[..., None]], 3))
        chosen = torch.softmax(3 * self.attention(points).transpose(2, 3) + torch.log(shares + 1e-4), 3)
        pooled = torch.cat([3 * shares, chosen], 2) @ points
        ones = torch.ones_like(limb_speed)
        where = torch.cat([ones, place, place * place, place[..., :1] * place[..., 1:]], 3)
        what = torch.cat([ones, motion, own.abs(), limb_speed * limb_speed, trust[..., 1:]], 3)
        moments = (where.transpose(2, 3) * shares) @ what
        inputs = [pooled.flatten(2), moments.flatten(2), _compressed(speeds), levels, mean[:, :, 0], rules]
        found = self.outputs(torch.cat([self.steps(torch.cat(inputs, 2)), rules], 2))
        return found[..., 0], found[..., 1:-2], found[..., -2:]


class Averaged(nn.Module):
    """The mean of some networks, every second one of which sees the motion mirrored."""

    def __init__(self, networks: list[PeakNetwork]) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)

    def forward(
        self,
        place: Tensor,
        velocity: Tensor,
        weight: Tensor,
        trust: Tensor,
        speeds: Tensor,
        levels: Tensor,
        onsets: Tensor,
    ) -> tuple[Tensor, ...]:
        found = []
        for number, network in enumerate(self.networks):
            sign = (-1.0) ** number
            across, all_across = torch.tensor([sign, 1]), torch.tensor([sign, 1, sign, 1, 1])
            found.append(network(place * across, velocity * across, weight, trust, speeds * all_across, levels, onsets))
        return tuple(torch.stack(part).mean(0) for part in zip(*found, strict=True))


class _Block(nn.Module):
    """A dilated convolution. As a linear layer on shifted copies, it trains faster on a CPU."""

    def __init__(self, width: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.norm, self.dilation = nn.LayerNorm(width), dilation
        self.layers = nn.Sequential(
            nn.Linear(3 * width, width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, width)
        )

    def forward(self, steps: Tensor) -> Tensor:
        padded = functional.pad(self.norm(steps), (0, 0, self.dilation, self.dilation))
        shifted = [padded[:, start : start + steps.shape[1]] for start in range(0, 3 * self.dilation, self.dilation)]
        return torch.add(steps, self.layers(torch.cat(shifted, 2)))


class _Rules(nn.Module):
    """What needs no training: how high the subject stands, and how far its effort and the sound stand out."""

    height_filters: Tensor
    effort_filters: Tensor
    onset_filters: Tensor

    def __init__(self) -> None:
        super().__init__()
        differences = torch.stack([_gaussian(long, 30) - _gaussian(short, 30) for short, long in _HEIGHT_SPREADS])
        self.register_buffer("height_filters", differences.flip(1).cumsum(1).flip(1) / STEPS_PER_SECOND)
        self.register_buffer("effort_filters", torch.stack([_gaussian(1, 15), _gaussian(6, 15)]))
        self.register_buffer("onset_filters", 3 * torch.stack([_gaussian(1.2, 10).roll(lag) for lag in _ONSET_LAGS]))

    def forward(self, velocity: Tensor, shares: Tensor, levels: Tensor, onsets: Tensor) -> Tensor:
        size, moving = torch.exp(levels[..., 2:3] - 2.5), torch.exp(2 * levels[..., :1] - 3)
        mean = shares @ velocity
        height = _filtered(mean[:, :, 0, 1:] * size, self.height_filters)
        limbs = _length(velocity - mean)
        whole, relative, squared = ((shares @ own)[:, :, 0] for own in (_length(velocity), limbs, limbs * limbs))
        efforts = torch.cat([10 * size * whole, 10 * size * relative, squared.sqrt(), 10 * moving], 2)
        filtered = _filtered(efforts, self.effort_filters)
        now, around = filtered[..., 0::2], filtered[..., 1::2]
        heard = _filtered(onsets, self.onset_filters)
        rules = [
            torch.asinh(4 * height / size),
            2 * height / (_largest_nearby(height.abs()) + 0.002),
            2 * torch.log((now + 0.1) / (around + 0.1)),
            2 * now / (_largest_nearby(now) + 0.1) - 1,
            2 * around / (_largest_nearby(around) + 0.1) - 1,
            torch.asinh(2 * heard),
            2 * heard / (_largest_nearby(heard) + 0.3),
        ]
        return torch.cat(rules, 2)


def _compressed(speeds: Tensor) -> Tensor:
    return torch.asinh(speeds / _USUAL_SPEED)


def _length(vectors: Tensor) -> Tensor:
    return (vectors[..., :1].square() + vectors[..., 1:].square()).sqrt()


def _gaussian(spread: float, reach: int) -> Tensor:
    return torch.softmax(-0.5 * (torch.arange(-reach, reach + 1) / spread) ** 2, 0)


def _filtered(columns: Tensor, filters: Tensor) -> Tensor:
    """(batch, steps, columns x filters)."""
    count, reach = columns.shape[2], filters.shape[1] // 2
    padded = functional.pad(columns.transpose(1, 2), (reach, reach), "replicate")
    return functional.conv1d(padded, filters.repeat(count, 1)[:, None], groups=count).transpose(1, 2)


def _largest_nearby(columns: Tensor) -> Tensor:
    largest: Tensor = functional.max_pool1d(columns.transpose(1, 2), 2 * _LOCAL_STEPS + 1, 1, _LOCAL_STEPS)
    return largest.transpose(1, 2)
