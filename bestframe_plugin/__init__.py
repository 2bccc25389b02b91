"""bestframe finds the frames of a video that a person would choose."""

from importlib import import_module
from typing import TYPE_CHECKING

from bestframe_plugin.errors import BestFrameError, DecodeError, NoMatchError, OptionError, OutputError, SetupError

if TYPE_CHECKING:
    from bestframe_plugin.api.ffmpeg_graph import best_frames_stream
    from bestframe_plugin.api.finding import find_best_frames, pick_peaks, read_frames, score_burst, score_video
    from bestframe_plugin.api.saving import (
        save_markers,
        save_posters,
        save_preview,
        save_sheet,
        save_sprites,
        save_with_cover,
    )
    from bestframe_plugin.api.shoots import find_people, find_shoot_best, save_shoot_best
    from bestframe_plugin.buckets.paths import ObjectPath
    from bestframe_plugin.jobs.people import PeopleFound
    from bestframe_plugin.results import (
        Box,
        BurstScores,
        Flaw,
        FrameScores,
        Moment,
        PhotoScore,
        Pick,
        Picks,
        SavedFile,
        SavedSprites,
        Shoot,
        ShootPick,
        Tiles,
        VideoInfo,
        VideoScores,
    )
    from bestframe_plugin.search.people import PersonSeen

__all__ = [
    "BestFrameError",
    "Box",
    "BurstScores",
    "DecodeError",
    "Flaw",
    "FrameScores",
    "Moment",
    "NoMatchError",
    "ObjectPath",
    "OptionError",
    "OutputError",
    "PeopleFound",
    "PersonSeen",
    "PhotoScore",
    "Pick",
    "Picks",
    "SavedFile",
    "SavedSprites",
    "SetupError",
    "Shoot",
    "ShootPick",
    "Tiles",
    "VideoInfo",
    "VideoScores",
    "best_frames_stream",
    "find_best_frames",
    "find_people",
    "find_shoot_best",
    "pick_peaks",
    "read_frames",
    "save_markers",
    "save_posters",
    "save_preview",
    "save_sheet",
    "save_shoot_best",
    "save_sprites",
    "save_with_cover",
    "score_burst",
    "score_video",
]
_MODULES = (
    "buckets.paths",
    "results",
    "api.finding",
    "api.saving",
    "api.shoots",
    "api.ffmpeg_graph",
    "jobs.people",
)


if not TYPE_CHECKING:  # or a misspelt name would pass the user's type checker

    def __getattr__(name: str) -> object:
        """Import on first use, so that `bestframe --help` loads no decoder."""
        for module in _MODULES if name in __all__ else ():
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
