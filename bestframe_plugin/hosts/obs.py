"""The work for one OBS recording, which may still be being written when its script reports it."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.files import file_version
from bestframe_plugin.jobs.settings import Job, Marking, Posters, Scoring
from bestframe_plugin.outputs.naming import Destination

_SETTLE_SECONDS = 2.0
_SETTLE_GROWTH = 4  # after each false start: a still screen is written in rare bursts
_REMUX_SLACK_SECONDS = 10  # OBS remuxes a part of a split recording while it is still closing it


def process_recording(
    video: Path, scoring: Scoring, marking: Marking, poster: bool, lock: Path
) -> tuple[list[Path], tuple[str, ...]]:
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
                result = _write_for_first(list(versions), scoring, marking, poster)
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


def _write_for_first(
    videos: list[Path], scoring: Scoring, marking: Marking, poster: bool
) -> tuple[list[Path], tuple[str, ...]]:
    """For the first that can be read: a remux that failed leaves a broken file."""
    for video in videos[:-1]:
        with suppress(DecodeError):
            return _write(video, scoring, marking, poster)
    return _write(videos[-1], scoring, marking, poster)


def _write(video: Path, scoring: Scoring, marking: Marking, poster: bool) -> tuple[list[Path], tuple[str, ...]]:
    from bestframe_plugin.jobs.posters import save  # not loaded while it waits its turn
    from bestframe_plugin.jobs.video import claim_for, open_video, run_job
    from bestframe_plugin.outputs.tags import Purpose

    # OBS may remux a recording, so a sibling of another suffix is the same video, and shares its names.
    destination = Destination(marking.folder, "{stem}-poster.jpg", "jpeg")
    job = Job(scoring, Posters(destination) if poster else None, marking, mirrored=True, has_siblings=False)
    done = run_job(video, job)
    written = done.files
    if poster and done.marked and (moments := [m.pick for m in done.marked.markers.markers if m.is_moment]):
        stills = Posters(replace(destination, pattern="{stem}-moment-{rank}.jpg"))
        with open_video(video, scoring) as scorer:
            picks = replace(done.marked.picks, picks=tuple(moments))
            claim = claim_for(video, job).for_job(Purpose("moments", is_chosen=True))
            written += filter(None, (pick.path for pick in save(scorer.store.stills, picks, stills, claim)))
    return [path for path in written if isinstance(path, Path)], done.warnings
