"""A copy of a video with its best frame as cover art."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from bestframe_plugin.errors import DecodeError, OutputError
from bestframe_plugin.files import PRIVATE, file_version, staged
from bestframe_plugin.jobs.declarations import CoverJob, MarkerJob
from bestframe_plugin.jobs.markers import find_markers
from bestframe_plugin.jobs.video import Done, Work
from bestframe_plugin.outputs import documents, embed, stills
from bestframe_plugin.outputs.markers import chapters
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.search import pick_frames
from bestframe_plugin.storage import remove_staged
from bestframe_plugin.video.pictures.picture import fit

_SIDE = 1920


def make(job: CoverJob, work: Work) -> Done:
    scorer = work.scorer
    video = Path(work.name)
    version = file_version(video)
    claim = replace(work.sink, has_siblings=False).claim(video).for_job(work.claim.purpose).private()
    layout = embed.check_embeddable(video, job.chapters, job.markers, claim.force)
    path = Path(str(job.out.file or documents.default_path(claim, job.out.folder, f"-cover{video.suffix}")))
    if path.suffix.lower() != video.suffix.lower():
        raise OutputError(f"The copy keeps the video's container, so its name must end in {video.suffix}.")
    claim.check(path)
    picks = pick_frames(scorer, Request.resolve(scorer.video, 1, job.ranges))
    width, _ = fit((scorer.video.width, scorer.video.height), _SIDE)
    [(_, pixels)] = scorer.store.stills([picks[0].frame_index], width)
    jpeg = stills.encode(pixels, "jpeg", claim.owner(path))
    markers = find_markers(scorer, job.as_a(MarkerJob, out=None)).markers if job.chapters or job.markers else None
    text = chapters.render(markers) if markers and job.chapters else None
    stage = partial(staged, path.parent, label=claim.label, access=PRIVATE)

    def write(target: Path) -> None:
        try:
            embed.embed(video, layout, target, jpeg, text, markers if job.markers else None, stage)
        finally:  # a change is also the likeliest cause of a failure
            if file_version(video) != version:
                raise DecodeError("The video changed while it was being copied, so no copy was made. Try again.")

    scorer.store.on_progress("Copying", 0, 0)
    remove_staged(path.parent, claim.label)
    documents.save_document(claim, path, write)
    return work.one_file(picks, path)
