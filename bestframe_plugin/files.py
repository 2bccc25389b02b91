"""Writing files whole or not at all."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

MAX_NAME_BYTES = 255
CHUNK_BYTES = 1 << 20

Content = bytes | Callable[[Path], None]
"""A file's bytes, or what writes them to a path."""

staging_label = ContextVar("staging_label", default="")
"""Goes into the names of staged files, so that a killed job's leftovers can be told from those in use."""


def staged_pattern(label: str) -> str:
    return f".bestframe-{label}-*.tmp"


@contextmanager
def staged(folder: Path, data: Content) -> Iterator[Path]:
    """A hidden file in `folder` that holds `data` durably. It is removed on exit unless it was moved."""
    path = folder / staged_pattern(staging_label.get()).replace("*", secrets.token_hex(8))
    try:
        with path.open("xb") as file:  # not tempfile, whose mode 0600 would hide a poster from a web server
            if isinstance(data, bytes):
                file.write(data)
                file.flush()
            else:
                data(path)
            os.fsync(file.fileno())
        yield path
    finally:
        with suppress(OSError):
            path.unlink()


def write_whole(path: Path, data: bytes) -> None:
    """Create or replace `path`. A reader sees the old content or the new, never a part."""
    with staged(path.parent, data) as temporary:
        with suppress(OSError):
            shutil.copymode(path, temporary)
        temporary.replace(path)


def publish_new(temporary: Path, path: Path) -> None:
    """Give a staged file its name. Raises FileExistsError if that is taken, even by a racing process."""
    try:
        os.link(temporary, path)
    except FileExistsError:
        raise
    except OSError:  # camera cards and some shares have no hard links
        path.touch(exist_ok=False)
        try:
            temporary.replace(path)
        except BaseException:
            path.unlink()
            raise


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


def text_of(content: bytes) -> str | None:
    """A file as editors and spreadsheets save it, or None where it is not text."""
    from charset_normalizer import from_bytes

    # In this order, not by the library's scores, which can take Chinese in UTF-8 for Windows-1252.
    order = ["utf_8", "utf_16", "cp1252"]
    readings = from_bytes(content, cp_isolation=order, threshold=1000)
    text = min(readings, key=lambda reading: order.index(reading.encoding), default=None)
    return None if text is None else str(text)
