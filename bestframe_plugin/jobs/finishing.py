"""One file made from a video's picks: a contact sheet, a preview, or a copy with a cover."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.errors import DecodeError, OptionError, OutputError
from bestframe_plugin.files import PRIVATE, file_version, remove_staged, staged
from bestframe_plugin.jobs import purposes
from bestframe_plugin.jobs.markers import find_markers
from bestframe_plugin.jobs.settings import Marking, Place, Preview, Scoring, check_range
from bestframe_plugin.jobs.video import open_video
from bestframe_plugin.outputs import animation, documents, embed, stills
from bestframe_plugin.outputs.markers import chapters
from bestframe_plugin.outputs.ownership import Claim
from bestframe_plugin.outputs.sheet import Sheet
from bestframe_plugin.results import Picks, Progress
from bestframe_plugin.search.preview import preview_frames
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.search.search import pick_frames
from bestframe_plugin.video.io.inputs import Source
from bestframe_plugin.video.pictures.picture import fit

_PREVIEW_SIDE, _COVER_SIDE = 480, 1920
_MOST_SHEET_HEIGHT = 65000  # about the most that JPEG holds
_MOST_PIXELS = 200 * 10**6  # of a sheet, or of all the frames of a WebP or GIF, which are held at once


def make_sheet(
    name: str | Source,
    scoring: Scoring,
    place: Place,
    count: int,
    columns: int | None,
    width: int,
    force: bool,
    on_progress: Progress,
) -> tuple[Picks, AnyPath]:
    check_range("The count", count, 200)
    check_range("The number of columns", columns, 20)
    check_range("The width", width, 8192, 320)
    with open_video(name, scoring, on_progress) as scorer:
        picks = pick_frames(scorer, Request.resolve(scorer.video, count, scoring.ranges))
        sheet = Sheet(picks, width, columns)
        if sheet.size[0] * sheet.size[1] > _MOST_PIXELS or sheet.size[1] > _MOST_SHEET_HEIGHT:
            raise OptionError("The sheet would be too large. Ask for fewer frames, more columns or a smaller width.")
        pixels = sheet.draw(scorer.store.stills([pick.frame_index for pick in picks], sheet.tile_width))
        claim = Claim(scorer.store.origin, force=force).for_job(purposes.of_video("sheet", scoring))
        path = _path(claim, place, "-sheet.jpg")
        stills.save_images(claim, {0: path}, [(0, pixels)])
    return picks, path


def make_preview(scorer: VideoScorer, scoring: Scoring, preview: Preview, claim: Claim) -> tuple[Picks, AnyPath]:
    video, form, request = scorer.video, preview.format, Request.resolve(scorer.video, preview.count, scoring.ranges)
    width, rate = preview.width or fit((video.width, video.height), _PREVIEW_SIDE)[0], animation.RATES[form]
    frame_count = preview.count * preview.seconds_each * rate
    if form != "mp4" and frame_count * width**2 * video.height / video.width > _MOST_PIXELS:
        raise OptionError(f"That is too much for a {form} file. Ask for less, or for MP4.")
    picks = pick_frames(scorer, replace(request, distinct=False))
    repeats = Counter(preview_frames(scorer, picks, request.frames, preview.seconds_each, rate))
    pictures = (pixels for n, pixels in scorer.store.video.stills(repeats, width) for _ in range(repeats[n]))
    claim = claim.for_job(purposes.of_preview(scoring))
    path = _path(claim, preview.place, f"-preview.{form}")
    documents.save_document(claim, path, animation.encode_loop(pictures, form, claim.owner(path).text()))
    return picks, path


def make_covered_copy(
    video: Path,
    scoring: Scoring,
    place: Place,
    with_chapters: bool,
    with_markers: bool,
    count: int | None,
    force: bool,
    on_progress: Progress,
) -> tuple[Picks, AnyPath]:
    version = file_version(video)
    claim = Claim(video, force=force, has_siblings=False).for_job(purposes.of_video("embed", scoring)).private()
    layout = embed.check_embeddable(video, with_chapters, with_markers, force)
    path = _path(claim, place, f"-cover{video.suffix}")
    if not isinstance(path, Path):
        raise OptionError("A copy of a video is written to a file, not to a bucket.")
    if path.suffix.lower() != video.suffix.lower():
        raise OutputError(f"The copy keeps the video's container, so its name must end in {video.suffix}.")
    claim.check(path)
    with open_video(video, scoring, on_progress) as scorer:
        picks, info = pick_frames(scorer, Request.resolve(scorer.video, 1, scoring.ranges)), scorer.video
        [(_, pixels)] = scorer.store.stills([picks[0].frame_index], fit((info.width, info.height), _COVER_SIDE)[0])
        marked = find_markers(scorer, scoring, Marking(count=count)) if with_chapters or with_markers else None
    text = chapters.render(marked.markers) if marked and with_chapters else None
    markers = marked.markers if marked and with_markers else None
    jpeg = stills.encode(pixels, "jpeg", claim.owner(path))
    stage = partial(staged, path.parent, label=claim.label, access=PRIVATE)

    def write(target: Path) -> None:
        try:
            embed.embed(video, layout, target, jpeg, text, markers, stage)
        finally:  # a change is also the likeliest cause of a failure
            if file_version(video) != version:
                raise DecodeError("The video changed while it was being copied, so no copy was made. Try again.")

    on_progress("Copying", 0, 0)
    remove_staged(path.parent, claim.label)
    documents.save_document(claim, path, write)
    return picks, path


def _path(claim: Claim, place: Place, ending: str) -> AnyPath:
    return place.file or documents.default_path(claim, place.folder, ending)
