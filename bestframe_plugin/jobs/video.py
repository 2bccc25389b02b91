"""Opening a video for a job, and making its posters and marker file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.errors import OccupiedError
from bestframe_plugin.features.devices import PICK_FRAMES
from bestframe_plugin.files import file_version
from bestframe_plugin.jobs.posters import make_posters
from bestframe_plugin.jobs.settings import Job, Scoring
from bestframe_plugin.outputs.ownership import Claim
from bestframe_plugin.results import Picks, Progress, no_progress, warnings_of
from bestframe_plugin.search.engine import Engine, load_engine
from bestframe_plugin.search.scorer import VideoScorer, open_scorer
from bestframe_plugin.video.containers.container import stated_frames
from bestframe_plugin.video.io.inputs import Source
from bestframe_plugin.video.io.origin import Origin, opened_origin

if TYPE_CHECKING:
    from bestframe_plugin.jobs.markers import Marked


@dataclass(frozen=True, slots=True)
class Done:
    posters: list[Picks]
    marked: "Marked | None"
    marker_file: AnyPath | None
    kept: list[AnyPath]
    cut_short: bool
    sprites: list[AnyPath]
    preview: AnyPath | None
    claim: Claim

    @property
    def images(self) -> list[AnyPath]:
        return [pick.path for picks in self.posters for pick in picks if pick.path]

    @property
    def files(self) -> list[AnyPath]:
        return [*self.images, *filter(None, [self.marker_file, self.preview]), *self.sprites]

    @property
    def warnings(self) -> tuple[str, ...]:
        return warnings_of(self.posters + ([self.marked.picks] if self.marked else []))


def engine_for(scoring: Scoring, frames: Callable[[], float] = lambda: PICK_FRAMES) -> Engine:
    engine = load_engine(
        scoring.device,
        scoring.faces,
        scoring.model,
        frames=frames,
        mode=scoring.mode,
        taste=scoring.taste,
        query=scoring.query,
        person=scoring.person,
    )
    return replace(engine, lut=scoring.lut)


@contextmanager
def open_video(
    video: str | Path | Source, scoring: Scoring, on_progress: Progress = no_progress, *, dense: bool = False
) -> Iterator[VideoScorer]:
    """Text may be `-` or an address, as on the command line. A path is always a file. `dense` work sees every frame."""
    dense |= scoring.mode == "candid"
    opened = opened_origin(video, on_progress) if isinstance(video, str) else None
    with opened or (video.open() if isinstance(video, Source) else nullcontext(Path(video))) as origin:
        engine = engine_for(
            scoring, lambda: stated_frames(origin) if dense and isinstance(origin, Path) else PICK_FRAMES
        )
        rows = None
        if scoring.memory is not None:
            rows = scoring.memory.setdefault((os.path.normpath(str(video)), file_version(str(video))), [])
        with open_scorer(origin, engine, use_cache=scoring.cache, on_progress=on_progress, remembered=rows) as scorer:
            yield scorer


def claim_for(video: Origin, job: Job) -> Claim:
    return Claim(video, force=job.force, mirrored=job.mirrored, has_siblings=job.has_siblings)


def run_job(video: AnyPath, job: Job, on_progress: Progress = no_progress) -> Done:
    marked, marker_file, kept = None, None, []

    @contextmanager
    def keeping_others() -> Iterator[None]:
        try:
            yield
        except OccupiedError as error:
            if not job.keeps_others or not error.is_users:
                raise
            kept.append(error.path)

    with open_video(video if isinstance(video, Path) else str(video), job.scoring, on_progress) as scorer:
        claim = claim_for(scorer.store.origin, job)
        posters = []
        if job.posters:
            posters = make_posters(scorer, job.scoring, job.posters, claim, keeping_others, kept.append)
        sprites, preview = [], None
        if job.preview:
            from bestframe_plugin.jobs.finishing import make_preview

            with keeping_others():
                _, preview = make_preview(scorer, job.scoring, job.preview, claim)
        if job.sprites:
            from bestframe_plugin.jobs.sprites import save_sprites

            with keeping_others():
                saved = save_sprites(scorer, job.sprites, claim)
                sprites = [*filter(None, [saved.vtt]), *saved.sheets]
        if job.marking:  # last, as `Result.marker_file` expects
            from bestframe_plugin.jobs.markers import find_markers, write_markers

            with keeping_others():
                marked = find_markers(scorer, job.scoring, job.marking)
                marker_file = write_markers(claim, job.scoring, marked, job.marking)
    return Done(posters, marked, marker_file, kept, scorer.store.video.index.cut_short, sprites, preview, claim)
