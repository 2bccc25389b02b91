"""Finding a video's picks for each shape that is wanted, and turning them into stills."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from io import BytesIO
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from bestframe_plugin import times
from bestframe_plugin.arrays import Pixels
from bestframe_plugin.buckets.paths import AnyPath, ObjectPath
from bestframe_plugin.jobs import purposes
from bestframe_plugin.jobs.settings import Posters, Scoring
from bestframe_plugin.outputs import servers, stills
from bestframe_plugin.outputs.artwork import LibraryFolder
from bestframe_plugin.outputs.naming import IMAGE_FORMATS
from bestframe_plugin.outputs.ownership import Claim, Occupant
from bestframe_plugin.outputs.shapes import Crop
from bestframe_plugin.results import Pick, Picks
from bestframe_plugin.search import crops, marking
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.search.search import pick_frames
from bestframe_plugin.video.pictures.picture import to_width

Guard = Callable[[], AbstractContextManager[None]]
"""Surrounds the making of each output, and may swallow its failure."""

Frames = Callable[[Iterable[int], int | None], Iterator[tuple[int, Pixels]]]
"""The `stills` of a store or a video: frames by number, at a width."""


def by_shape(posters: Posters, video: Path) -> list[Posters]:
    """Settings of at most one crop each, which name their stills. The functions below take one of these."""
    place = posters.destination
    if posters.naming:
        name = partial(servers.our_name, posters.naming, video, is_beside=place.folder is None)
        return [
            replace(posters, destination=place.with_name(name(ending)), naming=None, crops=(Crop(ending, shape),))
            for ending, shape in servers.artwork(posters.naming, video).items()
        ]
    several = len(posters.crops) > 1
    cut = [replace(posters, destination=place.for_crop(crop.name, several), crops=(crop,)) for crop in posters.crops]
    return cut or [replace(posters, destination=place.for_crop("full", False))]


def request_for(scorer: VideoScorer, scoring: Scoring, posters: Posters) -> Request:
    request = Request.resolve(scorer.video, posters.count, scoring.ranges, posters.near, posters.min_gap)
    if posters.budget_seconds:
        scorer.budget.limit(posters.budget_seconds)
    return replace(request, adjustments=crops.suits(_framing(posters), scorer.video))


def find_posters(scorer: VideoScorer, scoring: Scoring, posters: Posters) -> Picks:
    """Each pick has its box."""
    request = request_for(scorer, scoring, posters)
    if posters.every:
        picks = marking.mark_every(scorer, request, times.length_seconds(posters.every, scorer.video))
        in_time = sorted(picks, key=lambda pick: pick.frame_index)
        picks = replace(picks, picks=tuple(replace(pick, rank=rank) for rank, pick in enumerate(in_time, 1)))
    else:
        picks = pick_frames(scorer, request)
    return framed(scorer, picks, posters)


def framed(scorer: VideoScorer, picks: Picks, posters: Posters) -> Picks:
    """With each pick's crop, box and focus. A pick that has a box keeps it."""
    framing, warnings = _framing(posters), picks.warnings
    crop = f"{framing.shape.numerator}:{framing.shape.denominator}" if framing.shape else None
    places = [crops.place(scorer, pick.frame_index, framing, pick.box) for pick in picks]
    if posters.keep_date and not picks.video.recorded_at:
        warnings += ("The video states no date, so its stills have none.",)
    placed = (replace(pick, crop=crop, box=box, focus=focus) for pick, (box, focus) in zip(picks, places, strict=True))
    return replace(picks, picks=tuple(placed), warnings=warnings)


def render(frames: Frames, picks: Picks, posters: Posters) -> Iterator[tuple[int, Pixels]]:
    """Each pick's frame number and its finished picture, in no set order."""
    boxes, whole = {pick.frame_index: pick.box for pick in picks}, (0, 0, picks.video.width, picks.video.height)
    crop = next(iter(posters.crops), None)
    if not crop and set(boxes.values()) <= {None, whole}:
        yield from frames(boxes, posters.width)
        return
    for number, pixels in frames(boxes, None):
        x, y, width, height = boxes[number] or whole
        wanted = (crop and crop.width) or (posters.width if (posters.width or width) < width else None)
        yield number, to_width(np.ascontiguousarray(pixels[y:, x:][:height, :width]), wanted, crop and crop.shape)


def save(frames: Frames, picks: Picks, posters: Posters, claim: Claim) -> Picks:
    """The picks with their files."""
    pictures = lambda _: render(frames, picks, posters)  # noqa: E731
    paths = stills.save_picks(claim, picks, posters.destination, pictures, posters.encoding, posters.keep_date)
    saved = (_measured(replace(pick, path=path), path) for pick, path in zip(picks, paths, strict=True))
    return replace(picks, picks=tuple(saved))


def encode(frames: Frames, picks: Picks, posters: Posters, claim: Claim) -> list[tuple[Pick, bytes]]:
    """Each pick with the bytes that its file would have beside the video."""
    place = posters.destination
    names = {pick.frame_index: Path((pick.path or place.path(Path(), claim.video.stem, pick)).name) for pick in picks}
    dates = {pick.frame_index: stills.date_of(picks.video, pick) for pick in picks if posters.keep_date}
    images = {
        number: stills.encode(
            pixels, place.image_format, claim.owner_beside(names[number]), posters.encoding, dates.get(number)
        )
        for number, pixels in render(frames, picks, posters)
    }
    return [(_measured(pick, BytesIO(images[pick.frame_index])), images[pick.frame_index]) for pick in picks]


def make_posters(
    scorer: VideoScorer,
    scoring: Scoring,
    posters: Posters,
    claim: Claim,
    guard: Guard = nullcontext,
    on_kept: Callable[[AnyPath], None] = lambda _: None,
) -> list[Picks]:
    """The saved picks of each shape. A shape for which the user has artwork of their own gets a warning instead.

    What they outdate is left to the claim's `remove_discarded`.
    """
    claim = claim.for_job(purposes.of_posters(scoring, posters))
    found, users = [], _make_way_for_user(posters, scorer.video.path, claim)
    for wanted in by_shape(posters, scorer.video.path):
        if users and (path := users.get(wanted.crops[0].name)):
            on_kept(path)
            warning = f"Your own {path.name} stands in for that picture. --force writes bestframe's."
            found.append(Picks(scorer.video, scorer.engine.model.name, (), (warning,)))
            continue
        with guard():
            found.append(save(scorer.store.stills, find_posters(scorer, scoring, wanted), wanted, claim))
    return found


def _make_way_for_user(posters: Posters, video: Path, claim: Claim) -> dict[str, Path]:
    """The user's artwork, by the ending of our picture of its kind. Such a picture from an earlier run must go."""
    folder = ((posters.destination.folder or claim.default_folder) / Path(posters.destination.pattern)).parent
    if not posters.naming or claim.force or not claim.follows_place(folder / "-"):
        return {}
    users = LibraryFolder(posters.naming, claim.video.parent).users_artwork(claim.video)
    # One of ours looks like the user's while another program keeps it from being read. This waits for that to end.
    users = {ending: path for ending, path in users.items() if claim.occupant(path) != Occupant.OURS}
    automatic = claim.for_job(claim.purpose._replace(is_chosen=False))
    for ending, suffix in product(users, IMAGE_FORMATS):
        name = servers.our_name(posters.naming, video, ending, is_beside=posters.destination.folder is None)
        path = folder / f"{name.format(stem=claim.video.stem)}{suffix}"
        # An earlier release's tag does not say under which name it was written.
        is_our_name = posters.destination.pattern.endswith(suffix)
        if is_our_name or ((owner := automatic.wrote(path)) and owner.name):
            automatic.discard(path)
    return users


def _framing(posters: Posters) -> crops.Framing:
    return crops.Framing(posters.crops[0].shape if posters.crops else None, posters.text_room, posters.trim_bars)


def _measured(pick: Pick, file: AnyPath | BytesIO) -> Pick:
    """The size is read back, since fitting a number of bytes may have shrunk the picture."""
    with Image.open(BytesIO(file.read_bytes()) if isinstance(file, ObjectPath) else file) as image:
        return replace(pick, image_width=image.width, image_height=image.height)
