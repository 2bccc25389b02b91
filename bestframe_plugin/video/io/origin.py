"""Where a video named on the command line comes from: a file, standard input, an address or a bucket."""

import hashlib
import io
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from bestframe_plugin.addresses import is_address, public_name
from bestframe_plugin.buckets.paths import ObjectPath, path_of
from bestframe_plugin.errors import BestFrameError, DecodeError
from bestframe_plugin.files import CHUNK_BYTES
from bestframe_plugin.results import Progress, no_progress
from bestframe_plugin.video.io.held import HeldFile
from bestframe_plugin.video.io.joined import JoinedFiles
from bestframe_plugin.video.io.remote import Remote, RemoteAddress, RemoteObject
from bestframe_plugin.video.io.spool import save_chunks

Location = Path | Remote | HeldFile | JoinedFiles


class Borrowed(NamedTuple):
    """A video that is not one of the user's files."""

    name: Path  # for naming its outputs, in a folder that does not exist and tells it from others of that name
    location: Location


Origin = Path | Borrowed


def open_bytes(location: Location) -> io.BufferedReader | io.RawIOBase:
    return location.open("rb") if isinstance(location, Path) else location.open()


def is_named_file(origin: Origin) -> bool:
    """Whether its name is a path by which another program can find it."""
    return isinstance(origin, Path) or isinstance(origin.location, HeldFile)


def is_borrowed(name: str) -> bool:
    return name == "-" or is_address(name)


@contextmanager
def opened_origin(name: str, on_progress: Progress = no_progress) -> Iterator[Origin]:
    """Standard input is first copied to disk, since the search goes back, and an MP4's index may come last."""
    if isinstance(path := path_of(name), ObjectPath):
        parent = plain_name(path.parent.key)  # which tells an episode from a film
        with _opened_remote(RemoteObject(path), name, Path(parent, plain_name(path.name))) as origin:
            yield origin
    elif name.lower().startswith("s3://"):
        raise DecodeError("Write s3://BUCKET/KEY. Credentials and the endpoint come from the usual AWS settings.")
    elif not is_borrowed(name):
        yield Path(name)
    elif name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise DecodeError("Standard input is not a pipe or file. Pipe a video in, or name one.")
        with tempfile.TemporaryDirectory(prefix="bestframe-") as folder:
            digest = save_chunks(copy := Path(folder, "video"), _piped(on_progress))
            if not copy.stat().st_size:
                raise DecodeError("Nothing came on standard input.")
            yield Borrowed(Path(digest, "stdin"), copy)
    else:
        remote, public = RemoteAddress(name), public_name(name)
        with _opened_remote(remote, public, Path(plain_name(unquote(urlsplit(public).path)))) as origin:
            yield origin


@contextmanager
def _opened_remote(remote: Remote, public: str, name: Path) -> Iterator[Borrowed]:
    """A failed read looks to the decoder like the file's end, so it outranks whatever was made of that."""
    with closing(remote):
        try:
            yield Borrowed(Path(hashlib.sha256(public.encode(errors="replace")).hexdigest(), name), remote)
        except BestFrameError:
            if not remote.failure:
                raise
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
