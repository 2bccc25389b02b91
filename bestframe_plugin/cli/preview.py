"""`bestframe preview`."""

from typing import TYPE_CHECKING

import click

from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.cli.each import file_or_folder, write_each
from bestframe_plugin.cli.options import as_usage_error, force_option, json_option, output_option, scoring_options
from bestframe_plugin.cli.poster_options import count_option

if TYPE_CHECKING:
    from bestframe_plugin.jobs.settings import Scoring
    from bestframe_plugin.results import Picks, Progress

_FORMATS = ("webp", "gif", "mp4")


@click.command(short_help="Make a short loop of the best moments.")
@click.argument("inputs", nargs=-1, required=True, metavar="VIDEO|FOLDER|URL|-...")
@output_option("A .webp, .gif or .mp4 file, or a folder.")
@click.option("--format", "form", type=click.Choice(_FORMATS), help="Where -o names no file.  [default: webp]")
@count_option(3, most=20)
@click.option("--length", default="1.2", metavar="T", help="Of each moment.  [default: 1.2]")
@click.option("--width", type=click.IntRange(16, 3840), metavar="PX", help="[default: 480 on the long side]")
@json_option
@force_option
@scoring_options
def preview(
    inputs: tuple[str, ...],
    output: str | None,
    form: str | None,
    count: int,
    length: str,
    width: int | None,
    as_json: bool,
    force: bool,
    scoring: "Scoring",
) -> None:
    """Make a silent loop of a moment around each peak. The preview of clip.mp4 is clip-preview.webp."""
    from bestframe_plugin.jobs.finishing import make_preview
    from bestframe_plugin.jobs.settings import Preview
    from bestframe_plugin.jobs.video import open_video
    from bestframe_plugin.outputs.ownership import Claim

    with as_usage_error():
        wanted = Preview.of(file_or_folder(output, inputs), form, count, length, width)

    def write(name: str, on_progress: "Progress") -> tuple["Picks", AnyPath]:
        with open_video(name, scoring, on_progress) as scorer:
            return make_preview(scorer, scoring, wanted, Claim(scorer.store.origin, force=force))

    write_each(inputs, write, as_json)
