"""All that the review page asks of the analysis. No other module of this package imports `pipeline`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bestframe_plugin import times
from bestframe_plugin.jobs.posters import Series, save_series
from bestframe_plugin.jobs.settings import Posters, Scoring
from bestframe_plugin.jobs.video import open_video
from bestframe_plugin.outputs.ownership import Claim
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.search.marking import candidates, ranked
from bestframe_plugin.pipeline.modes import score_frames
from bestframe_plugin.results import Array, FrameScores, Pick, Picks, Progress
from bestframe_plugin.video.borders import Window


class Scorer:
    """One video's scores. For one thread only."""

    def __init__(self, analysis: VideoScorer, scoring: Scoring) -> None:
        self._analysis, self._mode, self.video = analysis, scoring.mode, analysis.video
        self.allowed_frames = times.frames_in(scoring.ranges, self.video.info)

    def candidates(self, count: int) -> Picks:
        return candidates(self._analysis, count, self._mode, self.allowed_frames)

    def scores(self, frames: Array) -> FrameScores:
        return score_frames(self._analysis, frames, self._mode).frames

    def survey(self) -> FrameScores:
        return self._analysis.scout(self._analysis.survey_grid, np.arange(0))

    def faces(self, frame: int) -> list[tuple[Array, float]]:
        """Each one's centre (x, y) and width, in pixels of the whole frame."""
        features, size = self._analysis.features(frame), np.array([self.video.info.width, self.video.info.height])
        window = Window(*features.glance["window"].tolist())
        corner, inner = size * (window.left, window.top), size * (window.width, window.height)
        return [(corner + inner * f["centre"], float(f["size"] * np.sqrt(inner.prod()))) for f in features.faces]

    def as_picks(self, frames: Sequence[int]) -> Picks:
        info, scored = self.video.info, self.scores(np.array(sorted(frames)))
        rows = zip(scored.frame_index.tolist(), scored.score.tolist(), scored.reasons, strict=True)
        picks = ranked([Pick(0, n, info.time_of(n), info.timecode_of(n), score, why) for n, score, why in rows])
        return Picks(info, self._analysis.engine.model.name, picks, ())

    def save_posters(self, series: Series, posters: Posters, claim: Claim) -> Sequence[Path]:
        return save_series(self._analysis, series, posters, claim).images


@contextmanager
def open_scorer(video: Path, scoring: Scoring, on_progress: Progress) -> Iterator[Scorer]:
    with open_video(video, scoring, on_progress) as analysis:
        yield Scorer(analysis, scoring)
