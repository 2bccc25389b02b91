"""Marking what an editor's timeline uses of its videos, and saying where each pick falls in the editor's frames."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bestframe_plugin.arrays import Ints
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.results import Pick, Progress, VideoInfo
from bestframe_plugin.search.engine import Engine
from bestframe_plugin.search.marking import mark_stretches
from bestframe_plugin.search.scorer import VideoScorer

_MISCOUNT = 3  # frames at the end of a file that one decoder shows and another does not
_MOST_FRAMES = 10**7  # of one use: 46 hours at 60 a second


@dataclass(frozen=True, slots=True)
class Use:
    """One stretch of a video, played at its own speed on a timeline."""

    path: Path
    start_seconds: Fraction  # into the video
    length: int  # in frames of the timeline
    timeline_rate: Fraction
    hidden: tuple[tuple[int, int], ...] = ()  # half-open stretches of `length` that lie under something else
    clip_rate: Fraction | None = None  # the rate and length that the editor takes the video to have
    clip_frames: int | None = None
    proxy: Path | None = None  # read where `path` cannot be
    may_include_timecode: bool = False  # whether `start_seconds` may count from midnight, by the video's timecode


class Placed(NamedTuple):
    pick: Pick
    clip_frame: int  # from the video's head, as the editor counts
    offset: int  # frames of the timeline from the use's start


@dataclass(frozen=True, slots=True)
class Marked:
    """`failed` means that the video could not be analysed, so earlier markers may still be right."""

    placed: tuple[Placed, ...] = ()
    path: Path | None = None  # of the file that was read
    notes: tuple[str, ...] = ()
    failed: bool = False


def mark_uses(
    uses: Sequence[Use], engine: Engine, count: int | None, use_cache: bool, on_progress: Progress
) -> list[Marked]:
    """An answer for each use. Each file is opened once, and only what is used of it is looked at."""
    by_file: dict[tuple[Path, Path | None], list[int]] = defaultdict(list)
    for row, use in enumerate(uses):
        by_file[use.path, use.proxy].append(row)
    answers: dict[int, Marked] = {}
    for (path, proxy), rows in by_file.items():
        own = [uses[row] for row in rows]
        causes: list[str] = []
        for source in filter(None, (path, proxy)):
            try:
                with FeatureStore(source, engine.backend, use_cache=use_cache, on_progress=on_progress) as store:
                    if source is not path and own[0].clip_frames != len(store.seconds):
                        raise DecodeError("It has another number of frames than the clip.")
                    answers |= dict(zip(rows, _mark_file(store, engine, own, count), strict=True))
                break
            except DecodeError as error:
                causes.append(f"{'Its proxy will not do either: ' if causes else ''}{error}")
        else:
            answers |= dict.fromkeys(rows, Marked(notes=(" ".join(causes),), failed=True))
    return [answers[row] for row in range(len(uses))]


def shown_frames(use: Use, video: VideoInfo) -> tuple[Ints, Ints, Ints]:
    """The video's frames that the use surely shows, with each one's `clip_frame` and `offset`.

    At mixed rates, editors may round a timeline frame's time down or to the nearest frame. A frame is offered only at
    an offset where both ways of working back from it agree.
    """
    rate, start = use.clip_rate or video.rate, use.start_seconds
    if use.may_include_timecode and start >= (origin := video.timecode.start / video.rate):
        start -= origin
    one_to_one = use.clip_frames == video.frame_count or (rate == video.rate and not video.variable_rate)
    available = video.frame_count if one_to_one else math.ceil(video.duration_seconds * rate)
    first, step = float(start * rate), float(rate / use.timeline_rate)
    offsets = np.arange(max(min(use.length, math.ceil((available - first) / step), _MOST_FRAMES), 0))
    clip_frames = np.floor(first + offsets * step + 1e-4).astype(np.int64)
    sure = (np.floor((clip_frames - math.floor(first + 1e-4)) / step + 0.5) == offsets) & (clip_frames >= 0)
    for begin, end in use.hidden:
        sure[max(begin, 0) : max(end, 0)] = False
    offsets, clip_frames = offsets[sure], clip_frames[sure]
    if one_to_one:
        frames = clip_frames
    else:  # the editor has conformed it: a frame lies at the nearest of the editor's own
        conformed = np.rint(video.seconds() * float(rate)).astype(np.int64)
        frames = np.searchsorted(conformed, clip_frames, "right") - 1
    frames, rows = np.unique(frames.clip(0, video.frame_count - 1), return_index=True)
    return frames, clip_frames[rows], offsets[rows]


def _mark_file(store: FeatureStore, engine: Engine, uses: Sequence[Use], count: int | None) -> list[Marked]:
    video = store.video.info
    counted = min(use.clip_frames or video.frame_count for use in uses)
    if not video.variable_rate and counted < video.frame_count - _MISCOUNT:
        raise DecodeError(
            f"The editor counts {counted} frames and the file has {video.frame_count}: it is a subclip, or has changed."
        )
    shown = [shown_frames(use, video) for use in uses]
    stretches = [frames for frames, _, _ in shown if len(frames)]
    scorer = VideoScorer(store, engine, np.unique(np.concatenate(stretches)) if stretches else None)
    found, answers = iter(mark_stretches(scorer, stretches, count)), []
    for use, (frames, clip_frames, offsets) in zip(uses, shown, strict=True):
        if not len(frames):
            answers.append(Marked(notes=("None of it shows: it is covered, or lies outside the video.",)))
        elif (picks := next(found)) is None:
            answers.append(Marked(notes=("It shows only blank frames, titles or transitions.",)))
        else:
            rows = np.searchsorted(frames, [pick.frame_index for pick in picks])
            placed = tuple(map(Placed, picks, clip_frames[rows].tolist(), offsets[rows].tolist()))
            answer = Marked(placed, video.path, picks.warnings)
            if use.clip_frames and abs(use.clip_frames - video.frame_count) > 1:
                note = f"The editor counts {use.clip_frames} frames and the file has {video.frame_count}"
                answer = replace(answer, notes=(*answer.notes, f"{note}, so markers were placed by time."))
            answers.append(answer)
    return answers
