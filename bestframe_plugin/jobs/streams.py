"""The best frames of standard input, as pictures in order of time."""

import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from fractions import Fraction
from typing import NamedTuple

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.video import engine_for, open_video
from bestframe_plugin.results import Moment
from bestframe_plugin.search.live import LivePicker
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.search import pick_frames
from bestframe_plugin.video.live import live_frames
from bestframe_plugin.video.pictures.picture import Picture


class StreamPick(NamedTuple):
    frame_index: int
    seconds: Fraction
    score: float
    reasons: tuple[str, ...]
    pixels: Pixels
    moment: Moment | None = None


def best_of_whole(
    scoring: Scoring, count: int, width: int | None, warn: Callable[[str], None], on_work: Callable[[], None]
) -> Generator[StreamPick, None, None]:
    """`on_work` is called often, and may raise to stop."""
    with open_video("-", scoring, lambda *_: on_work()) as scorer:
        picks = pick_frames(scorer, Request.resolve(scorer.video, count, scoring.ranges))
        for warning in picks.warnings:
            warn(warning)
        by_frame = {pick.frame_index: pick for pick in picks}
        for number, pixels in scorer.store.video.stills(by_frame, width):
            pick = by_frame[number]
            yield StreamPick(number, pick.time_seconds, pick.score, pick.reasons, pixels, pick.moment)


def best_of_each(
    scoring: Scoring,
    seconds: Fraction,
    count: int,
    width: int | None,
    warn: Callable[[str], None],
    on_work: Callable[[], None],
) -> Generator[StreamPick, None, None]:
    engine, was_empty = engine_for(scoring), False
    for warning in engine.warnings:
        warn(warning)
    # Unbuffered, or a slow source would be waited for until a buffer is full.
    with open(sys.stdin.fileno(), "rb", 0, closefd=False) as stdin, closing(live_frames(stdin, scoring.lut)) as frames:

        def reporting() -> Iterator[tuple[Fraction, Picture]]:
            for frame in frames:
                on_work()
                yield frame

        for picks in LivePicker(engine, seconds, count).picks(reporting()):
            if not picks and not was_empty:
                warn("A stretch showed only black or colour bars, so nothing is passed on until a picture comes.")
            was_empty = not picks
            for pick in picks:
                yield StreamPick(
                    pick.picture.frame_index, pick.seconds, pick.score, pick.reasons, pick.picture.still(width)
                )
