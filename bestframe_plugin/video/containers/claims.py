"""Limits on how many frames a file may list.

FFmpeg sets memory aside for every sample that an MP4 claims, while it opens the file. So the claims are read first.
"""

from collections.abc import Iterator

import numpy as np

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.video.containers.contents import Contents
from bestframe_plugin.video.containers.tracks import Table, Track, tables, tracks

MAX_FRAMES = 10_000_000  # 46 hours at 60 frames a second
TOO_LONG = f"The video has more than {MAX_FRAMES // 10**6} million frames, the limit. Split it into shorter files."
_MAX_SAMPLES = 3 * MAX_FRAMES  # in all tracks, since sound has about as many as the picture
_MAX_EDITS = 10_000  # FFmpeg searches the whole track for each
_MAX_TRACKS = 1000  # as FFmpeg's own limit
_LEAST_SAMPLE_BYTES = 4  # a real sample takes more than this, in the index or in the media
_ALWAYS_ALLOWED_SAMPLES = 100_000  # a few megabytes; a file that is still being copied may list more than it holds yet
_PCM_PACKET = 1024  # samples of uncompressed sound that FFmpeg lists as one
_GOPS_AROUND_EDIT = 3  # FFmpeg lists the one before an edit, and up to two after it


def checked_tracks(contents: Contents) -> list[Track]:
    """An MP4's tracks, or none for other files. Raises DecodeError where they list more than may be opened."""
    listed = tracks(_without_fragments(contents))
    if any(track[b"elst"].number(4) > _MAX_EDITS for track in listed):
        raise DecodeError(f"A track has more than {_MAX_EDITS:,} edits, the limit. Export the video again.")
    counts = [_samples(track) for track in listed]
    _check(sum(counts), contents.size)
    if any(count > MAX_FRAMES and b"vide" in track.handlers for count, track in zip(counts, listed, strict=True)):
        raise DecodeError(TOO_LONG)
    return listed


def _without_fragments(contents: Contents) -> Iterator[Table]:
    """Fragments are counted as they pass."""
    samples = track_count = 0
    for table in tables(contents, fragments=True):
        if table.kind == b"trun":
            _check(samples := samples + table.number(4), contents.size)
            continue
        if (track_count := track_count + (table.kind == b"trak")) > _MAX_TRACKS:
            raise DecodeError(f"The file has more than {_MAX_TRACKS:,} tracks, the limit.")
        yield table


def _check(samples: float, file_size: int) -> None:
    if samples > max(file_size / _LEAST_SAMPLE_BYTES, _ALWAYS_ALLOWED_SAMPLES):
        raise DecodeError(f"The file is damaged: it lists {samples:,.0f} frames, more than {file_size:,} bytes hold.")
    if samples > _MAX_SAMPLES:
        raise DecodeError(TOO_LONG)


def _samples(track: Track) -> float:
    """About how many entries FFmpeg makes for the track."""
    runs = track[b"stts"].rows((">u4", 2)).astype(float)  # each a count of samples, and their duration
    stored: float = max(track[b"stsz"].number(8), track[b"stz2"].number(8))
    reordered = track[b"ctts"].rows((">u4", 2))[:, 0].sum(dtype=float)
    packet = _PCM_PACKET if b"soun" in track.handlers and len(runs) == 1 and runs[0, 1] == 1 else 1
    if packet > 1:
        chunks = track[b"stsc"].rows((">u4", 3)).astype(float)  # each a first chunk, and the samples in a chunk
        last = max(track[b"stco"].number(4), track[b"co64"].number(4))
        packets = np.abs(np.diff(chunks[:, 0], append=last + 1)) @ np.ceil(chunks[:, 1] / packet)
        stored = max(packets, stored if reordered else 0)
    edits = track.edits
    if len(edits) < 2:
        return float(max(stored, reordered))
    # Each edit lists anew the samples that it shows, and those needed to decode them.
    ticks, counts = (np.cumsum(np.append(0, column)) for column in (runs.prod(axis=1), runs[:, 0]))
    counts[-1] = max(counts[-1], stored)
    ends = edits["media_time"] + edits["duration"] * track.media_ticks_per_movie_tick
    shown = (np.interp(ends, ticks, counts) - np.interp(edits["media_time"] - 1.0, ticks, counts)) / packet
    keys = track[b"stss"].rows(">u4").astype(float)
    gop = np.diff(keys, prepend=0, append=stored).max() if b"stss" in track.tables else 1
    return float(max(stored, reordered, np.minimum(shown + _GOPS_AROUND_EDIT * gop, stored).sum()))
