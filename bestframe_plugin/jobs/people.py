"""Finding who recurs in some videos, and settling whom a job is about."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from PIL.Image import Image

from bestframe_plugin.addresses import has_scheme, public_name
from bestframe_plugin.errors import DecodeError, NoMatchError, OptionError
from bestframe_plugin.jobs import purposes
from bestframe_plugin.jobs.finding import is_folder
from bestframe_plugin.jobs.mapping import Workers, map_videos, tasks_for
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.task import Failure, Task
from bestframe_plugin.jobs.video import Input, open_video
from bestframe_plugin.outputs import people_sheet, stills
from bestframe_plugin.outputs.ownership import Claim, shoot_claim
from bestframe_plugin.ranking.identity import Person
from bestframe_plugin.results import Progress, no_progress
from bestframe_plugin.search.people import Cast, Group, PersonSeen, groups_in
from bestframe_plugin.video.colours.lut import LutChoice
from bestframe_plugin.video.io.origin import opened_origin
from bestframe_plugin.video.source import Video

_Scoring = TypeVar("_Scoring", bound=Scoring)


@dataclass(frozen=True, slots=True)
class PeopleFound:
    """`failures` says why a video could not be used, by its name."""

    people: tuple[PersonSeen, ...]
    failures: Mapping[str, str]


def find_people(
    inputs: Sequence[Input], scoring: Scoring, on_progress: Progress = no_progress, on_step: Progress = no_progress
) -> PeopleFound:
    """Those who recur in these videos, folders and addresses.

    The same inputs give the same numbers, in any order and whatever the range, mode, taste or query.
    """
    cast, failures = _survey(inputs, scoring, on_progress, on_step)
    return PeopleFound(cast.people(), failures)


def settled(inputs: Sequence[Input], job: _Scoring, on_progress: Progress = no_progress) -> _Scoring:
    """With the people that it is about found among those of all the inputs. Raises OptionError.

    One video finds them within its own survey, except in candid mode, whose survey would number them otherwise.
    """
    is_settled = job.who is None or job.cast is not None or isinstance(job.person, Person)
    is_one_video = len(inputs) == 1 and not (isinstance(inputs[0], str) and is_folder(inputs[0]))
    if is_settled or (is_one_video and job.mode == "best"):
        return job
    job = replace(job, memory={})
    cast, failures = _survey(inputs, job, on_progress)
    try:
        if job.person is None:
            return replace(job, cast=cast.people())
        person = cast.find(job.person)
    except OptionError:
        for name, message in failures.items():  # the likelier cause
            raise DecodeError(f"{name}: {message}") from None
        raise
    if not all(one.looks for one in (person, *person.companions)) and not failures:
        raise NoMatchError("The person in the photo was not found in any of the videos.")
    return replace(job, person=person, asked_for=job.person)


def sheet_claim(inputs: Sequence[str], path: Path, force: bool) -> Claim:
    """A sheet's numbers hold for its own inputs alone, so other inputs are another selection."""
    return shoot_claim(path, force, purposes.of_shoot("people", inputs, Scoring(), path.parent, exact=True))


def heads_of(
    people: Sequence[PersonSeen], lut: LutChoice, on_step: Progress = no_progress
) -> Iterator[tuple[int, Image]]:
    """Each one's number and face, unless its video has gone meanwhile."""
    for name in dict.fromkeys(seen.face.video for seen in people):
        own = [seen for seen in people if seen.face.video == name]
        with suppress(DecodeError), opened_origin(name) as origin, Video(origin, None, on_step, lut=lut) as video:
            for number, pixels in video.stills({seen.face.frame_index for seen in own}, None):
                shown = (seen for seen in own if seen.face.frame_index == number)
                yield from ((seen.number, people_sheet.head(pixels, seen.face.box)) for seen in shown)


def save_sheet(people: Sequence[PersonSeen], path: Path, claim: Claim, lut: LutChoice = None) -> None:
    heads = dict(heads_of(people, lut))
    shown_videos = [Path(seen.face.video) for seen in people if not has_scheme(seen.face.video)]
    stills.save_images(claim.private(shown_videos), {0: path}, [(0, people_sheet.draw(people, heads))])


def _survey(
    inputs: Sequence[Input], scoring: Scoring, on_progress: Progress, on_step: Progress = no_progress
) -> tuple[Cast, dict[str, str]]:
    if "-" in inputs:
        raise OptionError("These videos are read twice, so none can be standard input.")
    tasks = sorted(tasks_for(inputs, scoring.for_survey(), once=True), key=lambda task: task.name)
    groups: list[Group] = []
    seconds = 0.0
    failures = {}
    for task, outcome in map_videos(_groups_in, tasks, on_progress, Workers(on_step=on_step)):
        if isinstance(outcome, Failure):
            failures[public_name(task.name)] = outcome.reason
        else:
            groups += outcome[0]
            seconds += outcome[1]
    return Cast(groups, seconds), failures


def _groups_in(task: Task[Scoring], on_progress: Progress) -> tuple[list[Group], float]:
    """With the video's length."""
    with open_video(task.video, task.job, on_progress) as scorer:
        return groups_in(scorer.survey().baseline.survey, scorer.video, task.name), float(scorer.video.duration_seconds)
