"""`bestframe watch`."""

import signal
import sys
from collections import Counter
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bestframe_plugin.addresses import has_scheme
from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.cli import console
from bestframe_plugin.cli.config import load_config
from bestframe_plugin.cli.options import (
    FILE,
    FOLDER,
    MARKER_FORMAT,
    FolderOrPrefix,
    as_usage_error,
    force_option,
    output_option,
    pool_options,
    scoring_options,
    seconds_option,
)
from bestframe_plugin.cli.poster_options import poster_options
from bestframe_plugin.errors import one_line
from bestframe_plugin.jobs import STALL_SECONDS

if TYPE_CHECKING:
    from bestframe_plugin.jobs.settings import Posters, Scoring
    from bestframe_plugin.jobs.state import State
    from bestframe_plugin.watch.tree import Tree

_STATUS_REASONS = {
    "waiting": "It is settling or queued.",
    "working": "It is being worked on.",
    "announcing": "--exec or --webhook is due.",
}


@click.command(short_help="Make a poster for every video that arrives in a folder or bucket.")
@click.argument("folder", type=FolderOrPrefix(exists=True))
@click.option(
    "--config",
    type=FILE,
    is_eager=True,
    expose_value=False,
    callback=load_config,
    help="Take options from this TOML file.",
)
@click.option(
    "--out", type=FolderOrPrefix(), help="Mirror the outputs under this folder.  [default: beside the videos]"
)
@output_option("The stills' names, such as {stem}.webp.", "PATTERN")
@click.option("--markers", type=MARKER_FORMAT, help="Also write a marker file.")
@click.option("--sprites", is_flag=True, help="Also write sprites for a seek bar.")
@click.option("--preview", is_flag=True, help="Also write a short loop of the best moments.")
@click.option("--exec", "command", metavar="COMMAND", help="Run this for each video, with {video} and {poster}.")
@click.option("--webhook", "url", metavar="URL", help="Post each video's JSON there, signed.")
@click.option(
    "--webhook-secret-file",
    "secret_file",
    type=FILE,
    help="Holds the secret to sign with.  [default: $BESTFRAME_WEBHOOK_SECRET]",
)
@click.option("--once", is_flag=True, help="Catch up, and exit.")
@click.option("--status", is_flag=True, help="List what is done, waiting and failed, and exit.")
@click.option("--retry", is_flag=True, help="Try the failures again.")
@seconds_option("--settle", may_be_zero=True, default=5, help="How long a file must hold still.")
@seconds_option("--rescan", default=30, help="Between scans.")
@seconds_option("--timeout", default=STALL_SECONDS, help="For a worker without progress.")
@click.option("--no-events", is_flag=True, help="Find files by scanning alone.")
@click.option("--state", "place", type=FOLDER, help="Keep the state here, on a local disk.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each event.")
@pool_options
@poster_options
@force_option
@scoring_options
def watch(
    folder: AnyPath,
    out: AnyPath | None,
    output: str | None,
    markers: str | None,
    sprites: bool,
    preview: bool,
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
    posters: "Posters",
    force: bool,
    scoring: "Scoring",
) -> None:
    """Give every video in FOLDER and below its poster, now and as more arrive, and print a line for each event.

    FOLDER and --out may be s3://BUCKET/PREFIX/.
    """
    from bestframe_plugin.jobs.scheduler import open_scheduler
    from bestframe_plugin.jobs.settings import Job, Marking, Place, Preview, Sprites
    from bestframe_plugin.jobs.state import open_state, state_path
    from bestframe_plugin.watch.command import Command
    from bestframe_plugin.watch.lock import AlreadyWatched, watcher_lock
    from bestframe_plugin.watch.runner import CommandRunner
    from bestframe_plugin.watch.tree import Tree
    from bestframe_plugin.watch.watcher import Watch, Watcher
    from bestframe_plugin.watch.webhook import Webhook

    pattern = Path(str(posters.destination.folder or ""), posters.destination.pattern)
    if output and (has_scheme(output) or "{stem}" not in output or pattern.is_absolute() or ".." in pattern.parts):
        raise click.UsageError("Here -o is a name with {stem}, such as {stem}.webp. For a folder, use --out.")
    posters = replace(posters, destination=replace(posters.destination, folder=None, pattern=str(pattern)))
    with as_usage_error():
        job = Job(scoring, posters, Marking(markers) if markers else None, force, keeps_others=True, mirrored=True)
        naming = posters.naming if posters.naming == "jellyfin" else None
        job = replace(job, sprites=Sprites.of(naming=naming) if sprites else None)
        job = replace(job, preview=Preview.of(Place()) if preview else None)
        if job.marking:
            job.marking.require_file(isinstance(folder, Path))
        folder = folder.resolve()
        webhook = None if url is None or status else Webhook(url, secret_file)
        runner = None if command is None or status else CommandRunner(Command(command, bool(markers)), folder)
    path, log = state_path(folder, place), _log_json if as_json else _log_text
    if status and not path.exists():
        raise click.ClickException(f"This user has never watched {folder}. Give the watcher's --state or --config.")
    with open_state(path) as state:
        retried = state.retry() if retry else 0
        if status:
            _show_status(Tree(folder, None), state, as_json)
            return
        try:
            with watcher_lock(folder, path):
                watching = Watch(Tree(folder, out), job, settle, rescan, timeout, once, not no_events)
                workers = open_scheduler(scoring, jobs, scheduler)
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


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="milliseconds")


def _log_json(event: str, video: AnyPath | None = None, **facts: Any) -> None:
    from bestframe_plugin.outputs.reports import json_line

    console.answer(json_line({"time": _now(), "event": event} | ({"video": str(video)} if video else {}) | facts))


def _log_text(event: str, video: AnyPath | None = None, **facts: Any) -> None:
    details = [facts.get("folder"), facts.get("reason"), *facts.get("posters", ()), facts.get("markers")]
    details += [
        facts.get("preview"),
        *facts.get("sprites", ())[:1],
        *(f"kept {path}, which is not the watcher's to replace" for path in facts.get("kept", ())),
        *(f"removed {path}" for path in facts.get("removed", ())),
        *facts.get("warnings", ()),
    ]
    said = ": ".join(filter(None, [str(video or ""), "; ".join(filter(None, details))]))
    console.answer(one_line(f"{_now()[:19]} {event:<9} {said}".rstrip()))


def _show_status(tree: "Tree", state: "State", as_json: bool) -> None:
    """Of the videos that are there now."""
    from bestframe_plugin.jobs.task import Result
    from bestframe_plugin.outputs.reports import json_line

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
            console.answer(json_line(facts))
        else:
            console.answer(one_line(f"{shown:<8}{row.path}{': ' * bool(reason)}{reason}"))
    console.say(", ".join(f"{counts[name]} {name}" for name in ("done", "waiting", "failed")))
