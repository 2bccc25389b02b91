"""`bestframe resolve-job`, which only the Resolve menu script calls."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.host_options import request_options

if TYPE_CHECKING:
    from bestframe_plugin.jobs.settings import Scoring


@click.command(hidden=True)
@request_options
def resolve_job(job: Path, count: int | None, scoring: "Scoring") -> None:
    """Answer the JSON request in the file JOB with one line of JSON."""
    from bestframe_plugin.hosts.resolve import answer

    console.answer(json.dumps(answer(json.loads(job.read_bytes()), scoring, count)))
