"""The work for one OBS recording, which may still be being written when its script reports it."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.files import file_version
from bestframe_plugin.jobs.declarations import MarkerJob, PosterJob
from bestframe_plugin.outputs.naming import Destination

_SETTLE_SECONDS = 2.0
_SETTLE_GROWTH = 4  # after each false start: a still screen is written in rare bursts
_REMUX_SLACK_SECONDS = 10  # OBS remuxes a part of a split recording while it is still closing it

_Written = tuple[list[AnyPath], tuple[str, ...]]


def process_recording(video: Path, job: MarkerJob, poster: bool, lock: Path) -> _Written:
    """The files written, and warnings. Recordings take turns, so that a stream in progress keeps its processor.

    Where OBS remuxes a recording, the copy is the file that people go on to edit, so the outputs are made for it.
    """
    settle = _SETTLE_SECONDS
    while True:
        versions = _versions(video)
        time.sleep(settle)
        if _versions(video) != versions:
            continue
        with FileLock(lock):
            try:
                result = _write_for_first(list(versions), job, poster)
                if _versions(video) == versions:
                    return result
            except DecodeError:
                if _versions(video) == versions:
                    raise
        settle *= _SETTLE_GROWTH


def _versions(video: Path) -> dict[Path, str | None]:
    """Of OBS's remuxed copy, if there is one, and then of the recording. An older namesake is another video."""
    copies = []
    for suffix in (f".remuxed{video.suffix}", ".mp4", ".mov"):
        with suppress(OSError):
            copy = video.with_name(video.stem + suffix)
            if suffix != video.suffix and copy.stat().st_mtime > video.stat().st_mtime - _REMUX_SLACK_SECONDS:
                copies.append(copy)
    return {path: file_version(path) for path in (*copies, video)}


def _write_for_first(videos: list[Path], job: MarkerJob, poster: bool) -> _Written:
    """For the first that can be read: a remux that failed leaves a broken file."""
    for video in videos[:-1]:
        with suppress(DecodeError):
            return _write(video, job, poster)
    return _write(videos[-1], job, poster)


def _write(video: Path, job: MarkerJob, poster: bool) -> _Written:
    from bestframe_plugin.jobs.posters import save  # not loaded while it waits its turn
    from bestframe_plugin.jobs.run import run
    from bestframe_plugin.jobs.video import open_video
    from bestframe_plugin.outputs.sinks import Sink
    from bestframe_plugin.outputs.tags import Purpose

    # OBS may remux a recording, so a sibling of another suffix is the same video, and shares its names.
    sink = Sink(mirrored=True, has_siblings=False)
    posters = job.scoring.as_a(PosterJob, out=Destination(job.out.folder, "{stem}-poster.jpg", "jpeg"), also=(job,))
    done = run(posters if poster else job, video, sink)
    marked = done.also.get(job.COMMAND, done)
    written = [*done.files, *marked.files] if poster else list(done.files)
    if poster and marked.moments:
        stills = replace(posters, out=replace(posters.out, pattern="{stem}-moment-{rank}.jpg"))
        picks = replace(marked.found[0][1], picks=tuple(marked.moments))
        claim = sink.claim(video).for_job(Purpose("moments", is_chosen=True))
        with open_video(video, job) as scorer:
            written += filter(None, (pick.path for pick in save(scorer.store.stills, picks, stills, claim)))
    return written, tuple(dict.fromkeys(done.warnings + marked.warnings))
