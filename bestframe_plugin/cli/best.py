"""`bestframe best`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from bestframe_plugin.cli import console
from bestframe_plugin.cli.options import FILE, as_usage_error, force_option, output_option, scoring_options
from bestframe_plugin.cli.person_options import person_options
from bestframe_plugin.cli.poster_options import count_option, picture_options, take_poster_options

if TYPE_CHECKING:
    from bestframe_plugin.jobs.settings import Scoring

_COUNT_PER_PERSON = 3


@click.command(short_help="Save the best stills of a whole shoot.")
@click.argument("inputs", nargs=-1, required=True, metavar="VIDEO|FOLDER|URL...")
@count_option(20)
@output_option("A folder, or a pattern with {rank}.  [default: best/]")
@picture_options
@click.option(
    "--timeline",
    type=FILE,
    metavar="FILE",
    help="Also write a selects reel: .otio, .fcpxml, or .xml for Premiere.",
)
@click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help="How many videos at once.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")
@force_option
@scoring_options
@person_options
def best(
    inputs: tuple[str, ...],
    output: str | None,
    timeline: Path | None,
    jobs: int | None,
    as_json: bool,
    force: bool,
    scoring: "Scoring",
    per_person: bool,
    **values: Any,
) -> None:
    """Save the best stills of all the videos together, as best/01-NAME.jpg and so on, and print their paths.

    A poor clip gives nothing, and retakes give one still.
    """
    from bestframe_plugin.addresses import has_scheme
    from bestframe_plugin.jobs.per_person import PerPersonShootJob
    from bestframe_plugin.jobs.reel import check_reel, save_reel
    from bestframe_plugin.jobs.settings import Posters
    from bestframe_plugin.jobs.shoot import ShootJob
    from bestframe_plugin.jobs.shoot_folder import DEFAULT_FOLDER
    from bestframe_plugin.outputs import reports

    if output == "-":
        raise click.UsageError("This command writes files. Give -o a folder.")
    if timeline and any(map(has_scheme, inputs)):
        raise click.UsageError("A timeline can hold only files on this machine. Download the videos first.")
    with as_usage_error():
        if timeline:
            check_reel(timeline, inputs, scoring, force=force)
        if per_person and click.get_current_context().get_parameter_source("count") is ParameterSource.DEFAULT:
            values["count"] = _COUNT_PER_PERSON
        posters = Posters.of(output or DEFAULT_FOLDER, **take_poster_options(values))
        job = (
            PerPersonShootJob(inputs, scoring, posters, jobs)
            if per_person
            else ShootJob(inputs, scoring, posters, jobs)
        )
    with console.progress() as on_progress:
        job.find(on_progress)
        job.save(force, on_progress)
    for name, message in job.shoot.failures.items():
        console.say(message, name)
    reel = save_reel(job.shoot, timeline, inputs, scoring, force=force) if timeline else None
    removed = job.remove_outdated()
    shoot = job.shoot
    console.warn(shoot.warnings)
    console.tell_removed(removed)
    report = reports.shoot_report(shoot, job.names) | {"timeline": reel and str(reel)} | reports.removals(removed)
    for line in [reports.json_line(report)] if as_json else filter(None, [*(pick.path for pick in shoot), reel]):
        console.answer(str(line))
    sys.exit(int(bool(shoot.failures)))
