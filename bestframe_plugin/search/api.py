"""The library's entry points."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from bestframe_plugin import times
from bestframe_plugin.errors import DecodeError, OptionError
from bestframe_plugin.pipeline.analysis import Analysis
from bestframe_plugin.pipeline.engine import load_engine
from bestframe_plugin.pipeline.modes import pick_frames, score_frames
from bestframe_plugin.pipeline.request import Request
from bestframe_plugin.results import (
    Array,
    BurstScores,
    Mode,
    PhotoScore,
    Picks,
    Progress,
    VideoInfo,
    VideoScores,
    check_mode,
    check_query,
    no_progress,
)
from bestframe_plugin.scoring.devices import PICK_FRAMES, Device
from bestframe_plugin.scoring.features import Features, network_input
from bestframe_plugin.scoring.model import ModelChoice
from bestframe_plugin.scoring.scorer import Scorer, large_share
from bestframe_plugin.scoring.taste import Taste
from bestframe_plugin.selection import grid
from bestframe_plugin.times import Range, Time
from bestframe_plugin.video.container import stated_frames
from bestframe_plugin.video.photos import read_photo
from bestframe_plugin.video.picture import ANALYSIS_SIDE
from bestframe_plugin.video.source import Video

_BURST_CONTEXT = 240  # photos, as many as a long video's survey has frames


def find_best_frames(
    video: str | PathLike[str],
    count: int = 1,
    *,
    ranges: Sequence[Range] = (),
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
    check_mode(mode, faces)
    check_query(query)
    size = (lambda: stated_frames(Path(video))) if mode == "candid" else (lambda: PICK_FRAMES)
    engine = load_engine(device, faces, on_progress, model, frames=size, mode=mode, taste=_taste(taste), query=query)
    with Analysis(Path(video), engine, use_cache=cache, on_progress=on_progress) as opened:
        return pick_frames(opened, Request.resolve(opened.video.info, count, ranges, near, min_gap_seconds), mode)


def score_video(
    video: str | PathLike[str],
    *,
    frames: Iterable[int] | None = None,
    ranges: Sequence[Range] = (),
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
    check_mode(mode, faces)
    check_query(query)
    size = (lambda: stated_frames(Path(video))) if frames is None else (lambda: PICK_FRAMES)
    engine = load_engine(device, faces, on_progress, model, frames=size, mode=mode, taste=_taste(taste), query=query)
    with Analysis(Path(video), engine, use_cache=cache, on_progress=on_progress) as opened:
        return score_frames(opened, wanted_frames(opened.video.info, frames, ranges), mode)


def wanted_frames(video: VideoInfo, frames: Iterable[int] | None, ranges: Sequence[Range]) -> Array:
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
    ranges: Sequence[Range] = (),
    near: Time | None = None,
    min_gap_seconds: Time | None = None,
) -> Picks:
    """Pick from the result of `score_video`, without opening the video."""
    return Request.resolve(scores.video, count, ranges, near, min_gap_seconds).answer(scores)


def read_frames(
    video: str | PathLike[str], frames: Iterable[int], *, width: int | None = None
) -> Iterator[tuple[int, Array]]:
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
    engine = load_engine(device, faces, on_progress, model, taste=_taste(taste))
    paths = [Path(photo) for photo in photos]
    found: dict[Path, Features] = {}
    errors: dict[Path, str] = {}
    for done, path in enumerate(paths, 1):
        try:
            [found[path]] = engine.extractor.extract([read_photo(path)], [True])
        except DecodeError as error:
            errors[path] = str(error)
        on_progress("Scoring", done, len(paths))
    ordered = sorted(found.values(), key=lambda features: features.glance.tobytes())
    context = [(0.0, ordered[row]) for row in grid.spread(np.arange(len(ordered)), _BURST_CONTEXT)]
    scorer, meanings = Scorer(engine.model.heads, context, engine.steers), {}
    if engine.model.is_large and scorer.context and large_share(scorer.context):
        for done, path in enumerate(found, 1):
            described = engine.siglip().describe(network_input(read_photo(path).rgb(ANALYSIS_SIDE))[np.newaxis])[0]
            meanings[path] = float(described @ engine.model.heads["large.weights"])
            on_progress("Asking SigLIP 2", done, len(found))
        level = float(np.median(list(meanings.values())))
        meanings = {path: value - level for path, value in meanings.items()}
    verdicts = {path: scorer.judge(0, features, 0, meanings.get(path)) for path, features in found.items()}
    results = (
        PhotoScore(path, None, error=errors[path])
        if path in errors
        else PhotoScore(path, verdicts[path].score, verdicts[path].reasons)
        for path in paths
    )
    return BurstScores(engine.model.name, tuple(results), engine.warnings)


def _taste(taste: str | PathLike[str] | Taste | None) -> Taste | None:
    return taste if taste is None or isinstance(taste, Taste) else Taste.load(taste)


def _checked(frames: Iterable[int], video: VideoInfo) -> list[int]:
    numbers = [int(number) for number in frames]
    for number in numbers:
        if not 0 <= number < video.frame_count:
            raise OptionError(f"There is no frame {number}: the video has frames 0 to {video.frame_count - 1}.")
    return numbers
