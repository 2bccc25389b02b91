"""Telling videos apart by their content: quickly by samples of the file, or surely by every packet."""

import hashlib
from contextlib import suppress
from pathlib import Path

import av
from av.stream import Disposition

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.video.containers.container import open_stream
from bestframe_plugin.video.containers.contents import contents_of
from bestframe_plugin.video.io.origin import Location

_SAMPLES, _SAMPLE_BYTES = 5, 1 << 16  # both ends, which hold the header and index, and three places between
_SIZE_DIGITS = 12


def of_file(location: Location, size: int | None = None) -> str | None:
    """32 hex digits: the file's size, and a hash of samples of it. `size` takes only its start. None if it is gone."""
    try:
        with contents_of(location) as contents:
            size = contents.size if size is None else size
            length = min(size, _SAMPLE_BYTES)
            digest = hashlib.sha256()
            for sample in range(_SAMPLES):
                digest.update(contents.read((size - length) * sample // (_SAMPLES - 1), length))
    except OSError:
        return None
    return f"{size:0{_SIZE_DIGITS}x}{digest.hexdigest()}"[:32]


def has_grown_from(location: Location, fingerprint: str) -> bool:
    """Whether the file begins with the one of this fingerprint, as a recording or a copy in progress does."""
    return of_file(location, int(fingerprint[:_SIZE_DIGITS], 16)) == fingerprint


def has_cover(path: Path) -> bool:
    with suppress(DecodeError):
        container, _ = open_stream(path)
        with container:
            return any(stream.disposition & Disposition.attached_pic for stream in container.streams.video)
    return False


def have_same_streams(one: Location, other: Location) -> bool:
    """Whether their pictures and sound are the same, whatever their covers, chapters and tags."""
    try:
        return _stream_digests(one) == _stream_digests(other)
    except (DecodeError, av.FFmpegError):
        return False


def _stream_digests(location: Location) -> list[str]:
    container, _ = open_stream(location)
    with container:
        streams = [*container.streams.video, *container.streams.audio]
        digests = {s.index: hashlib.sha256() for s in streams if not s.disposition & Disposition.attached_pic}
        for packet in container.demux():
            if packet.size and packet.stream_index in digests:
                digests[packet.stream_index].update(memoryview(packet))
    return sorted(digest.hexdigest() for digest in digests.values())
