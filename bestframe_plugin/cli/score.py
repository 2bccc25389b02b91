"""`bestframe score`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.options import FILE, as_usage_error, count_option, force_option, json_option, scoring_options
from bestframe_plugin.jobs.settings import Scoring

if TYPE_CHECKING:
    from bestframe_plugin.results import Progress, VideoScores
    from bestframe_plugin.search.scorer import VideoScorer


def _frame_numbers(context: click.Context, parameter: click.Parameter, text: str | None) -> list[int] | None:
    if text is None:
        return None
    parts = text.replace(",", " ").split()
    if not parts or not all(part.isdecimal() for part in parts):
        raise click.BadParameter(f"{text!r} is not a list of frame numbers, such as 3,9,27.")
    return [int(part) for part in parts]


@click.command()
@click.argument("inputs", nargs=-1, required=True, metavar="VIDEO | --burst PHOTO...")
@click.option("--burst", is_flag=True, help="Score photos of one moment against each other.")
@click.option("--frames", callback=_frame_numbers, metavar="3,9,27", help="Only these frames, counted from 0.")
@click.option("--plot", type=FILE, help="Draw the scores and the best frames in this picture.")
@count_option(5, 10, "How many frames to show in the plot.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@json_option
@force_option
@scoring_options
def score(
    inputs: tuple[str, ...],
    burst: bool,
    frames: list[int] | None,
    plot: Path | None,
    count: int,
    as_csv: bool,
    as_json: bool,
    force: bool,
    scoring: Scoring,
) -> None:
    """Print a score from 0 to 1 for every frame. Scores compare only within one video or burst.

    \b
    Examples:
      bestframe score clip.mp4 --csv
      bestframe score clip.mp4 --plot scores.png
      bestframe score --burst a.jpg b.jpg c.jpg
    """
    from bestframe_plugin.cli.each import answer_each
    from bestframe_plugin.jobs.task import Task
    from bestframe_plugin.jobs.video import Done, engine_for, open_video
    from bestframe_plugin.outputs import naming, reports
    from bestframe_plugin.search.burst import score_photos
    from bestframe_plugin.times import wanted_frames

    if as_json and as_csv:
        raise click.UsageError("Choose --json or --csv, not both.")
    if burst and (frames or scoring.ranges or plot or scoring.query or scoring.lut or scoring.mode == "candid"):
        raise click.UsageError("--frames, --range, --plot, --query, --lut and --mode candid are not for --burst.")
    if not burst and len(inputs) > 1:
        raise click.UsageError("Give one video. For photos, add --burst.")
    with as_usage_error():
        if plot:
            naming.format_of(plot)
    tabulate = reports.as_csv if as_csv else reports.as_table

    if burst:
        with console.progress() as report:
            photos = score_photos(list(map(Path, inputs)), engine_for(scoring), report)
        console.warn(photos.warnings)
        for photo in photos.photos:
            if photo.error:
                console.say(photo.error, str(photo.path))
        rows = list(reports.photo_rows(photos))
        facts = {"model": photos.model, "warnings": photos.warnings, "frames": rows}
        console.answer(reports.json_line(facts) if as_json else tabulate(reports.PHOTO_COLUMNS, rows))
        sys.exit(int(any(photo.error for photo in photos.photos)))

    def work(task: Task[Scoring], report: "Progress") -> Done:
        with open_video(task.video, scoring, report, dense=not frames) as scorer:
            scores = scorer.score_all(wanted_frames(scorer.video, frames, scoring.ranges))
            if plot:
                _save_plot(scorer, scores, count, plot, force)
        rows = list(reports.frame_rows(scores))
        answer = str(plot) if plot and not as_csv else "" if as_json else tabulate(reports.FRAME_COLUMNS, rows)
        return Done(reports.video_report(task.name, scores) | {"frames": rows}, answer=[answer])

    answer_each(work, [Task(inputs[0], scoring)], as_json)


def _save_plot(scorer: "VideoScorer", scores: "VideoScores", count: int, path: Path, force: bool) -> None:
    from bestframe_plugin.outputs.ownership import Claim
    from bestframe_plugin.outputs.plot import THUMBNAIL_WIDTH, draw_plot
    from bestframe_plugin.outputs.stills import save_images
    from bestframe_plugin.outputs.tags import Purpose
    from bestframe_plugin.search.request import Request

    picks = Request.among(scores.video, scores.frames.frame_index, count).answer(scores)
    pictures = dict(scorer.store.stills([pick.frame_index for pick in picks], THUMBNAIL_WIDTH))
    claim = Claim(scorer.store.origin, force=force).for_job(Purpose("plot"))
    save_images(claim, {0: path}, [(0, draw_plot(scores, picks, pictures))])
