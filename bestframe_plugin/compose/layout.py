"""Choosing the part of a frame to show, its place on the canvas, and the places of a title and a logo.

Every arrangement is tried with many views of the frame, and the least costly wins.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.compose.arrangements import WIDE_SHAPE, Arrangement, as_card, with_room, without_title
from bestframe_plugin.compose.contents import Contents
from bestframe_plugin.compose.costs import MOST_ENLARGEMENT, view_costs
from bestframe_plugin.compose.design import Design
from bestframe_plugin.compose.rects import Rect, area, intersection, mapped
from bestframe_plugin.compose.titles import Setting, Title, most_size
from bestframe_plugin.errors import OptionError
from bestframe_plugin.results import Box

_BACKGROUND_COST = 7.0  # for a canvas that is all background
_PADDING_COST = 0.8  # for any background at all, where there is no title
_SLIVER_SHOWN, _SLIVER_COST = 0.86, 8.0  # a thin strip of background looks like a mistake
_NARROW_SHOWN, _NARROW_COST = 0.45, 10.0  # a picture that has less of the canvas is lost beside its title
_EDGE_COSTS = {"none": 0.0, "soft": 0.1, "hard": 0.5, "card": 3.5}
_SIDE_COSTS = {None: 0.0, "left": 0.0, "right": 0.35, "top": 0.3, "bottom": 0.3}
_BAND_COST = 0.5  # on a wide canvas, for a title that is not beside the subject
_STACK_COST = 0.5  # on a tall one, for a title that has a panel to itself
_THIN_FOOT, _FOOT_COST = 0.14, 1.0  # and for a thin strip of that panel under the picture
_SMALL_TITLE_COST = 2.4  # for each factor of e under the largest size
_ZOOMS = (1.0, 1.1, 1.22, 1.36, 1.55, 1.8, 2.1, 2.5, 3.0, 3.6, 4.4)
_MOST_ZOOM_ASIDE = 1.4  # that moves a subject aside for a title
_MOST_ZOOM_FOR_SITE = 1.8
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
    if contents.is_screen and design.is_for_site and design.fit == "auto" and not (title or design.text_room):
        options.append((as_card(canvas, picture), None))
    fixed_costs = [_arrangement_cost(*option, canvas, contents) for option in options]
    best = None
    for place in np.argsort(fixed_costs, stable=True).tolist():
        (arrangement, setting), fixed = options[place], fixed_costs[place]
        if best and fixed >= best.cost:
            break
        views = _views(arrangement, bounds, size, design, positions) if positions else np.array([bounds], float)
        costs = fixed + view_costs(views, arrangement, setting, contents, bounds, size, design)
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
        cost += _PADDING_COST if arrangement.edge == "hard" else 0
        return cost + _BACKGROUND_COST * (1 - shown) + (_SLIVER_COST if is_sliver else 0)
    if canvas >= WIDE_SHAPE and arrangement.side in ("top", "bottom"):
        cost += _BAND_COST
    if canvas < WIDE_SHAPE and arrangement.edge == "hard":
        cost += _STACK_COST
        cost += _FOOT_COST if 0 < 1 - arrangement.slot.bottom < _THIN_FOOT else 0
    if canvas >= WIDE_SHAPE and arrangement.edge == "hard":
        cost += _NARROW_COST * max(_NARROW_SHOWN - shown, 0)
    cost += _SMALL_TITLE_COST * math.log(most_size(canvas) / title.size)
    return cost + _BACKGROUND_COST * (1 - shown) ** 2


def _views(arrangement: Arrangement, bounds: Rect, size: tuple[int, int], design: Design, positions: int) -> Floats:
    """(N, 4): parts of the frame that have the slot's shape."""
    shape = _shape(arrangement.slot, size[0] / size[1])
    widest = min(bounds.width, bounds.height * shape)
    most = min(_most_zoom(arrangement, design), MOST_ENLARGEMENT * widest / (arrangement.slot.width * size[0]))
    views = []
    for zoom in (zoom for zoom in _ZOOMS if zoom <= max(most, 1)):
        width, height = widest / zoom, widest / zoom / shape
        across = _starts(bounds.left, bounds.width - width, positions if zoom > 1 else 3 * positions)
        down = _starts(bounds.top, bounds.height - height, positions // 2 + 1 if zoom > 1 else 3 * positions)
        corners = np.array(list(product(across, down)))
        views.append(np.hstack([corners, corners + np.array([width, height])]))
    return np.vstack(views)


def _most_zoom(arrangement: Arrangement, design: Design) -> float:
    if design.zoom:
        return np.inf
    if design.fit == "pad":
        return 1
    if design.is_for_site:
        return _MOST_ZOOM_FOR_SITE
    return _MOST_ZOOM_ASIDE if arrangement.side else 1


def _starts(first: float, slack: float, count: int) -> list[float]:
    return [first] if slack < 1 else [*np.linspace(first, first + slack, count | 1)]
