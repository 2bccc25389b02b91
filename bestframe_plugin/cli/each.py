"""Running a job on each of a command's inputs, and printing what comes of it."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import click

from bestframe_plugin.addresses import public_name
from bestframe_plugin.buckets.paths import path_of
from bestframe_plugin.cli import console
from bestframe_plugin.cli.options import as_usage_error
from bestframe_plugin.errors import SetupError, explain
from bestframe_plugin.jobs.declarations import Job, PosterJob, timeline_format
from bestframe_plugin.jobs.finding import is_folder
from bestframe_plugin.jobs.mapping import THREADS, Workers, map_videos, tasks_for
from bestframe_plugin.jobs.run import run
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.task import Failure, Task
from bestframe_plugin.jobs.video import Done
from bestframe_plugin.outputs import reports
from bestframe_plugin.outputs.sinks import Memory, Sink
from bestframe_plugin.video.io.origin import is_borrowed


def run_command(
    kind: type[Job],
    given: dict[str, Any],
    inputs: Sequence[str],
    as_json: bool,
    force: bool,
    workers: Workers = THREADS,
) -> NoReturn:
    is_many = len(inputs) > 1 or is_folder(inputs[0])
    to_stdout = given.get("out") == "-"
    try:
        with as_usage_error():
            job = kind(**given | {"out": None} if to_stdout else given)
            job.check_inputs(inputs)
    except SetupError as error:
        _fail_all(error, tasks_for(inputs, Scoring()), as_json)
    if is_many and not job.out.suits_many_videos:
        raise click.UsageError("With several videos, -o must be a folder, or for stills a pattern with {stem}.")
    if to_stdout or given.get("printed"):
        _check_one_answer(job, to_stdout, is_many or as_json or workers != THREADS)
    if workers != THREADS and any(map(is_borrowed, inputs)):
        raise click.UsageError("--jobs and --scheduler take files, folders and buckets, but not - or a web address.")
    if isinstance(job, Scoring) and job.who is not None and is_many and not any(map(timeline_format, inputs)):
        from bestframe_plugin.jobs.people import settled

        with console.progress("Finding people") as on_progress:
            job = settled(inputs, job, on_progress)
    sink = Memory(names_job=False) if to_stdout else Sink(force)
    tasks = [replace(task, sink=sink) for task in tasks_for(inputs, job)]
    if workers != THREADS:
        _backfill(tasks, as_json, workers)
    answer_each(lambda task, on_progress: run(task.job, task.video, task.sink, on_progress), tasks, as_json)


def answer_each(work: Callable[..., Done], tasks: Sequence[Task[Any]], as_json: bool) -> NoReturn:
    """Several videos are worked on side by side, and answered in their order."""
    title = Path(public_name(tasks[0].name)).name if len(tasks) == 1 else ""
    answered = 0
    has_failed = False
    try:
        with console.progress(title) as on_progress, closing(map_videos(work, tasks, on_progress)) as outcomes:
            for task, outcome in outcomes:
                if isinstance(outcome, Failure):
                    console.say(outcome.reason, task.name)
                elif isinstance(task.sink, Memory):
                    console.answer_bytes(task.sink.files[str(outcome.files[0])])
                    outcome = replace(outcome, answer=[])
                _print(task.name, outcome, as_json)
                has_failed |= isinstance(outcome, Failure) or outcome.has_failures
                answered += 1
    except SetupError as error:
        _fail_all(error, tasks[answered:], as_json)
    sys.exit(int(has_failed))


def _check_one_answer(job: Job, to_stdout: bool, is_for_several: bool) -> None:
    """For -o - and --print."""
    if to_stdout and job.COMMAND not in ("pick", "markers"):
        raise click.UsageError("This command cannot write to standard output. Give -o a file or a folder.")
    if is_for_several or getattr(job, "per_person", False):
        raise click.UsageError("-o - and --print are for one video. Leave out --json, --jobs and --per-person.")
    if isinstance(job, PosterJob):
        if len(job.shapes) > 1 or job.naming:
            raise click.UsageError(
                "-o - and --print are for one shape. Give one --crop, --size or --preset, and no --naming."
            )
        if to_stdout and (job.count > 1 or job.every or job.printed or sys.stdout.isatty()):
            raise click.UsageError("-o - sends one image to a pipe or a file. Leave out -n, --every and --print.")
        if to_stdout and job.alternates:
            raise click.UsageError("-o - sends one image to a pipe or a file. Leave out --alternates.")


def _backfill(tasks: Sequence[Task[Any]], as_json: bool, workers: Workers) -> NoReturn:
    """Answers come as videos finish. Failures are told together at the end, where they cannot scroll away."""
    from bestframe_plugin.jobs.backfill import backfill
    from bestframe_plugin.jobs.state import open_state, state_path

    folder = tasks[0].job.out.folder
    failures = {}
    made = skipped = 0
    with (
        open_state(state_path(Path(os.sep)).with_name("backfill.sqlite")) as state,
        console.progress() as on_progress,
        closing(backfill(tasks, state, on_progress, workers)) as outcomes,
    ):
        for name, result, was_skipped in outcomes:
            if isinstance(result, Failure):
                failures[name] = result.reason
                _print(name, result, as_json)
                continue
            shown = str if (folder or path_of(name)).is_absolute() else os.path.relpath
            removed = tuple(path_of(shown(path)) for path in result.removed)
            picks = [pick | {"image": shown(pick["image"])} for pick in result.report["picks"]]
            report = result.report | {"video": name, "picks": picks} | reports.removals(removed)
            _print(name, Done(report, removed=removed, answer=list(map(shown, result.posters))), as_json)
            skipped += was_skipped
            made += not was_skipped
    console.say(f"{made} done, {skipped} already finished, {len(failures)} failed{':' if failures else '.'}")
    for name, message in sorted(failures.items()):
        console.say(message, name)
    sys.exit(int(bool(failures)))


def _print(name: str, outcome: Done | Failure, as_json: bool) -> None:
    if isinstance(outcome, Failure):
        outcome = Done(reports.error_report(name, outcome.reason))
    console.warn(outcome.warnings, name)
    console.tell_removed(outcome.removed)
    if outcome.hint and not as_json:
        console.say(outcome.hint, name)
    lines = map(str, outcome.files) if outcome.answer is None else outcome.answer
    with console.bar_hidden():
        for line in [reports.json_line(outcome.report)] if as_json else lines:
            console.answer(line)


def _fail_all(error: SetupError, tasks: Sequence[Task[Any]], as_json: bool) -> NoReturn:
    """It is said once, but each input still gets its line of JSON."""
    console.say(reason := explain(error))
    for task in tasks:
        _print(task.name, Failure(reason, "setup"), as_json)
    sys.exit(1)
