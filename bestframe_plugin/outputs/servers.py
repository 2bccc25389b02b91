"""The artwork that media servers look for beside a video."""

import re
from fractions import Fraction
from pathlib import Path

_TALL, _WIDE = Fraction(2, 3), Fraction(16, 9)
_EPISODE = re.compile(r"(?<![a-z0-9])(s\d{1,4}[ ._-]?e\d{1,4}|\d{1,2}x\d\d(?!\d))", re.IGNORECASE)
# For a film or a home video, and for an episode: what follows the video's name, and the picture's shape.
_ARTWORK = {
    "jellyfin": ({"-poster": _TALL, "-fanart": _WIDE, "-thumb": _WIDE}, {"-thumb": _WIDE}),
    "kodi": ({"-poster": _TALL, "-fanart": _WIDE, "-thumb": _WIDE}, {"-thumb": _WIDE}),
    "plex": ({"": _TALL, "-fanart": _WIDE}, {"": _WIDE}),
}
SERVERS = tuple(_ARTWORK)


def artwork(server: str, video: Path) -> dict[str, Fraction]:
    return _ARTWORK[server][bool(_EPISODE.search(video.stem))]
