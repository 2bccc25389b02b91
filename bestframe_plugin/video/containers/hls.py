"""An HLS video on disk: a playlist, and the segments beside it or below it.

This is the one case in which a file's contents choose other files. So a playlist may name only segments that lie in its
own folder, have its owner, and are reached through no link.
"""

import os
import posixpath
import stat
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from bestframe_plugin.errors import DecodeError, os_errors_as
from bestframe_plugin.video.containers.boxes import boxes
from bestframe_plugin.video.containers.container import regular_file
from bestframe_plugin.video.containers.contents import contents_of

PLAYLIST_SUFFIX = ".m3u8"
MOST_PLAYLIST_BYTES = 8 << 20
_SEGMENT_SUFFIXES = (".ts", ".m4s", ".cmfv", ".mp4")
_MOST_BOXES = 16


class Playlist(NamedTuple):
    """Its names are paths from its own folder, or None where they lead out of that."""

    variants: tuple[str | None, ...] = ()  # of a master playlist, the highest bit rate first
    renditions: tuple[str | None, ...] = ()  # its other playlists: of sound, subtitles or keyframes
    headers: tuple[str | None, ...] = ()  # that fragments of MP4 need
    segments: tuple[str | None, ...] = ()
    is_finished: bool = False
    is_encrypted: bool = False

    @property
    def is_one_mp4(self) -> bool:
        """Whether it lists ranges of a file that is a whole video by itself."""
        return any(name and name.lower().endswith(".mp4") and name in self.segments for name in self.headers)


def parse_playlist(content: bytes) -> Playlist:
    """Empty unless it is HLS. A plain list of songs or videos has the same suffix."""
    import m3u8

    try:
        found = m3u8.parse(content.decode("utf-8-sig", "replace"))
        variants = sorted(found["playlists"], key=lambda variant: -variant["stream_info"].get("bandwidth", 0))
        segments = found["segments"] if "targetduration" in found else []
        return Playlist(
            _names(variants),
            _names(found["media"] + found["iframe_playlists"]),
            _names(found["segment_map"]),
            _names(segments),
            found["is_endlist"],
            any(key and key.get("method") != "NONE" for key in found["keys"]),
        )
    except (ArithmeticError, LookupError, TypeError, ValueError):  # the library raises whatever its parsing meets
        return Playlist()


def read_playlist(path: Path) -> Playlist:
    """Empty where it cannot be read."""
    try:
        status = path.stat()
        is_plain = stat.S_ISREG(status.st_mode) and status.st_size <= MOST_PLAYLIST_BYTES
        return parse_playlist(path.read_bytes()) if is_plain else Playlist()
    except OSError:
        return Playlist()


def is_video(path: Path) -> bool:
    """Whether a playlist stands for a finished video in its own folder."""
    _, playlist = _best_variant(path)
    return playlist.is_finished and bool(playlist.segments) and all(playlist.segments) and not playlist.is_one_mp4


def segments_of(path: Path) -> list[Path]:
    """The files that make up its video, in order. Raises DecodeError."""
    variant, playlist = _best_variant(path)
    names = (*playlist.headers, *playlist.segments)
    if not playlist.segments or not all(names) or playlist.is_one_mp4:
        raise DecodeError("This is a playlist, but not of HLS segments in its own folder. Name the video files.")
    if playlist.is_encrypted:
        raise DecodeError("The HLS video is encrypted. Use the video that it was made from.")
    if len(playlist.headers) > 1:
        raise DecodeError("The HLS video changes its format partway through. Convert it to one file.")
    parts = [variant.parent / name for name in filter(None, names)]
    for part in (variant, *parts) if variant != path else parts:
        _check_is_own(part, path)
    if whole := next((part for part in parts if not is_segment(part)), None):
        raise DecodeError(f"The playlist lists {whole.name!r}, which is not an HLS segment. Name the video files.")
    return parts


def _names(entries: list[dict[str, str]]) -> tuple[str | None, ...]:
    """Each once, since a playlist may list ranges of one file."""
    return tuple(dict.fromkeys(_inside(entry["uri"]) for entry in entries if entry.get("uri")))


def _inside(uri: str) -> str | None:
    parts = urlsplit(uri)
    name = posixpath.normpath(unquote(parts.path))
    leaves = parts.scheme or parts.netloc or name.split("/")[0] in ("", ".", "..")
    return None if leaves or any(letter in name for letter in "\\:\0") else name


def _best_variant(path: Path) -> tuple[Path, Playlist]:
    playlist = read_playlist(path)
    if not (name := next(iter(playlist.variants), None)):
        return path, playlist
    return path.parent / name, read_playlist(path.parent / name)


def _check_is_own(part: Path, playlist: Path) -> None:
    name = part.relative_to(playlist.parent)
    try:
        status, owner = part.lstat(), playlist.stat().st_uid
    except OSError as error:
        raise DecodeError(f"The playlist's {name.as_posix()!r} is missing. Is it still being copied?") from error
    is_linked = any(os.path.islink(playlist.parent / folder) for folder in name.parents[:-1])  # noqa: PTH114
    if is_linked or not stat.S_ISREG(status.st_mode) or status.st_uid != owner:
        raise DecodeError(f"The playlist's {name.as_posix()!r} is a link, or belongs to someone else.")


def is_segment(part: Path) -> bool:
    """An MP4 that has both an index and media is a video of its own."""
    if part.suffix.lower() != ".mp4":
        return part.suffix.lower() in _SEGMENT_SUFFIXES
    with os_errors_as(DecodeError, f"{part.name!r} cannot be read"):
        regular_file(part)
        with contents_of(part) as contents:
            kinds = {box.kind for box in islice(boxes(contents.read, 0, contents.size, partial=True), _MOST_BOXES)}
    return not {b"moov", b"mdat"} <= kinds
