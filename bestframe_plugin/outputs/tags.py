"""The tag that marks an image as bestframe's own: whose video it shows, and a hash of the file as it was written.

Format 2 is `bestframe/2 <route> <fingerprint> <hash>`, all in hex. Format 1 has no fingerprint.
"""

import hashlib
import re
import zlib
from typing import NamedTuple

_UNKNOWN = "0" * 32
_OWNER = rb"bestframe/[12] (?P<route>[0-9a-f]{16})(?: (?P<fingerprint>[0-9a-f]{32}))?"
TAG = re.compile(_OWNER + rb" (?P<hash>[0-9a-f]{32})")


class Owner(NamedTuple):
    """The video that an output was made from. Being hashes, neither part shows a folder's name."""

    route: str  # of the path from the output to the video, so that the two can move together
    fingerprint: str | None = None  # of the video's content, where that is known

    @classmethod
    def parse(cls, route: str, fingerprint: str | None) -> "Owner":
        return cls(route, None if fingerprint == _UNKNOWN else fingerprint)

    def text(self, digest: str = _UNKNOWN) -> str:
        """Without a digest, what to encode into an image for `seal` to complete."""
        return f"bestframe/2 {self.route} {self.fingerprint or _UNKNOWN} {digest}"


def seal(image: bytes) -> bytes:
    """Write the image's hash into the tag that it holds."""
    tag = TAG.search(image)
    if tag is None:
        raise ValueError("The image holds no tag.")
    sealed = bytearray(image)
    sealed[tag.start("hash") : tag.end()] = _image_hash(image, tag)
    if image.startswith(b"\x89PNG"):  # the tag ends a chunk, whose checksum follows it
        chunk = sealed[image.rindex(b"tEXt", 0, tag.start()) : tag.end()]
        sealed[tag.end() : tag.end() + 4] = zlib.crc32(chunk).to_bytes(4)
    return bytes(sealed)


def owner(image: bytes) -> Owner | None:
    """Of an image that bestframe wrote and nobody changed since."""
    tag = TAG.search(image)
    if not tag or tag["hash"] != _image_hash(image, tag):
        return None
    return Owner.parse(tag["route"].decode(), (tag["fingerprint"] or b"").decode() or None)


def _image_hash(image: bytes, tag: re.Match[bytes]) -> bytes:
    """Of all but the hash itself and the four bytes after it, where PNG keeps a checksum that depends on it."""
    return hashlib.sha256(image[: tag.start("hash")] + image[tag.end() + 4 :]).hexdigest()[:32].encode()
