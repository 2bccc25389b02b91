"""A jointed figure, and where its limbs are at each time.

Its pose is a curve in time for each angle, in degrees. Lengths are in metres, and y points up.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.results import MomentKind

SIDES = {"right": 1, "left": -1}
_ANGLES = ("lean", "twist", *(f"{side} {joint}" for side in SIDES for joint in ("raise", "sweep", "elbow", "hip")))


class Event(NamedTuple):
    kind: MomentKind
    peak: float
    start: float
    end: float


class Limb(NamedTuple):
    first: Floats  # (times, 3)
    last: Floats
    width: float


@dataclass
class Figure:
    times: Floats
    random: np.random.Generator
    curves: dict[str, Floats] = field(init=False)
    events: list[Event] = field(default_factory=list)
    tool_length: float = 0.0  # of a racket, bat or club in the right hand

    def __post_init__(self) -> None:
        self.curves = defaultdict(lambda: np.zeros(len(self.times)))
        restlessness = self.random.uniform(1, 14)
        for name in _ANGLES:
            self.curves[name] += restlessness * wander(self.times, self.random)

    def move(self, times: Sequence[float], poses: dict[str, Sequence[float]], lead: float = 0) -> None:
        """Eases each curve from 0 at the first time, through its values, back to 0 at the last.

        The body moves `lead` seconds before the arms.
        """
        for name, values in poses.items():
            jitter = self.random.normal(0, 0.06 * np.diff(times).min())
            jitter += 0 if name.endswith(("raise", "sweep", "elbow")) else lead
            place = np.interp(self.times + jitter, times, np.arange(len(times)))
            eased = np.floor(place) + (1 - np.cos(np.pi * (place % 1))) / 2
            size = self.random.uniform(0.75, 1.15)
            self.curves[name] += size * np.interp(eased, np.arange(len(times)), [0, *values, 0])

    def limbs(self) -> list[Limb]:
        """With its lower foot on the ground, unless it is in the air."""
        curves = self.curves
        hips = np.zeros((len(self.times), 3))
        neck = 0.52 * _direction(180 - curves["lean"], curves["twist"] / 3)
        found = [Limb(hips, neck, 0.32), Limb(1.25 * neck, 1.35 * neck, 0.2)]
        feet = []
        for side, sign in SIDES.items():
            shoulder = neck + 0.2 * _direction(90 + 0 * self.times, 90 * sign + curves["twist"])
            sweep = sign * curves[f"{side} sweep"] + curves["twist"]
            elbow = shoulder + 0.3 * _direction(curves[f"{side} raise"], sweep)
            forearm = _direction(curves[f"{side} raise"] + curves[f"{side} elbow"], sweep)
            hand = elbow + 0.33 * forearm
            hip = hips + np.array([0, 0, 0.1 * sign])
            straddle = sign * curves["straddle"]
            knee = hip + 0.45 * _direction(curves[f"{side} hip"], straddle)
            feet.append(knee + 0.47 * _direction(curves[f"{side} hip"] - curves[f"{side} knee"], straddle))
            found += [Limb(shoulder, elbow, 0.1), Limb(elbow, hand, 0.08), Limb(hip, knee, 0.17)]
            found.append(Limb(knee, feet[-1], 0.12))
            if sign > 0 and self.tool_length:
                found.append(Limb(hand, hand + self.tool_length * forearm, 0.05))
        standing = -np.minimum(feet[0][:, 1], feet[1][:, 1])
        grounded = curves["flight"] <= 0
        height = np.interp(self.times, self.times[grounded], standing[grounded]) + curves["flight"]
        height += curves["ground"]
        travelled = np.cumsum(curves["speed"]) * (self.times[1] - self.times[0])
        root = np.column_stack([travelled - travelled.mean(), height, 0 * height])
        placed = [
            Limb(root + _flipped(first, curves["flip"]), root + _flipped(last, curves["flip"]), width)
            for first, last, width in found
        ]
        return [*placed, *(self._ball(placed, event) for event in self.events if event.kind in ("strike", "throw"))]

    def _ball(self, limbs: list[Limb], event: Event) -> Limb:
        """It meets the end of the fastest limb at the peak, and flies off. Half are too small to see."""
        now = int(np.searchsorted(self.times, event.peak))
        struck = max(limbs, key=lambda limb: float(np.linalg.norm(limb.last[now] - limb.last[now - 1]))).last
        lags = (self.times - event.peak)[:, None]
        velocity = self.random.normal((12, 3, 0), (5, 3, 4))
        path = struck[now] + np.abs(lags) * velocity * np.where(lags < 0, self.random.choice([0, 0.6]), 1)
        if event.kind == "throw":
            path = np.where(lags < 0, struck, path)
        return Limb(path, path, self.random.choice([0, 0, 0.07, 0.22]))


def wander(times: Floats, random: np.random.Generator, cycles_per_second: float = 0.5) -> Floats:
    """Smooth noise with a spread of about 1."""
    rates = 2 * np.pi * cycles_per_second * random.uniform(0.2, 2, 3)
    return np.asarray(0.8 * np.sin(times[:, None] * rates + random.uniform(0, 7, 3)).sum(1))


def _direction(raised: Floats, swept: Floats) -> Floats:
    """Straight down at 0. `raised` turns it forward and up, in a plane that `swept` turns to the figure's right."""
    raised, swept = np.radians(raised), np.radians(swept)
    return np.column_stack([np.sin(raised) * np.cos(swept), -np.cos(raised), np.sin(raised) * np.sin(swept)])


def _flipped(points: Floats, degrees: Floats) -> Floats:
    turned = (points[:, 0] + 1j * points[:, 1]) * np.exp(1j * np.radians(degrees))
    return np.column_stack([turned.real, turned.imag, points[:, 2]])
