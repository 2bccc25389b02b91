"""A video as a program hands it over: a path, an address, bytes or a binary file."""

import io
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any

from bestframe_plugin.addresses import is_address, is_in_bucket, public_name
from bestframe_plugin.buckets.paths import ObjectPath
from bestframe_plugin.errors import DecodeError, OptionError
from bestframe_plugin.files import CHUNK_BYTES, file_version
from bestframe_plugin.video.io.origin import Borrowed, Origin, opened_origin, plain_name
from bestframe_plugin.video.io.remote import RemoteObject
from bestframe_plugin.video.io.spool import save_chunks

VideoInput = str | os.PathLike[str] | ObjectPath | bytes | bytearray | memoryview | IO[bytes] | io.IOBase
_CHANGED = "The video has changed or gone since its frames were picked."


class Source:
    """Opens its video any number of times, from any thread. Bytes and files are copied to disk while it lives."""

    def __init__(self, video: VideoInput | Borrowed) -> None:
        self._origin: Origin | str | None
        self._etag: str | None = None  # of an object, as it was first opened
        if isinstance(video, ObjectPath) or (isinstance(video, str) and (is_address(video) or is_in_bucket(video))):
            self._origin = str(video)
        elif isinstance(video, str | os.PathLike):
            self._origin, self._folder, self._version = Path(video), Path.cwd(), file_version(Path(video))
        elif isinstance(video, Borrowed):
            self._origin = video
        else:
            self._origin = self._copied(
                io.BytesIO(video) if isinstance(video, bytes | bytearray | memoryview) else video
            )

    def open(self) -> AbstractContextManager[Origin]:
        if self._origin is None:
            raise DecodeError("This result was pickled without its video, which was not a file of its own.")
        return self._opened_address(self._origin) if isinstance(self._origin, str) else nullcontext(self._origin)

    def reopen(self) -> AbstractContextManager[Origin]:
        """Raises DecodeError if the file is no longer the one that was first opened."""
        if not isinstance(self._origin, Path):
            return self.open()
        if file_version(path := self._folder / self._origin) != self._version:
            raise DecodeError(_CHANGED)
        return nullcontext(path)

    def __getstate__(self) -> dict[str, Any]:
        """An address may hold a secret, and a copy lasts only as long as this object."""
        return vars(self) if isinstance(self._origin, Path) else {"_origin": None}

    def __deepcopy__(self, memo: object) -> "Source":
        return self

    def __str__(self) -> str:
        """Its path or address, or the name that it was handed over with."""
        return self._origin.name.name if isinstance(self._origin, Borrowed) else str(self._origin)

    def __repr__(self) -> str:
        return f"Source({public_name(str(self._origin))!r})"

    @contextmanager
    def _opened_address(self, address: str) -> Iterator[Origin]:
        with opened_origin(address) as origin:
            if isinstance(origin, Borrowed) and isinstance(origin.location, RemoteObject):
                self._etag = self._etag or origin.location.etag
                if origin.location.etag != self._etag:
                    raise DecodeError(_CHANGED)
            yield origin

    def _copied(self, file: Any) -> Borrowed:
        if isinstance(file, io.TextIOBase) or not hasattr(file, "read"):
            raise OptionError("A video is a path, an address, bytes, or a file opened in binary mode.")
        folder = Path(tempfile.mkdtemp(prefix="bestframe-"))
        remove = weakref.finalize(self, _remove, folder, os.getpid())
        try:
            digest = save_chunks(folder / "video", _whole(file))
        except BaseException:
            remove()
            raise
        name = getattr(file, "filename", None) or getattr(file, "name", None)  # web frameworks' uploads have the first
        return Borrowed(Path(digest, plain_name(name if isinstance(name, str) else "")), folder / "video")


def _whole(file: Any) -> Iterator[bytes]:
    """From its start, wherever a file that can seek was left."""
    position = file.tell() if getattr(file, "seekable", bool)() else None
    if position is not None:
        file.seek(0)
    yield from iter(partial(file.read, CHUNK_BYTES), b"")
    if position is not None:
        file.seek(position)


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # not in a forked child
        shutil.rmtree(folder, ignore_errors=True)
