"""Who recurs in the videos under review. They are found in the background, and held in memory alone."""

import hashlib
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

import numpy as np

from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs.people import find_people, heads_of
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.review.background import Background
from bestframe_plugin.review.frames import as_jpeg
from bestframe_plugin.review.video import Json
from bestframe_plugin.search.people import PersonSeen


class People:
    """They have the numbers that `bestframe people` gives them. Person 0 is everyone."""

    def __init__(self, videos: Mapping[str, Path], scoring: Scoring, background: Background) -> None:
        self._ids = {str(path): video_id for video_id, path in videos.items()}
        self._scoring = scoring
        self._background = background
        self._lock = threading.Lock()
        self._search: Future[tuple[PersonSeen, ...]] | None = None
        self._progress: tuple[str, int, int] = ("Opening", 0, 0)
        self.faces: dict[int, bytes] = {}

    def state(self) -> Json:
        """Starts the search, and never waits for it."""
        if not (search := self._started()).done():
            return {"progress": self._progress, "people": []}
        people = [
            {"id": _id_of(seen), "number": seen.number, "videos": [self._ids[name] for name in seen.videos]}
            for seen in search.result()
        ]
        return {"progress": None, "people": people}

    def number_of(self, person_id: str) -> int:
        """Waits for the search, which a page that has outlived its server may not have asked this one for."""
        for seen in self._started().result():
            if _id_of(seen) == person_id:
                return seen.number
        raise OptionError("The videos have changed, and the people have been renumbered. Choose the person again.")

    def scoring_for(self, person: int) -> Scoring:
        if not person:
            return self._scoring
        return replace(self._scoring, person=self._started().result()[person - 1].person)

    def _started(self) -> Future[tuple[PersonSeen, ...]]:
        with self._lock:
            self._search = self._search or self._background.start(self._find)
            return self._search

    def _find(self) -> tuple[PersonSeen, ...]:
        people = find_people(list(self._ids), self._scoring, self._report, self._background.stop_if_closed).people
        for number, head in heads_of(people, self._scoring.lut, self._background.stop_if_closed):
            self.faces[number] = as_jpeg(np.asarray(head))
            self._report("Drawing", len(self.faces), len(people))
        return people

    def _report(self, stage: str, done: int, total: int) -> None:
        self._background.stop_if_closed()
        self._progress = stage, done, total


def _id_of(seen: PersonSeen) -> str:
    """What the page knows a person by. In a later run it is the same person's or nobody's, which a number is not."""
    return hashlib.sha256(seen.person.looks).hexdigest()[:16]
