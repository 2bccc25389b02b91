"""bestframe finds the frames of a video that a person would choose."""

from importlib import import_module
from typing import TYPE_CHECKING

from bestframe_plugin.errors import BestFrameError, DecodeError, OptionError, OutputError, SetupError

if TYPE_CHECKING:
    from bestframe_plugin.outputs.ffmpeg_graph import best_frames_stream
    from bestframe_plugin.results import BurstScores, Flaw, FrameScores, PhotoScore, Pick, Picks, VideoInfo, VideoScores
    from bestframe_plugin.search.api import find_best_frames, pick_peaks, read_frames, score_burst, score_video

__all__ = [
    "BestFrameError",
    "BurstScores",
    "DecodeError",
    "Flaw",
    "FrameScores",
    "OptionError",
    "OutputError",
    "PhotoScore",
    "Pick",
    "Picks",
    "SetupError",
    "VideoInfo",
    "VideoScores",
    "best_frames_stream",
    "find_best_frames",
    "pick_peaks",
    "read_frames",
    "score_burst",
    "score_video",
]
_MODULES = {"best_frames_stream": "outputs.ffmpeg_graph"}


if not TYPE_CHECKING:  # or a misspelt name would pass the user's type checker

    def __getattr__(name: str) -> object:
        """Import on first use, so that `bestframe --help` loads no decoder."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        usual = "results" if name[0].isupper() else "search.api"
        return getattr(import_module(f"{__name__}.{_MODULES.get(name, usual)}"), name)
