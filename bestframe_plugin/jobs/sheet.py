"""A contact sheet of a video's best frames."""

from dataclasses import replace

from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs.declarations import SheetJob
from bestframe_plugin.jobs.video import Done, Work
from bestframe_plugin.outputs import documents, stills
from bestframe_plugin.outputs.sheet import Sheet
from bestframe_plugin.results import Pick, Picks
from bestframe_plugin.search.marking import ranked
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.search.search import pick_frames, score_requests

_MOST_HEIGHT = 65000  # about the most that JPEG holds
_MOST_PIXELS = 200 * 10**6


def make(job: SheetJob, work: Work) -> Done:
    picks = _tiles(work.scorer, Request.resolve(work.scorer.video, job.count, job.ranges))
    sheet = Sheet(picks, job.width, job.columns)
    width, height = sheet.size
    if width * height > _MOST_PIXELS or height > _MOST_HEIGHT:
        raise OptionError("The sheet would be too large. Ask for fewer frames, more columns or a smaller width.")
    pixels = sheet.draw(work.scorer.store.stills([pick.frame_index for pick in picks], sheet.tile_width))
    path = job.out.file or documents.default_path(work.claim, job.out.folder, "-sheet.jpg")
    stills.save_images(work.claim, {0: path}, [(0, pixels)])
    return work.one_file(picks, path)


def _tiles(scorer: VideoScorer, request: Request) -> Picks:
    """Frames that differ. Where those are too few, as in one short shot, the best of the parts that have none too."""
    [scores] = score_requests(scorer, [request])
    picks = request.answer(scores)
    if len(picks) == request.count:
        return picks

    def part_of(pick: Pick) -> int:
        return int(request.frames.searchsorted(pick.frame_index)) * request.count // len(request.frames)

    shown = set(map(part_of, picks))
    spread = pick_frames(scorer, replace(request, distinct=False, covers=True))
    tiles = [*picks, *(pick for pick in spread if part_of(pick) not in shown)][: request.count]
    warnings = replace(request, count=1).answer(scores).warnings
    if len(tiles) < request.count:
        warnings += (f"The sheet has {len(tiles)} of the {request.count} frames asked for: no other is good enough.",)
    return replace(picks, picks=ranked(tiles), warnings=warnings)
