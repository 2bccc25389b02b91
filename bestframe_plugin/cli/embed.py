"""`bestframe embed`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from bestframe_plugin.addresses import is_in_bucket
from bestframe_plugin.cli.each import file_or_folder, write_each
from bestframe_plugin.cli.options import force_option, json_option, output_option, scoring_options

if TYPE_CHECKING:
    from bestframe_plugin.jobs.settings import Scoring


@click.command(short_help="Copy a video with its best frame as cover art.")
@click.argument("inputs", nargs=-1, required=True, metavar="VIDEO|FOLDER...")
@output_option("A file or a folder.")
@click.option("--chapters", is_flag=True, help="Also add chapters at the peaks.")
@click.option("--markers", is_flag=True, help="Also add clip markers at the peaks, for Premiere. MP4 and MOV only.")
@click.option("-n", "--count", type=click.IntRange(1, 250), metavar="N", help="Peaks.  [default: suits the clip]")
@json_option
@force_option
@scoring_options
def embed(
    inputs: tuple[str, ...],
    output: str | None,
    chapters: bool,
    markers: bool,
    count: int | None,
    as_json: bool,
    force: bool,
    scoring: "Scoring",
) -> None:
    """Write a copy of each MP4 or MKV with a cover, and print its path. That of clip.mp4 is clip-cover.mp4.

    Nothing is coded anew, and every stream and tag is kept. An earlier cover is replaced.
    """
    from bestframe_plugin.jobs.finishing import make_covered_copy

    if any(map(is_in_bucket, [*inputs, output or ""])):
        raise click.UsageError("This command copies only files on this machine, not objects in a bucket.")
    place = file_or_folder(output, inputs)
    if count and not (chapters or markers):
        raise click.UsageError("-n counts chapters or markers. Add --chapters or --markers.")

    write_each(
        inputs,
        lambda name, report: make_covered_copy(Path(name), scoring, place, chapters, markers, count, force, report),
        as_json,
    )
