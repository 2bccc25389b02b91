"""The sites' sizes and limits, and the choices that a design has. This loads nothing, so `--help` can use it."""

from typing import Literal, NamedTuple

Fit = Literal["auto", "crop", "pad"]
StyleName = Literal["shade", "label", "outline", "cinema"]
Badge = tuple[float, float, float, float]
"""What a site draws over a picture or cuts off: left, top, right and bottom, in shares of its sides."""


class Preset(NamedTuple):
    size: tuple[int, int]
    max_bytes: int
    formats: tuple[str, ...]  # that the site takes
    badges: tuple[Badge, ...] = ()


PRESETS = {
    # The duration is in the lower right corner, and the progress bar along the bottom.
    "youtube": Preset((1280, 720), 2_000_000, ("jpeg", "png"), ((0.76, 0.8, 1, 1), (0, 0.96, 1, 1))),
    # A grid cuts off the top and the bottom. The player has its caption below, and buttons on the right.
    "shorts": Preset((1080, 1920), 2_000_000, ("jpeg", "png"), ((0, 0, 1, 0.125), (0, 0.82, 1, 1), (0.87, 0.5, 1, 1))),
    # The icon of a reel or an album is in the upper right corner.
    "instagram": Preset((1080, 1350), 8_000_000, ("jpeg",), ((0.84, 0, 1, 0.1),)),
    "opengraph": Preset((1200, 630), 8_000_000, ("jpeg", "png")),
}
