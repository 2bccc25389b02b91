"""A video that lies in several files, and is named by one of them: a DVD's title, or an HLS playlist."""

from contextlib import suppress
from pathlib import Path

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.files import file_version
from bestframe_plugin.video.containers import discs, hls
from bestframe_plugin.video.io.joined import JoinedFiles

_MAY_HAVE_PARTS = (hls.PLAYLIST_SUFFIX, "_1.vob")


def location_of(path: Path) -> Path | JoinedFiles:
    """Raises DecodeError."""
    parts = _parts_of(path)
    return path if parts == [path] else JoinedFiles(parts)


def video_version(path: Path | str) -> str | None:
    """As `file_version`, of all its files together."""
    if not str(path).lower().endswith(_MAY_HAVE_PARTS) or not (version := file_version(path)):
        return file_version(path)
    with suppress(DecodeError):
        versions = filter(None, map(file_version, {Path(path), *_parts_of(Path(path))}))
        sizes, written, changed = zip(*(map(int, each.split(":")) for each in [*versions] or [version]), strict=True)
        return f"{sum(sizes)}:{max(written)}:{max(changed)}"
    return version


def _parts_of(path: Path) -> list[Path]:
    if path.suffix.lower() == hls.PLAYLIST_SUFFIX and path.is_file():
        return hls.segments_of(path)
    return discs.title_parts(path)
