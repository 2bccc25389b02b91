"""What lets a pick give its own picture later, after its video has been closed."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

from PIL import Image

from bestframe_plugin.jobs import posters as stills
from bestframe_plugin.jobs.settings import Posters
from bestframe_plugin.outputs.ownership import Claim
from bestframe_plugin.outputs.tags import UNSAVED, Purpose
from bestframe_plugin.results import Pick, Picks, warnings_of
from bestframe_plugin.video.colours.lut import LutChoice
from bestframe_plugin.video.io.inputs import Source
from bestframe_plugin.video.source import Video

_Pick = TypeVar("_Pick", bound=Pick)


@dataclass(frozen=True, slots=True)
class StillMaker:
    source: Source
    posters: Posters  # of one shape
    lut: LutChoice
    purpose: Purpose = UNSAVED

    def attach(self, pick: _Pick) -> _Pick:
        return replace(pick, pictures=self)

    def image(self, pick: Pick, width: int | None) -> Image.Image:
        with self.source.reopen() as origin, Video(origin, lut=self.lut) as video:
            [(_, pixels)] = stills.render(video.stills, Picks(video.info, "", (pick,), ()), self._with(width=width))
        return Image.fromarray(pixels)

    def to_bytes(self, pick: Pick, **changes: Any) -> bytes:
        with self.source.reopen() as origin, Video(origin, lut=self.lut) as video:
            picks = Picks(video.info, "", (pick,), ())
            return stills.encode(video.stills, picks, self._with(**changes), Claim(origin).for_job(self.purpose))[0][1]

    def _with(self, **changes: Any) -> Posters:
        """The options that the pick was found with, less those given now."""
        posters, given = self.posters, {key: value for key, value in changes.items() if value is not None}
        own = {"format": posters.destination.image_format, "width": posters.width, **posters.encoding._asdict()}
        crops = tuple(crop._replace(width=None) if "width" in given else crop for crop in posters.crops)
        return replace(Posters.of(**own | given, keep_date=posters.keep_date), crops=crops)


def with_pictures(
    source: Source, shapes: list[tuple[Posters, Picks]], lut: LutChoice, purpose: Purpose = UNSAVED
) -> Picks:
    """The picks of all the shapes in one."""
    picks = tuple(StillMaker(source, posters, lut, purpose).attach(pick) for posters, own in shapes for pick in own)
    return replace(shapes[0][1], picks=picks, warnings=warnings_of(own for _, own in shapes))
