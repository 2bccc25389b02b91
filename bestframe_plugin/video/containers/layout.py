"""All that a file holds besides its pictures: streams, tags, chapters and covers."""

from pathlib import Path
from typing import NamedTuple

from av.stream import Disposition

from bestframe_plugin.video.containers.container import open_stream


class Track(NamedTuple):
    number: int
    kind: str  # video, audio, subtitle, data or attachment
    codec: str
    tags: dict[str, str]
    picture: bytes | None  # of an attached picture


class Layout(NamedTuple):
    container: str
    tags: dict[str, str]
    tracks: list[Track]
    chapters: list[str]  # their titles


def read_layout(path: Path) -> Layout:
    container, _ = open_stream(path)
    with container:
        attached = [stream for stream in container.streams.video if stream.disposition & Disposition.attached_pic]
        packets = container.demux(tuple(attached)) if attached else iter(())
        pictures = {packet.stream_index: bytes(packet) for _, packet in zip(attached, packets, strict=False)}
        tracks = [
            Track(s.index, s.type, s.codec_context.name if s.codec_context else "", s.metadata, pictures.get(s.index))
            for s in container.streams
        ]
        titles = [chapter["metadata"].get("title", "") for chapter in container.chapters()]
        return Layout(container.format.name, dict(container.metadata), tracks, titles)
