"""`bestframe filter`."""

import os
import re
import select
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TextIO

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.options import FILE, as_usage_error, count_option, scoring_options
from bestframe_plugin.errors import os_errors_as
from bestframe_plugin.jobs.options import PERIOD, Option
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.outputs.shapes import MOST_SIDE

_NOT_TEXT = re.compile(rb"^YUV4MPEG|[\x00-\x08\x0e-\x1a]")  # y4m starts as text, and may hold no low byte
_SNIFFED_BYTES = 1 << 16
_EVERY = Option(None, "Pass on the best of each period of this length, as the stream runs.", PERIOD, "every")


@click.command()
@count_option(1, 1000, "How many frames, in all or for each period.")
@click.option("--every", metavar="TIME", help=_EVERY.help)
@click.option("--width", type=click.IntRange(1, MOST_SIDE), metavar="PIXELS", help="Resize the frames to this width.")
@click.option("--report", type=FILE, help="Add a line of JSON to this file for each frame.")
@scoring_options
def filter(count: int, every: str | None, width: int | None, report: Path | None, scoring: Scoring) -> None:
    """Read a video from standard input, and write its best frames to standard output, with their times.

    \b
    Examples:
      ffmpeg -i clip.mp4 -an -c copy -f matroska - |
        bestframe filter --every 10s |
        ffmpeg -i - -fps_mode passthrough %03d.jpg
    """
    from bestframe_plugin.jobs.streams import best_of_each, best_of_whole
    from bestframe_plugin.outputs.reports import Row, json_line, moment_row, rounded
    from bestframe_plugin.search.live import MOST_PICKS
    from bestframe_plugin.video.live import PictureStream

    if sys.stdin.isatty() or sys.stdout.isatty():
        raise click.UsageError("Put this command between two pipes. See --help.")
    with as_usage_error():
        length = _EVERY.checked(every)
    if length and (scoring.ranges or scoring.uses_siglip or scoring.mode != "best" or count > MOST_PICKS):
        raise click.UsageError(
            f"--every takes -n up to {MOST_PICKS}, and no --range, --query, candid mode or large model."
        )

    def warn(warning: str) -> None:
        console.warn([warning])

    with ExitStack() as stack:
        lines = stack.enter_context(_open_report(report)) if report else None
        if length:
            found = best_of_each(scoring, length, count, width, warn, _end_if_unread)
        else:
            found = best_of_whole(scoring, count, width, warn, _end_if_unread)
        stack.callback(found.close)
        output = PictureStream(lambda data: console.answer_bytes(data, status_if_closed=0))
        for frame in found:
            output.add(frame.seconds, frame.pixels)
            if lines:
                facts: Row = {"frame": frame.frame_index, "time": rounded(frame.seconds), "score": rounded(frame.score)}
                facts |= {"reasons": frame.reasons, "moment": moment_row(frame.moment)}
                print(json_line(facts), file=lines, flush=True)


def _open_report(path: Path) -> TextIO:
    """Through a pipe the input has no name, so any file that is not text is taken for it."""
    with suppress(OSError):
        if str(path) == "-" or os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno())):
            raise click.UsageError("Standard output carries the frames. Give --report a file.")
    with os_errors_as(click.UsageError, f"--report cannot write to {path}"):
        if path.is_file():
            with path.open("rb") as file:
                if _NOT_TEXT.search(file.read(_SNIFFED_BYTES)):
                    raise click.UsageError(f"{path} is not text, and --report would add to it. Name another file.")
        return path.open("a", encoding="utf-8")


def _end_if_unread() -> None:
    """Without this, an endless input would be read until the next frame is due."""
    if hasattr(select, "poll"):
        watched = select.poll()
        watched.register(sys.stdout, select.POLLERR)
        if any(events & (select.POLLERR | select.POLLHUP) for _, events in watched.poll(0)):
            sys.exit(0)
