"""What is done alike to a file on disk and to an object in a bucket, so that callers need not ask which they have."""

import hashlib
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bestframe_plugin.buckets import client
from bestframe_plugin.buckets.paths import AnyPath, ObjectPath, path_of
from bestframe_plugin.errors import OccupiedError
from bestframe_plugin.files import file_version, staged_pattern


def version_of(path: AnyPath) -> str | None:
    """Text that changes whenever it is written, or None where there is nothing. Raises OSError for a bucket."""
    return file_version(path) if isinstance(path, Path) else client.version_of(path)


def known_version(name: str) -> str | None:
    """None too where it cannot be asked for: reading it will tell why."""
    with suppress(OSError):
        return version_of(path_of(name))
    return None


def is_plain_file(path: AnyPath) -> bool:
    """Rather than a link, a folder or a device. A bucket has none of those, and is not asked."""
    return isinstance(path, ObjectPath) or (path.is_file() and not path.is_symlink())


def blocks_folder(path: AnyPath) -> bool:
    """Whether a file or a link has the name that a folder needs. In a bucket nothing can."""
    return isinstance(path, Path) and (path.is_symlink() or path.is_file())


def holds(path: AnyPath, content: bytes) -> bool:
    with suppress(OSError):
        if isinstance(path, ObjectPath):
            return client.read(path, range(len(content) + 1)).data == content
        return is_plain_file(path) and path.stat().st_size == len(content) and path.read_bytes() == content
    return False


def files_under(folder: AnyPath, depth: int) -> list[AnyPath]:
    """The plain files `depth` folders down. A bucket may give those of other depths too. Raises OSError."""
    if isinstance(folder, Path):
        return list(filter(is_plain_file, folder.glob("*/" * depth + "*")))
    return [ObjectPath(folder.bucket, key) for key, _ in client.listing(folder.as_folder(), deep=depth > 0)]


def path_inside(folder: AnyPath, path: AnyPath) -> str:
    """With slashes between its parts."""
    if isinstance(folder, ObjectPath):
        return str(path).removeprefix(str(folder.as_folder()))
    return Path(str(path)).relative_to(folder).as_posix()


def refuse_linked_folders(top: AnyPath, paths: Iterable[AnyPath]) -> None:
    """Whoever uploads a video can also leave a link where a pattern's folder will be."""
    if not isinstance(top, Path):
        return
    for folder in {folder for path in paths for folder in Path(path_inside(top, path)).parents[:-1]}:
        if (top / folder).is_symlink():
            raise OccupiedError(top / folder, "is a link")


def may_lead_elsewhere(path: AnyPath, top: AnyPath, is_ours: bool) -> bool:
    """Whether it is a link, or lies behind one under `top`, which is resolved. A bucket has no links.

    A file that we did not write could also be a hard link to one that its maker cannot read.
    """
    with suppress(OSError):
        if isinstance(path, Path):
            status = path.lstat()
            if not stat.S_ISREG(status.st_mode) or (not is_ours and status.st_nlink > 1):
                return True
            return isinstance(top, Path) and path.is_relative_to(top) and path.parent.resolve() != path.parent
    return False


def staging_label(video: AnyPath) -> str:
    """Goes into the names of staged files, so that a killed job's leftovers can be told from those in use."""
    return hashlib.sha256(os.fsencode(str(video.absolute()))).hexdigest()[:12]


def remove_staged(folder: AnyPath, label: str, depth: int = 0) -> None:
    """What killed runs left under this label, `depth` folders down. Nothing is staged in a bucket."""
    if not isinstance(folder, Path):
        return
    with suppress(OSError):
        for leftover in folder.glob("*/" * depth + staged_pattern(label)):
            leftover.unlink()
