"""`bestframe markers`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bestframe_plugin.addresses import is_in_bucket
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
from bestframe_plugin.cli.person_options import looked_for, person_options

if TYPE_CHECKING:
    from bestframe_plugin.jobs.per_person import PerPerson
    from bestframe_plugin.jobs.settings import Marking, Scoring
    from bestframe_plugin.results import Progress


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
@person_options
def markers(
    inputs: tuple[str, ...],
    output: str | None,
    form: str | None,
    as_json: bool,
    force: bool,
    scoring: "Scoring",
    per_person: bool,
    **values: Any,
) -> None:
    """Write a marker file for each video, and print its path. That of clip.mp4 is clip-markers.edl, beside it.

    Given a timeline (.otio, or Premiere's .xml), write a copy with markers on the parts of each clip that it uses.
    """
    from bestframe_plugin.jobs.settings import TIMELINE_HAS_CUTS, TIMELINE_HAS_NO_NUMBERS, Marking
    from bestframe_plugin.jobs.timeline import TIMELINE_FORMATS

    to_stdout, kinds = output == "-", {TIMELINE_FORMATS.get(Path(name).suffix.lower()) for name in inputs}
    with as_usage_error():
        place = file_or_folder(None if to_stdout else output, inputs)
        [marking, *_] = [Marking.of(place, form, timeline=kind, **values) for kind in kinds]
    if to_stdout and is_many(inputs):
        raise click.UsageError("With several inputs, -o must be a folder.")
    if to_stdout and as_json:
        raise click.UsageError("Choose -o - or --json, not both.")
    if any(kinds) and scoring.ranges:
        raise click.UsageError(TIMELINE_HAS_CUTS)
    if any(kinds) and (per_person or isinstance(scoring.person, int)):
        raise click.UsageError(TIMELINE_HAS_NO_NUMBERS)
    if per_person and (to_stdout or marking.moments or marking.format == "resolve-lua"):
        raise click.UsageError("--per-person writes a file for each. Leave out -o -, --moment and resolve-lua.")
    scoring, each = (scoring, None) if any(kinds) else looked_for(inputs, scoring)

    def job(name: str, report: "Progress") -> Outcome:
        if each:
            return _mark_people(name, each, marking, force, report)
        mark = _mark_timeline if Path(name).suffix.lower() in TIMELINE_FORMATS else _mark_video
        return mark(name, scoring, marking, to_stdout, force, report)

    run_each(inputs, job, as_json)


def _file_or_object(name: str) -> str | Path:
    return name if is_in_bucket(name) else Path(name)


def _mark_video(
    name: str, scoring: "Scoring", marking: "Marking", to_stdout: bool, force: bool, report: "Progress"
) -> Outcome:
    from bestframe_plugin.jobs.markers import find_markers, markers_report, write_markers
    from bestframe_plugin.jobs.video import open_video
    from bestframe_plugin.outputs.markers import FORMATS
    from bestframe_plugin.outputs.ownership import Claim

    with open_video(_file_or_object(name), scoring, report) as scorer:
        marked = find_markers(scorer, scoring, marking)
        claim = Claim(scorer.store.origin, force=force)
        path = None if to_stdout else write_markers(claim, scoring, marked, marking)
    form, timeline = FORMATS[marking.format], marked.markers.timeline
    hint = form.hint_for(timeline)
    if to_stdout:
        console.answer_bytes(form.render(marked.markers).encode(errors="replace"))
        return Outcome([], {}, marked.picks.warnings, hint)
    return Outcome(
        [str(path)], markers_report(name, marked, marking) | {"file": str(path)}, marked.picks.warnings, hint
    )


def _mark_people(name: str, each: "PerPerson", marking: "Marking", force: bool, report: "Progress") -> Outcome:
    from bestframe_plugin.jobs.markers import markers_report
    from bestframe_plugin.jobs.video import open_video
    from bestframe_plugin.outputs.markers import FORMATS, table
    from bestframe_plugin.outputs.ownership import Claim

    with open_video(_file_or_object(name), each.scoring, report) as scorer:
        claim = Claim(scorer.store.origin, force=force)
        made = each.make_markers(name, scorer, marking, claim)
        removed = claim.remove_discarded()
    rows = [row | {"person": n, "file": str(path)} for n, marked, path in made for row in table.rows(marked.markers)]
    warnings, first = [f"Person {n}: {text}" for n, marked, _ in made for text in marked.picks.warnings], made[0][1]
    facts = markers_report(name, first, marking) | {"warnings": warnings, "markers": rows}
    hint = FORMATS[marking.format].hint_for(first.markers.timeline)
    return Outcome([str(path) for _, _, path in made], facts, warnings, hint, removed=removed)


def _mark_timeline(
    name: str, scoring: "Scoring", marking: "Marking", to_stdout: bool, force: bool, report: "Progress"
) -> Outcome:
    from bestframe_plugin.jobs.timeline import TIMELINE_FORMATS, mark_timeline, save_timeline
    from bestframe_plugin.outputs.markers import FORMATS

    source, form = Path(name), TIMELINE_FORMATS[Path(name).suffix.lower()]
    marked = mark_timeline(source, scoring, marking.count, report)
    outcome = Outcome([], {}, marked.warnings, FORMATS[form].hint, marked.failed)
    if to_stdout:
        console.answer_bytes(marked.text.encode())
        return outcome
    path = save_timeline(source, scoring, marked, marking, force)
    facts = {"video": name, "warnings": marked.warnings, "file": str(path), "format": form, "clips": marked.clips}
    return outcome._replace(lines=[str(path)], report=facts)
