"""All that the review page asks of the search."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bestframe_plugin import times
from bestframe_plugin.arrays import Floats, Ints, Pixels
from bestframe_plugin.jobs.declarations import PosterJob
from bestframe_plugin.jobs.posters import framed, render
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.video import open_video
from bestframe_plugin.results import Box, FrameScores, Pick, Picks, Progress
from bestframe_plugin.search import crops
from bestframe_plugin.search.alternates import with_alternates
from bestframe_plugin.search.marking import candidates, ranked
from bestframe_plugin.search.request import pick_of
from bestframe_plugin.search.scorer import VideoScorer


class Face(NamedTuple):
    """Its centre and width, in pixels of the whole frame."""

    x: int
    y: int
    width: int


class Scorer:
    """One video's scores. For one thread only."""

    def __init__(self, scorer: VideoScorer, scoring: Scoring) -> None:
        self._scorer, self.video = scorer, scorer.store.video
        self.allowed_frames = times.frames_in(scoring.ranges, self.video.info)
        self._has_person = scoring.person is not None

    def candidates(self, count: int) -> Picks:
        return candidates(self._scorer, count, self.allowed_frames)

    def alternates(self, frame: int, others: Sequence[int], count: int) -> tuple[Pick, ...]:
        """Of one of the candidates, and none of the others."""
        allowed = np.setdiff1d(self.allowed_frames, others)
        return with_alternates(self._scorer, self.as_picks([frame]), count, allowed)[0].alternates

    def scores(self, frames: Ints) -> FrameScores:
        return self._scorer.score_all(frames).frames

    def showing_person(self, frames: Sequence[int]) -> list[int]:
        """Those of these frames that show the person, if one is chosen."""
        if not (self._has_person and frames):
            return list(frames)
        scored = self.scores(np.array(sorted(frames)))
        return list(map(int, scored.frame_index[scored.matches]))

    def survey(self) -> FrameScores:
        survey = self._scorer.survey()
        return survey.quick(survey.baseline.survey).banded()

    def faces(self, frame: int) -> list[tuple[Floats, float]]:
        """Each one's centre (x, y) and width, in pixels of the whole frame."""
        features, size = self._scorer.features(frame), np.array([self.video.info.width, self.video.info.height])
        window = features.window()
        corner, inner = size * (window.left, window.top), size * (window.width, window.height)
        return [(corner + inner * f["centre"], float(f["size"] * np.sqrt(inner.prod()))) for f in features.faces]

    def person_face(self, frame: int) -> Face | None:
        """That of the chosen person, if there is one and the frame shows them."""
        for (x, y), width in self.faces(frame) if self._has_person else ():
            return Face(round(x), round(y), round(width))
        return None

    def crop_box(self, frame: int, shape: Fraction) -> Box:
        """Where a poster of this shape is cut, unless someone has placed it."""
        return crops.place(self._scorer, frame, crops.Framing(shape))[0]

    def as_picks(self, frames: Sequence[int]) -> Picks:
        info, scored = self.video.info, self.scores(np.array(sorted(frames)))
        picks = ranked([pick_of(info, scored, row, 0) for row in range(len(scored))])
        return Picks(info, self._scorer.engine.model.name, picks, ())

    def posters(self, picks: Picks, job: PosterJob) -> tuple[Iterator[tuple[int, Pixels]], tuple[str, ...]]:
        """Each frame's number and its finished picture, and the warnings about them."""
        placed = framed(self._scorer, picks, job)
        return render(self.video.stills, placed, job), placed.warnings


@contextmanager
def open_scorer(video: Path, scoring: Scoring, on_progress: Progress) -> Iterator[Scorer]:
    with open_video(video, scoring, on_progress) as scorer:
        yield Scorer(scorer, scoring)
