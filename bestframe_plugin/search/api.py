"""The library's entry points."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

import numpy as np

from bestframe_plugin import times
from bestframe_plugin.arrays import Ints, Pixels
from bestframe_plugin.errors import OptionError
from bestframe_plugin.features.devices import PICK_FRAMES, Device
from bestframe_plugin.ranking.model import ModelChoice
from bestframe_plugin.ranking.taste import Taste
from bestframe_plugin.results import BurstScores, Mode, Picks, Progress, VideoInfo, VideoScores, no_progress
from bestframe_plugin.search.burst import score_photos
from bestframe_plugin.search.engine import load_engine
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.scorer import open_scorer
from bestframe_plugin.search.search import pick_frames
from bestframe_plugin.times import Ranges, Time
from bestframe_plugin.video.container import stated_frames
from bestframe_plugin.video.source import Video


def find_best_frames(
    video: str | PathLike[str],
    count: int = 1,
    *,
    ranges: Ranges = (),
    near: Time | None = None,
    min_gap_seconds: Time | None = None,
    mode: Mode = "best",
    model: ModelChoice = "small",
    taste: str | PathLike[str] | Taste | None = None,
    query: str | None = None,
    device: Device = "auto",
    faces: bool = True,
    cache: bool = True,
    on_progress: Progress = no_progress,
) -> Picks:
    """The `count` best frames, or fewer where the rest would be poor or alike. Most frames are never looked at.

    Raises DecodeError for an unusable file, OptionError for options that do not fit it, and SetupError.
    """
    size = (lambda: stated_frames(Path(video))) if mode == "candid" else (lambda: PICK_FRAMES)
    engine = load_engine(device, faces, model, frames=size, mode=mode, taste=_taste(taste), query=query)
    with open_scorer(Path(video), engine, use_cache=cache, on_progress=on_progress) as scorer:
        return pick_frames(scorer, Request.resolve(scorer.video, count, ranges, near, min_gap_seconds))


def score_video(
    video: str | PathLike[str],
    *,
    frames: Iterable[int] | None = None,
    ranges: Ranges = (),
    mode: Mode = "best",
    model: ModelChoice = "small",
    taste: str | PathLike[str] | Taste | None = None,
    query: str | None = None,
    device: Device = "auto",
    faces: bool = True,
    cache: bool = True,
    on_progress: Progress = no_progress,
) -> VideoScores:
    """Score every frame, or those in `frames` and `ranges`. Leaving frames out does not change the others' scores."""
    size = (lambda: stated_frames(Path(video))) if frames is None else (lambda: PICK_FRAMES)
    engine = load_engine(device, faces, model, frames=size, mode=mode, taste=_taste(taste), query=query)
    with open_scorer(Path(video), engine, use_cache=cache, on_progress=on_progress) as scorer:
        return scorer.score_all(wanted_frames(scorer.video, frames, ranges))


def wanted_frames(video: VideoInfo, frames: Iterable[int] | None, ranges: Ranges) -> Ints:
    wanted = times.frames_in(ranges, video)
    if frames is not None:
        wanted = np.intersect1d(wanted, _checked(frames, video))
        if not len(wanted):
            raise OptionError("None of the frames asked for lies in the range.")
    return wanted


def pick_peaks(
    scores: VideoScores,
    count: int = 1,
    *,
    ranges: Ranges = (),
    near: Time | None = None,
    min_gap_seconds: Time | None = None,
) -> Picks:
    """Pick from the result of `score_video`, without opening the video."""
    return Request.resolve(scores.video, count, ranges, near, min_gap_seconds).answer(scores)


def read_frames(
    video: str | PathLike[str], frames: Iterable[int], *, width: int | None = None
) -> Iterator[tuple[int, Pixels]]:
    """Each frame's number and picture as a player shows it, in order: (H, W, 3) uint8 RGB, or RGBA if see-through."""
    with Video(Path(video)) as opened:
        yield from opened.stills(_checked(frames, opened.info), width)


def score_burst(
    photos: Iterable[str | PathLike[str]],
    *,
    model: ModelChoice = "small",
    taste: str | PathLike[str] | Taste | None = None,
    device: Device = "auto",
    faces: bool = True,
    on_progress: Progress = no_progress,
) -> BurstScores:
    """Score photos of one moment against each other. Their order makes no difference."""
    engine = load_engine(device, faces, model, taste=_taste(taste))
    return score_photos([Path(photo) for photo in photos], engine, on_progress)


def _taste(taste: str | PathLike[str] | Taste | None) -> Taste | None:
    return taste if taste is None or isinstance(taste, Taste) else Taste.load(taste)


def _checked(frames: Iterable[int], video: VideoInfo) -> list[int]:
    numbers = [int(number) for number in frames]
    for number in numbers:
        if not 0 <= number < video.frame_count:
            raise OptionError(f"There is no frame {number}: the video has frames 0 to {video.frame_count - 1}.")
    return numbers
