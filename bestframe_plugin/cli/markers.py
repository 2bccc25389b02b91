"""`bestframe markers`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.each import Outcome, file_or_folder, is_many, run_each
from bestframe_plugin.cli.options import (
    MARKER_COUNT,
    MARKER_FORMAT,
    as_usage_error,
    force_option,
    json_option,
    output_option,
    scoring_options,
)
from bestframe_plugin.errors import OptionError

if TYPE_CHECKING:
    from bestframe_plugin.jobs.settings import Marking, Scoring
    from bestframe_plugin.results import Progress

_TIMELINES = {".otio": "otio", ".xml": "xmeml"}


@click.command(short_help="Write markers on the best frames, for a video editor.")
@click.argument("inputs", nargs=-1, required=True, metavar="VIDEO|FOLDER|TIMELINE...")
@click.option("-n", "--count", type=MARKER_COUNT, metavar="N", help="How many.  [default: suits the clip]")
@output_option("A file, a folder or -.")
@click.option("--format", "form", type=MARKER_FORMAT, help="[default: by -o's extension, or edl]")
@click.option("--per-shot", is_flag=True, help="One marker for each shot.")
@click.option("--every", metavar="T", help="One marker for each stretch of this length.")
@click.option("--min-gap", metavar="T", help="The least time between markers.  [default: they cover the video]")
@click.option("--moment", "moments", multiple=True, metavar="T", help="Also mark the best frame around T. May repeat.")
@click.option("--start", metavar="TIMECODE", help="The timeline's start.  [default: the video's, or 01:00:00:00]")
@click.option("--rate", metavar="FPS", help="The timeline's frame rate.  [default: the video's]")
@click.option("--drop-frame/--non-drop-frame", default=None, help="[default: as the video's timecode]")
@json_option
@force_option
@scoring_options
def markers(
    inputs: tuple[str, ...],
    count: int | None,
    output: str | None,
    form: str | None,
    per_shot: bool,
    every: str | None,
    min_gap: str | None,
    moments: tuple[str, ...],
    start: str | None,
    rate: str | None,
    drop_frame: bool | None,
    as_json: bool,
    force: bool,
    scoring: "Scoring",
) -> None:
    """Write a marker file for each video, and print its path. That of clip.mp4 is clip-markers.edl, beside it.

    Given a timeline (.otio, or Premiere's .xml), write a copy with markers on the parts of each clip that it uses.
    """
    from bestframe_plugin.jobs.settings import Marking
    from bestframe_plugin.timecode import LABEL, exact_rate, timeline_rate

    to_stdout, timelines = output == "-", {_TIMELINES.get(Path(name).suffix.lower()) for name in inputs} - {None}
    with as_usage_error():
        fps = None if rate is None else exact_rate(rate)
        if fps and fps != timeline_rate(fps):
            raise OptionError(f"No timeline runs at {rate}. Give a whole number, or a rate such as 23.976 or 29.97.")
        if start is not None and not LABEL.fullmatch(start := start.strip()):
            raise OptionError(f"{start!r} is not a timecode such as 01:00:00:00.")
        folder, file = file_or_folder(None if to_stdout else output, inputs)
        form = form or (_format_of(file) if file else None)
        marking = Marking(
            form or "edl", folder, file, count, per_shot, moments, (), start, fps, drop_frame, every, min_gap
        )
    if to_stdout and is_many(inputs):
        raise click.UsageError("With several inputs, -o must be a folder.")
    if to_stdout and as_json:
        raise click.UsageError("Choose -o - or --json, not both.")
    if timelines and (
        per_shot or every or min_gap or moments or start or rate or drop_frame is not None or scoring.ranges
    ):
        raise click.UsageError("A timeline has its own cuts and timecode: of the marker options, only -n applies.")
    if timelines and form and timelines != {form}:
        raise click.UsageError("A timeline's copy keeps its format. Leave out --format, and keep its extension in -o.")

    def job(name: str, report: "Progress") -> Outcome:
        mark = _mark_timeline if Path(name).suffix.lower() in _TIMELINES else _mark_video
        return mark(name, scoring, marking, to_stdout, force, report)

    run_each(inputs, job, as_json)


def _format_of(file: Path) -> str:
    from bestframe_plugin.outputs.markers import FORMATS

    for name, known in FORMATS.items():
        if file.suffix.lower() in known.suffixes:
            return name
    suffixes = ", ".join(known.suffixes[0] for known in FORMATS.values())
    raise OptionError(f"{file.suffix} names no marker format. Use one of {suffixes}, or give --format.")


def _mark_video(
    name: str, scoring: "Scoring", marking: "Marking", to_stdout: bool, force: bool, report: "Progress"
) -> Outcome:
    from bestframe_plugin.jobs.markers import find_markers, marker_path, save_markers
    from bestframe_plugin.jobs.video import open_video
    from bestframe_plugin.outputs import reports
    from bestframe_plugin.outputs.markers import FORMATS, table
    from bestframe_plugin.outputs.ownership import Claim

    with open_video(Path(name), scoring, report) as scorer:
        marked = find_markers(scorer, scoring, marking)
    form, timeline = FORMATS[marking.format], marked.markers.timeline
    hint = form.hint_for(timeline)
    if to_stdout:
        console.answer_bytes(form.render(marked.markers).encode(errors="replace"))
        return Outcome([], {}, marked.picks.warnings, hint)
    claim = Claim(Path(name), force=force)
    path = save_markers(claim, marked, marking, marker_path(claim, marking))
    facts = {"start": timeline.label(0), "rate": reports.ratio(timeline.rate), "drop_frame": timeline.drop_frame}
    details = {"file": str(path), "format": marking.format, "timeline": facts, "markers": table.rows(marked.markers)}
    return Outcome([str(path)], reports.video_report(name, marked.picks) | details, marked.picks.warnings, hint)


def _mark_timeline(
    name: str, scoring: "Scoring", marking: "Marking", to_stdout: bool, force: bool, report: "Progress"
) -> Outcome:
    from bestframe_plugin.jobs.markers import marker_path
    from bestframe_plugin.jobs.timeline import mark_timeline
    from bestframe_plugin.outputs import documents
    from bestframe_plugin.outputs.markers import FORMATS
    from bestframe_plugin.outputs.ownership import Claim

    source, form = Path(name), _TIMELINES[Path(name).suffix.lower()]
    marked = mark_timeline(source, scoring, marking.count, report)
    outcome = Outcome([], {}, marked.warnings, FORMATS[form].hint, marked.failed)
    claim = Claim(source, force=force, mirrored=True, has_siblings=False)  # a timeline is exported again and again
    if not to_stdout and (path := marker_path(claim, replace(marking, format=form))):
        documents.save_document(claim, path, marked.text.encode())
        facts = {"video": name, "warnings": marked.warnings, "file": str(path), "format": form, "clips": marked.clips}
        return outcome._replace(lines=[str(path)], report=facts)
    console.answer_bytes(marked.text.encode())
    return outcome
