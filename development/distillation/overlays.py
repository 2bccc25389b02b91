"""Drawn subtitles, captions, logos, titles and credits, with exact masks of their text."""

import random
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from development.distillation import RATED_SIDE
from development.distillation.prompts import CONCEPTS

_WORDS = sorted({word for sides in CONCEPTS.values() for side in sides for text in side for word in text.split()})
_ROLES = ("Directed by", "Produced by", "Music", "Editor", "Starring", "Camera", "Written by", "Sound", "Cast")
_CALLS = (
    "SUBSCRIBE",
    "Like and share",
    "Thanks for watching",
    "BREAKING NEWS",
    "50% OFF",
    "Buy now",
    "LIVE",
    "Follow us",
)
_SIZES = ((640, 360), (640, 360), (640, 360), (480, 360), (360, 640))
_WHITE, _BLACK, _YELLOW = (255, 255, 255), (0, 0, 0), (255, 230, 40)

Colour = tuple[int, ...]


class _Canvas:
    """Places are shares of the sides, and sizes shares of the shorter one."""

    def __init__(self, fonts: Sequence[Path], seed: int) -> None:
        self.random = random.Random(seed)
        self.size, self._font = self.random.choice(_SIZES), self.random.choice(fonts)
        self.picture, self.mask = Image.new("RGBA", self.size), Image.new("L", self.size)
        self.draw = ImageDraw.Draw(self.picture)

    def words(self, least: int, most: int) -> str:
        case = self.random.choice([str.capitalize, str.title, str.upper])
        return case(" ".join(self.random.choices(_WORDS, k=self.random.randint(least, most))))

    def colour(self, *usual: Colour) -> Colour:
        return self.random.choice([*usual, tuple(self.random.choices(range(256), k=3))])

    def plate(self, chance: float) -> Colour | None:
        colour = (*self.colour(_BLACK, (200, 20, 20), (20, 40, 140)), self.random.choice([150, 220, 255]))
        return colour if self.random.random() < chance else None

    def write(
        self, text: str, x: float, y: float, size: float, ink: Colour, plate: Colour | None, anchor: str = "mm"
    ) -> None:
        font = ImageFont.truetype(self._font, max(7, round(size * min(self.size))))
        place = x * self.size[0], y * self.size[1]
        left, top, right, bottom = box = self.draw.textbbox(place, text, font, anchor)
        if plate:
            pad = self.random.uniform(0.15, 0.6) * font.size
            self.draw.rounded_rectangle(
                (left - pad, top - pad, right + pad, bottom + pad), self.random.choice([0, pad]), plate
            )
        self.draw.text(place, text, ink, font, anchor, stroke_width=self.random.randint(0, 2), stroke_fill=_BLACK)
        ImageDraw.Draw(self.mask).rectangle(box, 255)


def _subtitle(canvas: _Canvas) -> None:
    size, y = canvas.random.uniform(0.04, 0.075), canvas.random.choice([0.93, 0.9, 0.86, 0.75, 0.17])
    ink, plate = canvas.colour(_WHITE, _WHITE, _WHITE, _YELLOW), canvas.plate(0.3)
    for line in range(canvas.random.randint(1, 2)):
        canvas.write(canvas.words(2, 7), 0.5, y - 1.25 * size * line, size, ink, plate)


def _lower_third(canvas: _Canvas) -> None:
    x, y, size = canvas.random.uniform(0.03, 0.3), canvas.random.uniform(0.68, 0.85), canvas.random.uniform(0.05, 0.09)
    if canvas.random.random() < 0.4:
        canvas.draw.rectangle(
            (0, (y - size) * canvas.size[1], canvas.size[0], (y + 2 * size) * canvas.size[1]), canvas.plate(1)
        )
    canvas.write(canvas.words(2, 3), x, y, size, _WHITE, canvas.plate(0.7), "lm")
    canvas.write(canvas.words(2, 6), x, y + 1.2 * size, 0.6 * size, canvas.colour(_WHITE), canvas.plate(0.5), "lm")


def _logo(canvas: _Canvas) -> None:
    x, y = (canvas.random.choice([0.1, 0.9]) + canvas.random.uniform(-0.03, 0.03) for _ in "xy")
    size = canvas.random.uniform(0.04, 0.1)
    if canvas.random.random() < 0.5:
        circle = x * canvas.size[0], y * canvas.size[1], size * min(canvas.size)
        canvas.draw.regular_polygon(circle, canvas.random.choice([3, 4, 6, 30]), fill=canvas.plate(1))
    canvas.write(
        canvas.words(1, 1)[:5], x, y, size, (*canvas.colour(_WHITE), canvas.random.randint(150, 255)), canvas.plate(0.3)
    )


def _title(canvas: _Canvas) -> None:
    size, x, y = canvas.random.uniform(0.07, 0.2), canvas.random.gauss(0.5, 0.1), canvas.random.uniform(0.15, 0.65)
    ink, plate = canvas.colour(_WHITE, _YELLOW), canvas.plate(0.25)
    for line in range(canvas.random.randint(1, 3)):
        canvas.write(canvas.words(1, 3), x, y + 1.2 * size * line, size, ink, plate)


def _call(canvas: _Canvas) -> None:
    x, y, size = canvas.random.uniform(0.2, 0.8), canvas.random.uniform(0.1, 0.9), canvas.random.uniform(0.05, 0.13)
    canvas.write(canvas.random.choice(_CALLS), x, y, size, _WHITE, canvas.plate(0.85))


def _credits(canvas: _Canvas) -> None:
    size, x, y = canvas.random.uniform(0.03, 0.06), canvas.random.uniform(0.35, 0.6), canvas.random.uniform(0.05, 0.5)
    for line in range(canvas.random.randint(2, 12)):
        canvas.write(canvas.random.choice(_ROLES), x - 0.02, y + 1.5 * size * line, 0.8 * size, _WHITE, None, "rm")
        canvas.write(canvas.words(2, 2), x + 0.02, y + 1.5 * size * line, size, _WHITE, None, "lm")


def _overlay(fonts: Sequence[Path], seed: int) -> NDArray[np.uint8]:
    canvas = _Canvas(fonts, seed)
    kinds = (_subtitle, _lower_third, _logo, _title, _call, _credits)
    for kind in dict.fromkeys(canvas.random.choices(kinds, (5, 2, 2, 2, 1, 1), k=canvas.random.choice([1, 1, 1, 2]))):
        kind(canvas)
    square = RATED_SIDE, RATED_SIDE
    return np.dstack(
        [np.asarray(part.resize(square, Image.Resampling.BILINEAR)) for part in (canvas.picture, canvas.mask)]
    )


def draw_overlays(fonts: Sequence[Path], count: int) -> NDArray[np.uint8]:
    """(count, RATED_SIDE, RATED_SIDE, 5): RGBA, and the mask."""
    with ProcessPoolExecutor(mp_context=get_context("fork")) as pool:
        return np.stack(list(pool.map(partial(_overlay, fonts), range(count), chunksize=32)))
