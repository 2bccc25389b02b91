"""Edit lists that change a track's speed. FFmpeg plays every edit at normal speed, so these are applied here."""

import numpy as np

from bestframe_plugin.arrays import Ints
from bestframe_plugin.video.containers.timing import NO_TIME
from bestframe_plugin.video.containers.tracks import Track

_NORMAL_SPEED = 1 << 16


def changes_speed(tracks: list[Track]) -> bool:
    """Whether a video track does so while going through its media in order. Frames are decoded only in that order."""
    played = [track.edits[track.edits["media_time"] >= 0] for track in tracks if b"vide" in track.handlers]
    in_order = all((np.diff(edits["media_time"]) >= 0).all() and (edits["rate"] >= 0).all() for edits in played)
    # Some writers leave the rate of a lone edit at 0, which players ignore.
    return in_order and any((edits["rate"] != _NORMAL_SPEED).any() and edits["rate"].any() for edits in played)


def edited_times(track: Track, times: Ints) -> Ints:
    """When each of these sorted media times is first shown, or NO_TIME where it never is."""
    if not len(edits := track.edits):
        return times
    shown, clock = np.full(len(times), NO_TIME), 0.0
    for movie_ticks, start, rate in edits.tolist():
        length, speed = movie_ticks * track.media_ticks_per_movie_tick, rate / _NORMAL_SPEED
        if start >= 0:
            first = int(np.searchsorted(times, start))
            stop = int(np.searchsorted(times, start + length * speed if length else np.inf))
            part = slice(first, stop if speed else first + 1)  # at a speed of 0, one frame is held
            moments = np.rint(clock + (times[part] - start) / (speed or np.inf)).clip(max=2**62)
            shown[part] = np.where(shown[part] == NO_TIME, moments.astype(np.int64), shown[part])
        clock += length
    # A fast edit can put several frames on one tick, and only one of them is seen.
    return np.where(shown > np.maximum.accumulate(np.append(NO_TIME, shown[:-1])), shown, NO_TIME)
