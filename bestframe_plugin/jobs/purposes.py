"""What each kind of job marks its outputs with, which decides what it may replace or remove."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from bestframe_plugin.addresses import has_scheme, public_name
from bestframe_plugin.buckets.paths import AnyPath, ObjectPath, path_of
from bestframe_plugin.jobs.finding import is_folder
from bestframe_plugin.jobs.settings import Job, Marking, Posters, Scoring
from bestframe_plugin.outputs.ownership import Claim
from bestframe_plugin.outputs.places import folder_mark, route
from bestframe_plugin.outputs.tags import POSTERS, Purpose, hashed
from bestframe_plugin.ranking.identity import Person, Photographed

SPRITES = Purpose("sprites")
_PERSON_AND_RANK = re.compile(r"-person\d+(?:(-)\d+(?=[-.]))?")


def of_video(kind: str, scoring: Scoring, *, is_chosen: bool = False) -> Purpose:
    """Its selection is the person and the query. Other options only refine the same output."""
    subject = _subject(scoring)
    return Purpose(kind, hashed(ascii(subject)) if any(subject) else "", is_chosen)


def of_posters(scoring: Scoring, posters: Posters) -> Purpose:
    return of_video(POSTERS, scoring, is_chosen=posters.near is not None)


def of_markers(scoring: Scoring, marking: Marking) -> Purpose:
    return of_video("markers", scoring, is_chosen=bool(marking.moments or marking.moment_frames))


def of_preview(scoring: Scoring) -> Purpose:
    return of_video("preview", scoring)


def of_job(job: Job) -> list[Purpose]:
    """One for each kind of output that it makes."""
    purposes = [
        job.posters and of_posters(job.scoring, job.posters),
        job.marking and of_markers(job.scoring, job.marking),
        job.preview and of_preview(job.scoring),
        job.sprites and SPRITES,
    ]
    return [purpose for purpose in purposes if purpose]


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
    who = scoring.photo or scoring.person
    if isinstance(who, Photographed):
        person = who.look.hex()
    elif isinstance(who, Person):
        person = str(who.number or who.looks.hex())
    else:
        person = str(who or "")
    return person, " ".join((scoring.query or "").casefold().split())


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
