"""The functions that score and pick, and write nothing."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from bestframe_plugin import times
from bestframe_plugin.api.options import finds
from bestframe_plugin.api.pictures import StillMaker, with_pictures
from bestframe_plugin.arrays import Pixels
from bestframe_plugin.features.devices import Device
from bestframe_plugin.jobs.declarations import PosterJob
from bestframe_plugin.jobs.people import settled
from bestframe_plugin.jobs.run import run
from bestframe_plugin.jobs.settings import PathInput, Scoring
from bestframe_plugin.jobs.video import engine_for, open_video
from bestframe_plugin.outputs.sinks import Sink
from bestframe_plugin.ranking.model_spec import ModelChoice
from bestframe_plugin.ranking.taste import Taste
from bestframe_plugin.results import BurstScores, Picks, Progress, VideoScores, no_progress
from bestframe_plugin.search.burst import score_photos
from bestframe_plugin.search.request import Request
from bestframe_plugin.times import Ranges, Time
from bestframe_plugin.video.colours.lut import LutInput, load_lut
from bestframe_plugin.video.io.inputs import Source, VideoInput
from bestframe_plugin.video.source import Video


@finds(PosterJob)
def find_best_frames(
    video: VideoInput, count: int = 1, *, on_progress: Progress = no_progress, **options: Any
) -> Picks:
    """The `count` best frames, or fewer where the rest would be poor or alike. Most frames are never looked at.

    Raises DecodeError for an unusable file, OptionError for options that do not fit it, and SetupError.
    """
    job = PosterJob(count=count, saves=False, **options)
    source = Source(video)
    return with_pictures(run(job, source, Sink(), on_progress), source, job)


@finds(Scoring)
def score_video(
    video: VideoInput, *, frames: Iterable[int] | None = None, on_progress: Progress = no_progress, **options: Any
) -> VideoScores:
    """Score every frame, or those in `frames` and `ranges`. Leaving frames out does not change the others' scores."""
    scoring = Scoring(**options)
    source = Source(video)
    with open_video(source, settled([source], scoring, on_progress), on_progress, dense=frames is None) as scorer:
        found = scorer.score_all(times.wanted_frames(scorer.video, frames, scoring.ranges))
    return replace(found, pictures=StillMaker(source, PosterJob(lut=scoring.lut)))


def pick_peaks(
    scores: VideoScores,
    count: int = 1,
    *,
    ranges: Ranges = (),
    near: Time | None = None,
    min_gap_seconds: Time | None = None,
) -> Picks:
    """Pick from the result of `score_video`, without opening the video."""
    picks = Request.resolve(scores.video, count, ranges, near, min_gap_seconds).answer(scores)
    return replace(picks, picks=tuple(replace(pick, pictures=scores.pictures) for pick in picks))


def read_frames(
    video: VideoInput, frames: Iterable[int], *, width: int | None = None, lut: LutInput = None
) -> Iterator[tuple[int, Pixels]]:
    """Each frame's number and picture as a player shows it, in order: (H, W, 3) uint8 RGB, or RGBA if see-through."""
    source = Source(video)
    with source.open() as origin, Video(origin, lut=load_lut(lut)) as opened:
        yield from opened.stills(times.checked_frames(frames, opened.info), width)


def score_burst(
    photos: Iterable[PathInput],
    *,
    model: ModelChoice = "small",
    taste: PathInput | Taste | None = None,
    device: Device = "auto",
    faces: bool = True,
    on_progress: Progress = no_progress,
) -> BurstScores:
    """Score photos of one moment against each other. Their order makes no difference."""
    engine = engine_for(Scoring(model=model, taste=taste, device=device, faces=faces))
    return score_photos([Path(photo) for photo in photos], engine, on_progress)
