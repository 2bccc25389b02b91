"""Finding a video's picks for each shape that is wanted, and turning them into stills."""

from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from bestframe_plugin import times
from bestframe_plugin.arrays import Pixels
from bestframe_plugin.jobs import purposes
from bestframe_plugin.jobs.declarations import PosterJob
from bestframe_plugin.jobs.video import Done, Work
from bestframe_plugin.outputs import ffmpeg_values, reports, servers, stills
from bestframe_plugin.outputs.artwork import LibraryFolder
from bestframe_plugin.outputs.naming import IMAGE_FORMATS
from bestframe_plugin.outputs.ownership import Claim, Occupant
from bestframe_plugin.outputs.shapes import Crop
from bestframe_plugin.results import Frames, Pick, Picks
from bestframe_plugin.search import crops, marking
from bestframe_plugin.search.alternates import with_alternates
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.search.search import pick_frames
from bestframe_plugin.video.containers.discs import named_as_film
from bestframe_plugin.video.pictures.picture import to_width

if TYPE_CHECKING:
    from bestframe_plugin.compose.planning import Planner

_MOST_QUIET_ENLARGEMENT = 2.005  # twice, and the rounding of a box
_Shapes = list[tuple[PosterJob, Picks]]


def make(job: PosterJob, work: Work) -> Done:
    def of_person(own: Work, number: int) -> _Shapes:
        shapes = _each_shape(replace(job, out=job.out.for_person(number)), own)
        return [(shape, _as_persons(picks, number)) for shape, picks in shapes]

    if job.per_person:
        found = [shape for shapes in work.for_each_person(of_person) for shape in shapes]
    else:
        found = _each_shape(job, work)
    if not found:  # the user's files stand in for them all
        return Done({})
    files = [pick.path for _, picks in found for pick in picks.flattened() if pick.path]
    if job.per_person:
        purposes.discard_other_people(work.claim, files)
    report = reports.picks_report(work.name, [picks for _, picks in found]) | reports.removals(())
    answer = ffmpeg_values.printed(job.printed, found[0][1], work.scorer.store.video) if job.printed else None
    return Done(report, files, found, answer=answer)


def by_shape(job: PosterJob, video: Path) -> list[PosterJob]:
    """Jobs of at most one crop each, which name their stills. The public functions below take one of these."""
    shapes = []
    if job.naming:
        for ending, shape in servers.artwork(job.naming, video).items():
            name = servers.our_name(job.naming, video, ending, is_beside=job.out.folder is None)
            own = replace(job, title=None, logo=None) if ending == servers.BACKDROP else job
            shapes.append(replace(own, out=job.out.with_name(name), naming=None, crop=(Crop(ending, shape),)))
    for crop in job.shapes:
        out = job.out.for_crop(crop.name, len(job.shapes) > 1)
        shapes.append(replace(job, out=out, crop=(crop,), size=(), preset=()))
    return shapes or [replace(job, out=job.out.for_crop("full", False))]


def request_for(scorer: VideoScorer, job: PosterJob) -> Request:
    request = Request.resolve(scorer.video, job.count, job.ranges, job.near, job.min_gap_seconds)
    if job.frame is not None:
        request = replace(request, frames=times.wanted_frames(scorer.video, [job.frame], job.ranges))
    if job.budget:
        scorer.budget.limit(job.budget)
    planner = _planner(scorer, job)
    if planner and planner.design.reframes:
        return replace(request, adjustments=(planner.adjustment(),))
    return replace(request, adjustments=crops.suits(_framing(job), scorer.video))


def find_posters(scorer: VideoScorer, job: PosterJob) -> Picks:
    """Each pick has its box."""
    request = request_for(scorer, job)
    if job.every:
        picks = marking.mark_every(scorer, request, times.length_seconds(job.every, scorer.video))
        in_time = sorted(picks, key=lambda pick: pick.frame_index)
        picks = replace(picks, picks=tuple(replace(pick, rank=rank) for rank, pick in enumerate(in_time, 1)))
    else:
        picks = pick_frames(scorer, request)
    allowed = times.frames_in(job.ranges, scorer.video)
    picks = with_alternates(scorer, picks, job.alternates, allowed, request.adjustments)
    return picks.regrouped(framed(scorer, picks.flattened(), job))


def framed(scorer: VideoScorer, picks: Picks, job: PosterJob) -> Picks:
    """With each pick's crop, box and focus. A pick that has a box keeps it."""
    framing = _framing(job)
    crop = f"{framing.shape.numerator}:{framing.shape.denominator}" if framing.shape else None
    planner = _planner(scorer, job)
    placed = []
    for pick in picks:
        if not (planner and planner.design.reframes):
            box, focus = crops.place(scorer, pick.frame_index, framing, pick.box)
            pick = replace(pick, box=box, focus=focus)
        if planner:
            composition, focus = planner.plan(scorer, pick.frame_index, pick.box)
            pick = replace(pick, box=composition.layout.box, focus=focus, composition=composition)
        placed.append(replace(pick, crop=crop))
    warnings = picks.warnings
    enlargement = max((_enlargement(pick, job) for pick in placed), default=1)
    if enlargement > _MOST_QUIET_ENLARGEMENT:
        warnings += (
            f"The picture is enlarged {enlargement:.1f} times, so it may look soft. A smaller size is sharper.",
        )
    if job.keep_date and not picks.video.recorded_at:
        warnings += ("The video states no date, so its stills have none.",)
    return replace(picks, picks=tuple(placed), warnings=warnings)


def render(frames: Frames, picks: Picks, job: PosterJob) -> Iterator[tuple[int, Pixels]]:
    """Each pick's frame number and its finished picture, in no set order."""
    boxes = {}
    for pick in picks:
        if pick.composition:
            yield pick.frame_index, pick.composition.render(frames, picks.video, pick.frame_index, _width(job))
        else:
            boxes[pick.frame_index] = pick.box
    whole = 0, 0, picks.video.width, picks.video.height
    shape = job.shapes[0].shape if job.shapes else None
    if not shape and set(boxes.values()) <= {None, whole}:
        yield from frames(boxes, job.width)
        return
    for number, pixels in frames(boxes, None):
        x, y, width, height = boxes[number] or whole
        yield number, to_width(np.ascontiguousarray(pixels[y:, x:][:height, :width]), _width(job), shape)


def save(frames: Frames, picks: Picks, job: PosterJob, claim: Claim) -> Picks:
    """The picks with their files. Each size is read back, since fitting a number of bytes may have shrunk it."""
    flat = picks.flattened()
    paths = stills.save_picks(claim, picks, job.out, lambda _: render(frames, flat, job), job.encoding, job.keep_date)
    saved = []
    for pick, path in zip(flat, paths, strict=True):
        with Image.open(BytesIO(claim.read(path))) as image:
            saved.append(replace(pick, path=path, image_width=image.width, image_height=image.height))
    return picks.regrouped(replace(flat, picks=tuple(saved)))


def _each_shape(job: PosterJob, work: Work) -> _Shapes:
    """A shape for which the user has artwork of their own gets a warning in place of picks."""
    scorer = work.scorer
    users = _make_way_for_user(job, scorer.video.path, work.claim) if job.saves else {}
    shapes = by_shape(job, scorer.video.path)
    # A title may find no place in one shape, and then nothing must have been written.
    planned = {place: find_posters(scorer, shape) for place, shape in enumerate(shapes) if shape.title}
    found = []
    for place, shape in enumerate(shapes):
        if users and (path := users.get(shape.crop[0].name)):
            work.kept.append(path)
            warning = f"Your own {path.name} was kept, so that picture was not made. Pass --force to make it."
            found.append((shape, Picks(scorer.video, scorer.engine.model.name, (), (warning,))))
            continue
        with work.keeping_others():
            picks = planned.get(place) or find_posters(scorer, shape)
            found.append((shape, save(scorer.store.stills, picks, shape, work.claim) if job.saves else picks))
    return found


def _make_way_for_user(job: PosterJob, video: Path, claim: Claim) -> dict[str, Path]:
    """The user's artwork, by the ending of our picture of its kind. Such a picture from an earlier run must go."""
    folder = ((job.out.folder or claim.default_folder) / Path(job.out.pattern)).parent
    if not job.naming or claim.force or not claim.follows_place(folder / "-"):
        return {}
    users = LibraryFolder(job.naming, claim.video.parent).users_artwork(claim.video)
    # One of ours looks like the user's while another program keeps it from being read. This waits for that to end.
    users = {ending: path for ending, path in users.items() if claim.occupant(path) != Occupant.OURS}
    automatic = claim.for_job(claim.purpose._replace(is_chosen=False))
    for ending, suffix in product(users, IMAGE_FORMATS):
        name = servers.our_name(job.naming, video, ending, is_beside=job.out.folder is None)
        path = folder / f"{name.format(stem=claim.video.stem)}{suffix}"
        # An earlier release's tag does not say under which name it was written.
        is_our_name = job.out.pattern.endswith(suffix)
        if is_our_name or ((owner := automatic.wrote(path)) and owner.name):
            automatic.discard(path)
    return users


def _framing(job: PosterJob) -> crops.Framing:
    return crops.Framing(job.shapes[0].shape if job.shapes else None, job.trim_bars)


def _planner(scorer: VideoScorer, job: PosterJob) -> "Planner | None":
    design = job.design(next(iter(job.shapes), None))
    if design is None:
        return None
    from bestframe_plugin.compose.planning import Planner

    return Planner(design.for_video(named_as_film(scorer.video.path).stem), scorer.video)


def _width(job: PosterJob) -> int | None:
    return (job.shapes[0].width if job.shapes else None) or job.width


def _enlargement(pick: Pick, job: PosterJob) -> float:
    if pick.composition:
        return pick.composition.enlargement
    width = _width(job)
    return width / pick.box.width if width and pick.box else 1


def _as_persons(picks: Picks, number: int) -> Picks:
    own = tuple(replace(pick, person=number) for pick in picks)
    return replace(picks, picks=own, warnings=tuple(f"Person {number}: {text}" for text in picks.warnings))
