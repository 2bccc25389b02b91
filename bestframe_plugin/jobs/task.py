"""One video's job as it travels to a worker, and what comes back. Both are plain values."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.files import remove_staged, staging_label
from bestframe_plugin.jobs import STALL_SECONDS
from bestframe_plugin.jobs.settings import Job, Place
from bestframe_plugin.ranking.model_spec import ModelSpec
from bestframe_plugin.video.containers.discs import named_as_film

if TYPE_CHECKING:
    from bestframe_plugin.features.devices import Device

_SLOWEST_BYTES_A_SECOND = 10**6  # a long stretch without keyframes is decoded in silence

Fault = Literal["file", "transient", "crash", "setup"]
"""Of this version of the file; of the moment, such as a full disk; of the worker; or of the installation."""


@dataclass(frozen=True, slots=True)
class Task:
    """Its paths are absolute, so that any process can run it."""

    video: AnyPath
    job: Job
    stall_seconds: float = STALL_SECONDS
    earlier: tuple[str, ...] = ()  # the outputs of an earlier version of the video
    version: str = ""  # of an object, which tells its size

    def stall_limit(self) -> float:
        """The seconds that its worker may go without progress."""
        size = int(self.version.partition(":")[0] or 0)
        with suppress(OSError):
            size = self.video.stat().st_size if isinstance(self.video, Path) else size
        return self.stall_seconds + size / _SLOWEST_BYTES_A_SECOND

    def on(self, device: "Device") -> "Task":
        return replace(self, job=replace(self.job, scoring=replace(self.job.scoring, device=device)))

    def placed(self, device: "Device") -> "Task":
        """On this device, unless it names one."""
        return self.on(device) if self.job.scoring.device == "auto" else self

    def remove_staged(self) -> None:
        """Remove what a killed worker left half-written for this video, and nothing else."""
        posters, marking = self.job.posters, self.job.marking
        places = [(marking.folder, 0)] if marking else []
        places += [(posters.destination.folder, len(Path(posters.destination.pattern).parts) - 1)] if posters else []
        places += [(self.job.preview.place.folder, 0)] if self.job.preview else []
        places += [(sprites.folder, 2 if sprites.naming else 0)] if (sprites := self.job.sprites) else []
        beside = (named_as_film(self.video) if isinstance(self.video, Path) else self.video).parent
        for folder, depth in places:
            remove_staged(folder or beside, staging_label(self.video), depth)


@dataclass(frozen=True, slots=True)
class Result:
    error: str | None = None
    fault: Fault | None = None
    posters: tuple[str, ...] = ()
    markers: str | None = None
    kept: tuple[str, ...] = ()  # the user's own files, which stand in for an output
    poster_is_kept: bool = False  # the first of those stands in for the first picture
    needs: tuple[str, ...] | None = None  # see `needed`; state of version 1 has none
    digest: str = ""  # of the outputs
    cut_short: bool = False
    warnings: tuple[str, ...] = ()
    report: dict[str, Any] = field(default_factory=dict)  # as `pick --json` prints it
    sprites: tuple[str, ...] = ()  # any WebVTT file, and then the sheets
    preview: str | None = None
    removed: tuple[str, ...] = ()  # by this run. It is told once, and so is not stored

    @property
    def files(self) -> tuple[str, ...]:
        return (*self.posters, *filter(None, [self.markers, self.preview]), *self.sprites)

    @property
    def outputs(self) -> dict[str, Any]:
        """As events and webhooks tell them."""
        return {key: getattr(self, key) for key in ("posters", "markers", "kept", "sprites", "preview", "warnings")}

    @property
    def needed(self) -> tuple[str, ...]:
        """The files without which the job is due again: its outputs, and any video that holds their plain name."""
        return (*self.files, *self.kept) if self.needs is None else self.needs

    @property
    def poster(self) -> str:
        """The first, whoever made it."""
        return self.kept[0] if self.poster_is_kept else next(iter([*self.posters, *self.kept]), "")

    @property
    def marker_file(self) -> str:
        return self.markers or next(reversed(self.kept), "")

    def to_json(self) -> str:
        return json.dumps({key: value for key, value in asdict(self).items() if key != "removed"})

    @classmethod
    def from_json(cls, text: str | None) -> "Result":
        values = json.loads(text or "{}")
        lists: dict[str, Any] = {key: tuple(value) for key, value in values.items() if isinstance(value, list)}
        return cls(**values | lists)


def with_absolute_paths(job: Job, folder: AnyPath | None = None) -> Job:
    """With every path absolute, and its outputs under `folder` where that is given."""
    model, posters, marking = job.scoring.model, job.posters, job.marking
    scoring = replace(job.scoring, model=str(ModelSpec.of(model)))
    if posters and (place := folder or posters.destination.folder):
        posters = replace(posters, destination=replace(posters.destination, folder=place.absolute()))
    if marking and (place := folder or marking.folder):
        marking = replace(marking, folder=place.absolute())
    if job.sprites and (place := folder or job.sprites.folder):
        job = replace(job, sprites=replace(job.sprites, folder=place.absolute()))
    if job.preview and (place := folder or job.preview.place.folder):
        job = replace(job, preview=replace(job.preview, place=Place(place.absolute())))
    return replace(job, scoring=scoring, posters=posters, marking=marking)


def settings_hash(job: Job) -> str:
    """Of the settings that shape the outputs. Unset ones are left out, so that a new option changes no stored hash."""

    def chosen(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        incidental = ("device", "cache", "force", "keeps_others", "mirrored", "has_siblings")
        kept = {key: value for key, value in pairs if value not in (None, (), (None, None)) and key not in incidental}
        kept |= {"crops": [[*filter(None, crop)] for crop in kept["crops"]]} if "crops" in kept else {}
        return {key: value for key, value in kept.items() if value or key not in ("keep_date", "trim_bars")}

    settings = asdict(job, dict_factory=chosen)
    for part in (settings.get("posters", {}).get("destination"), settings.get("marking")):
        if part:  # stored hashes cover this, and would otherwise have whole libraries done again
            part["has_twins"] = True
    model = ModelSpec.of(job.scoring.model)
    if not model.is_shipped:  # a folder can be trained again
        settings["manifest"] = model.manifest_sha256
    return hashlib.sha256(json.dumps(settings, default=str, sort_keys=True).encode()).hexdigest()[:16]
