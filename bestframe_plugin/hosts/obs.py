"""The work for one OBS recording, which may still be being written when its script reports it."""

import time
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.files import file_version
from bestframe_plugin.jobs.settings import Job, Marking, Posters, Scoring
from bestframe_plugin.outputs.naming import Destination

_SETTLE_SECONDS = 2.0
_SETTLE_GROWTH = 4  # after each false start: a still screen is written in rare bursts


def process_recording(
    video: Path, scoring: Scoring, marking: Marking, poster: bool, lock: Path
) -> tuple[list[Path], tuple[str, ...]]:
    """The files written, and warnings. Recordings take turns, so that a stream in progress keeps its processor."""
    settle = _SETTLE_SECONDS
    while True:
        version = file_version(video)
        time.sleep(settle)
        if file_version(video) != version:
            continue
        with FileLock(lock):
            try:
                result = _write(video, scoring, marking, poster)
                if file_version(video) == version:
                    return result
            except DecodeError:
                if file_version(video) == version:
                    raise
        settle *= _SETTLE_GROWTH


def _write(video: Path, scoring: Scoring, marking: Marking, poster: bool) -> tuple[list[Path], tuple[str, ...]]:
    from bestframe_plugin.jobs.posters import save  # not loaded while it waits its turn
    from bestframe_plugin.jobs.video import claim_for, open_video, run_job

    # OBS may remux a recording, so a sibling of another suffix is the same video, and shares its names.
    destination = Destination(marking.folder, "{stem}-poster.jpg", "jpeg")
    job = Job(scoring, Posters(destination) if poster else None, marking, mirrored=True, has_siblings=False)
    done = run_job(video, job)
    written = done.files
    if poster and done.marked and (moments := [m.pick for m in done.marked.markers.markers if m.is_moment]):
        stills = Posters(replace(destination, pattern="{stem}-moment-{rank}.jpg"))
        with open_video(video, scoring) as scorer:
            picks = replace(done.marked.picks, picks=tuple(moments))
            written += filter(
                None, (pick.path for pick in save(scorer.store.stills, picks, stills, claim_for(video, job)))
            )
    return written, done.warnings
