"""Filming jointed figures in front of a real picture, with a camera that may shake, pan or follow them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.features.motion import SIDE
from development.moments import actions
from development.moments.figures import Event, Figure, Limb, wander

RATE, FRAMES = 30, 100

_EXPOSURES = 2  # pictures that are mixed into a frame, for motion blur
_SIZES = ((SIDE, 180), (SIDE, 180), (SIDE, 240), (180, SIDE))
_SUBPIXEL_BITS = 3
_SPOTS = 2  # on each limb, so that it has texture to follow
_NOISE_PICTURES = 7
_CUT_SHARE, _ANIMAL_SHARE = 0.12, 0.15
_HEIGHTS = 0.1, 0.6, 1.05  # of a figure, in heights of the picture: the least, the likeliest and the most
_IN_VIEW = 0.25, 0.75  # of the picture, where the hips are at a peak
_FAR_SHARE = 0.2  # of the picture's height, for a metre
_APART_SECONDS = 0.6


class Take(NamedTuple):
    frames: list[Pixels]  # in grey
    events: list[Event]  # in seconds of the clip


def film(backgrounds: Sequence[Pixels], random: np.random.Generator) -> Take:
    """One shot, or now and then two with a cut between them. The backgrounds are grey pictures of any size."""
    size = np.array(_SIZES[random.integers(len(_SIZES))])
    first = _shot(backgrounds, size, random)
    if random.random() > _CUT_SHARE:
        return first
    second, cut = _shot(backgrounds, size, random), int(random.integers(15, FRAMES - 15))
    before = [event for event in first.events if event.peak * RATE < cut - 2]
    after = [event for event in second.events if event.peak * RATE > cut + 2]
    return Take(first.frames[:cut] + second.frames[cut:], before + after)


def _shot(backgrounds: Sequence[Pixels], size: Floats, random: np.random.Generator) -> Take:
    slowness = random.uniform(1.5, 5) if random.random() < 0.2 else random.uniform(0.85, 1.2)
    shutter = np.linspace(0, random.uniform(0, 0.4), _EXPOSURES)
    seconds = (np.arange(FRAMES)[:, None] + shutter).ravel() / RATE / slowness
    times = np.arange(-1.5, seconds[-1] + 1.5, 1 / 120)
    pixels_per_metre = size[1] * np.exp(random.triangular(*np.log(_HEIGHTS))) / 1.8

    main = _main_figure(times, seconds[-1], random)
    limbs = _seen(main, seconds, pixels_per_metre, random)
    hips = limbs[0].first[:, :2]
    camera = _camera(hips, seconds, size, random)
    events = list(main.events)
    for event in events[:1]:
        at_peak = (hips - camera)[np.searchsorted(seconds, event.peak)]
        camera += at_peak - np.clip(at_peak, *np.outer(_IN_VIEW, size))
    is_far = pixels_per_metre < _FAR_SHARE * size[1]
    for _ in range(random.choice(5, p=(0.25, 0.25, 0.2, 0.15, 0.15) if is_far else (0.6, 0.25, 0.1, 0.05, 0))):
        other = _other_figure(times, seconds[-1], events, is_far, random)
        events += other.events
        when = np.searchsorted(seconds, other.events[0].peak if other.events else seconds[-1] / 2)
        place = np.append(camera[when] + size * random.uniform(0.15, 0.85, 2), 1e4)
        seen = _seen(other, seconds, pixels_per_metre * random.uniform(0.6 if other.events else 0.4, 1.1), random)
        place[:2] -= seen[0].first[when, :2]
        limbs += [Limb(first + place, last + place, width) for first, last, width in seen]

    events = [Event(kind, *(slowness * time for time in times)) for kind, *times in events]
    scenery = [backgrounds[number] for number in random.integers(len(backgrounds), size=2)]
    return Take(list(_frames(scenery, limbs, camera, size, random)), events)


def _main_figure(times: Floats, length: float, random: np.random.Generator) -> Figure:
    figure = Figure(times, random)
    action = list(actions.ACTIONS)[random.choice(len(actions.ACTIONS), p=list(actions.ACTIONS.values()))]
    if action is actions.swing and random.random() < 0.7:
        figure.tool_length = random.uniform(0.2, 1)
    peak = length * random.uniform(0.12, 0.88)
    action(figure, peak)
    other_time = peak + random.choice([-1, 1]) * random.uniform(1.4, 2.2)
    if random.random() < 0.5:
        actions.fidget(figure, other_time)
    elif random.random() < 0.3 and 0.1 < other_time < length - 0.1:
        action(figure, other_time)
    if action in (actions.jump, actions.play) and random.random() < _ANIMAL_SHARE:
        actions.on_all_fours(figure)
    return figure


def _other_figure(
    times: Floats, length: float, events: Sequence[Event], is_far: bool, random: np.random.Generator
) -> Figure:
    """In a wide view it may be an opponent, who strikes when no one else does."""
    figure = Figure(times, random)
    when = length * random.uniform(0.1, 0.9)
    is_free = all(abs(event.peak - when) > _APART_SECONDS for event in events)
    if is_far and is_free and random.random() < 0.35:
        figure.tool_length = random.choice([0, random.uniform(0.3, 0.9)])
        actions.swing(figure, when)
    elif is_far and random.random() < 0.4:
        actions.play(figure, when)
    else:
        actions.fidget(figure, when)
    return figure


def _seen(figure: Figure, seconds: Floats, pixels_per_metre: float, random: np.random.Generator) -> list[Limb]:
    """From a random side and a little above: pixels across, down and away, at each of these times."""
    around, _ = cv2.Rodrigues(np.array([0, random.uniform(0, 2 * np.pi), 0]))
    above, _ = cv2.Rodrigues(np.array([random.uniform(-0.4, 0.05), 0, 0]))
    view = pixels_per_metre * np.diag([1, -1, 1]) @ above @ around

    def projected(points: Floats) -> Floats:
        return np.column_stack([np.interp(seconds, figure.times, axis) for axis in view @ points.T])

    girth = pixels_per_metre * random.uniform(0.8, 1.3)
    return [Limb(projected(first), projected(last), width * girth) for first, last, width in figure.limbs() if width]


def _camera(hips: Floats, seconds: Floats, size: Floats, random: np.random.Generator) -> Floats:
    """Where the picture's top left corner is."""
    must_follow = np.ptp(hips, axis=0) > 0.8 * size
    following = np.where(must_follow | (random.random() < 0.25), random.uniform(0.6, 1, 2), 0)
    aim = cv2.GaussianBlur(hips, (1, 0), 1, sigmaY=random.uniform(6, 30))
    aim = hips.mean(0) + following * (aim - hips.mean(0))
    sway, shake = random.choice([0, 0, 3, 12]), random.choice([0, 0, 0.4, 1.5])
    unsteady = [sway * wander(seconds, random, 0.25) + shake * wander(seconds, random, 3) for _ in range(2)]
    return np.asarray(aim + np.column_stack(unsteady) - size * random.uniform(0.38, 0.62, 2))


def _frames(
    scenery: Sequence[Pixels], limbs: Sequence[Limb], camera: Floats, size: Floats, random: np.random.Generator
) -> Iterator[Pixels]:
    """The second picture is the ground in front. It may pass faster than the first, and ripple as grass does."""
    shades = np.clip(random.uniform(30, 225) + random.normal(0, 45, (len(limbs), 1 + _SPOTS)), 0, 255).tolist()
    places = random.random((len(limbs), _SPOTS))
    noise = random.normal(0, random.uniform(0.3, 3), (_NOISE_PICTURES, size[1], size[0])).astype(np.float32)
    zoom = random.uniform(1, 2.5)
    quality = int(random.choice([0, 0, 15, 30, 60]))
    ground_rows = round(size[1] * random.choice([0.02, random.uniform(0.1, 0.35)]))
    far = camera - camera.mean(0)
    ripple = random.choice([0, 0.2, 0.6]) * wander(np.arange(len(camera)) / _EXPOSURES / RATE, random, 2)
    near = far * random.uniform(1, 1.5) + ripple[:, None]
    for frame in range(FRAMES):
        exposures = []
        for moment in range(frame * _EXPOSURES, (frame + 1) * _EXPOSURES):
            behind = _part_of(scenery[0], far[moment], zoom, (size[0], size[1] - ground_rows))
            picture = np.vstack([behind, _part_of(scenery[1], near[moment], zoom, (size[0], ground_rows))])
            for number in np.argsort([-limb.first[moment, 2] for limb in limbs]):
                first, last = (end[moment, :2] - camera[moment] for end in limbs[number][:2])
                _draw_limb(picture, first, last, limbs[number].width, shades[number], places[number])
            exposures.append(picture)
        mixed = np.asarray(cv2.convertScaleAbs(np.mean(exposures, 0, np.float32) + noise[frame % _NOISE_PICTURES]))
        yield _compressed(mixed, quality) if quality else mixed


def _part_of(background: Pixels, corner: Floats, zoom: float, size: tuple[float, float]) -> Pixels:
    shift = np.column_stack([np.eye(2), corner]) * max(background.shape) / SIDE / zoom
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(background, shift, (int(size[0]), int(size[1])), None, flags, cv2.BORDER_REFLECT))


def _compressed(picture: Pixels, quality: int) -> Pixels:
    _, coded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(coded, cv2.IMREAD_GRAYSCALE))


def _draw_limb(picture: Pixels, first: Floats, last: Floats, width: float, shades: list[float], spots: Floats) -> None:
    ends = first + np.append([0, 1], spots)[:, None] * (last - first)
    start, end, *centres = np.rint(ends * (1 << _SUBPIXEL_BITS)).astype(int).tolist()
    cv2.line(picture, start, end, shades[0], max(round(width), 1), cv2.LINE_AA, _SUBPIXEL_BITS)
    radius = round(0.3 * width * (1 << _SUBPIXEL_BITS))
    for centre, shade in zip(centres, shades[1:], strict=True):
        cv2.circle(picture, centre, radius, shade, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)
