"""A contact sheet of a video's best frames."""

from dataclasses import replace

from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs.declarations import SheetJob
from bestframe_plugin.jobs.video import Done, Work
from bestframe_plugin.outputs import documents, stills
from bestframe_plugin.outputs.sheet import Sheet
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.search import pick_frames

_MOST_HEIGHT = 65000  # about the most that JPEG holds
_MOST_PIXELS = 200 * 10**6


def make(job: SheetJob, work: Work) -> Done:
    request = Request.resolve(work.scorer.video, job.count, job.ranges)
    picks = pick_frames(work.scorer, request)
    if len(picks) < job.count:  # as in one short shot, whose frames are all alike
        spread = pick_frames(work.scorer, replace(request, distinct=False, covers=True))
        picks = max(picks, spread, key=len)
    sheet = Sheet(picks, job.width, job.columns)
    width, height = sheet.size
    if width * height > _MOST_PIXELS or height > _MOST_HEIGHT:
        raise OptionError("The sheet would be too large. Ask for fewer frames, more columns or a smaller width.")
    pixels = sheet.draw(work.scorer.store.stills([pick.frame_index for pick in picks], sheet.tile_width))
    path = job.out.file or documents.default_path(work.claim, job.out.folder, "-sheet.jpg")
    stills.save_images(work.claim, {0: path}, [(0, pixels)])
    return work.one_file(picks, path)
