"""Where an output was written, as the hashes in its tag. They hold when a video and its outputs move together."""

import os
import posixpath
import unicodedata
from pathlib import Path

from bestframe_plugin.buckets.paths import ODD_PARTS, AnyPath, ObjectPath
from bestframe_plugin.files import true_case
from bestframe_plugin.outputs.tags import Owner, hashed


def route(video: AnyPath, output: AnyPath) -> str:
    """Names the video as seen from the output. Outputs keep their owners when a folder is copied to a bucket."""
    if isinstance(video, ObjectPath):
        is_near = isinstance(output, ObjectPath) and output.bucket == video.bucket
        keys = video.key, output.key if isinstance(output, ObjectPath) else ""
        if not is_near or any(part in ODD_PARTS for key in keys for part in key.split("/")):
            return _route_hash(str(video))
        return _route_hash(posixpath.relpath(f"/{keys[0]}", posixpath.dirname(f"/{keys[1]}")))
    if isinstance(output, ObjectPath):
        return _route_hash((video.parent.resolve() / video.name).as_posix())
    whole, folder = video.parent.resolve() / video.name, output.parent.resolve()
    path = os.path.relpath(whole, folder) if whole.drive == folder.drive else str(whole)
    return _route_hash(path.replace(os.sep, "/"))


def folder_mark(video: AnyPath | None, output: AnyPath) -> str:
    """Names the output's folder as seen from the video, so that a copy of that folder is told from it."""
    if video is None:
        return hashed(str(output.parent.resolve()))
    return hashed(route(output.parent / "-", video))


def name_mark(name: str) -> str:
    return hashed(unicodedata.normalize("NFC", name))  # macOS may list a name in another form than it was given


def has_name(owner: Owner, path: AnyPath) -> bool:
    """Whether the file has the name that it was written under, as far as its tag tells."""
    if owner.name in ("", name_mark(path.name)):
        return True
    return isinstance(path, Path) and owner.name == name_mark(true_case(path).name)


def _route_hash(path: str) -> str:
    return hashed(path, 16)
