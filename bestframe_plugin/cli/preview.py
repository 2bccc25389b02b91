"""`bestframe preview`."""

from typing import TYPE_CHECKING

import click

from bestframe_plugin.cli.each import file_or_folder, write_each
from bestframe_plugin.cli.options import force_option, json_option, output_option, scoring_options
from bestframe_plugin.cli.poster_options import count_option

if TYPE_CHECKING:
    from bestframe_plugin.jobs.settings import Scoring

_FORMATS = ("webp", "gif", "mp4")


@click.command(short_help="Make a short loop of the best moments.")
@click.argument("inputs", nargs=-1, required=True, metavar="VIDEO|FOLDER|URL|-...")
@output_option("A .webp, .gif or .mp4 file, or a folder.")
@click.option("--format", "form", type=click.Choice(_FORMATS), help="Where -o names no file.  [default: webp]")
@count_option(3, most=20)
@click.option(
    "--length", type=click.FloatRange(0.2, 10), default=1.2, metavar="SECONDS", help="Of each moment.  [default: 1.2]"
)
@click.option("--width", type=click.IntRange(16, 3840), metavar="PX", help="[default: 480 on the long side]")
@json_option
@force_option
@scoring_options
def preview(
    inputs: tuple[str, ...],
    output: str | None,
    form: str | None,
    count: int,
    length: float,
    width: int | None,
    as_json: bool,
    force: bool,
    scoring: "Scoring",
) -> None:
    """Make a silent loop of a moment around each peak. The preview of clip.mp4 is clip-preview.webp."""
    from bestframe_plugin.jobs.finishing import make_preview

    place = file_or_folder(output, inputs)
    chosen = place.file.suffix.lower()[1:] if place.file else form or "webp"
    if chosen not in _FORMATS or form not in (None, chosen):
        raise click.UsageError(f"{output} does not end in .{form or 'webp, .gif or .mp4'}.")

    write_each(
        inputs,
        lambda name, report: make_preview(name, scoring, place, chosen, count, length, width, force, report),
        as_json,
    )
