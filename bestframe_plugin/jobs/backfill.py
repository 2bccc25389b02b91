"""`pick` over many videos on worker processes, skipping those that an earlier run finished."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

from bestframe_plugin.buckets.paths import path_of
from bestframe_plugin.jobs.declarations import PosterJob
from bestframe_plugin.jobs.mapping import Workers, map_videos
from bestframe_plugin.jobs.result import Result, run_for_result, settings_hash
from bestframe_plugin.jobs.state import Row, State
from bestframe_plugin.jobs.task import Failure, Task
from bestframe_plugin.outputs.artwork import LibraryFolder
from bestframe_plugin.results import Progress
from bestframe_plugin.storage import known_version
from bestframe_plugin.video.containers.discs import named_as_film


def backfill(
    tasks: Sequence[Task[PosterJob]], state: State, on_progress: Progress, workers: Workers
) -> Generator[tuple[str, Result | Failure, bool], None, None]:
    """Each video's name, its outcome and whether it was skipped. The tasks share their job."""
    job = tasks[0].job.absolute()
    wanted = f"{settings_hash(job)} {version('bestframe-plugin')}"
    listed = lru_cache(64)(LibraryFolder)

    def hides_artwork(path: str, result: Result) -> bool:
        if not job.naming or job.out.folder or not isinstance(video := path_of(path), Path):
            return False
        film = named_as_film(video)
        return listed(job.naming, film.parent).is_hidden_by(film, result.posters)

    names = {str(path_of(task.name).absolute()): task for task in tasks}
    if job.cast:  # whose videos go by the names that they were given
        cast = [
            replace(seen, videos={str(path_of(n).absolute()): s for n, s in seen.videos.items()}) for seen in job.cast
        ]
        job = replace(job, cast=tuple(cast))
    due = []
    for path, given in names.items():
        task = replace(given, video=path, job=job, version=known_version(path) or "")
        earlier = None if task.sink.force else _earlier_result(state, task, wanted)
        if earlier and not hides_artwork(path, earlier):
            yield given.name, earlier, True
        else:
            due.append(task)
    with closing(map_videos(run_for_result, due, on_progress, workers)) as outcomes:
        for task, outcome in outcomes:
            if isinstance(outcome, Result) and known_version(task.name) == task.version:
                row = Row(task.name, task.version, wanted, "done", result=outcome.to_json())
                state.put(replace(row, announced=_versions(outcome)))
                state.commit()
            yield names[task.name].name, outcome, False


def _earlier_result(state: State, task: Task[PosterJob], wanted: str) -> Result | None:
    """If the video, the options and the stills are all as they were then."""
    known = state.get(task.name)
    if not known or (known.version, known.settings_hash) != (task.version, wanted):
        return None
    result = Result.from_json(known.result)
    return result if known.announced == _versions(result) else None


def _versions(result: Result) -> str:
    return " ".join(str(known_version(path)) for path in (*result.files, *result.kept))
