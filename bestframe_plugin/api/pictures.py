"""What lets a pick give its own picture later, after its video has been closed."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from PIL import Image

from bestframe_plugin.jobs import posters, purposes
from bestframe_plugin.jobs.declarations import Job, PosterJob
from bestframe_plugin.jobs.settings import Reading
from bestframe_plugin.jobs.video import Done
from bestframe_plugin.outputs import stills
from bestframe_plugin.outputs.naming import Destination
from bestframe_plugin.outputs.ownership import Claim
from bestframe_plugin.outputs.tags import UNSAVED, Purpose
from bestframe_plugin.results import Pick, Picks, warnings_of
from bestframe_plugin.video.io.inputs import Source
from bestframe_plugin.video.source import Video


@dataclass(frozen=True, slots=True)
class StillMaker:
    source: Source
    job: PosterJob  # of one shape
    purpose: Purpose = UNSAVED

    @classmethod
    def of(cls, source: Source, job: PosterJob, is_saved: bool = False) -> "StillMaker":
        """Without the faces and the model that the job was scored by, since users may pickle their results."""
        unscored = Reading(lut=job.lut).scoring
        plain = replace(job, **vars(unscored), per_person=False)
        return cls(source, plain, purposes.of_job(job) if is_saved else UNSAVED)

    def image(self, pick: Pick, width: int | None) -> Image.Image:
        with self.source.reopen() as origin, Video(origin, lut=self.job.lut) as video:
            [(_, pixels)] = posters.render(video.stills, Picks(video.info, "", (pick,), ()), self._with(width=width))
        return Image.fromarray(pixels)

    def to_bytes(self, pick: Pick, **changes: Any) -> bytes:
        job = self._with(**changes)
        with self.source.reopen() as origin, Video(origin, lut=job.lut) as video:
            claim = Claim(origin).for_job(self.purpose)
            path = pick.path or Destination.parse(None, job.format, 1).path(Path(), claim.video.stem, pick)
            owner = claim.owner_beside(Path(path.name))
            [(_, pixels)] = posters.render(video.stills, Picks(video.info, "", (pick,), ()), job)
        taken = stills.date_of(video.info, pick) if job.keep_date else None
        return stills.encode(pixels, str(job.format), owner, job.encoding, taken)

    def _with(self, **changes: Any) -> PosterJob:
        """The options that the pick was found with, less those given now."""
        given = {keyword: value for keyword, value in changes.items() if value is not None}
        crop = tuple(crop._replace(width=None) if "width" in given else crop for crop in self.job.crop)
        given.setdefault("format", self.job.out.image_format)
        return replace(self.job, crop=crop, **given)


def with_pictures(done: Done, source: Source, job: Job, is_saved: bool = False) -> Picks:
    """The picks of all the shapes in one."""
    picks: list[Pick] = []
    for shape, found in done.found:
        maker = StillMaker.of(source, shape or PosterJob(lut=job.lut), is_saved)
        flat = tuple(replace(pick, pictures=maker) for pick in found.flattened())
        picks += found.regrouped(replace(found, picks=flat))
    warnings = warnings_of(found for _, found in done.found)
    return replace(done.found[0][1], picks=tuple(picks), warnings=warnings, removed=done.removed)
