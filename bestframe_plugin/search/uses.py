"""Marking what an editor's timeline uses of its videos, and saying where each pick falls in the editor's frames."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bestframe_plugin.arrays import Ints
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.results import Pick, Progress, VideoInfo
from bestframe_plugin.search import shoot
from bestframe_plugin.search.engine import Engine
from bestframe_plugin.search.marking import mark_stretches
from bestframe_plugin.search.scorer import VideoScorer

_MISCOUNT = 3  # frames at the end of a file that one decoder shows and another does not
_MOST_FRAMES = 10**7  # of one use: 46 hours at 60 a second


@dataclass(frozen=True, slots=True)
class Use:
    """One stretch of a video, played at a steady speed on a timeline."""

    path: Path
    start_seconds: Fraction  # of the first frame shown, from the clip's head
    length: int  # in frames of the timeline
    timeline_rate: Fraction
    hidden: tuple[tuple[int, int], ...] = ()  # half-open stretches of `length` that lie under something else
    speed: Fraction = Fraction(1)  # below zero in reverse
    clip_rate: Fraction | None = None  # the rate and length that the editor takes the clip to have
    clip_frames: int | None = None
    clip_start: int = 0  # where a subclip's head is in the video, in the editor's frames
    available: tuple[Fraction, Fraction] | None = None  # the clip's start timecode and its length, in seconds
    proxy: Path | None = None  # read where `path` cannot be
    may_include_timecode: bool = False  # whether `start_seconds` may count from midnight, by the video's timecode


class InClip(NamedTuple):
    """Frames from the clip's head, as the editor counts."""

    frame: int
    moment: range  # or the frame alone, where it has none


class Placed(NamedTuple):
    pick: Pick
    in_clip: InClip
    on_timeline: range  # from the pick on, for as long as the use shows its moment. It counts from the use's start


@dataclass(frozen=True, slots=True)
class Marked:
    """`failed` means that the video could not be analysed, so earlier markers may still be right."""

    placed: tuple[Placed, ...] = ()
    path: Path | None = None  # of the file that was read
    notes: tuple[str, ...] = ()
    failed: bool = False
    candidates: shoot.Candidates | None = None  # `placed`, rated against other videos' picks


def mark_uses(
    uses: Sequence[Use], engine: Engine, count: int | None, use_cache: bool, on_progress: Progress
) -> list[Marked]:
    """An answer for each use. Each file is opened once, and only what is used of it is looked at."""
    return _each_file(uses, engine, use_cache, on_progress, lambda store, own: _mark_file(store, engine, own, count))


def best_of_uses(
    uses: Sequence[Use], engine: Engine, count: int, use_cache: bool, on_progress: Progress
) -> list[Marked]:
    """As `mark_uses`, but with `count` picks in all, which are chosen and ranked as a shoot's are."""

    def offered(store: FeatureStore, own: Sequence[Use]) -> list[Marked]:
        return _mark_file(store, engine, own, shoot.offered_count(store.video.info, count, len(uses)), rated=True)

    answers = _each_file(uses, engine, use_cache, on_progress, offered)
    offers = {row: answer.candidates for row, answer in enumerate(answers) if answer.candidates}
    rows = list(offers)
    chosen = {(rows[offer], p.frame_index): p for offer, p in shoot.choose_among(list(offers.values()), count)}
    for row, answer in enumerate(answers):
        kept = [one._replace(pick=pick) for one in answer.placed if (pick := chosen.get((row, one.pick.frame_index)))]
        answers[row] = replace(answer, placed=tuple(kept), candidates=None)
    return answers


def shown_frames(use: Use, video: VideoInfo) -> tuple[Ints, Ints, Ints]:
    """The video's frames that the use surely shows, with each one's frame in the clip and offset on the timeline.

    At mixed rates and speeds, editors may round a timeline frame's time down or to the nearest frame. A frame is
    offered only at an offset where both ways agree.
    """
    rate = use.clip_rate or video.rate
    one_to_one = _is_one_to_one(use, video)
    available = video.frame_count if one_to_one else math.ceil(video.duration_seconds * rate)
    first = float(_start_seconds(use, video) * rate) + use.clip_start
    step, direction = float(rate / use.timeline_rate * abs(use.speed)), 1 if use.speed > 0 else -1
    room = available - first if direction > 0 else first + 1
    offsets = np.arange(max(min(use.length, math.ceil(room / step), _MOST_FRAMES), 0))
    whole, part = np.divmod(direction * first + offsets * step + 1e-4, 1)
    sure = np.floor((whole - math.floor(direction * first + 1e-4)) / step + 0.5) == offsets
    if step < 1:  # a frame is held, and the start of its time is sure too
        sure |= part < 0.5
    counted = direction * whole.astype(np.int64)
    sure &= (counted >= use.clip_start) & (counted < available)
    for begin, end in use.hidden:
        sure[max(begin, 0) : max(end, 0)] = False
    offsets, counted = offsets[sure], counted[sure]
    if one_to_one:
        frames = counted
    else:  # the editor has conformed it: a frame lies at the nearest of the editor's own
        conformed = np.rint(video.seconds() * float(rate)).astype(np.int64)
        frames = np.searchsorted(conformed, counted, "right") - 1
    frames, rows = np.unique(frames.clip(0, video.frame_count - 1), return_index=True)
    return frames, counted[rows] - use.clip_start, offsets[rows]


def place(use: Use, video: VideoInfo, pick: Pick, clip_frame: int, offset: int) -> Placed:
    """With its moment in the editor's frames. On the timeline that ends with the use, or where something hides it."""
    if not (moment := pick.moment):
        return Placed(pick, InClip(clip_frame, range(clip_frame, clip_frame + 1)), range(offset, offset + 1))
    rate = use.clip_rate or video.rate
    if _is_one_to_one(use, video):
        before = pick.frame_index - moment.start_frame
        after = moment.end_frame - pick.frame_index
    else:
        peak = round(pick.time_seconds * rate)
        before = peak - round(moment.start_seconds * rate)
        after = max(round(moment.end_seconds * rate) - peak, 1)
    clip_end = min(clip_frame + after, use.clip_frames or clip_frame + after)
    clip_moment = range(max(clip_frame - before, 0), max(clip_end, clip_frame + 1))
    remaining = after if use.speed > 0 else before + 1
    end = offset + math.ceil(remaining * use.timeline_rate / rate / abs(use.speed))
    end = min(end, use.length, *(start for start, _ in use.hidden if start > offset))
    return Placed(pick, InClip(clip_frame, clip_moment), range(offset, end))


def _is_one_to_one(use: Use, video: VideoInfo) -> bool:
    """Whether the editor's frames of the clip are the video's own."""
    if use.clip_frames == video.frame_count:
        return True
    return not video.variable_rate and ((use.clip_rate or video.rate) == video.rate or _is_subclip(use, video))


def _start_seconds(use: Use, video: VideoInfo) -> Fraction:
    origin = video.timecode.start / video.rate
    if use.may_include_timecode and use.start_seconds >= origin:
        return use.start_seconds - origin
    if use.available:  # a subclip shows by a timecode that lies inside the video's
        head, length = use.available[0] - origin, use.available[1]
        if head > 0 and length < video.duration_seconds and head + length <= video.duration_seconds + 1 / video.rate:
            return head + use.start_seconds
    return use.start_seconds


def _is_subclip(use: Use, video: VideoInfo) -> bool:
    """The whole video has as many frames as its file, or as its length gives at the editor's rate."""
    counts = Fraction(video.frame_count), video.duration_seconds * (use.clip_rate or video.rate)
    frames = use.clip_frames or video.frame_count
    return bool(use.clip_start) or (frames < max(counts) and all(abs(frames - n) > _MISCOUNT for n in counts))


def _each_file(
    uses: Sequence[Use],
    engine: Engine,
    use_cache: bool,
    on_progress: Progress,
    answer: Callable[[FeatureStore, Sequence[Use]], list[Marked]],
) -> list[Marked]:
    by_file: dict[tuple[Path, Path | None], list[int]] = defaultdict(list)
    for row, use in enumerate(uses):
        by_file[use.path, use.proxy].append(row)
    answers: dict[int, Marked] = {}
    for (path, proxy), rows in by_file.items():
        own = [uses[row] for row in rows]
        causes: list[str] = []
        for source in filter(None, (path, proxy)):
            try:
                with FeatureStore(
                    source, engine.backend, use_cache=use_cache, on_progress=on_progress, lut=engine.lut
                ) as store:
                    if source is not path and not any(_fits(use, len(store.seconds)) for use in own):
                        raise DecodeError("Its number of frames differs from the clip's.")
                    answers |= dict(zip(rows, answer(store, own), strict=True))
                break
            except DecodeError as error:
                causes.append(f"{'Its proxy cannot be used either: ' if causes else ''}{error}")
        else:
            answers |= dict.fromkeys(rows, Marked(notes=(" ".join(causes),), failed=True))
    return [answers[row] for row in range(len(uses))]


def _fits(use: Use, proxy_frames: int) -> bool:
    end = use.clip_start + (use.clip_frames or 0)
    return end <= proxy_frames if use.clip_start else end == proxy_frames


def _mark_file(
    store: FeatureStore, engine: Engine, uses: Sequence[Use], count: int | None, rated: bool = False
) -> list[Marked]:
    video = store.video.info
    shown = [shown_frames(use, video) for use in uses]
    stretches = [frames for frames, _, _ in shown if len(frames)]
    scorer = VideoScorer(store, engine, np.unique(np.concatenate(stretches)) if stretches else None)
    found, answers = iter(mark_stretches(scorer, stretches, count)), []
    for use, (frames, clip_frames, offsets) in zip(uses, shown, strict=True):
        if not len(frames):
            answers.append(
                Marked(notes=("None of it is visible: another clip hides it, or it lies outside the video.",))
            )
        elif (picks := next(found)) is None:
            answers.append(Marked(notes=("It shows only blank frames, titles or transitions.",)))
        else:
            rows = np.searchsorted(frames, [pick.frame_index for pick in picks])
            placed = tuple(map(partial(place, use, video), picks, clip_frames[rows].tolist(), offsets[rows].tolist()))
            answer = Marked(placed, video.path, picks.warnings)
            if rated:
                answer = replace(answer, notes=scorer.file_warnings(), candidates=shoot.rate(scorer, picks))
            if use.clip_frames and abs(use.clip_frames - video.frame_count) > 1 and not _is_subclip(use, video):
                note = f"The editor counts {use.clip_frames} frames and the file has {video.frame_count}"
                answer = replace(answer, notes=(*answer.notes, f"{note}, so markers were placed by time."))
            answers.append(answer)
    return answers
