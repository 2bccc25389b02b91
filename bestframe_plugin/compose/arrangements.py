"""The ways to share a canvas between the picture and a title. Rectangles are in shares of the canvas."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from bestframe_plugin.compose.rects import Rect
from bestframe_plugin.results import Side

Edge = Literal["none", "soft", "hard", "card"]
"""How the picture meets the background: it fills the canvas, fades out, is cut straight, or lies on it as a card."""

FULL = Rect(0, 0, 1, 1)
FADE = 0.16  # of the canvas: how far a soft edge reaches into the picture
WIDE_SHAPE = 1.2  # a canvas that is wider has its title beside the subject, and any other above or below
_PHONE_SHAPE = 0.6  # a canvas that is narrower fills a phone's screen, whose top is not free
_MARGIN = 0.055
_TALL_MARGIN = 0.07
_CARD_MARGIN = 0.035
_STEPS_TO_WHOLE = 5
_ROOMS = {  # and what they leave
    "left": (Rect(0, 0, 0.4, 1), Rect(0.4, 0, 1, 1)),
    "right": (Rect(0.6, 0, 1, 1), Rect(0, 0, 0.6, 1)),
    "top": (Rect(0, 0, 1, 0.3), Rect(0, 0.3, 1, 1)),
    "bottom": (Rect(0, 0.7, 1, 1), Rect(0, 0, 1, 0.7)),
}


class Arrangement(NamedTuple):
    slot: Rect  # where the picture goes
    edge: Edge
    side: Side | None = None  # of the title
    room: Rect | None = None  # in which the title is set
    gravity: float = 0.5  # where in its room: 0 is the top, and 1 the bottom


def without_title(canvas: float, picture: float) -> Iterator[Arrangement]:
    """From filling the canvas to showing the whole picture. Shapes are width over height."""
    yield Arrangement(FULL, "none")
    for shape in _shapes_between(canvas, picture):
        yield Arrangement(_contained(shape / canvas, FULL), "hard")


def as_card(canvas: float, picture: float) -> Arrangement:
    return Arrangement(_contained(picture / canvas, FULL.grown(-_CARD_MARGIN)), "card")


def with_room(side: Side, canvas: float, picture: float) -> Iterator[Arrangement]:
    """For a title that will be added in another program."""
    room, rest = _ROOMS[side]
    yield Arrangement(FULL, "none", side, room)
    yield Arrangement(Rect(*np.mean([FULL, rest], 0).tolist()), "soft", side, room)
    yield Arrangement(rest, "hard", side, room)
    yield Arrangement(_contained(picture / canvas, rest.grown(-0.03)), "card", side, room)


def with_title(canvas: float, picture: float) -> Iterator[Arrangement]:
    if canvas >= WIDE_SHAPE:
        for arrangement in _beside(canvas, picture):
            yield arrangement
            yield _mirrored(arrangement)
        yield from _bands(canvas, picture)
    else:
        yield from _stacked(canvas, picture)


def _beside(canvas: float, picture: float) -> Iterator[Arrangement]:
    def column(right: float) -> Rect:
        return Rect(_MARGIN, 0.2, right, 0.8)

    for right in (0.38, 0.45, 0.53):
        yield Arrangement(FULL, "none", "left", column(right))
        for gap in (0.12, 0.22, 0.32):
            yield Arrangement(Rect(gap, 0, 1, 1), "soft", "left", column(right))
    whole = min(picture / canvas, 0.56)
    for width in sorted({whole, *(width for width in (0.38, 0.44, 0.5, 0.56) if width > whole)}):
        yield Arrangement(Rect(1 - width, 0, 1, 1), "hard", "left", column(1 - width - 0.045))
    for left in (0.4, 0.48):
        card = _contained(picture / canvas, Rect(left, 0.08, 0.96, 0.92))
        yield Arrangement(card, "card", "left", column(card.left - 0.035))


def _bands(canvas: float, picture: float) -> Iterator[Arrangement]:
    for height in (0.2, 0.34):
        for right in (0.55, 0.75):
            yield Arrangement(FULL, "none", "bottom", Rect(_MARGIN, 0.91 - height, right, 0.91), 1)
        for right in (0.55, 1 - _MARGIN):
            yield Arrangement(FULL, "none", "top", Rect(_MARGIN, 0.08, right, 0.08 + height), 0)
    card = _contained(picture / canvas, Rect(_MARGIN, 0.4, 1 - _MARGIN, 0.94))
    yield Arrangement(card, "card", "top", Rect(_MARGIN, 0.06, 1 - _MARGIN, 0.36))
    card = _contained(picture / canvas, Rect(_MARGIN, 0.06, 1 - _MARGIN, 0.6))
    yield Arrangement(card, "card", "bottom", Rect(_MARGIN, 0.64, 0.75, 0.93))


def _stacked(canvas: float, picture: float) -> Iterator[Arrangement]:
    """Some keep clear of the top and the bottom, for a site that covers those."""
    left, right = _TALL_MARGIN, 1 - _TALL_MARGIN
    first = 0.135 if canvas < _PHONE_SHAPE else 0.05
    for height in (0.24 * canvas, 0.42 * canvas):
        for top in (0.06, 0.135):
            room = Rect(left, top, right, top + height)
            yield Arrangement(FULL, "none", "top", room, 0)
            for gap in (0.12, 0.22, 0.3):
                yield Arrangement(Rect(0, gap, 1, 1), "soft", "top", room, 0)
        for bottom, end in ((0.93, right), (0.81, 0.86)):
            room = Rect(left, bottom - height, end, bottom)
            yield Arrangement(FULL, "none", "bottom", room, 1)
            for gap in (0.12, 0.22, 0.32):
                yield Arrangement(Rect(0, 0, 1, 1 - gap), "soft", "bottom", room, 1)
    for top in (0.36, 0.44):
        yield Arrangement(Rect(0, top, 1, 1), "hard", "top", Rect(left, first, right, top - 0.04), 0.8)
    title, gap = min(0.42 * canvas, 0.28), 0.04
    most = 1 - title - gap - 0.1
    for shape in sorted({picture, *(shape for shape in (0.9, 1.1, 1.33, 1.55) if shape < picture)}):
        height = min(canvas / shape, most)
        is_narrow = canvas / shape > most
        top = 0.05 + title + gap + (most - height) * 0.42
        top = max(top, first + 0.7 * title + gap)
        slot = _contained(shape / canvas, Rect(0, top, 1, top + height))
        room = Rect(left, max(top - gap - title, first), right, top - gap)
        yield Arrangement(slot, "card" if is_narrow else "hard", "top", room, 1)
        if shape == picture:
            slot = _contained(shape / canvas, Rect(0.04, top, 0.96, top + height))
            yield Arrangement(slot, "card", "top", room, 1)
            slot = _contained(shape / canvas, Rect(0.04, 0.06, 0.96, 0.55))
            yield Arrangement(slot, "card", "bottom", Rect(left, slot.bottom + gap, 0.86, 0.81), 0)


def _shapes_between(canvas: float, picture: float) -> list[float]:
    """The last is the picture's own. A sliver of background would look like a mistake, so none is near the canvas's."""
    shapes = [canvas * (picture / canvas) ** (step / _STEPS_TO_WHOLE) for step in range(1, _STEPS_TO_WHOLE)]
    return [*(shape for shape in shapes if not 0.75 < shape / canvas < 1 / 0.75), picture]


def _contained(shape: float, room: Rect) -> Rect:
    """The largest rectangle of this shape in the middle of the room."""
    width = min(room.width, room.height * shape)
    x, y = room.centre
    return Rect(x - width / 2, y - width / shape / 2, x + width / 2, y + width / shape / 2)


def _mirrored(arrangement: Arrangement) -> Arrangement:
    def turned(rect: Rect) -> Rect:
        return Rect(1 - rect.right, rect.top, 1 - rect.left, rect.bottom)

    assert arrangement.room is not None
    return arrangement._replace(slot=turned(arrangement.slot), side="right", room=turned(arrangement.room))
