"""The folder that a shoot's stills go in, and the stills that earlier runs left there."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from bestframe_plugin.addresses import has_scheme, public_name
from bestframe_plugin.buckets.paths import AnyPath, path_of
from bestframe_plugin.errors import BestFrameError
from bestframe_plugin.jobs import purposes
from bestframe_plugin.jobs.declarations import SHOOT_FOLDER
from bestframe_plugin.jobs.finding import is_folder
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.outputs import ownership
from bestframe_plugin.outputs.naming import Destination
from bestframe_plugin.outputs.ownership import Claim
from bestframe_plugin.outputs.places import has_name, name_mark
from bestframe_plugin.outputs.tags import Owner, Purpose, hashed
from bestframe_plugin.ranking.identity import Person
from bestframe_plugin.storage import blocks_folder, files_under, path_inside
from bestframe_plugin.video.io.origin import Origin, opened_origin

_KIND = "best"
_MARKED_VIDEOS = 4  # beside its own, by which a still is known to be of this shoot after its clip has gone
_NAME_DIGITS = 8  # a video's mark is a hash of its name, and then one of its content
_LABEL_LETTERS = 40


class _Earlier(NamedTuple):
    """The stills in a folder that were made from some of the shoot's videos."""

    ours: dict[AnyPath, Owner]
    has_others: bool  # of another selection


class ShootFolder:
    """`videos` are those of the `inputs`. `series` are where each shape's stills go, with `{person}` for any number.

    Where the folder holds another selection of these videos, and `may_divert`, this one gets a folder inside it.
    """

    def __init__(
        self,
        inputs: Sequence[str],
        videos: Sequence[str],
        scoring: Scoring,
        series: Sequence[Destination],
        may_divert: bool,
    ) -> None:
        self._inputs, self._videos, self._scoring = inputs, videos, scoring
        self._series = [destination.with_fixed_folders() for destination in series]
        self._mark = cache(_mark_of)
        self._by_name: dict[str, list[str]] = {}
        for video in sorted(videos):
            self._by_name.setdefault(_name_mark(video), []).append(video)
        self._earlier = cache(self._find_earlier)
        self._left_out = _names_left_out(inputs) - self._by_name.keys()
        self._top = self._series[0].folder or Path()
        self._inner = self._choose_inner() if may_divert else None
        self._purpose = self._purpose_in(self._inner)
        self._ours = self._earlier(self._inner).ours

    @property
    def warnings(self) -> list[str]:
        if not self._inner:
            return []
        return [f"{self._top} holds another selection of these videos, so this one is in {self._top / self._inner}."]

    def place(self, destination: Destination) -> Destination:
        return _inside(destination.with_fixed_folders(), self._inner)

    def claim(self, video: str, origin: Origin, shape: int, force: bool) -> Claim:
        """For the stills of one video in one of the `series`."""
        marked = [video, *(self._by_name[name][0] for name in sorted(self._by_name)[:_MARKED_VIDEOS])]
        marks = tuple(dict.fromkeys(filter(None, map(self._mark, marked))))
        purpose = self._purpose._replace(series=hashed(self._series[shape].pattern), shoot=marks)
        claim = Claim(origin, force=force).for_job(purpose).inheriting(self._ours)
        return claim.private() if self._top == Path(SHOOT_FOLDER) else claim

    def outdated(self, saved: Collection[AnyPath]) -> dict[AnyPath, Owner]:
        """This selection's stills from earlier runs, with their tags."""
        return {path: owner for path, owner in self._ours.items() if path not in saved}

    def _choose_inner(self) -> str | None:
        """The folder that has this selection already, or else the first that has no other."""
        label = _label(self._inputs, self._scoring)
        exact = purposes.of_shoot(_KIND, self._inputs, self._scoring, self._top, exact=True).selection
        names = [None, label, f"{label}-{exact}"]
        free = []
        for inner in names:
            earlier = self._earlier(inner)
            if earlier.ours:
                return inner
            if not earlier.has_others and not (inner and blocks_folder(self._top / inner)):
                free.append(inner)
        return free[0] if free else names[-1]

    def _purpose_in(self, inner: str | None) -> Purpose:
        return purposes.of_shoot(_KIND, self._inputs, self._scoring, self._top / inner if inner else self._top)

    def _find_earlier(self, inner: str | None) -> _Earlier:
        purpose = self._purpose_in(inner)
        ours, has_others = dict[AnyPath, Owner](), False
        for series in (_inside(destination, inner) for destination in self._series):
            tagged = {path: owner for path in _matching(series) for owner in ownership.owners(path)[:1]}
            for path, owner in tagged.items():
                if not owner.purpose:
                    if not self._is_of_earlier_release(path, series, len(tagged)):
                        continue
                    is_ours = self._scoring.person is None and not self._scoring.query
                elif has_name(owner, path) and owner.purpose.series == hashed(series.pattern):
                    if not any(map(self._is_in_shoot, owner.purpose.shoot)):
                        continue  # of another shoot, as from the last card that was mounted here
                    is_ours = owner.purpose.is_same_job(purpose)
                else:
                    continue
                ours |= {path: owner} if is_ours else {}
                has_others |= not is_ours
        marks = (mark for owner in ours.values() if owner.purpose for mark in owner.purpose.shoot)
        if any(mark[:_NAME_DIGITS] in self._left_out for mark in marks):
            return _Earlier({}, True)  # of other files of the same folder
        return _Earlier(ours, has_others)

    def _is_in_shoot(self, mark: str) -> bool:
        return mark in map(self._mark, self._by_name.get(mark[:_NAME_DIGITS], ()))

    def _is_of_earlier_release(self, path: AnyPath, series: Destination, stills: int) -> bool:
        """Its tag does not say where it was written, so it must have a name that a run of that many stills gives."""
        inside = path_inside(series.folder or Path(), path)
        for name in self._videos:
            video = path_of(public_name(name))
            named = video.stem in inside and series.matcher([video.stem, video.name]).fullmatch(inside)
            if named and 0 < int(named.groupdict().get("rank", 1)) <= stills:
                with suppress(BestFrameError), opened_origin(name) as origin:
                    if Claim(origin).wrote(path):
                        return True
        return False


def _inside(destination: Destination, inner: str | None) -> Destination:
    return replace(destination, folder=(destination.folder or Path()) / f"{inner}/") if inner else destination


def _matching(series: Destination) -> Iterator[AnyPath]:
    """The plain files that have a name of this series."""
    folder = series.folder or Path()
    matcher = series.matcher()
    listed: list[AnyPath] = []
    with suppress(OSError):
        listed = files_under(folder, series.pattern.count("/"))
    return (path for path in sorted(listed, key=str) if matcher.fullmatch(path_inside(folder, path)))


def _name_mark(video: str) -> str:
    return name_mark(path_of(public_name(video)).name)


def _mark_of(video: str) -> str | None:
    with suppress(BestFrameError), opened_origin(video) as origin:
        if fingerprint := Claim(origin).fingerprint():
            return _name_mark(video) + hashed(fingerprint)
    return None


def _names_left_out(inputs: Sequence[str]) -> set[str]:
    """The marks of what else lies in the folders of the files that were named one by one."""
    names: list[str] = []
    for folder in {Path(name).parent for name in inputs if not has_scheme(name) and not is_folder(name)}:
        with suppress(OSError):
            names += os.listdir(folder)  # noqa: PTH208
    return set(map(name_mark, names))


def _label(inputs: Sequence[str], scoring: Scoring) -> str:
    """A folder's name for a selection, such as `person2`."""
    who = scoring.asked_for or scoring.person
    numbers = [one.number if isinstance(one, Person) else one for one in (who if isinstance(who, tuple) else [who])]
    people = [f"person{number}" if isinstance(number, int) else "person" for number in numbers] if who else []
    words = ["people" if scoring.for_everyone else None, *people, scoring.query]
    words.append("candid" if scoring.mode == "candid" else None)
    first = Path(public_name(inputs[0])).resolve().stem
    text = " ".join(filter(None, words)) or first
    return "-".join(re.findall(r"\w+", text))[:_LABEL_LETTERS] or "more"
