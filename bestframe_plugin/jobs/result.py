"""What the watcher and a backfill remember of a finished video, and of the options that it was done with."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, is_dataclass
from typing import Any

from bestframe_plugin.jobs.declarations import Job, PosterJob
from bestframe_plugin.jobs.run import run
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.task import Task
from bestframe_plugin.jobs.video import Done
from bestframe_plugin.results import Progress

# Stored hashes have these names, and these options even at their defaults. A change would redo whole libraries.
_STORED_NAMES = {"pick": "posters", "markers": "marking", "crop": "crops", "budget": "budget_seconds"}
_STORED_NAMES |= {"min_gap_seconds": "min_gap", "length_seconds": "seconds_each"}
_ALWAYS_STORED = {"mode", "model", "faces", "count", "per_shot"}
_STORED_PREVIEW_SECONDS = 1.2  # where no length is set


@dataclass(frozen=True, slots=True)
class Result:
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
    others: tuple[str, ...] = ()  # a contact sheet, and further people's marker files
    removed: tuple[str, ...] = ()  # by this run. It is told once, and so is not stored

    @property
    def files(self) -> tuple[str, ...]:
        return (*self.posters, *filter(None, [self.markers, self.preview]), *self.sprites, *self.others)

    @property
    def outputs(self) -> dict[str, Any]:
        """As events and webhooks tell them."""
        told = {key: getattr(self, key) for key in ("posters", "markers", "kept", "sprites", "preview", "warnings")}
        return told | {"others": self.others} if self.others else told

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
        stored = json.loads(text or "{}")
        for unused in ("error", "fault"):  # in state before version 3
            stored.pop(unused, None)
        values: dict[str, Any] = {key: tuple(one) if isinstance(one, list) else one for key, one in stored.items()}
        return cls(**values)


def run_for_result(task: Task[PosterJob], on_progress: Progress) -> Result:
    done = run(task.job, task.video, task.sink, on_progress)
    markers, preview, sprites, sheet = (
        done.also.get(one, Done({})) for one in ("markers", "preview", "sprites", "sheet")
    )
    others = [*sheet.files, *markers.files[1:]]
    files = [*done.files, *markers.files[:1], *preview.files, *sprites.files, *others]
    return Result(
        posters=tuple(map(str, done.files)),
        markers=next(map(str, markers.files), None),
        sprites=tuple(map(str, sprites.files)),
        preview=next(map(str, preview.files), None),
        others=tuple(map(str, others)),
        kept=tuple(map(str, done.kept)),
        poster_is_kept=bool(done.found) and not done.found[0][1],
        needs=tuple(map(str, [*files, *done.kept, *done.siblings])),
        digest=hashlib.sha256(repr(list(map(done.digests, files))).encode()).hexdigest()[:16],
        cut_short=done.cut_short,
        warnings=tuple(dict.fromkeys(done.warnings + markers.warnings)),
        report=done.report,
        removed=tuple(map(str, done.removed)),
    )


def settings_hash(job: PosterJob) -> str:
    """Of the options that shape the outputs. Unset ones are left out, so that a new option changes no stored hash."""
    settings: dict[str, Any] = {_STORED_NAMES.get(part.COMMAND, part.COMMAND): _stored(part) for part in job.parts}
    settings["scoring"] = _chosen(job, set(Scoring.OPTIONS) - {"device", "cache"})
    if job.cast:  # whose numbers may change with the other videos
        settings["cast"] = [seen.person for seen in job.cast]
    if not job.model.is_shipped:  # a folder can be trained again
        settings["manifest"] = job.model.manifest_sha256
    return hashlib.sha256(json.dumps(settings, default=_plain, sort_keys=True).encode()).hexdigest()[:16]


def _stored(job: Job) -> dict[str, Any]:
    stored = _chosen(job, job.OPTIONS.keys() - {*Scoring.OPTIONS, "out", "quality", "max_bytes"})
    folder = {"folder": job.out.folder} if job.out.folder else {}
    if isinstance(job, PosterJob):
        stored.pop("format", None)
        stored["destination"] = folder | {"pattern": job.out.pattern, "image_format": job.out.image_format}
        stored["destination"]["has_twins"] = True
        stored |= {"crops": [list(filter(None, crop)) for crop in job.crop]} if job.crop else {}
        return stored | {"encoding": job.encoding} if any(job.encoding) else stored
    if job.COMMAND == "preview":
        stored.setdefault("seconds_each", _STORED_PREVIEW_SECONDS)
        return stored | {"place": [job.out.folder, None]} if folder else stored
    return stored | folder | ({"has_twins": True} if job.COMMAND == "markers" else {})


def _chosen(job: Job, keywords: set[str]) -> dict[str, Any]:
    chosen = (keyword for keyword in keywords if keyword in _ALWAYS_STORED or job.is_set(keyword))
    values = {_STORED_NAMES.get(keyword, keyword): getattr(job, keyword) for keyword in chosen}
    return {name: str(value) if name == "model" else value for name, value in values.items() if value is not None}


def _plain(value: Any) -> object:
    is_record = is_dataclass(value) and type(value).__str__ is object.__str__  # as a taste is, and no bucket's path
    return asdict(value) if is_record else str(value)
