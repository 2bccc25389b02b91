"""The tag that marks an image as bestframe's own: whose video it shows, and a hash of the file as it was written.

Format 1 is `bestframe/1 <source> <content>`, both in hex. An image that is untagged or edited is the user's.
"""

import hashlib
import os
import re
import stat
import zlib
from pathlib import Path

_TAG = re.compile(rb"bestframe/1 ([0-9a-f]{16}) ([0-9a-f]{32})")
_LARGEST_IMAGE_BYTES = 1 << 29


def source_id(video: Path, output: Path) -> str:
    """Names the video as seen from the output, so the two can move together. Being a hash, it shows no folder name."""
    whole = video.parent.resolve() / video.name
    folder = output.parent.resolve()
    route = os.path.relpath(whole, folder) if whole.drive == folder.drive else str(whole)
    return hashlib.sha256(os.fsencode(route.replace(os.sep, "/"))).hexdigest()[:16]


def unsealed(source: str) -> str:
    """The text to encode into an image, which `seal` then completes."""
    return f"bestframe/1 {source} {'0' * 32}"


def seal(image: bytes) -> bytes:
    """Write the image's hash into the tag that it holds."""
    tag = _TAG.search(image)
    if tag is None:
        raise ValueError("The image holds no tag.")
    sealed = bytearray(image)
    sealed[tag.start(2) : tag.end()] = _content_hash(image, tag)
    if image.startswith(b"\x89PNG"):  # the tag ends a chunk, whose checksum follows it
        chunk = sealed[image.rindex(b"tEXt", 0, tag.start()) : tag.end()]
        sealed[tag.end() : tag.end() + 4] = zlib.crc32(chunk).to_bytes(4)
    return bytes(sealed)


def owner(path: Path) -> str | None:
    """The source of an image that bestframe wrote and nobody changed since; otherwise None."""
    try:
        status = path.lstat()
        image = path.read_bytes() if stat.S_ISREG(status.st_mode) and status.st_size < _LARGEST_IMAGE_BYTES else b""
    except OSError:
        return None
    tag = _TAG.search(image)
    return tag[1].decode() if tag and tag[2] == _content_hash(image, tag) else None


def _content_hash(image: bytes, tag: re.Match[bytes]) -> bytes:
    """Of all but the hash itself and the four bytes after it, where PNG keeps a checksum that depends on it."""
    return hashlib.sha256(image[: tag.start(2)] + image[tag.end() + 4 :]).hexdigest()[:32].encode()
