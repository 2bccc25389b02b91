"""`bestframe pick`."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.each import Outcome, is_many, run_each
from bestframe_plugin.cli.options import (
    as_usage_error,
    force_option,
    json_option,
    output_option,
    pool_options,
    scoring_options,
)
from bestframe_plugin.cli.person_options import looked_for, person_options
from bestframe_plugin.cli.poster_options import poster_options

if TYPE_CHECKING:
    from bestframe_plugin.jobs.settings import Posters, Scoring
    from bestframe_plugin.results import Progress


@click.command(short_help="Save the best frames of videos as stills.")
@click.argument("inputs", nargs=-1, required=True, metavar="VIDEO|FOLDER|URL|-...")
@output_option("A file, a folder, a pattern with {stem}, {rank}, {frame}, {time} or {crop}, or -.")
@click.option(
    "--print",
    "printed",
    type=click.Choice(["ss", "time", "frame", "select"]),
    help="Print this value for an ffmpeg command. A still is then saved only with -o.",
)
@poster_options
@pool_options
@json_option
@force_option
@scoring_options
@person_options
def pick(
    inputs: tuple[str, ...],
    output: str | None,
    printed: str | None,
    posters: "Posters",
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
    force: bool,
    scoring: "Scoring",
    per_person: bool,
) -> None:
    """Save the best frame of each video as a still, and print its path.

    The still of clip.mp4 is clip-poster.jpg, beside it. A time T is seconds, 1m30s, 1:30, or a timecode.
    """
    from bestframe_plugin.jobs import purposes
    from bestframe_plugin.jobs.posters import by_shape, encode, find_posters, make_posters, save
    from bestframe_plugin.jobs.settings import Job
    from bestframe_plugin.jobs.video import open_video
    from bestframe_plugin.outputs import ffmpeg_values, reports
    from bestframe_plugin.outputs.ownership import Claim
    from bestframe_plugin.video.io.origin import is_borrowed

    many, to_stdout = is_many(inputs), output == "-"
    one_series = not many and len(posters.crops) < 2 and not posters.naming and not as_json
    if to_stdout and (not one_series or posters.count > 1 or posters.every or printed or sys.stdout.isatty()):
        raise click.UsageError("-o - sends one image to a pipe or file: give one video, without -n, --print or --json.")
    if printed and not one_series:
        raise click.UsageError("--print is for one video and one shape, without --json.")
    if many and not posters.destination.suits_many_videos:
        raise click.UsageError("With several videos, -o must be a folder or a pattern with {stem}.")
    if per_person and (to_stdout or printed or posters.naming or jobs or scheduler):
        raise click.UsageError("--per-person names its own files. Leave out -o -, --print, --naming and --jobs.")
    with as_usage_error():
        whole_job = Job(scoring, posters, force=force)
    scoring, each = looked_for(inputs, scoring)
    if jobs or scheduler:
        from bestframe_plugin.cli.backfill import run_backfill

        if to_stdout or printed or any(map(is_borrowed, inputs)):
            raise click.UsageError("--jobs and --scheduler save stills of files and folders. Leave out - and --print.")
        run_backfill(inputs, replace(whole_job, scoring=replace(scoring, memory=None)), jobs or 1, scheduler, as_json)

    def job(name: str, report: "Progress") -> Outcome:
        with open_video(name, scoring, report) as scorer:
            claim = Claim(scorer.store.origin, force=force)
            if printed or to_stdout:
                [wanted] = by_shape(posters, claim.video)
                picks = find_posters(scorer, scoring, wanted)
                lines = ffmpeg_values.printed(printed, picks, scorer.store.video) if printed else []
                if to_stdout:
                    console.answer_bytes(encode(scorer.store.stills, picks, wanted, claim)[0][1])
                elif output:
                    save(scorer.store.stills, picks, wanted, claim.for_job(purposes.of_posters(scoring, wanted)))
                return Outcome(lines, {}, picks.warnings, removed=claim.remove_discarded())
            found = (
                each.make_posters(name, scorer, posters, claim)
                if each
                else make_posters(scorer, scoring, posters, claim)
            )
            facts = reports.picks_report(name, found)
            removed = claim.remove_discarded()
        return Outcome([pick["image"] for pick in facts["picks"]], facts, facts["warnings"], removed=removed)

    run_each(inputs, job, as_json)
