"""`--person` and `--per-person`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.options import Command, as_usage_error

if TYPE_CHECKING:
    from bestframe_plugin.jobs.per_person import PerPerson
    from bestframe_plugin.jobs.settings import Scoring


def person_options(command: Command) -> Command:
    """Goes below `scoring_options`. The person reaches the command in `scoring`, not yet looked for."""

    @click.option("--person", metavar="N|PHOTO", help="Rank by this person alone. N is from `bestframe people`.")
    @click.option("--per-person", is_flag=True, help="The best of each person who recurs.")
    @wraps(command)
    def with_person(scoring: "Scoring", person: str | None, per_person: bool, **values: Any) -> None:
        if person is not None and per_person:
            raise click.UsageError("Choose --person or --per-person, not both.")
        with as_usage_error():
            if per_person:
                scoring = replace(scoring, person="everyone")
            elif person is not None and person.strip().isdecimal():
                scoring = replace(scoring, person=int(person))
            elif person is not None:
                from bestframe_plugin.jobs.people import photographed

                scoring = replace(scoring, person=photographed(Path(person), scoring))
        command(scoring=scoring, per_person=per_person, **values)

    return with_person


def looked_for(inputs: Sequence[str], scoring: "Scoring") -> tuple["Scoring", "PerPerson | None"]:
    """The scoring to open each input with. It may take a survey of them all, so a command checks its options first."""
    if scoring.person is None:
        return scoring, None
    from bestframe_plugin.jobs.people import settled
    from bestframe_plugin.jobs.per_person import PerPerson

    with console.progress("Finding people") as on_progress:
        if scoring.person == "everyone":
            return (each := PerPerson(inputs, scoring, on_progress)).scoring, each
        return settled(inputs, scoring, on_progress), None
