"""The functions that write files. `out` means what the command line's -o means."""

import os
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Literal, Unpack

from bestframe_plugin.api.options import (
    PathInput,
    PosterOptions,
    ScoringOptions,
    output_text,
    scoring_of,
    split_poster_options,
)
from bestframe_plugin.api.pictures import with_pictures
from bestframe_plugin.buckets.paths import AnyPath, folder_of
from bestframe_plugin.jobs import finishing, purposes, sprites
from bestframe_plugin.jobs import markers as marker_files
from bestframe_plugin.jobs.posters import by_shape, make_posters
from bestframe_plugin.jobs.settings import Job, Marking, Place, Posters, Preview, Scoring, Sprites
from bestframe_plugin.jobs.timeline import TIMELINE_FORMATS, mark_timeline, save_timeline
from bestframe_plugin.jobs.video import open_video
from bestframe_plugin.outputs.ownership import Claim
from bestframe_plugin.results import Picks, Progress, SavedFile, SavedSprites, no_progress
from bestframe_plugin.times import Time
from bestframe_plugin.video.colours.lut import LutInput, load_lut
from bestframe_plugin.video.io.inputs import Source, VideoInput


def save_posters(
    video: VideoInput,
    out: PathInput | None = None,
    *,
    count: int = 1,
    force: bool = False,
    **options: Unpack[PosterOptions],
) -> Picks:
    """As `bestframe pick`. Each pick has its `path`. With several crops they come shape by shape."""
    wanted, rest = split_poster_options(options)
    (scoring, on_progress), posters = scoring_of(**rest), Posters.of(output_text(out), count=count, **wanted)
    Job(scoring, posters)  # which checks that they go together
    with open_video(source := Source(video), scoring, on_progress) as scorer:
        claim = Claim(scorer.store.origin, force=force)
        saved = make_posters(scorer, scoring, posters, claim)
        removed = claim.remove_discarded()
    shapes = list(zip(by_shape(posters, scorer.video.path), saved, strict=True))
    picks = with_pictures(source, shapes, scoring.lut, purposes.of_posters(scoring, posters))
    return replace(picks, removed=removed)


def save_markers(
    video: VideoInput,
    out: PathInput | None = None,
    *,
    format: str | None = None,
    count: int | None = None,
    per_shot: bool = False,
    every: Time | None = None,
    min_gap_seconds: Time | None = None,
    moments: Sequence[Time] = (),
    start: str | None = None,
    rate: str | float | Fraction | None = None,
    drop_frame: bool | None = None,
    force: bool = False,
    **options: Unpack[ScoringOptions],
) -> SavedFile:
    """As `bestframe markers`. Given a timeline's file it writes a marked copy, and returns no picks."""
    scoring, on_progress = scoring_of(**options)
    timeline = TIMELINE_FORMATS.get(Path(video).suffix.lower()) if isinstance(video, str | os.PathLike) else None
    marking = Marking.of(
        Place.of(output_text(out)),
        format,
        count=count,
        per_shot=per_shot,
        every=every,
        min_gap=min_gap_seconds,
        moments=moments,
        start=start,
        rate=rate,
        drop_frame=drop_frame,
        timeline=timeline,
    )
    if timeline and isinstance(video, str | os.PathLike):
        copy = mark_timeline(Path(video), scoring, marking.count, on_progress)
        return SavedFile(save_timeline(Path(video), scoring, copy, marking, force), (), tuple(copy.warnings))
    with open_video(source := Source(video), scoring, on_progress) as scorer:
        claim, marked = Claim(scorer.store.origin, force=force), marker_files.find_markers(scorer, scoring, marking)
        path = marker_files.write_markers(claim, scoring, marked, marking)
    return _saved(source, scoring, replace(marked.picks, picks=tuple(one.pick for one in marked.markers.markers)), path)


def save_sheet(
    video: VideoInput,
    out: PathInput | None = None,
    *,
    count: int = 12,
    columns: int | None = None,
    width: int = 1920,
    force: bool = False,
    **options: Unpack[ScoringOptions],
) -> SavedFile:
    """As `bestframe sheet`."""
    (scoring, on_progress), place, source = scoring_of(**options), Place.of(output_text(out)), Source(video)
    return _saved(
        source, scoring, *finishing.make_sheet(source, scoring, place, count, columns, width, force, on_progress)
    )


def save_preview(
    video: VideoInput,
    out: PathInput | None = None,
    *,
    format: Literal["webp", "gif", "mp4"] | None = None,
    count: int = 3,
    length_seconds: Time = 1.2,
    width: int | None = None,
    force: bool = False,
    **options: Unpack[ScoringOptions],
) -> SavedFile:
    """As `bestframe preview`."""
    scoring, on_progress = scoring_of(**options)
    preview = Preview.of(Place.of(output_text(out)), format, count, length_seconds, width)
    with open_video(source := Source(video), scoring, on_progress) as scorer:
        claim = Claim(scorer.store.origin, force=force)
        return _saved(source, scoring, *finishing.make_preview(scorer, scoring, preview, claim))


def save_sprites(
    video: VideoInput,
    out: PathInput | None = None,
    *,
    every: Time | None = None,
    width: int | None = None,
    naming: Literal["jellyfin"] | None = None,
    lut: LutInput = None,
    force: bool = False,
    faces: bool = True,
    cache: bool = True,
    on_progress: Progress = no_progress,
) -> SavedSprites:
    """As `bestframe sprites`. `out` is a folder."""
    wanted = Sprites.of(folder_of(folder) if (folder := output_text(out)) else None, every, width, naming)
    with open_video(Source(video), Scoring(faces=faces, cache=cache, lut=load_lut(lut)), on_progress) as scorer:
        claim = Claim(scorer.store.origin, force=force)
        saved = sprites.save_sprites(scorer, wanted, claim)
        return replace(saved, removed=claim.remove_discarded())


def save_with_cover(
    video: PathInput,
    out: PathInput | None = None,
    *,
    chapters: bool = False,
    markers: bool = False,
    count: int | None = None,
    force: bool = False,
    **options: Unpack[ScoringOptions],
) -> SavedFile:
    """As `bestframe embed`: a copy of the video's file."""
    (scoring, on_progress), place, source = scoring_of(**options), Place.of(output_text(out)), Source(Path(video))
    made = finishing.make_covered_copy(Path(video), scoring, place, chapters, markers, count, force, on_progress)
    return _saved(source, scoring, *made)


def _saved(source: Source, scoring: Scoring, picks: Picks, path: AnyPath) -> SavedFile:
    return SavedFile(path, with_pictures(source, [(Posters.of(), picks)], scoring.lut).picks, picks.warnings)
