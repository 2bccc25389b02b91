"""What the readers of timeline files share."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote

from bestframe_plugin.errors import DecodeError, os_errors_as
from bestframe_plugin.search.uses import Marked, Use
from bestframe_plugin.video.containers.container import regular_file

MOST_BYTES = 256 * 10**6
MOST_DEPTH = 200  # of brackets or elements. A nested sequence takes up to five, and cuts nest a few of those
TOO_DEEP = f"The timeline is nested over {MOST_DEPTH} levels deep. Flatten its nested sequences, and export it again."
RAMP = "Its speed varies."
FREEZE = "It is a freeze frame."
_STILL_SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".tif",
    ".tiff",
    ".psd",
    ".ai",
    ".bmp",
    ".tga",
    ".exr",
    ".dpx",
    ".heic",
    ".webp",
)


class Skip(Exception):
    """Why a clip is left unmarked."""


class Timeline(Protocol):
    uses: list[Use]
    skipped: list[str]  # a line for each clip that is left unmarked

    def with_markers(self, answers: Sequence[Marked]) -> str:
        """The file's text, given an answer for each use. Our earlier markers go, but for those of failed uses."""


def read_bytes(path: Path) -> bytes:
    if regular_file(path).st_size > MOST_BYTES:
        raise DecodeError(f"The timeline is over {MOST_BYTES // 10**6} MB. Export one sequence at a time.")
    with os_errors_as(DecodeError, "The timeline cannot be read"):
        return path.read_bytes()


def video_path(address: str, folder: Path) -> Path:
    if (path := media_path(address, folder)).suffix.lower() in _STILL_SUFFIXES:
        raise Skip("It is a still.")
    return path


def media_path(address: str, folder: Path) -> Path:
    """From a file URL or a bare path. Nothing but a file is ever opened, which on Windows may lie on a share."""
    if not address.lower().startswith("file:"):
        if "://" in address or not address or "\0" in address:
            raise Skip("Its media is not a file on this machine.")
        return folder / address
    # Not urlsplit: editors leave #, ? and brackets unescaped, and put a drive where the host belongs.
    path = unquote(re.sub(r"[\t\r\n]", "", address[5:]), sys.getfilesystemencoding(), "surrogateescape")
    path = re.sub(r"^//(localhost)?(?=/)", "", path, flags=re.IGNORECASE)
    has_host = re.match(r"//(?![A-Za-z]:|/|localhost/)", address[5:], re.IGNORECASE)
    if "\0" in path or (has_host and os.name != "nt"):
        raise Skip("Its media is not a file on this machine.")
    if os.name == "nt":  # a drive takes no slash before it, and a share two
        path = re.sub(r"^/+(?=[A-Za-z]:)|^/+(?=[/\\]{2})", "", path)
    return folder / path
