"""The artwork that media servers look for beside a video, and under which names."""

import os
import re
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from bestframe_plugin.video.containers.discs import named_as_film


class Kind(NamedTuple):
    """One picture. Its names are in lower case, and have a suffix only where no other is read."""

    shape: Fraction
    endings: tuple[str, ...]  # that the server reads after the video's name. Ours is the first
    plain_names: tuple[str, ...] = ()  # that it reads in a film's own folder


class _Server(NamedTuple):
    film: tuple[Kind, ...]  # or a home video
    episode: Kind
    suffixes: tuple[str, ...]


def _either_way(shape: Fraction, *names: str) -> Kind:
    return Kind(shape, tuple(name and f"-{name}" for name in names), tuple(filter(None, names)))


def _numbered(*beginnings: str) -> list[str]:
    return [f"{beginning}{number}" for beginning in beginnings for number in (1, 2, 3)]


BACKDROP = "-fanart"  # the ending of the picture over which a server writes its own text
_TALL, _WIDE = Fraction(2, 3), Fraction(16, 9)
_POSTERS, _BACKDROPS = ("poster", "folder", "cover", "default", "movie"), ("fanart", "background", "art", "backdrop")
_EMBY = _Server(
    (
        _either_way(_TALL, *_POSTERS, ""),
        _either_way(_WIDE, *_BACKDROPS, *_numbered("fanart-", "background-", "art-", "backdrop")),
        _either_way(_WIDE, "thumb", "landscape"),
    ),
    Kind(_WIDE, ("-thumb", "")),
    (".jpg", ".jpeg", ".png", ".tbn", ".gif"),
)
_SERVERS = {
    "jellyfin": _EMBY._replace(suffixes=(*_EMBY.suffixes, ".webp", ".svg")),  # which began as a fork of Emby
    "emby": _EMBY,
    "kodi": _Server(
        (
            Kind(_TALL, ("-poster", ".tbn"), ("poster", "folder", "movie.tbn")),
            _either_way(_WIDE, "fanart"),
            _either_way(_WIDE, "thumb"),
        ),
        Kind(_WIDE, ("-thumb", ".tbn")),
        (".jpg", ".jpeg", ".png", ".tbn", ".gif", ".webp"),
    ),
    "plex": _Server(
        (Kind(_TALL, ("", *_numbered("-")), _POSTERS), Kind(_WIDE, ("-fanart",), _BACKDROPS)),
        Kind(_WIDE, ("", *_numbered("-"))),
        (".jpg", ".jpeg", ".png", ".tbn"),
    ),
}
SERVERS = tuple(_SERVERS)

_SEASON_FOLDER = re.compile(
    r"(season|sæson|temporada|saison|staffel|series|stagione|сезон)[ ._-]*\d+\b.*|s\d\d", re.IGNORECASE
)
_EPISODE = re.compile(
    r"""(?<![a-z0-9])(
        s(eason)?[ ._]?\d{1,4}[ ._x-]*e(pisode)?[ ._]?\d{1,4}
        | (ep(isode)?[ ._]?\d{1,4} | e\d\d\d?(?=\.|$)) (?![a-z0-9]|.*\(\d{4}\))  # a year after it makes it a film's
        | (?!(9x16|9x21|10x16|16x10)(?!\d)) \d{1,2}x\d\d(?!\d)  # but for the shapes of videos
    )
    | [ _]-[ _]\d{2,3}(-\d{2,3}|v\d)?($|[ _][-\[(])
    | ^\[.*[ _]-[ _]\d{1,4}(v\d)?($|[ _][-\[(])""",
    re.IGNORECASE | re.VERBOSE,
)


def kinds(server: str, video: Path) -> tuple[Kind, ...]:
    return (_SERVERS[server].episode,) if is_episode(named_as_film(video)) else _SERVERS[server].film


def artwork(server: str, video: Path) -> dict[str, Fraction]:
    """What follows the video's name in each picture of ours, and its shape."""
    return {kind.endings[0]: kind.shape for kind in kinds(server, video)}


def our_name(server: str, video: Path, ending: str, is_beside: bool) -> str:
    """As a pattern. Kodi looks for a disc's artwork under the plain names alone."""
    is_plain = server == "kodi" and is_beside and named_as_film(video) != video
    return ending.removeprefix("-") if is_plain else "{stem}" + ending


def suffixes(server: str) -> Iterable[str]:
    return _SERVERS[server].suffixes


def is_episode(video: Path) -> bool:
    """Servers go by the library's type, which we cannot see, and then read nearly any number as an episode's.

    So the folder decides where it can, and otherwise only those of their patterns that films and home videos lack.
    """
    folder = Path(os.path.abspath(video)).parent  # noqa: PTH100  (resolving would follow a link out of the library)
    if _SEASON_FOLDER.fullmatch(folder.name) or _EPISODE.search(video.stem):
        return True
    return any(os.path.lexists(place / "tvshow.nfo") for place in (folder, folder.parent))
