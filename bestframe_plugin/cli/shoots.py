"""`bestframe best` and `bestframe people`, which take all their videos together."""

import sys
from pathlib import Path
from typing import Any

import click

from bestframe_plugin.addresses import public_name
from bestframe_plugin.cli import console
from bestframe_plugin.cli.options import as_usage_error, declared, force_option, jobs_option, stacked
from bestframe_plugin.jobs.declarations import SheetJob, ShootJob

_SHEET = "people.jpg"

_inputs = click.argument("inputs", nargs=-1, required=True, metavar="VIDEO|FOLDER|URL...")
_last_options = stacked(
    click.option("--json", "as_json", is_flag=True, help="Print one line of JSON."), force_option, console.debug_option
)


@click.command()
@_inputs
@declared(ShootJob.OPTIONS.values())
@jobs_option("")
@_last_options
def best(given: dict[str, Any], inputs: tuple[str, ...], jobs: int | None, as_json: bool, force: bool) -> None:
    """Save the best pictures of all the videos together, as best/01-NAME.jpg and so on, and print their paths.

    A poor clip gives no picture, and several takes of one scene give only one.

    \b
    Examples:
      bestframe best uploads/
      bestframe best uploads/ -n 5 --crop 4:5 -o selects/
      bestframe best uploads/ --timeline selects.fcpxml
    """
    from bestframe_plugin.jobs.mapping import Workers
    from bestframe_plugin.jobs.shoot import run_shoot
    from bestframe_plugin.outputs import reports
    from bestframe_plugin.outputs.sinks import Sink

    if given.get("out") == "-":
        raise click.UsageError("This command writes several files. Give -o a folder.")
    with as_usage_error():
        job = ShootJob(**given)
        job.check_inputs(inputs)
    with console.progress() as on_progress:
        done = run_shoot(job, inputs, Sink(force), on_progress, Workers(jobs))
    shoot = done.shoot
    reel = str(job.timeline) if job.timeline and shoot else None
    report = reports.shoot_report(shoot, [public_name(still.name) for still in done.stills]) | {"timeline": reel}
    _finish(report, [*(pick.path for pick in shoot), reel], shoot.removed, as_json)


@click.command()
@_inputs
@declared(
    [
        SheetJob.OPTIONS["out"]._replace(help=f"A .jpg, .png or .webp file, or a folder. By default {_SHEET}."),
        SheetJob.OPTIONS["lut"],
        SheetJob.OPTIONS["cache"],
    ]
)
@_last_options
def people(given: dict[str, Any], inputs: tuple[str, ...], as_json: bool, force: bool) -> None:
    """Draw a sheet of the people who appear in the videos, numbered from the most seen, and print its path.

    Give a number from it to --person, with the same videos.

    \b
    Examples:
      bestframe people uploads/
      bestframe people clip.mp4 -o cast.png
    """
    from bestframe_plugin.jobs.people import find_people, save_sheet, sheet_claim
    from bestframe_plugin.jobs.video import NOBODY
    from bestframe_plugin.outputs import people_sheet, reports
    from bestframe_plugin.outputs.ownership import KEPT_OUTPUTS

    with as_usage_error(), console.progress() as on_progress:
        job = SheetJob(**given)
        path = job.out.file or (job.out.folder or Path()) / _SHEET
        if not isinstance(path, Path) or given.get("out") == "-":
            raise click.UsageError("The sheet of people is written to a file on this machine.")
        claim = sheet_claim(inputs, path, force)
        if claim.occupant(path) not in KEPT_OUTPUTS:  # which may turn out to show the same people
            claim.check(path)
        found = find_people(inputs, job, on_progress)
    if found.people:
        save_sheet(found.people, path, claim, job.lut)
    elif not found.failures and (owner := claim.wrote(path)) and owner.purpose:
        claim.discard(path)  # its numbers would no longer hold
    report = {
        "sheet": str(path) if found.people else None,
        "warnings": [] if found.people or found.failures else [NOBODY],
        "people": people_sheet.rows(found.people),
        "errors": [reports.error_report(name, message) for name, message in found.failures.items()],
    }
    _finish(report, [report["sheet"]], claim.remove_discarded(), as_json)


def _finish(report: dict[str, Any], paths: list[Any], removed: tuple[object, ...], as_json: bool) -> None:
    for error in report["errors"]:
        console.say(error["error"], error["video"])
    console.warn(report["warnings"])
    console.tell_removed(removed)
    if as_json:
        console.answer_json(report | {"removed": list(map(str, removed))})
    for path in () if as_json else filter(None, paths):
        console.answer(str(path))
    sys.exit(int(bool(report["errors"])))
