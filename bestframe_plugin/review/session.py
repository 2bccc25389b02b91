"""The videos under review. A few are open at a time, and their analysis runs on one thread."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from bestframe_plugin.errors import BestFrameError, DecodeError, OptionError
from bestframe_plugin.files import file_version
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.review.analysis import open_scorer
from bestframe_plugin.review.background import Background
from bestframe_plugin.review.choices import Choices
from bestframe_plugin.review.grid import Grid
from bestframe_plugin.review.people import People
from bestframe_plugin.review.video import RATED_FRAMES, OpenVideo, frames_to_rate

_Answer = TypeVar("_Answer")
_MOST_OPEN = 2  # so that two tabs do not close each other's video


class View(NamedTuple):
    video_id: str
    person: int  # whom it is ranked by


def _always() -> bool:
    return True


class Session:
    """Videos go by an id, not by their place, which differs in the next run if the folder has changed."""

    def __init__(
        self, videos: Sequence[Path], choices: Choices, scoring: Scoring, count: int, blind: bool, best: int
    ) -> None:
        """`count` is of each video's candidates, and `best` of the grid's."""
        self.videos = {choices.id_of(video): video for video in videos}
        self.choices, self.blind, self.scoring, self._count = choices, blind, scoring, count
        self._background = Background()
        self.people = People(self.videos, scoring, self._background)
        self.grid = Grid(self.videos, choices, self.people, best, self._background)
        self.progress: tuple[str, int, int] = ("", 0, 0)
        self._thread = ThreadPoolExecutor(1)  # an open video belongs to one thread
        self._is_wanted: Callable[[], bool] = _always  # of the work in hand
        self._open: dict[View, tuple[str | None, OpenVideo]] = {}

    def if_open(self, view: View) -> OpenVideo | None:
        """Never waits. A file that has changed counts as closed."""
        version, video = self._open.get(view, (None, None))
        return video if version == file_version(self.videos[view.video_id]) else None

    def if_open_for_anyone(self, video_id: str) -> OpenVideo | None:
        return next((self.if_open(view) for view in list(self._open) if view.video_id == video_id), None)

    def open(self, view: View, is_wanted: Callable[[], bool]) -> OpenVideo:
        return self.if_open(view) or self.run(view, lambda video: video, is_wanted)

    def run(self, view: View, work: Callable[[OpenVideo], _Answer], is_wanted: Callable[[], bool] = _always) -> _Answer:
        """Ends with a BestFrameError within a frame or so of `is_wanted` turning false. What was measured is cached."""
        scoring = self.people.scoring_for(view.person)
        return self._submit(lambda: work(self._opened(view, scoring)), is_wanted)

    def first_unrated(self) -> str | None:
        """The first clip that has a frame left to rate."""
        return self._submit(self._first_unrated, _always)

    def finished(self) -> list[str]:
        """The clips that have all their ratings."""
        return self._submit(self._finished, _always)

    def close(self) -> None:
        self._background.close()
        self._thread.submit(self._make_room, 0)
        self._thread.shutdown()

    def _submit(self, work: Callable[[], _Answer], is_wanted: Callable[[], bool]) -> _Answer:
        def watched() -> _Answer:
            self._is_wanted = is_wanted
            return work()

        return self._thread.submit(watched).result()

    def _first_unrated(self) -> str | None:
        return next((video_id for video_id, rated in self._ratings() if self._has_all(video_id, rated) is False), None)

    def _finished(self) -> list[str]:
        begun = ((video_id, rated) for video_id, rated in self._ratings() if rated)
        return [video_id for video_id, rated in begun if len(rated) >= RATED_FRAMES or self._has_all(video_id, rated)]

    def _ratings(self) -> Iterator[tuple[str, dict[int, float]]]:
        return zip(self.videos, self.choices.of_each(self.videos.values()), strict=True)

    def _has_all(self, video_id: str, rated: dict[int, float]) -> bool | None:
        """None for a clip that cannot be opened."""
        self._report("Opening", 0, 0)
        with (
            suppress(DecodeError, OptionError),
            open_scorer(self.videos[video_id], self.scoring, self._report) as scorer,
        ):
            return rated.keys() >= set(frames_to_rate(scorer))
        return None

    def _opened(self, view: View, scoring: Scoring) -> OpenVideo:
        self._report("Opening", 0, 0)
        path = self.videos[view.video_id]
        if view in self._open and not self.if_open(view):
            self._open.pop(view)[1].close()
        if view not in self._open:
            self._make_room(_MOST_OPEN - 1)
            version = file_version(path)
            self._open[view] = version, OpenVideo(path, scoring, self._count, self.blind, self._report)
        latest = self._open[view]
        self._open = {key: value for key, value in self._open.items() if key != view} | {view: latest}
        return latest[1]

    def _make_room(self, most: int) -> None:
        while len(self._open) > most:
            self._open.pop(next(iter(self._open)))[1].close()

    def _report(self, stage: str, done: int, total: int) -> None:
        self._background.stop_if_closed()
        if not self._is_wanted():
            raise BestFrameError("The page has moved on.")
        self.progress = stage, done, total
