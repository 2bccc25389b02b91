"""What is wrong with each view of a frame in one arrangement. A cost of 1 is a blemish, and 10 spoils the picture."""

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.compose.arrangements import FADE, FULL, Arrangement
from bestframe_plugin.compose.contents import Contents, Kind
from bestframe_plugin.compose.design import Design
from bestframe_plugin.compose.rects import Rect, area, covered, intersection, mapped
from bestframe_plugin.compose.titles import Setting
from bestframe_plugin.outputs.presets import Badge

MOST_ENLARGEMENT = 2.0
# By kind of thing: a face, a head, a figure, its outline, text, a fragment of text, and a sign.
_CUT_COSTS = np.array([14.0, 7.0, 7.0, 2.7, 7.0, 7.0, 0.8])
_LEFT_OUT_COSTS = np.array([3.0, 6.0, 7.0, 2.7, 0.7, 0.0, 0.0])
_SHOWN_COSTS = np.array([0.0, 0.0, 0.0, 0.0, 2.2, 6.0, 0.0])  # in a picture for a site
_COVERED_COSTS = np.array([0.0, 14.0, 7.0, 0.0, 14.0, 14.0, 4.0])  # a face is never covered
_LEAST_WEIGHTS = np.array([0.35, 0.2, 0.15, 0.05, 0.85, 0.6, 0.6])  # even a bystander's face should not be cut in two
_LOST_SUBJECT_COST, _HIDDEN_SUBJECT_COST, _SHADED_SUBJECT_COST = 12.0, 14.0, 5.0
_BUSY_COST, _CLUTTER_COST = 1.5, 4.0
_THROUGH_COSTS = (3.0, 25.0, 3.0)  # left, top and right
_STRIP = 0.02  # of the picture, just outside a view
_SCREEN_COST = 30.0  # for cutting or covering a slide
_SCREEN_KEPT = 0.985  # of a slide, whose very edge is blank
_BLUR_COST = 3.5  # for twice MOST_ENLARGEMENT. It grows with the square of the doublings
_OFF_CENTRE_COST, _HEADROOM_COST, _BADGE_COST = 8.0, 1.5, 2.5
_ZOOM_COST, _FAR_COST = 1.0, 3.0
_FILL, _UNASKED_FILL = 0.72, 0.6  # of the canvas's free space, that a zoomed subject takes
_LOOK_ROOM = 0.1  # of the free space: how far a subject that looks aside is moved the other way
_HEAD_LEVEL = 0.38  # of the free space, from its top
_HEADROOM = 0.04  # of the view's height
_TITLE_GAP, _SHADE_GAP = 0.025, 0.09  # of the canvas: around the title, and as far as its shade is deep


def view_costs(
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
    costs += _placement_costs(views, arrangement, title, contents, size[0] / size[1], design)
    enlargement = arrangement.slot.width * size[0] / (views[:, 2] - views[:, 0])
    costs += _BLUR_COST * np.log2(enlargement / MOST_ENLARGEMENT).clip(0) ** 2
    if design.is_for_site and not contents.is_screen:
        shown = np.clip(covered(things, views) / 0.06, 0, 1)
        costs += shown @ (_SHOWN_COSTS[contents.kinds.astype(int)] * contents.weights)
    faces = contents.of_kind(Kind.FACE)
    heads = contents.of_kind(Kind.FACE, Kind.HEAD)
    for badge in design.badges:
        costs += _BADGE_COST * covered(things[heads], in_frame(badge)) @ contents.weights[heads]
    if arrangement.edge == "soft":
        costs += _hiding_costs(in_frame(_faded(arrangement)), things, contents) / 2
    if title and area(intersection(title.rect, arrangement.slot)) > 0:
        under = in_frame(title.rect.grown(_TITLE_GAP))
        costs += _hiding_costs(under, things, contents)
        costs += _CLUTTER_COST * contents.mean_in(contents.clutter, under) * _share_on_picture(title, arrangement)
        if design.title and arrangement.edge in ("none", "soft"):
            shaded = in_frame(_parted(title.rect.grown(_SHADE_GAP), arrangement)[0])
            costs += _SHADED_SUBJECT_COST * contents.share_in(contents.subject, shaded)
        if design.title:
            costs[covered(things[faces], under).any(1)] = np.inf
    return costs


def _loss_costs(views: Floats, things: Floats, contents: Contents, bounds: Rect) -> Floats:
    """For what a view leaves out, and for what its edges run through."""
    shown = covered(things, views) + (area(things) == 0)
    cut = np.clip(np.minimum(shown, 1 - shown) / 0.06, 0, 1)
    kinds = contents.kinds.astype(int)
    costs = cut @ (_CUT_COSTS[kinds] * np.maximum(contents.weights, _LEAST_WEIGHTS[kinds]))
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
        costs += cost * contents.mean_in(contents.busy, outside)
    return costs


def _hiding_costs(rects: Floats, things: Floats, contents: Contents) -> Floats:
    """For drawing over these parts of the frame."""
    kinds = contents.kinds.astype(int)
    weights = _COVERED_COSTS[kinds] * np.maximum(contents.weights, _LEAST_WEIGHTS[kinds])
    costs = np.clip(covered(things, rects) / 0.15, 0, 1) @ weights
    costs += _HIDDEN_SUBJECT_COST * contents.share_in(contents.subject, rects)
    costs += _BUSY_COST * contents.mean_in(contents.busy, rects)
    return np.asarray(costs + _SCREEN_COST * contents.is_screen)


def _placement_costs(
    views: Floats, arrangement: Arrangement, title: Setting | None, contents: Contents, canvas: float, design: Design
) -> Floats:
    """For a subject that is not well placed in the space that the title leaves, or is small in it."""
    room = _parted(title.rect, arrangement)[1] if title else FULL
    free = Rect(*intersection(room, arrangement.slot).tolist())
    anchor = mapped(np.tile(contents.anchor, 2), views, arrangement.slot)
    has_face = contents.of_kind(Kind.FACE).any()
    across = (anchor[:, 0] - free.left) / free.width - (0.5 - _LOOK_ROOM * contents.facing)
    down = (anchor[:, 1] - free.top) / free.height - (_HEAD_LEVEL if has_face else 0.5)
    costs = _OFF_CENTRE_COST * (across**2 + 0.6 * down**2)
    if arrangement.side in ("left", "right"):  # one should look towards the title, and not out of the picture
        costs += 0.5 * max(contents.facing * (1 if arrangement.side == "left" else -1), 0)
    heads = contents.of_kind(Kind.HEAD, Kind.FIGURE) & (contents.weights > 0.4)
    if heads.any():
        above = (contents.things[heads, 1].min() - views[:, 1]) / (views[:, 3] - views[:, 1])
        costs += _HEADROOM_COST * np.clip(1 - above / _HEADROOM, 0, 1) * (views[:, 1] > contents.window.top + 1)
    widths = views[:, 2] - views[:, 0]
    zoom_costs = _ZOOM_COST * np.log(widths.max() / widths)
    if (design.zoom or design.is_for_site) and contents.main and not contents.is_screen:
        main = mapped(contents.main, views, arrangement.slot)
        fill = np.maximum((main[:, 2] - main[:, 0]) / room.width, (main[:, 3] - main[:, 1]) / room.height)
        costs += _FAR_COST * np.log((_FILL if design.zoom else _UNASKED_FILL) / fill).clip(0)
    return np.asarray(costs + zoom_costs * (0.3 if design.zoom and contents.main else 1))


def _share_on_picture(title: Setting, arrangement: Arrangement) -> float:
    return float(area(intersection(title.rect, arrangement.slot)) / area(title.rect))


def _parted(title: Rect, arrangement: Arrangement) -> tuple[Rect, Rect]:
    """The canvas from the title's side to its far end, and the rest."""
    left, top, right, bottom = title
    parts = {
        "left": (FULL._replace(right=right), FULL._replace(left=right)),
        "right": (FULL._replace(left=left), FULL._replace(right=left)),
        "top": (FULL._replace(bottom=bottom), FULL._replace(top=bottom)),
        "bottom": (FULL._replace(top=top), FULL._replace(bottom=top)),
    }
    assert arrangement.side is not None
    return parts[arrangement.side]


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
