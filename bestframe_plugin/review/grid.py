"""The best frames of all the videos, found in the background so that single videos can be reviewed meanwhile."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from bestframe_plugin.cores import usable_cores
from bestframe_plugin.errors import DecodeError, OptionError, one_line
from bestframe_plugin.files import file_version
from bestframe_plugin.jobs.declarations import ShootJob
from bestframe_plugin.jobs.mapping import Workers
from bestframe_plugin.jobs.shoot import run_shoot
from bestframe_plugin.review.analysis import open_scorer
from bestframe_plugin.review.background import Background
from bestframe_plugin.review.choices import KEEP, Choices
from bestframe_plugin.review.people import People
from bestframe_plugin.review.video import Json, tile_of

_MOST_THREADS = 4

_Frame = tuple[str, int]  # with its video's id


@dataclass(slots=True)
class _Search:
    versions: list[str | None]
    progress: tuple[str, int, int] = ("Waiting", 0, 0)
    work: Future[None] | None = None
    best: dict[_Frame, Json] | None = None  # in order of rank
    notes: Sequence[str] = ()
    tiles: dict[_Frame, tuple[Json, bytes] | None] = field(default_factory=dict)  # None if damaged, or of others

    @property
    def is_busy(self) -> bool:
        return bool(self.work and not self.work.done())

    @property
    def failure(self) -> BaseException | None:
        return self.work.exception() if self.work and self.work.done() else None


class Grid:
    def __init__(
        self, videos: Mapping[str, Path], choices: Choices, people: People, count: int, background: Background
    ) -> None:
        self._videos = videos
        self._choices = choices
        self._people = people
        self._count = count
        self._background = background
        self._lock = threading.Lock()
        self._searches: dict[int, _Search] = {}  # by person

    def state(self, person: int, refresh: bool) -> Json:
        """Starts what is left to do, and never waits for it. The best frames come first, then any other kept ones.

        With `refresh`, a search that failed, or whose videos have changed since, is made again.
        """
        chosen = zip(self._videos, self._choices.of_each(self._videos.values()), strict=True)
        kept = [(video, frame) for video, own in chosen for frame in sorted(own) if own[frame] == KEEP]
        with self._lock:
            search = self._searches.setdefault(person, _Search([]))
            if not search.work or (refresh and not search.is_busy):
                versions = list(map(file_version, self._videos.values()))
                if search.failure or versions != search.versions:
                    search = self._searches[person] = _Search(versions)
            if not (is_busy := search.is_busy):
                if search.failure:
                    raise search.failure
                if is_busy := search.best is None or not search.tiles.keys() >= set(kept):
                    search.work = self._background.start(lambda: self._complete(search, person, kept))
        best = search.best or {}
        frames = dict.fromkeys([*best, *kept])
        tiles = [tile[0] | best.get(frame, {}) for frame in frames if (tile := search.tiles.get(frame))]
        return {"progress": search.progress if is_busy else None, "tiles": tiles, "notes": search.notes}

    def picture(self, person: int, video_id: str, frame: int) -> bytes | None:
        tile = self._searches.get(person, _Search([])).tiles.get((video_id, frame))
        return tile[1] if tile else None

    def _complete(self, search: _Search, person: int, kept: Sequence[_Frame]) -> None:
        def report(stage: str, done: int, total: int) -> None:
            self._background.stop_if_closed()
            search.progress = stage, done, total

        scoring = self._people.scoring_for(person)
        if search.best is None:
            ids = {str(path): video_id for video_id, path in self._videos.items()}
            threads = min(max(usable_cores() - 1, 1), _MOST_THREADS)  # a core is left for the video on screen
            workers = Workers(threads=threads, on_step=self._background.stop_if_closed)
            shoot = run_shoot(scoring.as_a(ShootJob, count=self._count), list(ids), None, report, workers).shoot
            failures = [f"{Path(name).name}: {message}" for name, message in shoot.failures.items()]
            search.notes = [one_line(note) for note in (*failures, *shoot.warnings)]
            search.best = {
                (ids[str(p.video.path)], p.frame_index): {"rank": p.rank, "reasons": p.reasons} for p in shoot
            }
        missing = [frame for frame in dict.fromkeys([*search.best, *kept]) if frame not in search.tiles]
        for done, (video_id, number) in enumerate(missing):
            report("Drawing", done, len(missing))
            tile = None
            with (
                suppress(DecodeError, OptionError),
                open_scorer(self._videos[video_id], scoring, self._background.stop_if_closed) as scorer,
            ):
                facts, picture = tile_of(scorer, number)
                tile = (facts | {"video": video_id}, picture) if scorer.showing_person([number]) else None
            search.tiles[video_id, number] = tile
