"""A copy of an editor's timeline file, with markers on what it uses."""

from dataclasses import replace
from pathlib import Path

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.jobs import purposes
from bestframe_plugin.jobs.declarations import TIMELINE_FORMATS, MarkerJob
from bestframe_plugin.jobs.video import Done, engine_for
from bestframe_plugin.outputs import documents
from bestframe_plugin.outputs.markers import FORMATS
from bestframe_plugin.outputs.markers.otio import require_opentimelineio
from bestframe_plugin.outputs.reports import moment_row, rounded
from bestframe_plugin.outputs.sinks import Sink
from bestframe_plugin.results import Progress
from bestframe_plugin.search.uses import mark_uses
from bestframe_plugin.timelines.base import Timeline
from bestframe_plugin.timelines.xmeml import XmemlTimeline

_QUOTED_WARNINGS = 3


def mark_timeline(job: MarkerJob, source: Path, sink: Sink, on_progress: Progress) -> Done:
    """The count is for each clip. Raises DecodeError where no clip at all can be analysed."""
    form = TIMELINE_FORMATS[source.suffix.lower()]
    timeline = _read_otio(source) if form == "otio" else XmemlTimeline(source)
    answers = mark_uses(timeline.uses, engine_for(job), job.count, job.cache, on_progress)
    notes = []
    clips = []
    for use, answer in zip(timeline.uses, answers, strict=True):
        notes += [f"{use.path}: {note}" for note in answer.notes]
        rows = [
            {"rank": pick.rank, "frame": pick.frame_index, "score": rounded(pick.score), "reasons": pick.reasons}
            | {"moment": moment_row(pick.moment)}
            for pick, _, _ in answer.placed
        ]
        clips.append({"video": str(use.path), "markers": rows})
    warnings = list(dict.fromkeys([*notes, *(f"Skipped {line}" for line in timeline.skipped)]))
    if all(answer.failed for answer in answers):
        why = " ".join(warnings[:_QUOTED_WARNINGS]) or "It has no video."
        raise DecodeError(f"No clip of the timeline can be analysed. {why}")
    sink = replace(sink, mirrored=True, has_siblings=False)  # a timeline is exported again and again
    claim = sink.claim(source).for_job(purposes.of_job(job))
    path = job.out.file or documents.default_path(claim, job.out.folder, f"-markers{source.suffix.lower()}")
    documents.save_document(claim, path, timeline.with_markers(answers).encode())
    report = {"video": str(source), "warnings": warnings, "file": str(path), "format": form, "clips": clips}
    return Done(report, [path], hint=FORMATS[form].hint, has_failures=any(answer.failed for answer in answers))


def _read_otio(path: Path) -> Timeline:
    require_opentimelineio()
    from bestframe_plugin.timelines.otio import OtioTimeline

    return OtioTimeline(path)
