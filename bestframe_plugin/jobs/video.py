"""A video that is open for a job, and what a job gives back."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.errors import NoMatchError, OccupiedError
from bestframe_plugin.features.devices import PICK_FRAMES
from bestframe_plugin.files import file_version
from bestframe_plugin.jobs.declarations import PosterJob
from bestframe_plugin.jobs.settings import Reading, Scoring
from bestframe_plugin.outputs import reports
from bestframe_plugin.outputs.ownership import Claim
from bestframe_plugin.outputs.sinks import Sink
from bestframe_plugin.results import Pick, Picks, Progress, Tiles, no_progress
from bestframe_plugin.search.engine import Engine, load_engine
from bestframe_plugin.search.people import PersonSeen, cast_of
from bestframe_plugin.search.scorer import VideoScorer, open_scorer
from bestframe_plugin.video.containers.container import stated_frames
from bestframe_plugin.video.io.inputs import Source
from bestframe_plugin.video.io.origin import opened_origin

NOBODY = "Nobody was found who appears for more than a moment."

Input = str | Path | Source
"""Text may be `-` or an address, as on the command line. A path is always a file."""

_Made = TypeVar("_Made")


@dataclass(frozen=True, slots=True)
class Done:
    report: reports.Row  # as --json prints it
    files: Sequence[AnyPath] = ()
    found: Sequence[tuple[PosterJob | None, Picks]] = ()  # each shape's picks, with the job that makes their stills
    moments: Sequence[Pick] = ()  # those of the markers that a person asked for
    tiles: Tiles | None = None
    answer: Sequence[str] | None = None  # what the command prints, if that is not the files
    hint: str | None = None
    has_failures: bool = False  # as where some of a timeline's clips cannot be read
    # `run` fills in the rest.
    also: dict[str, "Done"] = field(default_factory=dict)  # by command
    kept: Sequence[AnyPath] = ()  # the user's own files, which stand in for an output
    removed: tuple[AnyPath, ...] = ()
    siblings: Sequence[AnyPath] = ()  # videos that may hold its outputs' plain name, if the sink `keeps_others`
    digests: Callable[[AnyPath], str | None] = str  # of the files
    cut_short: bool = False

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self.report.get("warnings", ()))


@dataclass(frozen=True, slots=True)
class Work:
    """An open video, with one job's claim on the names of its outputs."""

    name: str
    scorer: VideoScorer
    claim: Claim
    sink: Sink
    kept: list[AnyPath]
    cast: Sequence[PersonSeen] | None = None  # of all the videos, if this one does not find its own

    @contextmanager
    def keeping_others(self) -> Iterator[None]:
        """Surrounds the making of an output, which a file of the user's may stand in for."""
        try:
            yield
        except OccupiedError as error:
            if not (self.sink.keeps_others and error.is_users):
                raise
            self.kept.append(error.path)

    def for_each_person(self, make: Callable[["Work", int], _Made]) -> list[_Made]:
        """`make` gets each person's number too. Raises NoMatchError where nobody gives anything."""
        if self.cast is None:
            people = cast_of(self.scorer.survey().baseline.survey, self.scorer.video).people()
        else:
            people = tuple(seen for seen in self.cast if self.name in seen.videos)
        made = []
        for seen in people:
            with suppress(NoMatchError):
                made.append(make(replace(self, scorer=self.scorer.about(seen.person)), seen.number))
        if not made:
            raise NoMatchError(NOBODY)
        return made

    def one_file(self, picks: Picks, path: AnyPath) -> Done:
        report = reports.video_report(self.name, picks) | {"picks": reports.pick_rows(picks), "file": str(path)}
        return Done(report, [path], [(None, picks)])


def engine_for(scoring: Scoring, frames: Callable[[], float] = lambda: PICK_FRAMES) -> Engine:
    engine = load_engine(
        scoring.device,
        scoring.faces,
        scoring.model,
        frames=frames,
        mode=scoring.mode,
        taste=scoring.taste,
        query=scoring.query,
        person=scoring.who,
    )
    return replace(engine, lut=scoring.lut)


@contextmanager
def open_video(
    video: Input, options: Reading, on_progress: Progress = no_progress, *, dense: bool = False
) -> Iterator[VideoScorer]:
    """`dense` work sees every frame."""
    scoring = options.scoring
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
