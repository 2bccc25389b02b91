"""Writing files whole or not at all."""

import codecs
import errno
import hashlib
import os
import secrets
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

MAX_NAME_BYTES = 255
CHUNK_BYTES = 1 << 20
DEFAULT_MODE = 0o666  # less the umask. Not tempfile's 0600, which would hide a poster from a web server

_GROUP_MODE = 0o660
_SHARED_READING = stat.S_IRGRP | stat.S_IROTH
_BUSY_SECONDS, _BUSY_STEP_SECONDS = 5, 0.1

Content = bytes | Callable[[Path], None]
"""A file's bytes, or what writes them to a path."""


class InUse(PermissionError):
    """Another program has the file open, which on Windows bars replacing it, and may bar reading it."""


class Access(NamedTuple):
    """Who may read a new file, at most. The umask may take more away."""

    mode: int = DEFAULT_MODE
    user: int = -1  # to give it to, where that is allowed
    group: int = -1  # that the mode's rights for a group are meant for

    @classmethod
    def of(cls, sources: Iterable[Path]) -> "Access":
        """For a file that nobody may read who may not read all of these. One that is gone counts as private."""
        limited = []
        for source in sources:
            try:
                status = source.stat()
            except OSError:
                return PRIVATE
            if status.st_mode & _SHARED_READING != _SHARED_READING:
                limited.append(status)
        if not limited:
            return cls()
        users = {status.st_uid for status in limited}
        groups = {status.st_gid for status in limited}
        is_shared = len(groups) == 1 and all(status.st_mode & stat.S_IRGRP for status in limited)
        user = users.pop() if len(users) == 1 else -1
        return cls(_GROUP_MODE, user, groups.pop()) if is_shared else PRIVATE._replace(user=user)

    def open(self, name: Path | str, flags: int) -> int:
        """As `os.open`, for a new file. A private file that root writes goes to the user who can read its source."""
        descriptor = os.open(name, flags, self.mode)
        if sys.platform != "win32" and self.mode != DEFAULT_MODE:
            with suppress(OSError):  # camera cards have no owners or modes
                try:
                    os.fchown(descriptor, -1, self.group)
                except PermissionError:
                    os.fchmod(descriptor, PRIVATE.mode)
                os.fchown(descriptor, self.user, -1)
        return descriptor


PRIVATE = Access(0o600)
_USUAL_ACCESS = Access()


def when_free(action: Callable[[], object]) -> None:
    """Do something to a file, waiting for a virus scanner, a thumbnailer or a server to close it. Raises InUse."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            action()
            return
        except PermissionError as error:
            if sys.platform != "win32":
                raise
            if time.monotonic() > deadline:
                raise InUse(errno.EACCES, "it is open in another program, or protected") from error
        time.sleep(_BUSY_STEP_SECONDS)


def true_case(path: Path) -> Path:
    """As it is spelled on disk, where the file system takes any case for it. Links are not followed."""
    spelled = Path(path.anchor)
    for name in path.parts[bool(path.anchor) :]:
        if name.swapcase() != name and os.path.lexists(spelled / name.swapcase()):
            with suppress(OSError):
                alike = [each for each in os.listdir(spelled) if each.lower() == name.lower()]  # noqa: PTH208
                name = alike[0] if len(alike) == 1 and os.path.lexists(spelled / name) else name
        spelled /= name
    return spelled


@contextmanager
def staged(folder: Path, data: Content, label: str = "", access: Access = _USUAL_ACCESS) -> Iterator[Path]:
    """A hidden file in `folder` that holds `data` durably. It is removed on exit unless it was published.

    What a function writes may be as large as a video. On Linux such a file has no name, so not even SIGKILL leaves it.
    """
    descriptor, hidden = None, _hidden_name(folder, label)
    if callable(data) and hasattr(os, "O_TMPFILE") and _open_files().is_dir():
        with suppress(OSError):  # camera cards and shares have no such files
            descriptor = access.open(folder, os.O_TMPFILE | os.O_WRONLY)
    path = hidden if descriptor is None else _open_files() / str(descriptor)
    try:
        with open(descriptor or hidden, "xb", opener=access.open) as file:
            if callable(data):
                data(path)
            else:
                file.write(data)
                file.flush()
            del data  # many files may wait to be published
            os.fsync(file.fileno())
            if descriptor is None:
                file.close()  # Windows renames no open file
            yield path
    finally:
        with suppress(OSError):
            hidden.unlink()


def publish(temporary: Path, path: Path, *, replace: bool, label: str = "") -> None:
    """Give a staged file its name. Without `replace`, FileExistsError if that is taken, even by a racing process.

    A file that is replaced passes on its limits: nobody may read the new one who could not read the old.
    """
    if replace:
        with suppress(OSError):
            temporary.chmod(stat.S_IMODE(temporary.stat().st_mode & (path.stat().st_mode | stat.S_IRWXU)))
    if temporary.parent == _open_files():
        named = _hidden_name(path.parent, label) if replace else path
        # Python follows the link to an open file only when it is given a folder, which an absolute path leaves unused.
        os.link(temporary, named, src_dir_fd=int(temporary.name))
        temporary = named
    elif not replace:
        _publish_new(temporary, path)
    if replace:
        when_free(lambda: temporary.replace(path))


def write_whole(path: Path, data: bytes) -> None:
    """Create or replace `path`. A reader sees the old content or the new, never a part."""
    with staged(path.parent, data) as temporary:
        with suppress(OSError):
            shutil.copymode(path, temporary)
        when_free(lambda: temporary.replace(path))


def _publish_new(temporary: Path, path: Path) -> None:
    try:
        os.link(temporary, path)
    except FileExistsError:
        raise
    except OSError:  # camera cards and some shares have no hard links
        path.touch(exist_ok=False)
        try:
            when_free(lambda: temporary.replace(path))
        except BaseException:
            path.unlink()
            raise


def staged_pattern(label: str, token: str = "*") -> str:
    return f".bestframe-{label}-{token}.tmp"


def _hidden_name(folder: Path, label: str) -> Path:
    return folder / staged_pattern(label, secrets.token_hex(8))


def _open_files() -> Path:
    """By our number and not as `self`, since ffmpeg is given paths in it."""
    return Path(f"/proc/{os.getpid()}/fd")


def fit_name(name: str) -> str:
    """`name`, or where file systems would refuse its length, its two ends around a hash of the whole."""
    raw = os.fsencode(name)
    if len(raw) <= MAX_NAME_BYTES:
        return name
    head, tail = name[:-24], f"~{hashlib.sha256(raw).hexdigest()[:8]}~{name[-24:]}"
    while len(os.fsencode(head + tail)) > MAX_NAME_BYTES:
        head = head[:-1]
    return head + tail


def file_version(path: Path | str) -> str | None:
    """Text that changes whenever the file is written or replaced, or None where there is no file to see."""
    try:
        status = os.stat(path)  # noqa: PTH116  (a Path for each file would triple the cost of a scan)
    except OSError:
        return None
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def seconds_since(version: str) -> float:
    """How long ago a file came to be in this version."""
    return time.time() - int(version.rpartition(":")[2]) / 1e9


def text_of(content: bytes) -> str | None:
    """A file as editors and spreadsheets save it, or None where it is not text."""
    is_utf_16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-8-sig", "utf-16" if is_utf_16 else "cp1252"):
        with suppress(UnicodeDecodeError):
            return content.decode(encoding)
    return None
