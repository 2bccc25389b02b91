"""A jointed figure that walks, jumps, strikes, throws and kicks at random, with exact times for its peaks.

Its pose is a curve in time for each angle, in degrees. Lengths are in metres, and y points up.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.results import MomentKind

_GRAVITY = 9.8
_SIDES = {"right": 1, "left": -1}
_ANGLES = ("lean", "twist", *(f"{side} {joint}" for side in _SIDES for joint in ("raise", "sweep", "elbow", "hip")))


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
        for side, sign in _SIDES.items():
            shoulder = neck + 0.2 * _direction(90 + 0 * self.times, 90 * sign + curves["twist"])
            sweep = sign * curves[f"{side} sweep"] + curves["twist"]
            elbow = shoulder + 0.3 * _direction(curves[f"{side} raise"], sweep)
            forearm = _direction(curves[f"{side} raise"] + curves[f"{side} elbow"], sweep)
            hand = elbow + 0.33 * forearm
            hip = hips + np.array([0, 0, 0.1 * sign])
            knee = hip + 0.45 * _direction(curves[f"{side} hip"], 0 * self.times)
            feet.append(knee + 0.47 * _direction(curves[f"{side} hip"] - curves[f"{side} knee"], 0 * self.times))
            found += [Limb(shoulder, elbow, 0.1), Limb(elbow, hand, 0.08), Limb(hip, knee, 0.17)]
            found.append(Limb(knee, feet[-1], 0.12))
            if sign > 0 and self.tool_length:
                found.append(Limb(hand, hand + self.tool_length * forearm, 0.05))
        standing = -np.minimum(feet[0][:, 1], feet[1][:, 1])
        grounded = curves["flight"] <= 0
        height = np.interp(self.times, self.times[grounded], standing[grounded]) + curves["flight"]
        travelled = np.cumsum(curves["speed"]) * (self.times[1] - self.times[0])
        root = np.column_stack([travelled - travelled.mean(), height, 0 * height])
        placed = [
            Limb(root + _flipped(first, curves["flip"]), root + _flipped(last, curves["flip"]), width)
            for first, last, width in found
        ]
        return [*placed, *(self._ball(placed, event) for event in self.events if event.kind != "jump")]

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


def travel(figure: Figure, start: float, end: float) -> None:
    """A walk or a run, which is no event."""
    speed = figure.random.choice([1.2, 3.0, 5.5]) * figure.random.uniform(0.7, 1.3)
    effort = np.interp(figure.times, (start - 0.5, start, end, end + 0.6), (0, 1, 1, 0))
    phase = 2 * np.pi * (0.8 + 0.14 * speed) * figure.times
    figure.curves["speed"] += speed * effort
    for side, sign in _SIDES.items():
        stride = sign * np.sin(phase) * effort
        figure.curves[f"{side} hip"] += (16 + 5 * speed) * stride
        figure.curves[f"{side} knee"] += (12 + 8 * speed) * (1 + sign * np.cos(phase)) * effort
        figure.curves[f"{side} raise"] -= (12 + 6 * speed) * stride
        figure.curves[f"{side} elbow"] += 15 * speed * effort


def jump(figure: Figure, peak: float) -> None:
    random = figure.random
    half = random.uniform(0.17, 0.5)
    crouch = random.uniform(0.25, 0.6)
    off, down = peak - half, peak + half
    tuck, arms = random.choice([0.0, 0.5, 1.2]), random.uniform(20, 170)
    approach = random.choice(["standing", "running", "gliding"], p=(0.4, 0.45, 0.15))
    if approach == "running":
        travel(figure, off - random.uniform(0.3, 2), down + random.uniform(0, 1))
        crouch /= 2
    if approach == "gliding":  # on a board or on wheels
        figure.curves["speed"] += random.uniform(2, 7)
    legs = {"hip": (60, 0, 90 * tuck, 10, 55), "knee": (100, 0, 100 * tuck, 15, 90), "raise": (-40, arms, arms, 30, 20)}
    poses = {f"{side} {joint}": values for side in _SIDES for joint, values in legs.items()}
    times = (off - 2.2 * crouch, off - 0.6 * crouch, off, peak, down, down + 0.6 * crouch, down + 2.2 * crouch)
    figure.move(times, {**poses, "lean": (35, 0, 50 * tuck * random.random(), 5, 30)})
    figure.curves["flight"] += _flight(figure.times, peak, half)
    if half > 0.3 and random.random() < 0.25:
        figure.curves["flip"] += random.choice([-360, 360]) * np.interp(figure.times, (off, down), (0, 1))
    elif random.random() < 0.3:  # it lies flat, as over a wall or a bar
        figure.move((off - 0.1, peak + random.normal(0, 0.06), down + 0.1), {"flip": [random.uniform(-80, 40)]})
    figure.events.append(Event("jump", peak, off - 0.1, down + 0.1))


def swing(figure: Figure, peak: float) -> None:
    """A stroke or a throw: a slow wind-up, and then a fast arc that peaks at its fastest."""
    random = figure.random
    styles: list[dict[str, Sequence[float]]] = [
        {"right raise": (110, 35, 120, 110), "right sweep": (110, 130, -50, -50), "twist": (60, 60, -60, -60)},
        {"right raise": (90, 40, 120, 120), "right sweep": (-70, -70, 90, 90), "twist": (-70, -70, 30, 30)},
        {"right raise": (200, 240, 50, 20), "right elbow": (60, 90, 0, 0), "lean": (-10, -20, 40, 40)},
        {"right raise": (-70, -110, 120, 140), "lean": (25, 30, 15, 5), "right hip": (0, -20, -30, -30)},
        {"right raise": (130, 140, -140, -150), "right sweep": (75, 75, 75, 75), "twist": (50, 60, -70, -80)},
    ]
    poses = styles[random.choice(len(styles), p=(0.27, 0.17, 0.3, 0.12, 0.14))]
    if random.random() < 0.35:
        travel(figure, peak - random.uniform(0.8, 2), peak - random.uniform(0.2, 0.7))
    if "right elbow" in poses and random.random() < 0.4:  # a serve, a spike or a jump shot
        half, top = random.uniform(0.12, 0.35), peak + random.normal(0.03, 0.03)
        figure.curves["flight"] += _flight(figure.times, top, half)
    if random.random() < 0.35:  # with both hands
        poses["left raise"] = poses["right raise"]
        poses["left sweep"] = [-angle for angle in poses.get("right sweep", (0, 0, 0, 0))]
    elif random.random() < 0.5:  # the other arm points ahead, and is then pulled in
        poses |= {"left raise": (random.uniform(70, 170), 80, 30, 20), "left elbow": (10, 20, 90, 80)}
    bend = random.uniform(0, 40)
    if random.random() < 0.3:  # the back leg comes through
        poses |= {"right hip": (0, -10, -60, -20)}
    poses |= {f"{side} knee": (bend, 1.5 * bend, 10, 10) for side in _SIDES}
    poses |= {"left hip": (bend, bend + 15, 25, 20), "speed": (0, random.uniform(0, 2), 0.5, 0)}
    fast, slow, pause = random.uniform(0.12, 0.35), random.uniform(0.4, 1.0), random.uniform(0.1, 0.4)
    start, end = peak - fast - pause - slow, peak + fast + pause
    times = (start, start + slow, peak - fast, peak + fast, end, end + random.uniform(0.6, 1.3))
    figure.move(times, poses, lead=fast * random.uniform(0.1, 0.6))
    contact = peak + fast * random.uniform(-0.1, 0.1)
    figure.events.append(Event("strike" if figure.tool_length else "throw", contact, start + slow, end))


def kick(figure: Figure, peak: float) -> None:
    fast, height = figure.random.uniform(0.1, 0.2), figure.random.uniform(50, 110)
    travel(figure, peak - figure.random.uniform(0.3, 2), peak - 0.3)
    poses: dict[str, Sequence[float]] = {"right hip": (-50, height), "right knee": (100, 0), "left knee": (30, 20)}
    poses |= {"left raise": (90, 50), "left sweep": (90, 0), "lean": (0, -15)}
    figure.move((peak - 3 * fast, peak - fast, peak + fast, peak + 4 * fast), poses)
    figure.events.append(Event("strike", peak, peak - 3 * fast, peak + 3 * fast))


def thrust(figure: Figure, peak: float) -> None:
    """A punch, or a kick in the air. It peaks at full reach."""
    fast = figure.random.uniform(0.13, 0.3)
    punch: dict[str, Sequence[float]] = {"right raise": (10, 95, 10), "right elbow": (120, 0, 120)}
    punch |= {"twist": (20, -45, 10), "lean": (5, 18, 5)}
    high_kick: dict[str, Sequence[float]] = {"right hip": (0, 115, 10), "right knee": (50, 0, 60), "lean": (0, -35, 0)}
    times = (peak - fast - 0.4, peak - fast, peak, peak + 1.4 * fast, peak + fast + 0.6)
    figure.move(times, punch if figure.random.random() < 0.5 else high_kick)
    figure.events.append(Event("strike", peak, peak - 2 * fast, peak + 2 * fast))


def fidget(figure: Figure, middle: float) -> None:
    """A wave, a bow, a squat or a few steps. None is an event."""
    random, slow = figure.random, figure.random.uniform(0.5, 1.2)
    choices: list[dict[str, Sequence[float]]] = [
        {"right raise": (120, 130, 120), "right sweep": (70, 90, 60), "right elbow": (60, 10, 60)},
        {"lean": (40, 80, 50), "right raise": (10, 30, 10)},
        {f"{side} {joint}": (50, 90, 50) for side in _SIDES for joint in ("hip", "knee")},
    ]
    if random.random() < 0.5:
        travel(figure, middle - slow, middle + slow)
    else:
        figure.move(middle + slow * np.array([-1.3, -0.4, 0, 0.4, 1.3]), choices[random.integers(len(choices))])


ACTIONS: dict[Callable[[Figure, float], None], float] = {jump: 0.26, swing: 0.48, kick: 0.09, thrust: 0.07, fidget: 0.1}
"""With how often each is drawn."""


def _flight(times: Floats, top: float, half_seconds: float) -> Floats:
    return np.asarray(np.maximum(_GRAVITY / 2 * (half_seconds**2 - (times - top) ** 2), 0))


def _direction(raised: Floats, swept: Floats) -> Floats:
    """Straight down at 0. `raised` turns it forward and up, in a plane that `swept` turns to the figure's right."""
    raised, swept = np.radians(raised), np.radians(swept)
    return np.column_stack([np.sin(raised) * np.cos(swept), -np.cos(raised), np.sin(raised) * np.sin(swept)])


def _flipped(points: Floats, degrees: Floats) -> Floats:
    turned = (points[:, 0] + 1j * points[:, 1]) * np.exp(1j * np.radians(degrees))
    return np.column_stack([turned.real, turned.imag, points[:, 2]])
