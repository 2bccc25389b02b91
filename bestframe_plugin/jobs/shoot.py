"""Finding the best stills of many videos together, and saving them in one folder."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import cast

from bestframe_plugin.addresses import public_name
from bestframe_plugin.buckets.client import known_version
from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.errors import BestFrameError, NoMatchError, OptionError, SetupError, explain
from bestframe_plugin.jobs import posters as stills
from bestframe_plugin.jobs.finding import expand_folders
from bestframe_plugin.jobs.parallel import side_by_side
from bestframe_plugin.jobs.people import settled
from bestframe_plugin.jobs.settings import Posters, Scoring
from bestframe_plugin.jobs.shoot_folder import ShootFolder
from bestframe_plugin.jobs.video import engine_for, open_video
from bestframe_plugin.outputs import ownership
from bestframe_plugin.results import Picks, Progress, Shoot, ShootPick, no_progress
from bestframe_plugin.search import shoot as choosing
from bestframe_plugin.search.search import pick_frames
from bestframe_plugin.video.io.origin import opened_origin
from bestframe_plugin.video.source import Video

NAME = "{rank:02}-{stem}"


class ShootJob:
    """`inputs` are videos, folders and addresses. Raises OptionError."""

    def __init__(self, inputs: Sequence[str], scoring: Scoring, posters: Posters, threads: int | None = None) -> None:
        if "-" in inputs:
            raise OptionError("A shoot's videos are read twice, so none can be standard input.")
        listed = dict(expand_folders(inputs))
        self._failures = {name: str(error) for name, error in listed.items() if error}
        self._versions = {name: known_version(name) for name, error in listed.items() if not error}
        self._scoring, self._threads = scoring, threads
        self.lut = scoring.lut
        self._inputs = inputs
        named = posters.destination.with_default_name(NAME)
        self._has_default_names = named != posters.destination
        self._shapes = stills.by_shape(replace(posters, destination=named), Path())
        self._folder: ShootFolder | None = None
        self._warnings: list[str] = []
        self._picks: list[tuple[str, Posters, ShootPick]] = []

    @property
    def shoot(self) -> Shoot:
        failures = {public_name(name): message for name, message in self._failures.items()}
        picks = tuple(pick for _, _, pick in self._picks)
        return Shoot(engine_for(self._scoring).model.name, picks, tuple(dict.fromkeys(self._warnings)), failures)

    @property
    def picks(self) -> list[tuple[str, Posters, ShootPick]]:
        """Each with its video and the settings of its shape."""
        return list(self._picks)

    @property
    def names(self) -> list[str]:
        """Of each pick's video, as it was given."""
        return [public_name(name) for name, _, _ in self._picks]

    def find(self, on_progress: Progress = no_progress, on_step: Progress = no_progress) -> None:
        """A video that fails costs only its own stills. Raises SetupError. `on_step` is that of `side_by_side`."""
        self._scoring = settled(list(self._versions), self._scoring, on_progress)
        self._warnings += engine_for(self._scoring).warnings
        offers, names = dict[str, list[choosing.Candidates]](), list(self._versions)
        with closing(side_by_side(self._offer, names, on_progress, self._threads, on_step)) as results:
            for name, result in zip(names, results, strict=True):
                try:
                    offers[name] = result()
                except NoMatchError:
                    continue
                except SetupError:
                    raise
                except Exception as error:
                    self._failures[name] = explain(error)
        names = list(offers)
        for place, posters in enumerate(self._shapes):
            chosen = choosing.choose_among([offer[place] for offer in offers.values()], posters.count)
            self._picks += [(names[video], posters, pick) for video, pick in chosen]
            if len(chosen) < posters.count:
                rest = "the rest are poor, retakes, or not what was asked for"
                self._warnings.append(f"Found {len(chosen)} of the {posters.count} stills asked for: {rest}.")
            for name in (names[video] for video, _ in chosen):
                self._warnings += (f"{public_name(name)}: {text}" for text in offers[name][place].picks.warnings)

    def save(self, force: bool = False, on_progress: Progress = no_progress) -> None:
        if self._picks:
            series = [posters.destination for posters in self._shapes]
            videos = list(self._versions)
            self._folder = ShootFolder(self._inputs, videos, self._scoring, series, self._has_default_names)
            self._warnings += self._folder.warnings
            self.save_in(self._folder, force, on_progress)

    def remove_outdated(self) -> tuple[AnyPath, ...]:
        """For when all is saved: the stills of this selection that are no longer among the best."""
        removed, warnings = remove_outdated(self._folder, self.shoot)
        self._warnings += warnings
        return removed

    def save_in(self, folder: ShootFolder, force: bool, on_progress: Progress) -> None:
        names = list(dict.fromkeys(name for name, _, _ in self._picks))
        saved: list[tuple[str, Posters, ShootPick]] = []
        with closing(
            side_by_side(lambda name, _: self._save(name, folder, force), names, on_progress, self._threads)
        ) as results:
            for name, result in zip(names, results, strict=True):
                try:
                    saved += result()
                except BestFrameError as error:
                    self._failures[name] = str(error)
        self._picks = sorted(saved, key=lambda one: (self._shapes.index(one[1]), one[2].rank))

    def _offer(self, name: str, on_progress: Progress) -> list[choosing.Candidates]:
        found = []
        with open_video(name, self._scoring, on_progress) as scorer:
            for posters in self._shapes:
                count = choosing.offered_count(scorer.video, posters.count, len(self._versions))
                picks = pick_frames(scorer, stills.request_for(scorer, self._scoring, replace(posters, count=count)))
                picks = stills.framed(scorer, replace(picks, warnings=scorer.file_warnings()), posters)
                found.append(choosing.rate(scorer, picks))
        return found

    def _save(self, name: str, folder: ShootFolder, force: bool) -> list[tuple[str, Posters, ShootPick]]:
        saved = []
        with opened_origin(name) as origin, Video(origin, lut=self.lut) as video:
            if known_version(name) != self._versions[name]:
                raise BestFrameError("The video changed while the others were being analysed. Try again.")
            for place, posters in enumerate(self._shapes):
                if own := tuple(pick for by, shape, pick in self._picks if (by, shape) == (name, posters)):
                    placed = replace(posters, destination=folder.place(posters.destination))
                    claim = folder.claim(name, origin, place, force)
                    picks = stills.save(video.stills, Picks(video.info, "", own, ()), placed, claim)
                    saved += [(name, posters, cast(ShootPick, pick)) for pick in picks]
        return saved


def remove_outdated(folder: ShootFolder | None, shoot: Shoot) -> tuple[tuple[AnyPath, ...], list[str]]:
    """What was removed, and any warning. A run in which a video failed removes nothing."""
    outdated = folder.outdated({pick.path for pick in shoot if pick.path}) if folder and shoot else {}
    if outdated and shoot.failures:
        return (), [f"Since a video failed, an earlier run's stills were left, such as {next(iter(outdated))}."]
    return tuple(path for path in outdated if ownership.remove(path, lambda owner, at: owner == outdated[at])), []
