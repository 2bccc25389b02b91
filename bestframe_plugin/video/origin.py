"""Where a video named on the command line comes from: a file, standard input, or an address."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from bestframe_plugin.addresses import is_address, public_name
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.files import CHUNK_BYTES
from bestframe_plugin.results import Progress, no_progress
from bestframe_plugin.video.held import HeldFile
from bestframe_plugin.video.remote import Remote
from bestframe_plugin.video.spool import append_chunks

Location = Path | Remote | HeldFile


class Borrowed(NamedTuple):
    """A video that is not one of the user's files."""

    name: Path  # for naming its outputs, in a folder that does not exist and tells it from others of that name
    location: Location


Origin = Path | Borrowed


def is_borrowed(name: str) -> bool:
    return name == "-" or is_address(name)


@contextmanager
def opened_origin(name: str, on_progress: Progress = no_progress) -> Iterator[Origin]:
    """Standard input is first copied to disk, since the search goes back, and an MP4's index may come last."""
    if not is_borrowed(name):
        yield Path(name)
    elif name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise DecodeError("Standard input is not a pipe or file. Pipe a video in, or name one.")
        with tempfile.TemporaryDirectory(prefix="bestframe-") as folder:
            with Path(folder, "video").open("w+b") as copy:
                if not append_chunks(copy, _piped(on_progress)):
                    raise DecodeError("Nothing came on standard input.")
                copy.seek(0)
                digest = hashlib.file_digest(copy, "sha256").hexdigest()
            yield Borrowed(Path(digest, "stdin"), Path(folder, "video"))
    else:
        with closing(Remote(name)) as remote:
            plain = plain_name(unquote(urlsplit(public := public_name(name)).path))
            yield Borrowed(Path(hashlib.sha256(public.encode(errors="replace")).hexdigest(), plain), remote)
            if remote.failure:
                raise remote.failure


def plain_name(path: str) -> str:
    """The last part of a path that someone else chose, fit to name files with."""
    last = PurePosixPath(path.replace("\\", "/")).name
    return "".join(letter if letter.isprintable() and letter != ":" else "_" for letter in last).strip(".") or "video"


def _piped(on_progress: Progress) -> Iterator[bytes]:
    while chunk := os.read(sys.stdin.fileno(), CHUNK_BYTES):
        on_progress("Reading", 0, 0)
        yield chunk
