"""Finding a video's markers, and saving them."""

from dataclasses import replace
from typing import NamedTuple

from bestframe_plugin import times
from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.errors import OptionError, OutputError
from bestframe_plugin.files import write_whole
from bestframe_plugin.jobs import purposes
from bestframe_plugin.jobs.settings import Marking, Scoring
from bestframe_plugin.outputs import documents, reports
from bestframe_plugin.outputs.markers import FORMATS, resolve_lua, table
from bestframe_plugin.outputs.markers.base import Marker, Markers, timeline_for
from bestframe_plugin.outputs.ownership import Claim
from bestframe_plugin.results import Pick, Picks
from bestframe_plugin.search import marking as choosing
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.search.search import pick_frames
from bestframe_plugin.video.io.origin import is_named_file


class Marked(NamedTuple):
    picks: Picks  # without those of the moments
    markers: Markers


def find_markers(scorer: VideoScorer, scoring: Scoring, marking: Marking) -> Marked:
    marking.require_file(is_named_file(scorer.store.origin))
    video = scorer.video
    timeline = timeline_for(video, marking.start, marking.rate, marking.drop_frame)
    frames = times.frames_in(scoring.ranges, video)
    moments = _moments(scorer, marking)
    if marking.per_shot:
        picks = choosing.mark_shots(scorer, frames)
    elif marking.every:
        picks = choosing.mark_every(scorer, Request.among(video, frames, 1), times.length_seconds(marking.every, video))
    else:
        gap = None if marking.min_gap is None else float(times.length_seconds(marking.min_gap, video))
        [picks] = choosing.mark_stretches(scorer, [frames], marking.count, gap)
    if picks is None:  # as `pick` does: the least bad, with a warning
        picks = pick_frames(scorer, Request.among(video, frames, marking.count or 1))
    markers = [*(Marker(pick, is_moment=True) for pick in moments), *map(Marker, picks)]
    return Marked(picks, Markers.place(video, timeline, markers))


def markers_report(name: str, marked: Marked, marking: Marking) -> reports.Row:
    timeline = marked.markers.timeline
    facts = {"start": timeline.label(0), "rate": reports.ratio(timeline.rate), "drop_frame": timeline.drop_frame}
    details = {"format": marking.format, "timeline": facts, "markers": table.rows(marked.markers)}
    return reports.video_report(name, marked.picks) | details


def write_markers(
    claim: Claim, scoring: Scoring, marked: Marked, marking: Marking, person: int | None = None
) -> AnyPath:
    """Save them where `marking` says, or under their default name."""
    claim = claim.for_job(purposes.of_markers(scoring, marking))
    return save_markers(claim, marked, marking, _marker_path(claim, marking, person))


def _marker_path(claim: Claim, marking: Marking, person: int | None) -> AnyPath | None:
    """None where the only copy is the one that Resolve's Lua script looks up."""
    whose = f"-person{person}" if person else ""
    if marking.file or (marking.format == "resolve-lua" and not marking.folder):
        return marking.file and marking.file.with_stem(marking.file.stem + whose)
    ending = f"-markers{whose}{FORMATS[marking.format].suffixes[0]}"
    return documents.default_path(claim, marking.folder, ending)


def save_markers(claim: Claim, marked: Marked, marking: Marking, path: AnyPath | None) -> AnyPath:
    video, content = marked.markers.video.path, FORMATS[marking.format].render(marked.markers).encode(errors="replace")
    if path:
        documents.save_document(claim, path, content)
    stored = resolve_lua.store_paths(video) if marking.format == "resolve-lua" else []
    try:
        for copy in stored:
            copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_whole(copy, content)
    except OSError as error:
        raise OutputError(f"Cannot write in {resolve_lua.store_folder()}: {error.strerror}.") from error
    return path or stored[0]


def _moments(scorer: VideoScorer, marking: Marking) -> list[Pick]:
    """Numbered in order of time. Two presses that find one frame make one marker."""
    video = scorer.video
    inside = (min(max(frame, -video.frame_count), video.frame_count - 1) for frame in marking.moment_frames)
    pressed: list[times.Time] = list(map(video.time_of, inside))
    stretches = [choosing.moment_frames(video, moment) for moment in [*marking.moments, *pressed]]
    for moment, frames in zip(marking.moments, stretches, strict=False):
        if not len(frames):
            raise OptionError(f"{moment} is outside the video, which lasts {float(video.duration_seconds):.2f} s.")
    best = [pick_frames(scorer, Request.among(video, frames, 1))[0] for frames in stretches]
    found = {pick.frame_index: pick for pick in best}
    return [replace(found[frame], rank=rank) for rank, frame in enumerate(sorted(found), 1)]
