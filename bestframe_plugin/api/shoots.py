"""The best frames of many videos together."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from bestframe_plugin.api.options import (
    PathInput,
    PictureOptions,
    input_names,
    output_text,
    scoring_of,
    split_poster_options,
)
from bestframe_plugin.api.pictures import StillMaker
from bestframe_plugin.jobs.reel import check_reel, save_reel
from bestframe_plugin.jobs.settings import Posters
from bestframe_plugin.jobs.shoot import ShootJob
from bestframe_plugin.jobs.shoot_folder import DEFAULT_FOLDER
from bestframe_plugin.results import Shoot
from bestframe_plugin.video.io.inputs import Source


def find_shoot_best(
    videos: PathInput | Iterable[PathInput], count: int = 20, **options: Unpack[PictureOptions]
) -> Shoot:
    """As `bestframe best`, without writing. `videos` are files, folders and addresses."""
    wanted, rest = split_poster_options(options)
    scoring, on_progress = scoring_of(**rest)
    job = ShootJob(input_names(videos), scoring, Posters.of(count=count, **wanted))
    job.find(on_progress)
    return _with_pictures(job)


def save_shoot_best(
    videos: PathInput | Iterable[PathInput],
    out: PathInput = DEFAULT_FOLDER,
    *,
    count: int = 20,
    timeline: PathInput | None = None,
    force: bool = False,
    **options: Unpack[PictureOptions],
) -> Shoot:
    """As `bestframe best`. A video that cannot be used is in `failures`, and costs only its own stills."""
    wanted, rest = split_poster_options(options)
    scoring, on_progress = scoring_of(**rest)
    inputs = input_names(videos)
    if timeline:
        check_reel(Path(timeline), inputs, scoring, force=force)
    job = ShootJob(inputs, scoring, Posters.of(output_text(out), count=count, **wanted))
    job.find(on_progress)
    job.save(force, on_progress)
    if timeline:
        save_reel(job.shoot, Path(timeline), inputs, scoring, force=force)
    removed = job.remove_outdated()
    return replace(_with_pictures(job), removed=removed)


def _with_pictures(job: ShootJob) -> Shoot:
    return replace(
        job.shoot, picks=tuple(StillMaker(Source(name), shape, job.lut).attach(pick) for name, shape, pick in job.picks)
    )
