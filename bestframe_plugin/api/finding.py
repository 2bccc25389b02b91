"""The functions that score and pick, and write nothing."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from bestframe_plugin import times
from bestframe_plugin.api.options import (
    PathInput,
    PosterOptions,
    ScoringOptions,
    load_taste,
    scoring_of,
    split_poster_options,
)
from bestframe_plugin.api.pictures import StillMaker, with_pictures
from bestframe_plugin.arrays import Pixels
from bestframe_plugin.features.devices import Device
from bestframe_plugin.jobs.posters import by_shape, find_posters
from bestframe_plugin.jobs.settings import Job, Posters
from bestframe_plugin.jobs.video import open_video
from bestframe_plugin.ranking.model_spec import ModelChoice
from bestframe_plugin.ranking.taste import Taste
from bestframe_plugin.results import BurstScores, Picks, Progress, VideoScores, no_progress
from bestframe_plugin.search.burst import score_photos
from bestframe_plugin.search.engine import load_engine
from bestframe_plugin.search.request import Request
from bestframe_plugin.times import Ranges, Time
from bestframe_plugin.video.colours.lut import LutInput, load_lut
from bestframe_plugin.video.io.inputs import Source, VideoInput
from bestframe_plugin.video.source import Video


def find_best_frames(video: VideoInput, count: int = 1, **options: Unpack[PosterOptions]) -> Picks:
    """The `count` best frames, or fewer where the rest would be poor or alike. Most frames are never looked at.

    Raises DecodeError for an unusable file, OptionError for options that do not fit it, and SetupError.
    """
    wanted, rest = split_poster_options(options)
    (scoring, on_progress), posters = scoring_of(**rest), Posters.of(count=count, **wanted)
    Job(scoring, posters)  # which checks that they go together
    with open_video(source := Source(video), scoring, on_progress) as scorer:
        shapes = by_shape(posters, scorer.video.path)
        return with_pictures(source, [(shape, find_posters(scorer, scoring, shape)) for shape in shapes], scoring.lut)


def score_video(
    video: VideoInput, *, frames: Iterable[int] | None = None, **options: Unpack[ScoringOptions]
) -> VideoScores:
    """Score every frame, or those in `frames` and `ranges`. Leaving frames out does not change the others' scores."""
    scoring, on_progress = scoring_of(**options)
    with open_video(source := Source(video), scoring, on_progress, dense=frames is None) as scorer:
        scores = scorer.score_all(times.wanted_frames(scorer.video, frames, scoring.ranges))
    return replace(scores, pictures=StillMaker(source, Posters.of(), scoring.lut))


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
    engine = load_engine(device, faces, model, taste=load_taste(taste))
    return score_photos([Path(photo) for photo in photos], engine, on_progress)
