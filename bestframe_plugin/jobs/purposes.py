"""What each kind of job marks its outputs with, which decides what it may replace or remove."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from bestframe_plugin.addresses import has_scheme, public_name
from bestframe_plugin.buckets.paths import AnyPath, ObjectPath, path_of
from bestframe_plugin.jobs.declarations import Job
from bestframe_plugin.jobs.finding import is_folder
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.outputs.ownership import Claim
from bestframe_plugin.outputs.places import folder_mark, route
from bestframe_plugin.outputs.tags import Purpose, hashed
from bestframe_plugin.ranking.identity import Person, Photographed

_PERSON_AND_RANK = re.compile(r"-person\d+(?:(-)\d+(?=[-.]))?")


def of_job(job: Job) -> Purpose:
    """Its selection is the person and the query. Other options only refine the same output."""
    subject = _subject(job.scoring)
    return Purpose(job.COMMAND, hashed(ascii(subject)) if any(subject) else "", job.is_chosen)


def of_shoot(kind: str, inputs: Sequence[str], scoring: Scoring, folder: AnyPath, *, exact: bool = False) -> Purpose:
    """For outputs in `folder`. Its selection is also the inputs, the mode and the ranges.

    Unless `exact`, files count by their folder, since a wildcard gives other files as a shoot grows.
    """
    places = sorted({_place(name, folder / "-", exact) for name in inputs})
    ranges = [str(part) for part in scoring.ranges]
    return Purpose(kind, hashed(ascii([places, _subject(scoring), scoring.mode, ranges])))


def discard_other_people(claim: Claim, made: Iterable[AnyPath]) -> None:
    """The video's files that are named like these, but for a person's number that it no longer has."""
    paths = set(made)
    names = {_PERSON_AND_RANK.sub(r"-person\1", path.name) for path in paths}
    for folder in {path.parent for path in paths}:
        with suppress(OSError):
            for path in folder.iterdir():
                if path not in paths and _PERSON_AND_RANK.sub(r"-person\1", path.name) in names and claim.wrote(path):
                    claim.discard(path)


def _subject(scoring: Scoring) -> tuple[str, str]:
    who = scoring.asked_for or scoring.who
    people = sorted(map(_mark_of, who if isinstance(who, tuple) else [who]))
    return " ".join(people), " ".join((scoring.query or "").casefold().split())


def _mark_of(who: object) -> str:
    if isinstance(who, Photographed):
        return who.look.hex()
    return str(who.number or who.looks.hex()) if isinstance(who, Person) else str(who or "")


def _place(name: str, output: AnyPath, exact: bool) -> str:
    """Of an input, as it and the output are seen from each other."""
    path = path_of(name)
    if has_scheme(name) and not isinstance(path, ObjectPath):
        return public_name(name)
    if is_folder(name):
        path = path / "**"
    elif isinstance(path, Path) and not exact:
        path = path.parent / "*"
    return route(path, output) + folder_mark(path, output)
