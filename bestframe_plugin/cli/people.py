"""`bestframe people`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.each import file_or_folder
from bestframe_plugin.cli.options import (
    as_usage_error,
    debug_option,
    force_option,
    lut_option,
    no_cache_option,
    output_option,
)

if TYPE_CHECKING:
    from bestframe_plugin.video.colours.lut import LutChoice

_SHEET = "people.jpg"


@click.command(short_help="Find who recurs in videos, and number them.")
@click.argument("inputs", nargs=-1, required=True, metavar="VIDEO|FOLDER|URL...")
@output_option(f"A .jpg, .png or .webp file, or a folder.  [default: {_SHEET}]")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")
@lut_option
@force_option
@no_cache_option
@debug_option
def people(
    inputs: tuple[str, ...], output: str | None, as_json: bool, lut: "LutChoice", force: bool, no_cache: bool
) -> None:
    """Draw a sheet of the people who recur, the most seen first, and print its path.

    Give a number from it to --person, with the same videos.
    """
    from bestframe_plugin.jobs.people import find_people, save_sheet, sheet_claim
    from bestframe_plugin.jobs.per_person import NOBODY
    from bestframe_plugin.jobs.settings import Scoring
    from bestframe_plugin.outputs import naming, people_sheet, reports
    from bestframe_plugin.outputs.ownership import KEPT_OUTPUTS

    place = file_or_folder(output, [""])  # one sheet, however many videos
    path = place.file or (place.folder or Path()) / _SHEET
    if not isinstance(path, Path):
        raise click.UsageError("The sheet of people is written to a file, not to a bucket.")
    with as_usage_error(), console.progress() as on_progress:
        naming.format_of(path)
        claim = sheet_claim(inputs, path, force)
        if claim.occupant(path) not in KEPT_OUTPUTS:  # which may turn out to show the same people
            claim.check(path)
        found = find_people(inputs, Scoring(cache=not no_cache, lut=lut), on_progress)
    if found.people:
        save_sheet(found.people, path, claim, lut)
    elif not found.failures and (owner := claim.wrote(path)) and owner.purpose:
        claim.discard(path)  # its numbers would no longer hold
    removed = claim.remove_discarded()
    console.tell_removed(removed)
    for name, message in found.failures.items():
        console.say(message, name)
    console.warn(warnings := [] if found.people or found.failures else [NOBODY])
    report = {
        "sheet": str(path) if found.people else None,
        "warnings": warnings,
        "people": people_sheet.rows(found.people),
        "errors": [reports.error_report(name, message) for name, message in found.failures.items()],
    } | reports.removals(removed)
    if as_json or found.people:
        console.answer(reports.json_line(report) if as_json else str(path))
    sys.exit(int(bool(found.failures)))
