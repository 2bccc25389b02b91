"""The best frames as a stream in the user's own ffmpeg-python graph."""

from os import PathLike
from pathlib import Path
from typing import Any

import ffmpeg

from bestframe_plugin.api.finding import find_best_frames
from bestframe_plugin.outputs.ffmpeg_values import select_expression
from bestframe_plugin.video.containers.parts import location_of
from bestframe_plugin.video.seeking import check_is_one_file


def best_frames_stream(video: str | PathLike[str], count: int = 1, **options: Any) -> Any:
    """Only the picks, in order of time. `options` are those of `find_best_frames`.

    Give the graph's output `fps_mode="passthrough"`, or ffmpeg repeats frames to fill the time between them.
    """
    check_is_one_file(location_of(Path(video)))
    picks = find_best_frames(video, count, **options)
    stream = ffmpeg.input(f"file:{Path(video).absolute()}")[str(picks.video.stream_index)]
    return stream.filter("select", select_expression(sorted(pick.frame_index for pick in picks)))
