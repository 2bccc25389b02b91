"""The commands that make something from each video. Their options are in `jobs/declarations/`."""

from collections.abc import Callable
from typing import Any

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.options import declared, force_option, jobs_option, json_option, scheduler_option, stacked
from bestframe_plugin.jobs.declarations import CoverJob, Job, MarkerJob, PosterJob, PreviewJob, SheetJob, SpriteJob


def _command(kind: type[Job], inputs: str, help: str, *own_options: Callable[..., Any]) -> click.Command:
    @click.command(kind.COMMAND, help=help)
    @click.argument("inputs", nargs=-1, required=True, metavar=inputs)
    @declared(kind.OPTIONS.values())
    @stacked(*own_options, json_option, force_option, console.debug_option)
    def command(given: dict[str, Any], inputs: tuple[str, ...], as_json: bool, force: bool, **own: Any) -> None:
        from bestframe_plugin.cli.each import run_command
        from bestframe_plugin.jobs.mapping import Workers

        if own.get("printed"):
            given |= {"printed": own["printed"], "saves": "out" in given}
        run_command(kind, given, inputs, as_json, force, Workers(own.get("jobs"), own.get("scheduler")))

    return command


pick = _command(
    PosterJob,
    "VIDEO|FOLDER|URL|-...",
    """Save the best frame of each video as a picture, and print its path.

    The picture of clip.mp4 is clip-poster.jpg, beside it. A TIME is seconds, 1m30s, 1:30 or a timecode.

    \b
    Examples:
      bestframe pick clip.mp4
      bestframe pick clip.mp4 -n 3 -o stills/
      bestframe pick clip.mp4 --near 0:02 --format png
      bestframe pick uploads/ --crop 1280x720 --max-bytes 200k
    """,
    click.option(
        "--print",
        "printed",
        type=click.Choice(["ss", "time", "frame", "select"]),
        help="Print this value for an ffmpeg command. A picture is then saved only with -o.",
    ),
    jobs_option("Videos that are already done are skipped."),
    scheduler_option,
)
markers = _command(
    MarkerJob,
    "VIDEO|FOLDER|TIMELINE...",
    """Write a file of markers on each video's best frames, and print its path. Import it into your video editor.

    The markers of clip.mp4 are in clip-markers.edl, beside it. Given a timeline (.otio, or Premiere's .xml), it
    writes a copy with markers on the parts of each clip that the timeline uses.

    \b
    Examples:
      bestframe markers clip.mp4 --format resolve
      bestframe markers clip.mp4 --format premiere --per-shot
      bestframe markers clip.mp4 -n 2 -o best.csv
    """,
)
sheet = _command(
    SheetJob,
    "VIDEO|FOLDER|URL|-...",
    """Draw each video's best frames on one picture, with their timecodes. That of clip.mp4 is clip-sheet.jpg.

    \b
    Examples:
      bestframe sheet clip.mp4
      bestframe sheet clip.mp4 -n 6 --columns 3 -o overview.png
    """,
)
preview = _command(
    PreviewJob,
    "VIDEO|FOLDER|URL|-...",
    """Make a short, silent loop of each video's best moments. That of clip.mp4 is clip-preview.webp.

    \b
    Examples:
      bestframe preview clip.mp4
      bestframe preview clip.mp4 -n 1 --length 2 --format gif
    """,
)
sprites = _command(
    SpriteJob,
    "VIDEO|FOLDER|URL|-...",
    """Make the small pictures that a player shows over its seek bar, and the WebVTT file that lists them.

    For clip.mp4, give the player sprites-clip.vtt, and keep clip-sprites-0.jpg and any others beside it.

    \b
    Examples:
      bestframe sprites clip.mp4 -o site/
      bestframe sprites uploads/ --naming jellyfin
    """,
)
embed = _command(
    CoverJob,
    "VIDEO|FOLDER...",
    """Copy each MP4 or MKV with its best frame as cover art, and print its path. That of clip.mp4 is clip-cover.mp4.

    Nothing is re-encoded, and every stream and tag is kept. An earlier cover is replaced. It needs ffmpeg.

    \b
    Examples:
      bestframe embed clip.mp4
      bestframe embed clip.mp4 --chapters -o finished/
    """,
)
