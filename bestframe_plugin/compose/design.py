"""What is asked of a finished picture, as plain values."""

import unicodedata
from dataclasses import dataclass, replace
from fractions import Fraction

from bestframe_plugin.outputs.presets import Badge, Fit, StyleName
from bestframe_plugin.outputs.user_file import UserFile
from bestframe_plugin.results import Side


@dataclass(frozen=True, slots=True)
class Design:
    shape: Fraction | None = None  # or else the picture's own
    width: int | None = None  # in pixels
    fit: Fit = "crop"
    zoom: bool = False
    title: str | None = None
    style: StyleName = "shade"
    font: UserFile | None = None
    logo: UserFile | None = None
    background: str | None = None  # a colour; or else the picture itself, blurred
    text_room: Side | None = None  # where the title goes, or where room is left for one
    badges: tuple[Badge, ...] = ()
    is_for_site: bool = False  # it must stand out in a feed, so it is framed more closely, and its tone is set
    enhance: bool = False

    @property
    def reframes(self) -> bool:
        """Whether it may show anything but the plain crop."""
        return bool(self.fit != "crop" or self.zoom or self.title or self.text_room)

    def for_video(self, name: str) -> "Design":
        """With the video's name in the title. A file's name has underscores for spaces, and need not be text."""
        if not self.title:
            return self
        letters = (" " if own == "_" or unicodedata.category(own) in ("Cc", "Cs") else own for own in name)
        return replace(self, title=self.title.replace("{name}", "".join(letters)).strip() or None)
