"""The best of each person: posters, markers, or the stills of a shoot."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.errors import NoMatchError
from bestframe_plugin.jobs import purposes
from bestframe_plugin.jobs.finding import expand_folders
from bestframe_plugin.jobs.markers import Marked, find_markers, write_markers
from bestframe_plugin.jobs.people import find_people, is_one_video
from bestframe_plugin.jobs.posters import by_shape, make_posters
from bestframe_plugin.jobs.settings import Marking, Posters, Scoring
from bestframe_plugin.jobs.shoot import NAME, ShootJob, remove_outdated
from bestframe_plugin.jobs.shoot_folder import ShootFolder
from bestframe_plugin.jobs.video import engine_for
from bestframe_plugin.outputs.ownership import Claim
from bestframe_plugin.results import Picks, Progress, Shoot, no_progress
from bestframe_plugin.search.people import cast_of
from bestframe_plugin.search.scorer import VideoScorer

NOBODY = "Nobody is seen more than in passing."

_Result = TypeVar("_Result")


class PerPerson:
    """For a job that takes its inputs one at a time, each opened with `scoring`. Raises OptionError."""

    def __init__(self, inputs: Sequence[str], scoring: Scoring, on_progress: Progress = no_progress) -> None:
        is_alone = is_one_video(inputs, scoring)
        self.scoring = replace(scoring, person="everyone", memory=None if is_alone else {})
        self._people = None if is_alone else find_people(inputs, self.scoring, on_progress).people

    def make_posters(self, name: str, scorer: VideoScorer, posters: Posters, claim: Claim) -> list[Picks]:
        def make(own: VideoScorer, number: int) -> list[Picks]:
            named = replace(posters, destination=posters.destination.for_person(number))
            return [_of_person(picks, number) for picks in make_posters(own, self.scoring, named, claim)]

        made = [picks for shapes in self._each(name, scorer, make) for picks in shapes]
        paths = [pick.path for picks in made for pick in picks if pick.path]
        purposes.discard_other_people(claim.for_job(purposes.of_posters(self.scoring, posters)), paths)
        return made

    def make_markers(
        self, name: str, scorer: VideoScorer, marking: Marking, claim: Claim
    ) -> list[tuple[int, Marked, AnyPath]]:
        """A file for each person, with their number."""

        def make(own: VideoScorer, number: int) -> tuple[int, Marked, AnyPath]:
            marked = find_markers(own, self.scoring, marking)
            return number, marked, write_markers(claim, self.scoring, marked, marking, number)

        made = self._each(name, scorer, make)
        paths = [path for _, _, path in made]
        purposes.discard_other_people(claim.for_job(purposes.of_markers(self.scoring, marking)), paths)
        return made

    def _each(self, name: str, scorer: VideoScorer, make: Callable[[VideoScorer, int], _Result]) -> list[_Result]:
        """Raises NoMatchError where nobody gives anything."""
        if self._people is None:
            people = cast_of(scorer.survey().baseline.survey, scorer.video).people()
        else:
            people = tuple(seen for seen in self._people if name in seen.videos)
        made = []
        for seen in people:
            with suppress(NoMatchError):
                made.append(make(scorer.about(seen.person), seen.number))
        if not made:
            raise NoMatchError(NOBODY)
        return made


class PerPersonShootJob:
    """As `ShootJob`, with `posters.count` stills of each person, who are ranked one after the other."""

    def __init__(self, inputs: Sequence[str], scoring: Scoring, posters: Posters, threads: int | None = None) -> None:
        self._inputs, self._scoring, self._posters, self._threads = inputs, scoring, posters, threads
        self._jobs, self._failures = dict[int, ShootJob](), dict[str, str]()
        self._folder: ShootFolder | None = None
        self._warnings: list[str] = []

    @property
    def shoot(self) -> Shoot:
        shoots = {number: job.shoot for number, job in self._jobs.items()}
        picks = tuple(replace(pick, person=number) for number, shoot in shoots.items() for pick in shoot)
        warnings = tuple(f"Person {number}: {text}" for number, shoot in shoots.items() for text in shoot.warnings)
        warnings += tuple(self._warnings)
        failures = self._failures | {name: why for shoot in shoots.values() for name, why in shoot.failures.items()}
        return Shoot(engine_for(self._scoring).model.name, picks, warnings if shoots else (NOBODY,), failures)

    @property
    def names(self) -> list[str]:
        return [name for job in self._jobs.values() for name in job.names]

    def find(self, on_progress: Progress = no_progress) -> None:
        scoring = replace(self._scoring, memory={})
        found = find_people(self._inputs, scoring, on_progress)
        self._failures = dict(found.failures)
        for seen in found.people:
            posters = self._posters_of(seen.number)
            job = ShootJob(list(seen.videos), replace(scoring, person=seen.person), posters, self._threads)
            job.find(on_progress)
            self._jobs[seen.number] = job

    def save(self, force: bool = False, on_progress: Progress = no_progress) -> None:
        if not self._jobs:
            return
        videos = [name for name, error in expand_folders(self._inputs) if not error]
        series = [posters.destination for posters in by_shape(self._posters_of("{person}"), Path())]
        has_default_names = self._posters.destination.with_default_name(NAME) != self._posters.destination
        self._folder = ShootFolder(self._inputs, videos, self._scoring, series, has_default_names)
        self._warnings += self._folder.warnings
        for job in self._jobs.values():
            job.save_in(self._folder, force, on_progress)

    def remove_outdated(self) -> tuple[AnyPath, ...]:
        removed, warnings = remove_outdated(self._folder, self.shoot)
        self._warnings += warnings
        return removed

    def _posters_of(self, number: int | str) -> Posters:
        place = self._posters.destination
        named = place.with_default_name(f"person{number}-{NAME}")
        return replace(self._posters, destination=place.for_person(number) if named == place else named)


def _of_person(picks: Picks, number: int) -> Picks:
    own = tuple(replace(pick, person=number) for pick in picks)
    return replace(picks, picks=own, warnings=tuple(f"Person {number}: {text}" for text in picks.warnings))
