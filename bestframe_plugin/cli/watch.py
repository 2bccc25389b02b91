"""`bestframe watch`."""

import signal
import sys
from collections import Counter
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bestframe_plugin.addresses import is_in_bucket
from bestframe_plugin.buckets.paths import AnyPath, folder_of
from bestframe_plugin.cli import console
from bestframe_plugin.cli.config import load_config
from bestframe_plugin.cli.options import (
    FILE,
    FOLDER,
    as_usage_error,
    declared,
    force_option,
    jobs_option,
    scheduler_option,
    seconds_option,
)
from bestframe_plugin.errors import one_line
from bestframe_plugin.jobs import STALL_SECONDS, bundle
from bestframe_plugin.jobs.declarations import PosterJob

if TYPE_CHECKING:
    from bestframe_plugin.jobs.state import State
    from bestframe_plugin.watch.tree import Tree

_NAMES = PosterJob.OPTIONS["out"]._replace(help="The stills' names, such as {stem}.webp.")
_STATUS_REASONS = {
    "waiting": "It is still changing, or in the queue.",
    "working": "It is being worked on.",
    "announcing": "--exec or --webhook is due.",
}


class _FolderOrPrefix(click.Path):
    def __init__(self, exists: bool = False) -> None:
        super().__init__(exists, file_okay=False, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        with as_usage_error():
            text = _NAMES.kind.check(value)
        return folder_of(text) if is_in_bucket(text) else super().convert(text, param, ctx)


@click.command()
@click.argument("folder", type=_FolderOrPrefix(exists=True))
@click.option(
    "--config",
    type=FILE,
    is_eager=True,
    expose_value=False,
    callback=load_config,
    help="Read options from a TOML file.",
)
@click.option(
    "--out", "mirror", type=_FolderOrPrefix(), help="Put the outputs under this folder, not beside the videos."
)
@click.option(
    "--exec", "command", metavar="COMMAND", help="Run this for each finished video, with {video} and {poster}."
)
@click.option("--webhook", "url", metavar="URL", help="Post each finished video's JSON to this address, signed.")
@click.option(
    "--webhook-secret-file",
    "secret_file",
    type=FILE,
    help="A file with the secret to sign with. By default it is in BESTFRAME_WEBHOOK_SECRET.",
)
@click.option("--once", is_flag=True, help="Do the videos that are there now, and exit.")
@click.option("--status", is_flag=True, help="List what is done, waiting and failed, and exit.")
@click.option("--retry", is_flag=True, help="Try the videos that failed again.")
@seconds_option("--settle", may_be_zero=True, default=5, help="Wait until a file has not changed for this long.")
@seconds_option("--rescan", default=30, help="The time between two scans of the folder.")
@seconds_option("--timeout", default=STALL_SECONDS, help="Stop a worker that makes no progress for this long.")
@click.option("--no-events", is_flag=True, help="Find new files only by scanning, not by the system's notifications.")
@click.option("--state", "place", type=FOLDER, help="Keep the record of finished videos here, on a local disk.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each event.")
@jobs_option("By default 2.")
@scheduler_option
@declared({**bundle.SWITCHES, **PosterJob.OPTIONS, "out": _NAMES}.values(), hidden=bundle.PREFIXED.values())
@force_option
@console.debug_option
def watch(
    given: dict[str, Any],
    folder: AnyPath,
    mirror: AnyPath | None,
    command: str | None,
    url: str | None,
    secret_file: Path | None,
    once: bool,
    status: bool,
    retry: bool,
    settle: float,
    rescan: float,
    timeout: float,
    no_events: bool,
    place: Path | None,
    as_json: bool,
    jobs: int | None,
    scheduler: str | None,
    force: bool,
) -> None:
    """Give every video in FOLDER and below a poster, now and as more arrive, and print a line for each event.

    FOLDER and --out may be s3://BUCKET/PREFIX/. An option of `markers`, `sprites`, `preview` or `sheet` works here
    with that name in front, as in --sprites-width.

    \b
    Examples:
      bestframe watch uploads/ --out posters/ --crop 16:9
      bestframe watch uploads/ --once --sprites --sprites-width 160 --preview
      bestframe watch uploads/ --exec 'publish {video} {poster}'
    """
    from bestframe_plugin.jobs.pools import open_scheduler
    from bestframe_plugin.jobs.state import open_state, state_path
    from bestframe_plugin.outputs.sinks import Sink
    from bestframe_plugin.watch.command import Command
    from bestframe_plugin.watch.lock import AlreadyWatched, watcher_lock
    from bestframe_plugin.watch.runner import CommandRunner
    from bestframe_plugin.watch.tree import Tree
    from bestframe_plugin.watch.watcher import Watch, Watcher
    from bestframe_plugin.watch.webhook import Webhook

    with as_usage_error():
        job = _with_relative_names(bundle.bundle(**given), given.get("out"))
        job.require_file(isinstance(folder, Path))
        folder = folder.resolve()
        webhook = None if url is None or status else Webhook(url, secret_file)
        runner = None if command is None or status else CommandRunner(Command(command, "markers" in given), folder)
    path = state_path(folder, place)
    log = _log_json if as_json else _log_text
    if status and not path.exists():
        raise click.ClickException(f"This user has never watched {folder}. Give the watcher's --state or --config.")
    with open_state(path) as state:
        retried = state.retry() if retry else 0
        if status:
            _show_status(Tree(folder, None), state, as_json)
            return
        try:
            with watcher_lock(folder, path):
                sink = Sink(force, mirrored=True, keeps_others=True)
                watching = Watch(Tree(folder, mirror), job, sink, settle, rescan, timeout, once, not no_events)
                workers = open_scheduler(job.scoring, jobs, scheduler)
                watcher = Watcher(watching, state, workers, runner, webhook, log)
                for number in console.STOP_SIGNALS:
                    signal.signal(number, lambda *_: watcher.stop())
                log("watching", folder=str(folder), state=str(path))
                watcher.run()
        except AlreadyWatched:
            if not retry:
                raise
            console.say(f"The watcher that is running will try {retried} again.")
            return
    log("stopped")
    sys.exit(int(once and watcher.failed))


def _with_relative_names(job: PosterJob, out: str | None) -> PosterJob:
    """The watcher's -o counts from each video's own folder, not from the working folder."""
    pattern = Path(str(job.out.folder or ""), job.out.pattern)
    if out and (is_in_bucket(out) or "{stem}" not in out or pattern.is_absolute() or ".." in pattern.parts):
        raise click.UsageError("Here -o is a name with {stem}, such as {stem}.webp. For a folder, use --out.")
    return replace(job, out=replace(job.out, folder=None, pattern=str(pattern)))


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="milliseconds")


def _log_json(event: str, video: AnyPath | None = None, **facts: Any) -> None:
    console.answer_json({"time": _now(), "event": event} | ({"video": str(video)} if video else {}) | facts)


def _log_text(event: str, video: AnyPath | None = None, **facts: Any) -> None:
    details = [facts.get("folder"), facts.get("reason"), *facts.get("posters", ()), facts.get("markers")]
    details += [
        facts.get("preview"),
        *facts.get("sprites", ())[:1],
        *facts.get("others", ()),
        *(f"kept {path}, which is not the watcher's to replace" for path in facts.get("kept", ())),
        *(f"removed {path}" for path in facts.get("removed", ())),
        *facts.get("warnings", ()),
    ]
    said = ": ".join(filter(None, [str(video or ""), "; ".join(filter(None, details))]))
    console.answer(one_line(f"{_now()[:19]} {event:<9} {said}".rstrip()))


def _show_status(tree: "Tree", state: "State", as_json: bool) -> None:
    """Of the videos that are there now."""
    from bestframe_plugin.jobs.result import Result

    counts: Counter[str] = Counter()
    for row in state.everything():
        if not (version := tree.version(row.path)) and row.status != "announcing":
            continue
        if row.status == "waiting" and not tree.is_footage(row.path):
            continue
        shown = row.status if row.status in ("done", "failed") and version == row.version else "waiting"
        reason = row.reason or _STATUS_REASONS.get(row.status, "")
        if version not in (row.version, None):
            reason = "It has changed."
        counts[shown] += 1
        if as_json:
            result = Result.from_json(row.result)
            facts = {
                "video": str(tree.folder / row.path),
                "status": shown,
                "reason": reason or None,
                "files": result.files,
            }
            console.answer_json(facts)
        else:
            console.answer(one_line(f"{shown:<8}{row.path}{': ' * bool(reason)}{reason}"))
    console.say(", ".join(f"{counts[name]} {name}" for name in ("done", "waiting", "failed")))
