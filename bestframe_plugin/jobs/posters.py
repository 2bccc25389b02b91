"""Finding a video's picks for each shape that is wanted, and saving them as stills."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.jobs.settings import Posters, Scoring
from bestframe_plugin.outputs import servers, stills
from bestframe_plugin.outputs.ownership import Claim
from bestframe_plugin.results import Picks
from bestframe_plugin.search import crops
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.search.search import pick_frames
from bestframe_plugin.video.picture import to_width

Guard = Callable[[], AbstractContextManager[None]]
"""Surrounds the making of each output, and may swallow its failure."""


class Series(NamedTuple):
    """The picks for one shape, or for the whole frame, and the stills saved of them."""

    picks: Picks
    shape: Fraction | None = None
    images: tuple[Path, ...] = ()


def find_series(scorer: VideoScorer, scoring: Scoring, posters: Posters, shape: Fraction | None = None) -> Series:
    video = scorer.video
    request = Request.resolve(video, posters.count, scoring.ranges, posters.near, posters.min_gap)
    if posters.budget_seconds:
        scorer.budget.limit(posters.budget_seconds)
    picks = pick_frames(scorer, replace(request, adjustments=(crops.suits(shape, video),) if shape else ()))
    if posters.keep_date and not video.recorded_at:
        picks = replace(picks, warnings=(*picks.warnings, "The video states no date, so its stills have none."))
    return Series(picks, shape)


def render(
    scorer: VideoScorer, frames: Iterable[int], shape: Fraction | None, width: int | None
) -> Iterator[tuple[int, Pixels]]:
    if shape is None:
        yield from scorer.store.stills(frames, width)
        return
    features = {number: scorer.features(number) for number in frames}  # first, since that may decode too
    for number, pixels in scorer.store.stills(features):
        yield number, to_width(crops.crop(scorer, features[number], pixels, shape), width, shape)


def save_series(scorer: VideoScorer, series: Series, posters: Posters, claim: Claim) -> Series:
    def pictures(frames: list[int]) -> Iterator[tuple[int, Pixels]]:
        return render(scorer, frames, series.shape, posters.width)

    images = stills.save_picks(claim, series.picks, posters.destination, pictures, posters.encoding, posters.keep_date)
    return series._replace(images=tuple(images))


def make_posters(
    scorer: VideoScorer, scoring: Scoring, posters: Posters, claim: Claim, guard: Guard = nullcontext
) -> list[Series]:
    found = []
    for shape, wanted in by_shape(posters, scorer.video.path):
        with guard():
            series = find_series(scorer, scoring, posters, shape)
            found.append(save_series(scorer, series, wanted, claim))
    return found


def by_shape(posters: Posters, video: Path) -> list[tuple[Fraction | None, Posters]]:
    """Each shape that is wanted, with the settings that name its stills."""
    place, shapes = posters.destination, posters.crops or (("full", None),)
    if posters.naming:
        endings = servers.artwork(posters.naming, video).items()
        return [(shape, replace(posters, destination=place.with_ending(end), naming=None)) for end, shape in endings]
    return [(shape, replace(posters, destination=place.for_crop(name, len(shapes) > 1))) for name, shape in shapes]
