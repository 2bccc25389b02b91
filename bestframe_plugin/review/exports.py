"""Saving the kept frames. The files belong to one rater in one ratings file, and no other job replaces them."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from bestframe_plugin import ratings
from bestframe_plugin.errors import BestFrameError, OccupiedError, OutputError
from bestframe_plugin.jobs.declarations import SHOOT_FOLDER
from bestframe_plugin.jobs.markers import save_markers
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.outputs import documents, stills
from bestframe_plugin.outputs.markers import FORMATS, resolve_lua
from bestframe_plugin.outputs.markers.base import Marker, Markers, timeline_for
from bestframe_plugin.outputs.ownership import Claim, Occupant
from bestframe_plugin.outputs.places import route
from bestframe_plugin.outputs.tags import Owner, Purpose, hashed
from bestframe_plugin.results import Box, no_progress
from bestframe_plugin.review.analysis import Face, Scorer, open_scorer
from bestframe_plugin.review.choices import KEEP, Choices
from bestframe_plugin.review.crops import CropPlace, PlacedCrop
from bestframe_plugin.review.finishing import Finishing
from bestframe_plugin.video.containers.discs import named_as_film

FORMAT_NAMES = {
    "edl": "DaVinci Resolve",
    "resolve-lua": "DaVinci Resolve (script)",
    "xmeml": "Premiere",
    "fcpxml": "Final Cut Pro",
    "avid": "Avid Media Composer",
    "kdenlive": "Kdenlive",
    "otio": "OpenTimelineIO",
    "chapters": "Chapters for ffmpeg",
    "vtt": "Chapters for the web",
    "csv": "Spreadsheet",
}
_POSTER_ENDING = re.compile(r"-kept-(\d+)(-\d+x\d+)?\.jpg\Z")
_UNCUT_LETTERS = 40  # of a video's name, which survive where a poster's name is shortened to fit
_RATER_LETTERS = 24


@dataclass(slots=True)
class Saved:
    files: list[Path] = field(default_factory=list)
    removed: list[Path] = field(default_factory=list)
    left: list[OccupiedError] = field(default_factory=list)  # posters that are the user's now, as when retouched
    failures: dict[Path, BestFrameError] = field(default_factory=dict)  # by video
    hint: str | None = None


class Exports:
    """Without `out`, a shoot's posters go in one folder in `source`, from the grid and from a video's view alike."""

    def __init__(self, choices: Choices, out: Path | None, source: Path, is_shoot: bool) -> None:
        self._choices, self._out, self._is_shoot = choices, out, is_shoot
        self._shoot_folder = source / SHOOT_FOLDER

    def posters(self, scorer: Scorer, finishing: Finishing, person: int) -> Saved:
        """Also removes the posters, in every shape, of frames no longer kept."""
        saved = Saved()
        self._save_posters(scorer, self._kept(scorer), finishing, person, saved)
        self._remove_posters(scorer.video.info.path, saved)
        return saved

    def preview(self, scorer: Scorer, frame: int, finishing: Finishing, box: Box | None) -> tuple[bytes, Sequence[str]]:
        """The file that `posters` would save of a frame with this placed crop, and the warnings about it."""
        job = finishing.job(self._choices.id_of(scorer.video.info.path))
        picks = scorer.as_picks([frame])
        pictures, warnings = scorer.posters(replace(picks, picks=(replace(picks[0], box=box),)), job)
        [(_, pixels)] = pictures
        path = self._poster_folders(scorer.video.info.path)[0] / "-.jpg"
        owner = self._claim(scorer.video.info.path, path.parent).owner(path)
        return stills.encode(pixels, "jpeg", owner, job.encoding), warnings

    def all_posters(self, videos: Sequence[Path], scoring: Scoring, finishing: Finishing, person: int) -> Saved:
        """As `posters`, but only of frames that show the person. A video that fails costs only its own."""
        saved = Saved()
        for video, own in zip(videos, self._choices.of_each(videos), strict=True):
            try:
                if KEEP in own.values():
                    with open_scorer(video, scoring, no_progress) as scorer:
                        self._save_posters(scorer, scorer.showing_person(self._kept(scorer)), finishing, person, saved)
                self._remove_posters(video, saved)
            except BestFrameError as error:
                saved.failures[video] = error
        return saved

    def markers(self, scorer: Scorer, form: str) -> Saved:
        """With no frame kept, the video's marker files are removed."""
        info = scorer.video.info
        if not (kept := self._kept(scorer)):
            return Saved(removed=self._remove_markers(info.path))
        picks = scorer.as_picks(kept)
        markers = Markers.place(info, timeline_for(info, None, None, None), list(map(Marker, picks)))
        folder = self._out or named_as_film(info.path).parent
        claim = self._claim(info.path, folder)
        path = self._path(claim, folder, f"-kept{FORMATS[form].suffixes[0]}")
        save_markers(claim, markers, form, path)
        return Saved([path], hint=FORMATS[form].hint_for(markers.timeline))

    def _kept(self, scorer: Scorer) -> list[int]:
        info = scorer.video.info
        return [n for n, rating in self._choices.of(info.path).items() if rating == KEEP and n < info.frame_count]

    def _claim(self, video: Path, folder: Path) -> Claim:
        whose = [route(self._choices.path, folder.resolve() / "-"), ratings.plain_rater(self._choices.rater)]
        claim = Claim(video).for_job(Purpose("review", hashed(ascii(whose)), is_chosen=True))
        return claim if self._out else claim.private()

    def _names(self, claim: Claim, folder: Path, ending: str, person: str = "") -> list[Path]:
        """The plain name, and those to use where another rater has it."""
        rater = "-".join(re.findall(r"\w+", self._choices.rater))[:_RATER_LETTERS]
        labels = ("", f"-{rater}", f"-{rater}-{hashed(claim.purpose.selection + claim.purpose.series)}")
        return [Path(str(documents.default_path(claim, folder, person + label + ending))) for label in labels]

    def _path(self, claim: Claim, folder: Path, ending: str, person: str = "") -> Path:
        names, free = self._names(claim, folder, ending, person), []
        for path in names:
            if owner := claim.wrote(path):
                if owner.purpose in (None, claim.purpose):
                    return path
            elif claim.occupant(path) != Occupant.OTHER_JOBS:
                free.append(path)
        return free[0] if free else names[-1]

    def _poster_folders(self, video: Path) -> list[Path]:
        """The one to save in, and then any that an earlier review of the video, alone or in its shoot, used."""
        if self._out:
            return [self._out]
        folders = [self._shoot_folder, named_as_film(video).parent]
        return folders if self._is_shoot or self._posters_in(video, self._shoot_folder) else folders[::-1]

    def _save_posters(
        self, scorer: Scorer, kept: Sequence[int], finishing: Finishing, person: int, saved: Saved
    ) -> None:
        if not kept:
            return
        info, shape = scorer.video.info, finishing.shape
        job = finishing.job(self._choices.id_of(info.path))
        folder = self._poster_folders(info.path)[0]
        claim = self._claim(info.path, folder)
        faces = {frame: scorer.person_face(frame) if job.shapes else None for frame in kept}
        [crops] = self._choices.crops_of_each([info.path])
        fitting = {place: crop for place, crop in crops.items() if crop.size == (info.width, info.height)}
        picks = scorer.as_picks(kept)
        placed = (replace(p, box=_placed_box(fitting, p.frame_index, shape, faces[p.frame_index])) for p in picks)
        pictures, warnings = scorer.posters(replace(picks, picks=tuple(placed)), job)
        saved.hint = " ".join(warnings) or saved.hint
        for frame, pixels in pictures:
            ending = f"-kept-{frame}{finishing.ending}.jpg"
            face = faces[frame]
            # By the face, since a person's number may be another's once the folder has changed.
            own = claim.for_job(claim.purpose._replace(series=hashed(str(face)) if face else ""))
            path = self._path(own, folder, ending, f"-person{person}" if face else "")
            try:
                stills.save_images(own, {frame: path}, [(frame, pixels)], job.encoding)
            except OccupiedError as error:
                saved.left.append(error)
            else:
                saved.files.append(path)

    def _posters_in(self, video: Path, folder: Path) -> dict[Path, Owner]:
        """This rater's unedited posters of the video, and those of earlier releases, which name no rater."""
        claim, start = self._claim(video, folder), named_as_film(video).stem[:_UNCUT_LETTERS]
        found = (path for path in folder.glob("*-kept-*.jpg") if path.name.startswith(start))
        return {path: owner for path in found if _POSTER_ENDING.search(path.name) and (owner := claim.wrote(path))}

    def _remove_posters(self, video: Path, saved: Saved) -> None:
        """Those of frames that are not kept, and those that have just been saved in the other folder."""
        home, *others = self._poster_folders(video)
        for folder in (home, *others):
            if not (posters := self._posters_in(video, folder)):
                continue
            claim = self._claim(video, folder)
            own = self._choices.of(video)  # only now, since saving takes time
            rejected = own.keys() - self._choices.kept_by_anyone(video)
            unwanted = []
            for path, owner in posters.items():
                [(digits, shape)] = _POSTER_ENDING.findall(path.name)
                if owner.purpose:
                    has_moved = folder != home and home / path.name in saved.files
                    is_unwanted = own.get(int(digits)) != KEEP or has_moved
                else:  # it may be another rater's, or have been renamed
                    is_unwanted = int(digits) in rejected and path in self._names(
                        claim, folder, f"-kept-{digits}{shape}.jpg"
                    )
                unwanted += [path] if is_unwanted else []
            _remove(claim, unwanted, saved.removed)
        saved.files = [path for path in saved.files if path not in saved.removed]

    def _remove_markers(self, video: Path) -> list[Path]:
        folder = self._out or named_as_film(video).parent
        claim = self._claim(video, folder)
        # One of an earlier release names no rater, so it goes only where this one has ruled and nobody keeps a frame.
        is_ruled_out = bool(self._choices.of(video)) and not self._choices.kept_by_anyone(video)
        endings = sorted({f"-kept{form.suffixes[0]}" for form in FORMATS.values()})
        names = (path for ending in endings for path in self._names(claim, folder, ending))
        unwanted = [path for path in names if (owner := claim.wrote(path)) and (owner.purpose or is_ruled_out)]
        scripts = [path.read_bytes() for path in unwanted if path.suffix == ".lua"]
        removed: list[Path] = []
        _remove(claim, unwanted, removed)
        for copy in resolve_lua.store_paths(video):  # which is what Resolve's script reads
            with suppress(OSError):
                if copy.read_bytes() in scripts:
                    copy.unlink()
        return removed


def _placed_box(crops: Mapping[CropPlace, PlacedCrop], frame: int, shape: str, face: Face | None) -> Box | None:
    """The box that was placed for the person with this face, or without one for everyone."""
    for place, crop in crops.items():
        is_theirs = bool(place.face) and math.dist(place.face, face[:2]) < face.width / 2 if face else not place.face
        if (place.frame, place.shape) == (frame, shape) and is_theirs:
            return crop.box
    return None


def _remove(claim: Claim, paths: Sequence[Path], removed: list[Path]) -> None:
    for path in paths:
        claim.discard(path)
        if not claim.remove_discarded():
            raise OutputError(f"Cannot remove {path}, whose frame is no longer kept.")
        removed.append(path)
