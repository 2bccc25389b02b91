"""Outputs in a bucket. Each carries its tag as metadata too, so that any machine can tell whose it is."""

import errno
import hashlib
from contextlib import suppress
from typing import NamedTuple

from bestframe_plugin.buckets import client
from bestframe_plugin.buckets.paths import AnyPath, ObjectPath
from bestframe_plugin.outputs import notes, tags
from bestframe_plugin.outputs.tags import Owner

TAG_NAME = "bestframe"  # x-amz-meta-bestframe
_FIRST_BYTES, _LARGEST_BYTES = 8 << 20, 1 << 29
# Not from `mimetypes`, whose answers vary with the machine. Any other output is plain text.
_CONTENT_TYPES = {
    **dict.fromkeys((".jpg", ".jpeg"), "image/jpeg"),
    **{f".{name}": f"image/{name}" for name in ("png", "webp", "avif", "gif")},
    **{f".{name}": f"text/{name}; charset=utf-8" for name in ("vtt", "csv")},
    **dict.fromkeys((".json", ".otio"), "application/json"),
    **dict.fromkeys((".xml", ".fcpxml"), "application/xml"),
    ".mp4": "video/mp4",
}


class Stored(NamedTuple):
    etag: str
    digest: str | None  # of the content, unless that is too large for an output
    owners: list[Owner]  # none if bestframe did not write it, or if somebody has changed it


def content_type(path: AnyPath) -> str:
    return _CONTENT_TYPES.get(path.suffix.lower(), "text/plain; charset=utf-8")


def look(path: ObjectPath) -> Stored | None:
    """What holds a key. Raises OSError."""
    try:
        part = client.read(path, range(_FIRST_BYTES))
    except FileNotFoundError:
        return None
    except OSError as error:
        if error.errno != errno.ERANGE:  # an empty object has no range
            raise
        part = client.read(path)
    if part.size > _LARGEST_BYTES:
        return Stored(part.etag, None, [])
    data = part.data
    if len(data) < part.size:
        data += client.read(path, range(len(data), part.size), part.etag).data
    digest = hashlib.sha256(data).hexdigest()
    owner = tags.owner_in_line(part.metadata.get(TAG_NAME, "").encode(), digest) or tags.owner(data)
    return Stored(part.etag, digest, [owner] if owner else notes.owners(data))


def write(path: ObjectPath, data: bytes, owner: Owner, replaces: Stored | None) -> Stored:
    """Raises FileExistsError if the key no longer holds just that, and OSError."""
    digest = hashlib.sha256(data).hexdigest()
    metadata = {TAG_NAME: owner.text(digest)}
    etag = client.write(path, data, content_type(path), metadata, replaces.etag if replaces else None)
    return Stored(etag, digest, [owner])


def is_tagged(path: ObjectPath, reach_bytes: int) -> bool:
    """Whether bestframe ever wrote it, by its metadata or by a tag near its start. Raises OSError."""
    with suppress(FileNotFoundError):
        part = client.read(path, range(reach_bytes))
        return TAG_NAME in part.metadata or bool(tags.TAG.search(part.data))
    return False
