"""The tag that marks an output as bestframe's own: whose video it shows, which job wrote it where, and its hash.

Format 3 is `bestframe/3 <route> <fingerprint> <key>=<value>... <hash>`. Format 2 has no keys, and format 1 no
fingerprint either. Names, folders and people are in it only as hashes.
"""

import hashlib
import os
import re
import zlib
from typing import NamedTuple

POSTERS = "pick"
"""The kind of job that writes a video's posters, whether `pick` or `watch` runs it."""

_UNKNOWN = "0" * 32
_OWNER = rb"bestframe/[123] (?P<route>[0-9a-f]{16})(?: (?P<fingerprint>[0-9a-f]{32}))?(?P<keys>(?: [a-z]+=[0-9a-z,]+)*)"
TAG = re.compile(_OWNER + rb" (?P<hash>[0-9a-f]{32})")
_LINE = re.compile(_OWNER + rb" (?P<hash>[0-9a-f]{64})")


class Purpose(NamedTuple):
    """The job that writes an output. Only one of the same kind and selection may replace or remove it."""

    kind: str
    selection: str = ""  # a hash of whom or what was asked for
    is_chosen: bool = False  # whether a person chose the frame
    series: str = ""  # tells sets of one selection apart, such as a shoot's stills in two shapes
    shoot: tuple[str, ...] = ()  # marks of some of the videos that were ranked together

    def is_same_job(self, other: "Purpose") -> bool:
        return (self.kind, self.selection) == (other.kind, other.selection)


UNSAVED = Purpose("still")
"""Of a picture that is handed over as bytes. Wherever the user puts it, it is no job's to replace."""


class Owner(NamedTuple):
    """What an output was made from, and where it was written. Formats 1 and 2 leave the last three empty."""

    route: str  # a hash of the path from the output to the video, so that the two can move together
    fingerprint: str | None = None  # of the video's content, where that is known
    name: str = ""  # a hash of the output's name
    folder: str = ""  # a hash of the path from the video to the output's folder
    purpose: Purpose | None = None

    def text(self, digest: str = _UNKNOWN) -> str:
        """Without a digest, what to encode into an image for `seal` to complete."""
        keys = {"name": self.name, "folder": self.folder}
        if purpose := self.purpose:
            keys |= {"job": purpose.kind, "selection": purpose.selection, "chosen": "yes" if purpose.is_chosen else ""}
            keys |= {"series": purpose.series, "shoot": ",".join(purpose.shoot)}
        pairs = [f"{key}={value}" for key, value in keys.items() if value]
        return " ".join([f"bestframe/{3 if pairs else 2}", self.route, self.fingerprint or _UNKNOWN, *pairs, digest])


def hashed(text: str, digits: int = 8) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:digits]


def owner_in_line(line: bytes, digest: str) -> Owner | None:
    """Of a note or of an object's metadata, if that is about the content with this SHA-256."""
    tag = _LINE.fullmatch(line)
    return _parsed(tag) if tag and tag["hash"].decode() == digest else None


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
    return _parsed(tag)


def _parsed(tag: re.Match[bytes]) -> Owner:
    fingerprint = (tag["fingerprint"] or b"").decode()
    keys = dict(pair.split("=") for pair in tag["keys"].decode().split())
    purpose = None
    if "job" in keys:
        shoot = tuple(keys["shoot"].split(",")) if "shoot" in keys else ()
        purpose = Purpose(keys["job"], keys.get("selection", ""), "chosen" in keys, keys.get("series", ""), shoot)
    known = None if fingerprint in ("", _UNKNOWN) else fingerprint
    return Owner(tag["route"].decode(), known, keys.get("name", ""), keys.get("folder", ""), purpose)


def _image_hash(image: bytes, tag: re.Match[bytes]) -> bytes:
    """Of all but the hash itself and the four bytes after it, where PNG keeps a checksum that depends on it."""
    return hashlib.sha256(image[: tag.start("hash")] + image[tag.end() + 4 :]).hexdigest()[:32].encode()
