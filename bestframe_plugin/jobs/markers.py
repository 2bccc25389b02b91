"""Finding a video's markers, and saving them."""

from dataclasses import replace
from typing import NamedTuple

from bestframe_plugin import times
from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.errors import OptionError, OutputError, os_errors_as
from bestframe_plugin.files import write_whole
from bestframe_plugin.jobs import purposes
from bestframe_plugin.jobs.declarations import MarkerJob
from bestframe_plugin.jobs.video import Done, Work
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


def make(job: MarkerJob, work: Work) -> Done:
    if not job.per_person:
        return _make_file(job, work)

    def of_person(own: Work, number: int) -> Done:
        done = _make_file(job, own, f"-person{number}")
        whose = {"person": number, "file": done.report.pop("file")}
        rows = [row | whose for row in done.report["markers"]]
        warnings = [f"Person {number}: {text}" for text in done.warnings]
        return replace(done, report=done.report | {"warnings": warnings, "markers": rows})

    made = work.for_each_person(of_person)
    files = [path for done in made for path in done.files]
    purposes.discard_other_people(work.claim, files)
    joined = {key: [item for done in made for item in done.report[key]] for key in ("warnings", "markers")}
    found = [picks for done in made for picks in done.found]
    return replace(made[0], report=made[0].report | joined | reports.removals(()), files=files, found=found)


def find_markers(scorer: VideoScorer, job: MarkerJob) -> Marked:
    job.require_file(is_named_file(scorer.store.origin))
    video = scorer.video
    timeline = timeline_for(video, job.start, job.rate, job.drop_frame)
    frames = times.frames_in(job.ranges, video)
    moments = _moments(scorer, job)
    if job.per_shot:
        picks = choosing.mark_shots(scorer, frames)
    elif job.every:
        picks = choosing.mark_every(scorer, Request.among(video, frames, 1), times.length_seconds(job.every, video))
    else:
        gap = None if job.min_gap_seconds is None else float(times.length_seconds(job.min_gap_seconds, video))
        [picks] = choosing.mark_stretches(scorer, [frames], job.count, gap)
    if picks is None:  # as `pick` does: the least bad, with a warning
        picks = pick_frames(scorer, Request.among(video, frames, job.count or 1))
    markers = [*(Marker(pick, is_requested=True) for pick in moments), *map(Marker, picks)]
    return Marked(picks, Markers.place(video, timeline, markers))


def save_markers(claim: Claim, markers: Markers, form: str, path: AnyPath | None) -> AnyPath:
    """Without a path, the only copy is the one that Resolve's Lua script looks up."""
    content = FORMATS[form].render(markers).encode(errors="replace")
    if path:
        documents.save_document(claim, path, content)
    stored = resolve_lua.store_paths(markers.video.path) if form == "resolve-lua" and claim.is_lasting else []
    with os_errors_as(OutputError, f"Cannot write in {resolve_lua.store_folder()}"):
        for copy in stored:
            copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_whole(copy, content)
    return path or stored[0]


def _make_file(job: MarkerJob, work: Work, whose: str = "") -> Done:
    picks, markers = find_markers(work.scorer, job)
    path = save_markers(work.claim, markers, job.file_format, _path(job, work.claim, whose))
    timeline = markers.timeline
    report = reports.video_report(work.name, picks) | {
        "format": job.file_format,
        "timeline": {
            "start": timeline.label(0),
            "rate": reports.ratio(timeline.rate),
            "drop_frame": timeline.drop_frame,
        },
        "markers": table.rows(markers),
        "file": str(path),
    }
    moments = [marker.pick for marker in markers.markers if marker.is_requested]
    marked = replace(picks, picks=tuple(marker.pick for marker in markers.markers))
    return Done(report, [path], [(None, marked)], moments=moments, hint=FORMATS[job.file_format].hint_for(timeline))


def _path(job: MarkerJob, claim: Claim, whose: str) -> AnyPath | None:
    if job.out.file:
        return job.out.file.with_stem(job.out.file.stem + whose)
    if job.format == "resolve-lua" and not job.out.folder and claim.is_lasting:
        return None
    return documents.default_path(claim, job.out.folder, f"-markers{whose}{FORMATS[job.file_format].suffixes[0]}")


def _moments(scorer: VideoScorer, job: MarkerJob) -> list[Pick]:
    """Numbered in order of time. Two presses that find one frame make one marker."""
    video = scorer.video
    inside = (min(max(frame, -video.frame_count), video.frame_count - 1) for frame in job.moment_frames)
    pressed: list[times.Time] = list(map(video.time_of, inside))
    stretches = [choosing.moment_frames(video, moment) for moment in [*job.moments, *pressed]]
    for moment, frames in zip(job.moments, stretches, strict=False):
        if not len(frames):
            raise OptionError(f"{moment} is outside the video, which lasts {float(video.duration_seconds):.2f} s.")
    best = [pick_frames(scorer, Request.among(video, frames, 1))[0] for frames in stretches]
    found = {pick.frame_index: pick for pick in best}
    return [replace(found[frame], rank=rank) for rank, frame in enumerate(sorted(found), 1)]
