"""What a drawn figure does, at random: it walks, jumps, strikes, throws, kicks and lifts, with exact peaks."""

from collections.abc import Callable, Sequence

import numpy as np

from bestframe_plugin.arrays import Floats
from development.moments.figures import SIDES, Event, Figure, wander

_GRAVITY = 9.8

Action = Callable[[Figure, float], None]


def travel(figure: Figure, start: float, end: float) -> None:
    """A walk or a run, which is no event."""
    speed = figure.random.choice([1.2, 3.0, 5.5]) * figure.random.uniform(0.7, 1.3)
    effort = np.interp(figure.times, (start - 0.5, start, end, end + 0.6), (0, 1, 1, 0))
    phase = 2 * np.pi * (0.8 + 0.14 * speed) * figure.times
    figure.curves["speed"] += speed * effort
    for side, sign in SIDES.items():
        stride = sign * np.sin(phase) * effort
        figure.curves[f"{side} hip"] += (16 + 5 * speed) * stride
        figure.curves[f"{side} knee"] += (12 + 8 * speed) * (1 + sign * np.cos(phase)) * effort
        figure.curves[f"{side} raise"] -= (12 + 6 * speed) * stride
        figure.curves[f"{side} elbow"] += 15 * speed * effort


def jump(figure: Figure, peak: float) -> None:
    random = figure.random
    half = random.uniform(0.14, 0.5) if random.random() < 0.85 else random.uniform(0.5, 0.8)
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
    poses = {f"{side} {joint}": values for side in SIDES for joint, values in legs.items()}
    if (shape := random.random()) < 0.15:  # a leap or a hurdle, with one leg ahead and one behind
        poses |= {
            "right hip": (40, 50, 90, 30, 40),
            "right knee": (60, 60, 5, 10, 50),
            "left hip": (40, -20, -70, -40, 20),
        }
    elif shape < 0.25:  # a star
        poses |= {f"{side} hip": (50, 0, 55, 10, 45) for side in SIDES} | {"straddle": (0, 90, 90, 90, 0)}
        poses |= {f"{side} sweep": (0, 80, 90, 80, 0) for side in SIDES}
    if approach != "standing" and random.random() < 0.35:  # from a ramp, or onto a slope or a wall
        figure.curves["ground"] += random.normal(0, 0.7) * np.minimum(figure.times - off + crouch, 0).clip(-1)
        figure.curves["ground"] += random.normal(-0.5, 0.8) * np.maximum(figure.times - down, 0).clip(max=1)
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
    poses |= {f"{side} knee": (bend, 1.5 * bend, 10, 10) for side in SIDES}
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
    fast = figure.random.uniform(0.13, 0.4)
    height = figure.random.uniform(80, 165)
    punch: dict[str, Sequence[float]] = {"right raise": (10, 95, 10), "right elbow": (120, 0, 120)}
    punch |= {"twist": (20, -45, 10), "lean": (5, 18, 5)}
    high_kick: dict[str, Sequence[float]] = {
        "right hip": (0, height, 10),
        "right knee": (50, 0, 60),
        "lean": (0, -35, 0),
    }
    times = (peak - fast - 0.4, peak - fast, peak, peak + 1.4 * fast, peak + fast + 0.6)
    figure.move(times, punch if figure.random.random() < 0.5 else high_kick)
    figure.events.append(Event("strike", peak, peak - 2 * fast, peak + 2 * fast))


def lift(figure: Figure, peak: float) -> None:
    """A press, a raise, a curl or a pull-up, which turns at its top."""
    random, slow = figure.random, figure.random.uniform(0.5, 1.2)
    arms: list[dict[str, Sequence[float]]] = [
        {"raise": (40, 170, 40), "elbow": (130, 0, 130), "sweep": (60, 60, 60)},
        {"raise": (5, 100, 5), "sweep": (85, 85, 85)},
        {"elbow": (10, 135, 10)},
        {"raise": (170, 40, 170), "elbow": (5, 135, 5)},
    ]
    style = random.integers(len(arms))
    poses = {f"{side} {joint}": values for side in SIDES for joint, values in arms[style].items()}
    if style == len(arms) - 1:
        poses["ground"] = (0, 0.55, 0)
    figure.move(peak + slow * np.array([-3.0, -1, 0, 1, 3]), poses)
    figure.events.append(Event("extension", peak, peak - slow, peak + slow))


def play(figure: Figure, _: float) -> None:
    """Running about, as a player does between two strokes or a dog on a walk. It is no event."""
    travel(figure, figure.times[0], figure.times[-1])
    figure.curves["speed"] *= np.clip(0.6 + wander(figure.times, figure.random, 0.3), -1, 1)
    figure.curves["lean"] += 10 + 8 * wander(figure.times, figure.random)


def on_all_fours(figure: Figure) -> None:
    """It then passes for an animal."""
    figure.curves["lean"] = 80 + figure.curves["lean"] / 4
    for side in SIDES:
        figure.curves[f"{side} hip"] += 30
        figure.curves[f"{side} knee"] += 70
        figure.curves[f"{side} raise"] /= 2
        figure.curves[f"{side} elbow"] /= -3


def fidget(figure: Figure, middle: float) -> None:
    """A wave, a bow, a squat or a few steps. None is an event."""
    random, slow = figure.random, figure.random.uniform(0.5, 1.2)
    choices: list[dict[str, Sequence[float]]] = [
        {"right raise": (120, 130, 120), "right sweep": (70, 90, 60), "right elbow": (60, 10, 60)},
        {"lean": (40, 80, 50), "right raise": (10, 30, 10)},
        {f"{side} {joint}": (50, 90, 50) for side in SIDES for joint in ("hip", "knee")},
    ]
    if random.random() < 0.5:
        travel(figure, middle - slow, middle + slow)
    else:
        figure.move(middle + slow * np.array([-1.3, -0.4, 0, 0.4, 1.3]), choices[random.integers(len(choices))])


ACTIONS: dict[Action, float] = {jump: 0.27, swing: 0.42, kick: 0.07, thrust: 0.07, lift: 0.04, fidget: 0.05, play: 0.08}
"""With how often each is drawn."""


def _flight(times: Floats, top: float, half_seconds: float) -> Floats:
    return np.asarray(np.maximum(_GRAVITY / 2 * (half_seconds**2 - (times - top) ** 2), 0))
