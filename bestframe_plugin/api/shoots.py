"""The functions that take many videos together. `videos` are files, folders and addresses."""

import os
from dataclasses import replace
from typing import Any

from bestframe_plugin.api.options import Videos, finds, saves
from bestframe_plugin.api.pictures import StillMaker
from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs import people
from bestframe_plugin.jobs.declarations import SHOOT_FOLDER, Out, ShootJob
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.shoot import run_shoot
from bestframe_plugin.outputs.sinks import Sink
from bestframe_plugin.results import Progress, Shoot, no_progress
from bestframe_plugin.video.colours.lut import LutInput
from bestframe_plugin.video.io.inputs import Source


@finds(ShootJob)
def find_shoot_best(
    videos: Videos, count: int | None = None, *, on_progress: Progress = no_progress, **options: Any
) -> Shoot:
    """As `bestframe best`, without writing."""
    if options.get("timeline"):
        raise OptionError("This function writes no timeline. Use save_shoot_best.")
    return _run(ShootJob(count=count, **options), videos, None, on_progress)


@saves(ShootJob)
def save_shoot_best(
    videos: Videos, out: Out = SHOOT_FOLDER, *, force: bool = False, on_progress: Progress = no_progress, **options: Any
) -> Shoot:
    """As `bestframe best`. A video that cannot be used is in `failures`, and costs only its own stills."""
    return _run(ShootJob(out=out, **options), videos, Sink(force), on_progress)


def find_people(
    videos: Videos, *, lut: LutInput = None, cache: bool = True, on_progress: Progress = no_progress
) -> people.PeopleFound:
    """As `bestframe people`, without the sheet."""
    return people.find_people(_names(videos), Scoring(cache=cache, lut=lut), on_progress)


def _run(job: ShootJob, videos: Videos, sink: Sink | None, on_progress: Progress) -> Shoot:
    done = run_shoot(job, _names(videos), sink, on_progress)
    picks = (replace(pick, pictures=StillMaker.of(Source(name), series.job)) for name, series, pick in done.stills)
    return replace(done.shoot, picks=tuple(picks))


def _names(videos: Videos) -> list[str]:
    return [os.fspath(name) for name in ([videos] if isinstance(videos, str | os.PathLike) else videos)]
