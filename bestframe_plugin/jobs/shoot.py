"""Finding the best stills of many videos together, and saving them in one folder."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

from bestframe_plugin.addresses import public_name
from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.errors import BestFrameError, NoMatchError
from bestframe_plugin.jobs import posters, reel
from bestframe_plugin.jobs.declarations import PosterJob, ShootJob
from bestframe_plugin.jobs.mapping import THREADS, Workers, map_videos, tasks_for
from bestframe_plugin.jobs.people import find_people, settled
from bestframe_plugin.jobs.shoot_folder import ShootFolder
from bestframe_plugin.jobs.task import Failure, Task
from bestframe_plugin.jobs.video import NOBODY, engine_for, open_video
from bestframe_plugin.outputs import ownership
from bestframe_plugin.outputs.sinks import Sink
from bestframe_plugin.results import Picks, Progress, Shoot, ShootPick, no_progress
from bestframe_plugin.search import shoot as choosing
from bestframe_plugin.search.people import PersonSeen
from bestframe_plugin.search.search import pick_frames
from bestframe_plugin.storage import known_version
from bestframe_plugin.video.io.origin import opened_origin
from bestframe_plugin.video.source import Video

_NAME = "{rank:02}-{stem}"


class Series(NamedTuple):
    """Stills that are ranked together: those of one shape, and of one person where each has their own."""

    seen: PersonSeen | None
    shape: int
    job: PosterJob


class Still(NamedTuple):
    name: str  # of its video
    series: Series
    pick: ShootPick


@dataclass
class ShootDone:
    model: str
    stills: list[Still] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)  # why a video could not be used, by its name
    removed: tuple[AnyPath, ...] = ()

    @property
    def shoot(self) -> Shoot:
        picks = tuple(still.pick for still in self.stills)
        failures = {public_name(name): reason for name, reason in self.failures.items()}
        return Shoot(self.model, picks, tuple(dict.fromkeys(self.warnings)), failures, self.removed)


def run_shoot(
    job: ShootJob,
    inputs: Sequence[str],
    sink: Sink | None,
    on_progress: Progress = no_progress,
    workers: Workers = THREADS,
) -> ShootDone:
    """Without a sink it saves nothing. A video that fails costs only its own stills."""
    job.check_inputs(inputs)
    reel_claim = reel.claim_reel(job.timeline, inputs, job, sink.force) if sink and job.timeline else None
    tasks = tasks_for(inputs, job, once=True)
    tasks = [replace(task, version=known_version(task.name) or "") for task in tasks]
    if job.per_person:
        job = replace(job, memory={})
        job = replace(job, cast=find_people(inputs, job, on_progress).people)
    job = settled(inputs, job, on_progress)
    done = _find(job, [replace(task, job=job) for task in tasks], on_progress, workers)
    if not (sink and done.stills):
        return done
    destinations = [shape.out for shape in _shapes(job, "{person}" if job.per_person else None)]
    has_default_names = job.out.with_default_name(_NAME) != job.out
    videos = [task.name for task in tasks if not task.unreadable]
    folder = ShootFolder(inputs, videos, job, destinations, has_default_names)
    done.warnings += folder.warnings
    _save(done, [replace(task, sink=sink) for task in tasks], folder, on_progress)
    if reel_claim and job.timeline and done.stills:
        reel.save_reel(done.shoot, job.timeline, reel_claim)
    outdated = folder.outdated({still.pick.path for still in done.stills if still.pick.path}) if done.stills else {}
    if outdated and done.failures:
        done.warnings.append(
            f"Since a video failed, an earlier run's stills were left, such as {next(iter(outdated))}."
        )
    else:
        done.removed = tuple(path for path in outdated if ownership.remove(path, lambda by, at: by == outdated[at]))
    return done


def _shapes(job: ShootJob, person: int | str | None) -> list[PosterJob]:
    out = job.out.with_default_name(f"person{person}-{_NAME}" if person else _NAME)
    if person and out == job.out:
        out = out.for_person(person)
    return posters.by_shape(job.as_a(PosterJob, out=out), Path())


def _series(job: ShootJob) -> list[Series]:
    if job.cast is None:
        return [Series(None, *shape) for shape in enumerate(_shapes(job, None))]
    return [Series(seen, *shape) for seen in job.cast for shape in enumerate(_shapes(job, seen.number))]


def _find(job: ShootJob, tasks: list[Task[ShootJob]], on_progress: Progress, workers: Workers) -> ShootDone:
    engine = engine_for(job)
    done = ShootDone(engine.model.name, warnings=[NOBODY] if job.cast == () else list(engine.warnings))
    offer = partial(_offer, sum(not task.unreadable for task in tasks))
    outcomes = {task.name: outcome for task, outcome in map_videos(offer, tasks, on_progress, workers)}
    offers = {}
    for task in tasks:  # in their order, which decides a tie
        if isinstance(outcome := outcomes[task.name], Failure):
            done.failures[task.name] = outcome.reason
        else:
            offers[task.name] = outcome
    for place, series in enumerate(_series(job)):
        names = [name for name in offers if place in offers[name]]
        chosen = choosing.choose_among([offers[name][place] for name in names], job.count)
        number = series.seen.number if series.seen else None
        warnings = []
        if len(chosen) < job.count:
            rest = "the rest are poor, repeats of these, or not what was asked for"
            warnings.append(f"Found {len(chosen)} of the {job.count} stills asked for: {rest}.")
        for video, pick in chosen:
            name = names[video]
            done.stills.append(Still(name, series, replace(pick, person=number)))
            warnings += (f"{public_name(name)}: {text}" for text in offers[name][place].picks.warnings)
        done.warnings += (f"Person {number}: {text}" if number else text for text in warnings)
    return done


def _offer(videos: int, task: Task[ShootJob], on_progress: Progress) -> dict[int, choosing.Candidates]:
    """One video's candidates, by the place of each series that it has any for."""
    offers = {}
    with open_video(task.video, task.job, on_progress) as whole:
        for place, (seen, _, job) in enumerate(_series(task.job)):
            if seen and task.name not in seen.videos:
                continue
            scorer = whole.about(seen.person) if seen else whole
            count = choosing.offered_count(scorer.video, job.count, len(seen.videos) if seen else videos)
            with suppress(NoMatchError):
                picks = pick_frames(scorer, posters.request_for(scorer, replace(job, count=count)))
                picks = posters.framed(scorer, replace(picks, warnings=scorer.file_warnings()), job)
                offers[place] = choosing.rate(scorer, picks)
    return offers


def _save(done: ShootDone, tasks: list[Task[ShootJob]], folder: ShootFolder, on_progress: Progress) -> None:
    """Gives each still its file, and drops those of a video that fails."""

    def save(task: Task[ShootJob], _: Progress) -> dict[int, Still]:
        places: dict[tuple[int | None, int], list[int]] = {}
        for place, still in enumerate(done.stills):
            if still.name == task.name:
                places.setdefault((still.pick.person, still.series.shape), []).append(place)
        saved = {}
        with opened_origin(task.name) as origin, Video(origin, lut=task.job.lut) as video:
            if (known_version(task.name) or "") != task.version:
                raise BestFrameError("The video changed while the others were being analysed. Try again.")
            for own in places.values():
                series = done.stills[own[0]].series
                picks = Picks(video.info, "", tuple(done.stills[place].pick for place in own), ())
                claim = folder.claim(task.name, origin, series.shape, task.sink.force)
                picks = posters.save(video.stills, picks, replace(series.job, out=folder.place(series.job.out)), claim)
                for place, pick in zip(own, picks, strict=True):
                    saved[place] = Still(task.name, series, cast(ShootPick, pick))
        return saved

    names = {still.name for still in done.stills}
    saved: dict[int, Still] = {}
    for task, outcome in map_videos(save, [task for task in tasks if task.name in names], on_progress):
        if isinstance(outcome, Failure):
            done.failures[task.name] = outcome.reason
        else:
            saved |= outcome
    done.stills = [saved[place] for place in sorted(saved)]
