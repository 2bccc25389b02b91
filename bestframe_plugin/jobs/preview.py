"""A short, silent loop of a video's best moments."""

import math
from collections import Counter
from dataclasses import replace

from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs.declarations import PreviewJob
from bestframe_plugin.jobs.video import Done, Work
from bestframe_plugin.outputs import animation, documents
from bestframe_plugin.search.marking import with_events
from bestframe_plugin.search.preview import USUAL_SECONDS, preview_frames
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.search import pick_frames
from bestframe_plugin.video.pictures.picture import fit

_SIDE = 480
_MOST_PIXELS = 200 * 10**6  # of all the frames of a WebP or GIF, which are held at once


def make(job: PreviewJob, work: Work) -> Done:
    scorer = work.scorer
    video = scorer.video
    request = Request.resolve(video, job.count, job.ranges)
    width = job.width or fit((video.width, video.height), _SIDE)[0]
    rate = animation.RATES[job.format]
    most_frames = math.inf if job.format == "mp4" else _MOST_PIXELS / (width**2 * video.height / video.width)
    if job.count * (job.length_seconds or USUAL_SECONDS) * rate > most_frames:
        raise OptionError(f"That is too much for a {job.format} file. Ask for less, or for MP4.")
    picks = pick_frames(scorer, with_events(scorer, replace(request, distinct=False)))
    frames = preview_frames(scorer, picks, request.frames, job.length_seconds, rate)
    if len(frames) > most_frames and not job.length_seconds:  # there is no room for the whole of each moment
        frames = preview_frames(scorer, picks, request.frames, USUAL_SECONDS, rate)
    repeats = Counter(frames)
    pictures = (pixels for n, pixels in scorer.store.video.stills(repeats, width) for _ in range(repeats[n]))
    path = job.out.file or documents.default_path(work.claim, job.out.folder, f"-preview.{job.format}")
    loop = animation.encode_loop(pictures, job.format, work.claim.owner(path).text())
    documents.save_document(work.claim, path, loop)
    return work.one_file(picks, path)
