"""`bestframe best`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.options import as_usage_error, force_option, output_option, scoring_options
from bestframe_plugin.cli.poster_options import count_option, picture_options, take_poster_options

if TYPE_CHECKING:
    from bestframe_plugin.jobs.settings import Scoring


@click.command(short_help="Save the best stills of a whole shoot.")
@click.argument("inputs", nargs=-1, required=True, metavar="VIDEO|FOLDER|URL...")
@count_option(20)
@output_option("A folder, or a pattern with {rank}.  [default: best/]")
@picture_options
@click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help="How many videos at once.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")
@force_option
@scoring_options
def best(
    inputs: tuple[str, ...],
    output: str | None,
    jobs: int | None,
    as_json: bool,
    force: bool,
    scoring: "Scoring",
    **values: Any,
) -> None:
    """Save the best stills of all the videos together, as best/01-NAME.jpg and so on, and print their paths.

    A poor clip gives nothing, and retakes give one still.
    """
    from bestframe_plugin.jobs.settings import Posters
    from bestframe_plugin.jobs.shoot import DEFAULT_FOLDER, ShootJob
    from bestframe_plugin.outputs import reports

    if output == "-":
        raise click.UsageError("This command writes files. Give -o a folder.")
    with as_usage_error():
        job = ShootJob(inputs, scoring, Posters.of(output or DEFAULT_FOLDER, **take_poster_options(values)), jobs)
    with console.progress() as on_progress:
        job.find(on_progress)
        job.save(force, on_progress)
    shoot = job.shoot
    for name, message in shoot.failures.items():
        console.say(message, name)
    console.warn(shoot.warnings)
    for line in [reports.json_line(reports.shoot_report(shoot, job.names))] if as_json else [p.path for p in shoot]:
        console.answer(str(line))
    sys.exit(int(bool(shoot.failures)))
