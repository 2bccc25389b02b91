"""Running a command's job on each of its inputs, so that one bad file costs only that file."""

import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import click

from bestframe_plugin.addresses import public_name
from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.cli import console
from bestframe_plugin.errors import DecodeError, SetupError

if TYPE_CHECKING:
    from bestframe_plugin.jobs.settings import Place
    from bestframe_plugin.results import Picks, Progress


class Outcome(NamedTuple):
    lines: Sequence[str]  # the answer
    report: dict[str, Any]  # the answer under --json
    warnings: Sequence[str] = ()
    hint: str | None = None
    failed: bool = False  # in part
    removed: Sequence[AnyPath] | None = None  # None for a command that never removes a file


Work = Callable[[str, "Progress"], Outcome]


def is_many(inputs: Sequence[str]) -> bool:
    from bestframe_plugin.jobs.finding import is_folder

    return len(inputs) > 1 or is_folder(inputs[0])


def file_or_folder(output: str | None, inputs: Sequence[str]) -> "Place":
    """What -o names. A name without a suffix is a folder."""
    from bestframe_plugin.jobs.settings import Place

    if output == "-":
        raise click.UsageError("This command writes a file. Give -o a name.")
    if (place := Place.of(output)).file and is_many(inputs):
        raise click.UsageError("With several inputs, -o must be a folder.")
    return place


def run_each(inputs: Sequence[str], work: Work, as_json: bool) -> NoReturn:
    """Prints each outcome or error, and exits."""
    from bestframe_plugin.jobs.finding import expand_folders

    run_listed(list(expand_folders(inputs)), work, as_json)


def write_each(
    inputs: Sequence[str], write: Callable[[str, "Progress"], tuple["Picks", AnyPath]], as_json: bool
) -> None:
    """For the commands that make one file from each video."""
    from bestframe_plugin.outputs import reports

    def work(name: str, on_progress: "Progress") -> Outcome:
        picks, path = write(name, on_progress)
        report = reports.video_report(name, picks) | {"picks": reports.pick_rows(picks), "file": str(path)}
        return Outcome([str(path)], report, picks.warnings)

    run_each(inputs, work, as_json)


def run_listed(names: Sequence[tuple[str, DecodeError | None]], work: Work, as_json: bool) -> NoReturn:
    """Several inputs are worked on side by side, and answered in their order."""
    from bestframe_plugin.jobs.parallel import side_by_side
    from bestframe_plugin.outputs import reports

    setup_errors: list[SetupError] = []

    def attempt(listed: tuple[str, DecodeError | None], on_progress: "Progress") -> Outcome:
        if known_error := listed[1] or next(iter(setup_errors), None):
            raise known_error
        return work(listed[0], on_progress)

    failed, title = False, Path(public_name(names[0][0])).name * (len(names) == 1)
    with console.progress(title) as on_progress, closing(side_by_side(attempt, names, on_progress)) as results:
        for (name, _), result in zip(names, results, strict=True):
            try:
                outcome = result()
            except Exception as error:
                outcome = Outcome([], reports.error_report(name, message := console.explain(error)), failed=True)
                is_setup = isinstance(error, SetupError)
                if not (is_setup and setup_errors):
                    console.say(message, None if is_setup else name)
                setup_errors += [error] if isinstance(error, SetupError) else []
            console.warn(outcome.warnings, name)
            console.tell_removed(outcome.removed or ())
            report = outcome.report if outcome.removed is None else outcome.report | reports.removals(outcome.removed)
            if outcome.hint and not as_json:
                console.say(outcome.hint, name)
            with console.bar_hidden():
                for line in [reports.json_line(report)] if as_json else outcome.lines:
                    console.answer(line)
            failed |= outcome.failed
    sys.exit(int(failed))
