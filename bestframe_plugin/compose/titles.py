"""Setting a title in the room that an arrangement gives it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from bestframe_plugin.compose.arrangements import WIDE_SHAPE, Arrangement, with_title
from bestframe_plugin.compose.design import Design
from bestframe_plugin.compose.fonts import Fonts
from bestframe_plugin.compose.rects import Rect, area, intersection
from bestframe_plugin.compose.styles import STYLES
from bestframe_plugin.compose.wrapping import Block, blocks_of
from bestframe_plugin.errors import OptionError

LEAST_SIZE = 9 / 168  # of the canvas's width: 9 pixels in a thumbnail that is 168 wide
_LEAST_IN_BANNER = 0.12  # of its height, where that is less
_MOST_SIZE_WIDE, _MOST_SIZE_TALL = 0.2, 0.145  # of the canvas's shorter side
_LINE_COST = 0.06  # one more line must make the letters this much larger
_STUB_COST = 0.25  # and a line of a letter or two, this much


class Setting(NamedTuple):
    """It names its lines by their number, so that it holds no font and can be sent to another process."""

    line_count: int
    size: float  # of the font, in shares of the canvas's width
    rect: Rect  # of the text and what its style draws with it, in shares of the canvas


@dataclass(frozen=True, slots=True)
class Title:
    design: Design
    blocks: dict[int, Block]  # by their number of lines
    _settings: dict[tuple[float, float], list[tuple[Arrangement, Setting]]] = field(default_factory=dict)

    @classmethod
    def of(cls, design: Design) -> "Title":
        """Raises OptionError for a letter that no font has."""
        assert design.title is not None
        style = STYLES[design.style]
        blocks = blocks_of(design.title, Fonts(design.font, style.weight), style.leading)
        return cls(design, {len(block.lines): block for block in blocks})

    def settings(self, canvas: float, picture: float) -> list[tuple[Arrangement, Setting]]:
        """Each arrangement in which it is legible and clear of the badges. Raises OptionError where there is none."""
        if (canvas, picture) not in self._settings:
            self._settings[canvas, picture] = self._find_settings(canvas, picture)
        return self._settings[canvas, picture]

    def _find_settings(self, canvas: float, picture: float) -> list[tuple[Arrangement, Setting]]:
        wanted = self.design.text_room
        arrangements = [own for own in with_title(canvas, picture) if wanted in (None, own.side)]
        if not arrangements:
            raise OptionError("In a picture of this shape a title goes at the top or the bottom. Change --text-room.")
        if self.design.fit == "crop":
            arrangements = [own for own in arrangements if own.edge == "none"]
        found = [(own, setting) for own in arrangements if (setting := self._set(own, canvas))]
        if not found:
            raise OptionError("The title is too long to be legible in a small thumbnail. Shorten it.")
        return found

    def _set(self, arrangement: Arrangement, canvas: float) -> Setting | None:
        room, style = arrangement.room, STYLES[self.design.style]
        assert room is not None
        if style.is_centred and arrangement.side in ("top", "bottom"):
            margin = max(room.left, 1 - room.right)
            room = room._replace(left=margin, right=1 - margin)

        def sides(block: Block) -> tuple[float, float]:
            return block.width + 2 * style.padding, block.height + 2 * style.padding + style.headroom

        def size_of(block: Block) -> float:
            width, height = sides(block)
            return min(room.width / width, room.height / canvas / height, most_size(canvas))

        def merit(block: Block) -> float:
            return size_of(block) * (1 - _LINE_COST) ** len(block.lines) * (1 - _STUB_COST) ** block.stubs

        legible = [block for block in self.blocks.values() if size_of(block) >= least_size(canvas)]
        if not legible:
            return None
        block = max(legible, key=merit)
        size = size_of(block)
        width, height = sides(block)[0] * size, sides(block)[1] * size * canvas
        is_at_right = arrangement.side == "right" or (block.right_to_left and arrangement.side != "left")
        left = room.left + (room.width - width) * (0.5 if style.is_centred else is_at_right)
        top = room.top + arrangement.gravity * (room.height - height)
        rect = Rect(left, top, left + width, top + height)
        if any(area(intersection(rect, badge)) > 0 for badge in self.design.badges):
            return None
        return Setting(len(block.lines), size, rect)


def least_size(canvas: float) -> float:
    return min(LEAST_SIZE, _LEAST_IN_BANNER / canvas)


def most_size(canvas: float) -> float:
    return _MOST_SIZE_WIDE / canvas if canvas >= WIDE_SHAPE else _MOST_SIZE_TALL / max(canvas, 1)
