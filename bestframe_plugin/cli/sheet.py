"""`bestframe sheet`."""

from typing import TYPE_CHECKING

import click

from bestframe_plugin.cli.each import file_or_folder, write_each
from bestframe_plugin.cli.options import as_usage_error, force_option, json_option, output_option, scoring_options
from bestframe_plugin.cli.poster_options import count_option

if TYPE_CHECKING:
    from bestframe_plugin.jobs.settings import Scoring


@click.command(short_help="Draw a contact sheet of the best frames.")
@click.argument("inputs", nargs=-1, required=True, metavar="VIDEO|FOLDER|URL|-...")
@output_option("A .jpg, .png or .webp file, or a folder.")
@count_option(12, most=200)
@click.option("--columns", type=click.IntRange(1, 20), metavar="N", help="[default: suits the count]")
@click.option("--width", type=click.IntRange(320, 8192), default=1920, metavar="PX", help="[default: 1920]")
@json_option
@force_option
@scoring_options
def sheet(
    inputs: tuple[str, ...],
    output: str | None,
    count: int,
    columns: int | None,
    width: int,
    as_json: bool,
    force: bool,
    scoring: "Scoring",
) -> None:
    """Draw each video's best frames with their timecodes and reasons. The sheet of clip.mp4 is clip-sheet.jpg."""
    from bestframe_plugin.jobs.finishing import make_sheet
    from bestframe_plugin.outputs import naming

    place = file_or_folder(output, inputs)
    with as_usage_error():
        if place.file:
            naming.format_of(place.file)

    write_each(
        inputs, lambda name, report: make_sheet(name, scoring, place, count, columns, width, force, report), as_json
    )
