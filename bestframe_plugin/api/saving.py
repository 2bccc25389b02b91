"""The functions that write files. `out` means what the command line's -o means."""

import os
from pathlib import Path
from typing import Any

from bestframe_plugin.api.options import saves
from bestframe_plugin.api.pictures import with_pictures
from bestframe_plugin.jobs.declarations import (
    CoverJob,
    Job,
    MarkerJob,
    Out,
    PosterJob,
    PreviewJob,
    SheetJob,
    SpriteJob,
    timeline_format,
)
from bestframe_plugin.jobs.run import run
from bestframe_plugin.outputs.sinks import Sink
from bestframe_plugin.results import Picks, Progress, SavedFile, SavedSprites, no_progress
from bestframe_plugin.video.io.inputs import Source, VideoInput


@saves(PosterJob)
def save_posters(
    video: VideoInput, out: Out = None, *, force: bool = False, on_progress: Progress = no_progress, **options: Any
) -> Picks:
    """As `bestframe pick`. Each pick has its `path`. With several crops they come shape by shape."""
    job = PosterJob(out=out, **options)
    source = Source(video)
    return with_pictures(run(job, source, Sink(force), on_progress), source, job, is_saved=True)


@saves(MarkerJob)
def save_markers(
    video: VideoInput, out: Out = None, *, force: bool = False, on_progress: Progress = no_progress, **options: Any
) -> SavedFile:
    """As `bestframe markers`. Given a timeline's file it writes a marked copy, and returns no picks."""
    return _save_file(MarkerJob(out=out, **options), video, force, on_progress)


@saves(SheetJob)
def save_sheet(
    video: VideoInput, out: Out = None, *, force: bool = False, on_progress: Progress = no_progress, **options: Any
) -> SavedFile:
    """As `bestframe sheet`."""
    return _save_file(SheetJob(out=out, **options), video, force, on_progress)


@saves(PreviewJob)
def save_preview(
    video: VideoInput, out: Out = None, *, force: bool = False, on_progress: Progress = no_progress, **options: Any
) -> SavedFile:
    """As `bestframe preview`."""
    return _save_file(PreviewJob(out=out, **options), video, force, on_progress)


@saves(CoverJob)
def save_with_cover(
    video: VideoInput, out: Out = None, *, force: bool = False, on_progress: Progress = no_progress, **options: Any
) -> SavedFile:
    """As `bestframe embed`: a copy of the video's file."""
    return _save_file(CoverJob(out=out, **options), video, force, on_progress)


@saves(SpriteJob)
def save_sprites(
    video: VideoInput, out: Out = None, *, force: bool = False, on_progress: Progress = no_progress, **options: Any
) -> SavedSprites:
    """As `bestframe sprites`. `out` is a folder."""
    job = SpriteJob(out=out, **options)
    done = run(job, Source(video), Sink(force), on_progress)
    assert done.tiles
    vtt, *sheets = done.files
    if job.naming:
        return SavedSprites(vtt.parent, tuple(done.files), None, done.tiles, done.removed)
    return SavedSprites(vtt, tuple(sheets), vtt, done.tiles, done.removed)


def _save_file(job: Job, video: VideoInput, force: bool, on_progress: Progress) -> SavedFile:
    source = Source(video)
    name = os.fspath(video) if isinstance(video, str | os.PathLike) else "-"
    job.check_inputs([name])
    done = run(job, Path(name) if timeline_format(name) else source, Sink(force), on_progress)
    picks = with_pictures(done, source, job).picks if done.found else ()
    return SavedFile(done.files[0], picks, done.warnings)
