"""The hidden commands that the scripts in Resolve, Blender and OBS call."""

import json
import os
import sys
import time
from importlib import import_module
from pathlib import Path

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.options import FILE, FOLDER, count_option, scoring_options
from bestframe_plugin.errors import explain, one_line
from bestframe_plugin.jobs.declarations import MarkerJob, Place
from bestframe_plugin.jobs.settings import Scoring

_LOG_BYTES = 10**6  # beyond which the log starts afresh, with one older part kept
_MOST_DESCRIPTORS = 1 << 16  # to close; a container may allow a billion
_LOWEST_PRIORITY = 19


def _set_variables(context: click.Context, parameter: click.Parameter, settings: tuple[str, ...]) -> None:
    os.environ.update(setting.partition("=")[::2] for setting in settings)


# A program that is started from a desktop does not see the variables of the user's shell.
_set_option = click.option("--set", multiple=True, expose_value=False, callback=_set_variables, metavar="NAME=VALUE")
_count_option = count_option(None, 1000, "How many markers for each clip.")


def _request_command(host: str) -> click.Command:
    @click.command(f"{host}-job", hidden=True)
    @click.argument("job", type=click.Path(exists=True, dir_okay=False, path_type=Path))
    @_count_option
    @_set_option
    @scoring_options
    def command(job: Path, count: int | None, scoring: Scoring) -> None:
        """Answer the JSON request in the file JOB with one line of JSON."""
        answer = import_module(f"bestframe_plugin.hosts.{host}").answer
        console.answer(json.dumps(answer(json.loads(job.read_bytes()), scoring, count)))

    return command


resolve_job = _request_command("resolve")
blender_job = _request_command("blender")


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
@click.option("--format", "form")
@_count_option
@click.option("--poster", is_flag=True)
@click.option("--folder", type=FOLDER)
@click.option("--start")
@click.option("--press", "presses", multiple=True, type=click.IntRange(0), metavar="FRAME")
@click.option("--press-from-end", "presses_from_end", multiple=True, type=click.IntRange(0), metavar="FRAMES")
@_set_option
@scoring_options
def obs_job(
    video: Path,
    log: Path,
    form: str | None,
    count: int | None,
    poster: bool,
    folder: Path | None,
    start: str | None,
    presses: tuple[int, ...],
    presses_from_end: tuple[int, ...],
    scoring: Scoring,
) -> None:
    """Wait until OBS has finished VIDEO, then write its markers and poster. All that happens goes to the log."""
    from bestframe_plugin.hosts.obs import process_recording

    def note(text: str) -> None:
        print(one_line(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {video}: {text}"), file=sys.stderr)

    moments = (*presses, *(-1 - frames for frames in presses_from_end))
    try:
        job = scoring.as_a(MarkerJob, out=Place(folder), format=form, count=count, moment_frames=moments, start=start)
        written, warnings = process_recording(video, job, poster, log.with_suffix(".lock"))
    except Exception as error:
        note(f"failed: {explain(error)}")
        sys.exit(1)
    for warning in warnings:
        note(f"warning: {warning}")
    note(f"wrote {', '.join(map(str, written))}")
