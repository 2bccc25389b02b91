"""Whether the ffmpeg program sees the same frames, and the time at which its `-ss` gives one exactly."""

from fractions import Fraction

import av
import numpy as np

from bestframe_plugin.errors import OptionError
from bestframe_plugin.video.containers.container import time_base_of
from bestframe_plugin.video.containers.contents import contents_of
from bestframe_plugin.video.containers.edits import changes_speed
from bestframe_plugin.video.containers.moving_photos import is_photo_format
from bestframe_plugin.video.containers.timing import NO_TIME
from bestframe_plugin.video.containers.tracks import tables, tracks
from bestframe_plugin.video.io.joined import JoinedFiles
from bestframe_plugin.video.io.origin import Location
from bestframe_plugin.video.source import Video

_INDEXED = ("mov", "matroska")  # elsewhere a seek lands by guesswork, or times are made up while reading


def check_is_one_file(location: Location) -> None:
    if isinstance(location, JoinedFiles):
        raise OptionError(
            "This video spans several files, and ffmpeg would give other frames. Save stills with `pick`."
        )


def check_ffmpeg_agrees(location: Location) -> None:
    """Raises OptionError where no frame number or time would give ffmpeg the frame that was picked."""
    check_is_one_file(location)
    with contents_of(location) as contents:
        if is_photo_format(contents):
            raise OptionError("ffmpeg does not read this photo's video as bestframe does. Save stills with `pick`.")
        if changes_speed(tracks(tables(contents, fragments=False))):
            raise OptionError(
                "ffmpeg ignores this file's changes of speed, and so would give other frames. Use `pick`."
            )


def seek_seconds(video: Video, frame_index: int) -> Fraction | None:
    """Halfway from the frame before, so that no rounding can miss; or None where no value is exact."""
    check_ffmpeg_agrees(video.reader.location)
    container, stream = video.reader.container, video.reader.stream
    packets, ordinals = video.index.packets, video.index.ordinals
    if not frame_index:
        return Fraction(0)
    before, own = packets.pts[ordinals[frame_index - 1 : frame_index + 1]].tolist()
    if not container.format.name.startswith(_INDEXED) or before == NO_TIME or own <= before:
        return None
    # In an open GOP, a frame may be stored after a keyframe that is shown later. MP4 is sought in stored order.
    later = video.keyframes[np.searchsorted(video.keyframes, frame_index, "right") :][:1]
    if container.format.name.startswith("mov") and (ordinals[later] < ordinals[frame_index]).any():
        return None
    if not video.index.packets_are_frames and (np.diff(packets.pts[ordinals]) <= 0).any():
        return None
    return Fraction(before + own, 2) * time_base_of(stream) - Fraction(container.start_time or 0, av.time_base)
