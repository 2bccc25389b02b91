"""Choosing the part of a frame to show, its place on the canvas, and the places of a title and a logo.

Every arrangement is tried with many views of the frame, and the least costly wins. A cost of 1 is a blemish, and
10 spoils the picture.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.compose.arrangements import FULL, WIDE_SHAPE, Arrangement, with_room, without_title
from bestframe_plugin.compose.contents import Contents, Kind
from bestframe_plugin.compose.design import Design
from bestframe_plugin.compose.rects import Rect, area, covered, intersection, mapped
from bestframe_plugin.compose.titles import Setting, Title, most_size
from bestframe_plugin.errors import OptionError
from bestframe_plugin.outputs.presets import Badge
from bestframe_plugin.results import Box

MOST_ENLARGEMENT = 2.0
FADE = 0.16  # of the canvas: how far a soft edge reaches into the picture
# By kind of thing: a face, a head, a figure and text.
_CUT_COSTS = np.array([14.0, 7.0, 7.0, 7.0])
_LEFT_OUT_COSTS = np.array([3.0, 6.0, 7.0, 0.7])
_COVERED_COSTS = np.array([0.0, 14.0, 0.0, 14.0])  # a face is never covered
_LEAST_CUT_WEIGHTS = np.array([0.35, 0.2, 0.05, 0.6])  # even a bystander's face should not be cut in two
_LOST_SUBJECT_COST, _HIDDEN_SUBJECT_COST, _BUSY_COST = 12.0, 14.0, 1.5
_THROUGH_COSTS = (3.0, 25.0, 3.0)  # left, top and right
_STRIP = 0.02  # of the picture, just outside a view
_SCREEN_COST = 30.0  # for cutting or covering a slide
_SCREEN_KEPT = 0.985  # of a slide, whose very edge is blank
_BACKGROUND_COST = 5.0  # for a canvas that is all background
_SLIVER_SHOWN, _SLIVER_COST = 0.86, 8.0  # a thin strip of background looks like a mistake
_EDGE_COSTS = {"none": 0.0, "soft": 0.1, "hard": 0.5, "card": 2.5}
_SIDE_COSTS = {None: 0.0, "left": 0.0, "right": 0.35, "top": 0.3, "bottom": 0.3}
_BAND_COST = 0.5  # on a wide canvas, for a title that is not beside the subject
_STACK_COST = 0.5  # on a tall one, for a title that has a panel to itself
_SMALL_TITLE_COST = 3.0  # for each factor of e under the largest size
_BLUR_COST = 0.9  # for twice MOST_ENLARGEMENT. It grows with the square of the doublings
_OFF_CENTRE_COST, _HEADROOM_COST, _BADGE_COST = 5.0, 1.5, 2.5
_ZOOM_COST, _FAR_COST = 1.0, 3.0
_FILL = 0.72  # of its free space, that a zoomed subject takes
_LOOK_ROOM = 0.1  # of the free space: how far a subject that looks aside is moved the other way
_HEAD_LEVEL = 0.38  # of the free space, from its top
_HEADROOM = 0.04  # of the view's height
_TITLE_GAP = 0.025  # of the canvas, around the title
_ZOOMS = (1.0, 1.1, 1.22, 1.36, 1.55, 1.8, 2.1, 2.5, 3.0, 3.6, 4.4)
_MOST_UNASKED_ZOOM = 1.4  # that moves a subject aside for a title
_POSITIONS, _ROUGH_POSITIONS = 25, 5


@dataclass(frozen=True, slots=True)
class Layout:
    size: tuple[int, int]  # of the canvas, in pixels
    box: Box  # the part of the frame that is shown
    arrangement: Arrangement
    title: Setting | None
    cost: float

    @property
    def slot(self) -> Box:
        """Where the box lies on the canvas."""
        x, y, width, height = self.arrangement.slot.scaled(*self.size).box()
        return Box(min(x, self.size[0] - width), min(y, self.size[1] - height), width, height)

    @property
    def enlargement(self) -> float:
        return self.slot.width / self.box.width

    def resized(self, size: tuple[int, int]) -> "Layout":
        return replace(self, size=size)

    def on_canvas(self, rects: Floats) -> Floats:
        """From the frame's pixels to shares of the canvas, as far as they are shown."""
        return intersection(mapped(rects, Rect.of(self.box), self.arrangement.slot), self.arrangement.slot)


def choose_layout(
    contents: Contents,
    bounds: Rect,
    size: tuple[int, int],
    design: Design,
    title: Title | None,
    is_rough: bool = False,
    is_placed: bool = False,
) -> Layout:
    """Only what lies within `bounds` is shown. A rough choice is quicker, and good enough to compare frames.

    Bounds that a person has placed fill the canvas, unless a title then finds no place. Raises OptionError where it
    finds none at all.
    """
    if is_placed:
        with suppress(OptionError):
            return _least_costly(contents, bounds, size, replace(design, fit="crop"), title, positions=0)
    return _least_costly(contents, bounds, size, design, title, _ROUGH_POSITIONS if is_rough else _POSITIONS)


def _least_costly(
    contents: Contents, bounds: Rect, size: tuple[int, int], design: Design, title: Title | None, positions: int
) -> Layout:
    """With no `positions`, the only view is the bounds."""
    canvas, picture = size[0] / size[1], bounds.width / bounds.height
    options = _options(canvas, picture, design, title)
    fixed_costs = [_arrangement_cost(*option, canvas, contents) for option in options]
    best = None
    for place in np.argsort(fixed_costs, stable=True).tolist():
        (arrangement, setting), fixed = options[place], fixed_costs[place]
        if best and fixed >= best.cost:
            break
        views = _views(arrangement, bounds, size, design, positions) if positions else np.array([bounds], float)
        costs = fixed + _view_costs(views, arrangement, setting, contents, bounds, size, design)
        if np.isfinite(least := float(costs.min())) and (best is None or least < best.cost):
            best = Layout(size, Rect(*views[costs.argmin()]).box(), arrangement, setting if title else None, least)
    if best is None:
        raise OptionError("The title has no place that is clear of faces. Shorten it, or use --fit auto.")
    return best


def _options(
    canvas: float, picture: float, design: Design, title: Title | None
) -> list[tuple[Arrangement, Setting | None]]:
    options: list[tuple[Arrangement, Setting | None]]
    if title:
        options = [*title.settings(canvas, picture)]
    else:
        rooms = with_room(design.text_room, canvas, picture) if design.text_room else without_title(canvas, picture)
        options = [(own, own.room and Setting(0, most_size(canvas), own.room)) for own in rooms]
    if design.fit == "crop":
        return [option for option in options if option[0].edge == "none"]
    if design.fit == "pad":
        return [option for option in options if np.isclose(_shape(option[0].slot, canvas), picture, rtol=0.002)]
    return options


def _shape(slot: Rect, canvas: float) -> float:
    return slot.width / slot.height * canvas


def _arrangement_cost(arrangement: Arrangement, title: Setting | None, canvas: float, contents: Contents) -> float:
    """Background under a title is hardly a loss."""
    shown = float(area(arrangement.slot))
    cost = _EDGE_COSTS[arrangement.edge] + _SIDE_COSTS[arrangement.side]
    if contents.is_screen and arrangement.edge == "card":
        cost = _SIDE_COSTS[arrangement.side] - _EDGE_COSTS["hard"]
    if title is None:
        is_sliver = arrangement.edge == "hard" and shown > _SLIVER_SHOWN and not contents.is_screen
        return cost + _BACKGROUND_COST * (1 - shown) + (_SLIVER_COST if is_sliver else 0)
    if canvas >= WIDE_SHAPE and arrangement.side in ("top", "bottom"):
        cost += _BAND_COST
    if canvas < WIDE_SHAPE and arrangement.edge == "hard":
        cost += _STACK_COST
    cost += _SMALL_TITLE_COST * math.log(most_size(canvas) / title.size)
    return cost + _BACKGROUND_COST * (1 - shown) ** 2


def _views(arrangement: Arrangement, bounds: Rect, size: tuple[int, int], design: Design, positions: int) -> Floats:
    """(N, 4): parts of the frame that have the slot's shape."""
    shape = _shape(arrangement.slot, size[0] / size[1])
    widest = min(bounds.width, bounds.height * shape)
    most = _MOST_UNASKED_ZOOM if arrangement.side and design.fit != "pad" else 1
    most = np.inf if design.zoom else most
    most = min(most, MOST_ENLARGEMENT * widest / (arrangement.slot.width * size[0]))
    views = []
    for zoom in (zoom for zoom in _ZOOMS if zoom <= max(most, 1)):
        width, height = widest / zoom, widest / zoom / shape
        across = _starts(bounds.left, bounds.width - width, positions if zoom > 1 else 3 * positions)
        down = _starts(bounds.top, bounds.height - height, positions // 2 + 1 if zoom > 1 else 3 * positions)
        corners = np.array(list(product(across, down)))
        views.append(np.hstack([corners, corners + np.array([width, height])]))
    return np.vstack(views)


def _starts(first: float, slack: float, count: int) -> list[float]:
    return [first] if slack < 1 else [*np.linspace(first, first + slack, count | 1)]


def _view_costs(
    views: Floats,
    arrangement: Arrangement,
    title: Setting | None,
    contents: Contents,
    bounds: Rect,
    size: tuple[int, int],
    design: Design,
) -> Floats:
    def in_frame(rect: Badge) -> Floats:
        return mapped(intersection(rect, arrangement.slot), arrangement.slot, views)

    things = intersection(contents.things, bounds)
    costs = _loss_costs(views, things, contents, bounds)
    costs += _placement_costs(views, arrangement, title, contents, size[0] / size[1], design.zoom)
    enlargement = arrangement.slot.width * size[0] / (views[:, 2] - views[:, 0])
    costs += _BLUR_COST * np.log2(enlargement / MOST_ENLARGEMENT).clip(0) ** 2
    faces = contents.of_kind(Kind.FACE)
    heads = contents.of_kind(Kind.FACE, Kind.HEAD)
    for badge in design.badges:
        costs += _BADGE_COST * covered(things[heads], in_frame(badge)) @ contents.weights[heads]
    if arrangement.edge == "soft":
        costs += _hiding_costs(in_frame(_faded(arrangement)), things, contents) / 2
    if title and area(intersection(title.rect, arrangement.slot)) > 0:
        under = in_frame(title.rect.grown(_TITLE_GAP))
        costs += _hiding_costs(under, things, contents)
        if design.title:
            costs[covered(things[faces], under).any(1)] = np.inf
    return costs


def _loss_costs(views: Floats, things: Floats, contents: Contents, bounds: Rect) -> Floats:
    """For what a view leaves out, and for what its edges run through."""
    shown = covered(things, views) + (area(things) == 0)
    cut = np.clip(np.minimum(shown, 1 - shown) / 0.06, 0, 1)
    kinds = contents.kinds.astype(int)
    costs = cut @ (_CUT_COSTS[kinds] * np.maximum(contents.weights, _LEAST_CUT_WEIGHTS[kinds]))
    costs += (1 - shown) @ (_LEFT_OUT_COSTS[kinds] * contents.weights)
    costs += _LOST_SUBJECT_COST * (1 - contents.share_in(contents.subject, views))
    costs += _through_costs(views, contents)
    if contents.is_screen:
        costs += _SCREEN_COST * np.clip((_SCREEN_KEPT - area(views) / area(bounds)) / 0.03, 0, 1)
    return np.asarray(costs)


def _through_costs(views: Floats, contents: Contents) -> Floats:
    """For a top or a side that runs through a body. At the top, that may be a head which was not found."""
    costs = np.zeros(len(views))
    for side, cost in enumerate(_THROUGH_COSTS):
        reach = _STRIP * (contents.window.height if side == 1 else contents.window.width)
        outside = views.copy()
        outside[:, (side + 2) % 4] = views[:, side] + (reach if side == 2 else -reach)
        outside[:, [side, (side + 2) % 4]] = outside[:, [(side + 2) % 4, side]]
        costs += cost * contents.share_in(contents.busy, outside) * area(contents.window) / area(outside)
    return costs


def _hiding_costs(rects: Floats, things: Floats, contents: Contents) -> Floats:
    """For drawing over these parts of the frame."""
    kinds = contents.kinds.astype(int)
    weights = _COVERED_COSTS[kinds] * np.maximum(contents.weights, _LEAST_CUT_WEIGHTS[kinds])
    costs = np.clip(covered(things, rects) / 0.15, 0, 1) @ weights
    costs += _HIDDEN_SUBJECT_COST * contents.share_in(contents.subject, rects)
    costs += _BUSY_COST * contents.share_in(contents.busy, rects) * area(contents.window) / np.maximum(area(rects), 1)
    return np.asarray(costs + _SCREEN_COST * contents.is_screen)


def _placement_costs(
    views: Floats, arrangement: Arrangement, title: Setting | None, contents: Contents, canvas: float, zoom: bool
) -> Floats:
    """For a subject that is not well placed in the space that the title leaves, or is small in it."""
    free = _free_space(arrangement, title)
    anchor = mapped(np.tile(contents.anchor, 2), views, arrangement.slot)
    has_face = contents.of_kind(Kind.FACE).any()
    across = (anchor[:, 0] - free.left) / free.width - (0.5 - _LOOK_ROOM * contents.facing)
    down = (anchor[:, 1] - free.top) / free.height - (_HEAD_LEVEL if has_face else 0.5)
    costs = _OFF_CENTRE_COST * (across**2 + 0.6 * down**2)
    if arrangement.side in ("left", "right"):  # one should look towards the title, and not out of the picture
        costs += 0.5 * max(contents.facing * (1 if arrangement.side == "left" else -1), 0)
    heads = contents.of_kind(Kind.HEAD, Kind.FIGURE) & (contents.weights > 0.4)
    if heads.any():
        room = (contents.things[heads, 1].min() - views[:, 1]) / (views[:, 3] - views[:, 1])
        costs += _HEADROOM_COST * np.clip(1 - room / _HEADROOM, 0, 1) * (views[:, 1] > contents.window.top + 1)
    widths = views[:, 2] - views[:, 0]
    if zoom and contents.main and not contents.is_screen:
        main = mapped(contents.main, views, arrangement.slot)
        fill = np.maximum((main[:, 2] - main[:, 0]) / free.width, (main[:, 3] - main[:, 1]) / free.height)
        costs += _FAR_COST * np.log(_FILL / fill).clip(0)
    return np.asarray(costs + _ZOOM_COST * np.log(widths.max() / widths) * (0.3 if zoom and contents.main else 1))


def _free_space(arrangement: Arrangement, title: Setting | None) -> Rect:
    if title is None or arrangement.side is None:
        return arrangement.slot
    left, top, right, bottom = title.rect
    beyond = {
        "left": FULL._replace(left=right),
        "right": FULL._replace(right=left),
        "top": FULL._replace(top=bottom),
        "bottom": FULL._replace(bottom=top),
    }
    return Rect(*intersection(beyond[arrangement.side], arrangement.slot).tolist())


def _faded(arrangement: Arrangement) -> Rect:
    """The part of the slot in which a soft edge hides much."""
    slot, reach = arrangement.slot, 0.6 * FADE
    parts = {
        "left": slot._replace(right=slot.left + reach),
        "right": slot._replace(left=slot.right - reach),
        "top": slot._replace(bottom=slot.top + reach),
        "bottom": slot._replace(top=slot.bottom - reach),
    }
    assert arrangement.side is not None
    return parts[arrangement.side]
