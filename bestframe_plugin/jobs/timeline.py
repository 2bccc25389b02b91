"""A copy of an editor's timeline file, with markers on what it uses."""

from pathlib import Path
from typing import NamedTuple

from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.errors import DecodeError, OptionError
from bestframe_plugin.jobs import purposes
from bestframe_plugin.jobs.settings import TIMELINE_HAS_NO_NUMBERS, Marking, Scoring
from bestframe_plugin.jobs.video import engine_for
from bestframe_plugin.outputs import documents
from bestframe_plugin.outputs.markers.otio import require_opentimelineio
from bestframe_plugin.outputs.ownership import Claim
from bestframe_plugin.outputs.reports import Row, rounded
from bestframe_plugin.results import Progress
from bestframe_plugin.search.uses import mark_uses
from bestframe_plugin.timelines.base import Timeline
from bestframe_plugin.timelines.xmeml import XmemlTimeline

TIMELINE_FORMATS = {".otio": "otio", ".xml": "xmeml"}
_QUOTED_WARNINGS = 3


class MarkedTimeline(NamedTuple):
    text: str
    clips: list[Row]
    warnings: list[str]
    failed: bool  # for some clip


def mark_timeline(path: Path, scoring: Scoring, count: int | None, on_progress: Progress) -> MarkedTimeline:
    """`count` is for each clip. Raises DecodeError where no clip at all can be analysed."""
    if isinstance(scoring.person, int):
        raise OptionError(TIMELINE_HAS_NO_NUMBERS)
    timeline = _read_timeline(path)
    engine = engine_for(scoring)
    answers = mark_uses(timeline.uses, engine, count, scoring.cache, on_progress)
    pairs = list(zip(timeline.uses, answers, strict=True))
    notes = [f"{use.path}: {note}" for use, answer in pairs for note in answer.notes]
    warnings = list(dict.fromkeys([*notes, *(f"Skipped {line}" for line in timeline.skipped)]))
    if all(answer.failed for answer in answers):
        raise DecodeError(
            f"No clip of the timeline can be analysed. {' '.join(warnings[:_QUOTED_WARNINGS]) or 'It has no video.'}"
        )
    clips = [
        {
            "video": str(use.path),
            "markers": [
                {"rank": pick.rank, "frame": pick.frame_index, "score": rounded(pick.score), "reasons": pick.reasons}
                for pick, _, _ in answer.placed
            ],
        }
        for use, answer in pairs
    ]
    return MarkedTimeline(timeline.with_markers(answers), clips, warnings, any(answer.failed for answer in answers))


def save_timeline(source: Path, scoring: Scoring, marked: MarkedTimeline, marking: Marking, force: bool) -> AnyPath:
    claim = Claim(source, force=force, mirrored=True, has_siblings=False)  # a timeline is exported again and again
    claim = claim.for_job(purposes.of_markers(scoring, marking))
    path = marking.file or documents.default_path(claim, marking.folder, f"-markers{source.suffix.lower()}")
    documents.save_document(claim, path, marked.text.encode())
    return path


def _read_timeline(path: Path) -> Timeline:
    if path.suffix.lower() != ".otio":
        return XmemlTimeline(path)
    require_opentimelineio()
    from bestframe_plugin.timelines.otio import OtioTimeline

    return OtioTimeline(path)
