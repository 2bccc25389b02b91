"""`pick` over many videos at once, skipping those that an earlier run finished."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from bestframe_plugin.buckets.client import known_version
from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.jobs.process import WAIT_SECONDS
from bestframe_plugin.jobs.scheduler import Scheduler
from bestframe_plugin.jobs.settings import Job
from bestframe_plugin.jobs.state import Row, State
from bestframe_plugin.jobs.task import Result, Task, settings_hash, with_absolute_paths
from bestframe_plugin.outputs.artwork import LibraryFolder
from bestframe_plugin.video.containers.discs import named_as_film


class Finished(NamedTuple):
    position: int  # in the list of videos
    result: Result
    was_skipped: bool = False


def backfill(
    videos: Sequence[AnyPath], job: Job, state: State, open_scheduler: Callable[[], Scheduler]
) -> Generator[Finished, None, None]:
    """The videos as they finish. Workers are started only if there is work."""
    job, scheduler = with_absolute_paths(job), None
    wanted = f"{settings_hash(job)} {version('bestframe-plugin')}"
    working: dict[Future[Result], tuple[int, Row]] = {}
    server = job.posters.naming if job.posters and not job.posters.destination.folder else None
    listed = lru_cache(64)(LibraryFolder)

    def hides_artwork(video: AnyPath, result: Result) -> bool:
        if server is None or not isinstance(video, Path):
            return False
        film = named_as_film(video)
        return listed(server, film.parent).is_hidden_by(film, result.posters)

    def collect(scheduler: Scheduler) -> Iterator[Finished]:
        for future in wait(working, WAIT_SECONDS, FIRST_COMPLETED).done:
            (position, row), result = working.pop(future), scheduler.collect(future)
            if not result.error and known_version(row.path) == row.version:
                row.result, row.announced = result.to_json(), _versions(result)
                state.put(row)
                state.commit()
            yield Finished(position, result)

    with ExitStack() as stack:
        for position, video in enumerate(path.absolute() for path in videos):
            row = Row(str(video), known_version(str(video)) or "", wanted, "done")
            if not job.force and (earlier := _earlier_result(state, row)) and not hides_artwork(video, earlier):
                yield Finished(position, earlier, was_skipped=True)
                continue
            scheduler = scheduler or stack.enter_context(closing(open_scheduler()))
            while scheduler.is_full:
                yield from collect(scheduler)
            working[scheduler.submit(Task(video, job, version=row.version))] = position, row
        while scheduler and working:
            yield from collect(scheduler)


def _earlier_result(state: State, row: Row) -> Result | None:
    """If the video, the settings and the stills are all as they were then."""
    known = state.get(row.path)
    if not known or (known.version, known.settings_hash) != (row.version, row.settings_hash):
        return None
    result = Result.from_json(known.result)
    return result if known.announced == _versions(result) else None


def _versions(result: Result) -> str:
    return " ".join(str(known_version(path)) for path in (*result.files, *result.kept))
