"""`bestframe pick --jobs`."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NoReturn

from bestframe_plugin.buckets.paths import path_of
from bestframe_plugin.cli import console
from bestframe_plugin.jobs.backfill import backfill
from bestframe_plugin.jobs.finding import expand_folders
from bestframe_plugin.jobs.scheduler import open_scheduler
from bestframe_plugin.jobs.settings import Job
from bestframe_plugin.jobs.state import open_state, state_path
from bestframe_plugin.jobs.task import Result
from bestframe_plugin.outputs import reports


def run_backfill(inputs: Sequence[str], job: Job, jobs: int, scheduler: str | None, as_json: bool) -> NoReturn:
    """Answers come as videos finish. Failures are told together at the end, where they cannot scroll away."""
    listed = list(dict(expand_folders(inputs)).items())
    failures = {name: str(error) for name, error in listed if error}
    names, made, skipped = [name for name, error in listed if not error], 0, 0
    folder = job.posters.destination.folder if job.posters else None
    if as_json:
        for name, message in failures.items():
            console.answer(reports.json_line(reports.error_report(name, message)))
    with open_state(state_path(Path(os.sep)).with_name("backfill.sqlite")) as state, console.progress() as report:
        videos, workers = list(map(path_of, names)), min(jobs, len(names))
        with closing(
            backfill(videos, job, state, lambda: open_scheduler(job.scoring, workers, scheduler, len(names)))
        ) as results:
            for done, (position, result, was_skipped) in enumerate(results, 1):
                with console.bar_hidden():
                    _print(names[position], result, (folder or videos[position]).is_absolute(), as_json)
                failures |= {names[position]: result.error} if result.error else {}
                made, skipped = made + (not result.error and not was_skipped), skipped + was_skipped
                report("Videos", done, len(names))
    console.say(f"{made} done, {skipped} already finished, {len(failures)} failed{':' if failures else '.'}")
    for name, message in sorted(failures.items()):
        console.say(message, name)
    sys.exit(int(bool(failures)))


def _print(name: str, result: Result, absolute: bool, as_json: bool) -> None:
    shown = {path: path if absolute else os.path.relpath(path) for path in (*result.posters, *result.removed)}
    removed = [shown[path] for path in result.removed]
    console.warn(result.warnings, name)
    console.tell_removed(removed)
    if not as_json:
        for path in result.posters:
            console.answer(shown[path])
    elif result.error:
        console.answer(reports.json_line(reports.error_report(name, result.error)))
    else:
        picks = [pick | {"image": shown[pick["image"]]} for pick in result.report["picks"]]
        console.answer(reports.json_line(result.report | {"video": name, "picks": picks} | reports.removals(removed)))
