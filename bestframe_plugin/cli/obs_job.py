"""`bestframe obs-job`, which only the OBS script calls."""

import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.host_options import set_option
from bestframe_plugin.cli.options import FILE, FOLDER, MARKER_COUNT, MARKER_FORMAT, scoring_options
from bestframe_plugin.errors import one_line

if TYPE_CHECKING:
    from bestframe_plugin.jobs.settings import Scoring

_LOG_BYTES = 10**6  # beyond which the log starts afresh, with one older part kept
_MOST_DESCRIPTORS = 1 << 16  # to close; a container may allow a billion
_LOWEST_PRIORITY = 19


def _detach_from_obs(context: click.Context, parameter: click.Parameter, log: Path) -> Path:
    """Before anything slow, and before any other option can be refused."""
    if os.name == "posix":
        # OBS 29 leaks the pipe to its muxer, and waits at the end of a recording until every holder has closed it.
        os.closerange(3, min(os.sysconf("SC_OPEN_MAX"), _MOST_DESCRIPTORS))
        if os.getpgrp() != os.getpid():
            os.setsid()
        os.nice(_LOWEST_PRIORITY)
    log.parent.mkdir(parents=True, exist_ok=True)
    if log.exists() and log.stat().st_size > _LOG_BYTES:
        log.replace(log.with_suffix(".old.log"))
    sys.stderr = log.open("a", 1, "utf-8", "backslashreplace")
    return log


@click.command(hidden=True)
@click.argument("video", type=click.Path(path_type=Path))
@click.option("--log", required=True, is_eager=True, type=FILE, callback=_detach_from_obs)
@click.option("--format", "form", type=MARKER_FORMAT, default="edl")
@click.option("-n", "--count", type=MARKER_COUNT)
@click.option("--poster", is_flag=True)
@click.option("--folder", type=FOLDER)
@click.option("--start")
@click.option("--press", "presses", multiple=True, type=click.IntRange(0), metavar="FRAME")
@click.option("--press-from-end", "presses_from_end", multiple=True, type=click.IntRange(0), metavar="FRAMES")
@set_option
@scoring_options
def obs_job(
    video: Path,
    log: Path,
    form: str,
    count: int | None,
    poster: bool,
    folder: Path | None,
    start: str | None,
    presses: tuple[int, ...],
    presses_from_end: tuple[int, ...],
    scoring: "Scoring",
) -> None:
    """Wait until OBS has finished VIDEO, then write its markers and poster. All that happens goes to the log."""
    from bestframe_plugin.hosts.obs import process_recording
    from bestframe_plugin.jobs.settings import Marking

    def note(text: str) -> None:
        print(one_line(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {video}: {text}"), file=sys.stderr)

    moments = (*presses, *(-1 - frames for frames in presses_from_end))
    marking = Marking(form, folder, count=count, moment_frames=moments, start=start)
    try:
        written, warnings = process_recording(video, scoring, marking, poster, log.with_suffix(".lock"))
    except Exception as error:
        note(f"failed: {console.explain(error)}")
        sys.exit(1)
    for warning in warnings:
        note(f"warning: {warning}")
    note(f"wrote {', '.join(map(str, written))}")
