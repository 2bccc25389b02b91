"""The site, the titles and the enhancement that the page asks of its posters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs.declarations import PosterJob
from bestframe_plugin.outputs.presets import PRESETS
from bestframe_plugin.outputs.shapes import preset_crop
from bestframe_plugin.review.crops import SHAPES

_OPTIONS = {"preset": str, "fit": str, "title_style": str, "zoom": bool, "enhance": bool}


def shape_of(preset: str) -> str:
    """In the page's menu, where it has that site's."""
    return next((name for name, shape in SHAPES.items() if shape == preset_crop(preset).shape), "")


@dataclass(frozen=True, slots=True)
class Finishing:
    shape: str = ""  # of the page's menu, and empty for whole frames
    options: Mapping[str, Any] = field(default_factory=dict)  # of `PosterJob`
    titles: Mapping[str, str] = field(default_factory=dict)  # by the video's id

    @classmethod
    def of(cls, shape: str, sent: object, fixed: Mapping[str, Any]) -> Self:
        """`fixed` are the options that the review was started with. Raises OptionError."""
        titles = sent.get("titles", {}) if isinstance(sent, dict) else None
        if not (
            isinstance(sent, dict) and isinstance(titles, dict) and all(isinstance(t, str) for t in titles.values())
        ):
            raise OptionError("A poster's settings are an object, with a text for each video in `titles`.")
        options = {
            name: sent[name] for name, kind in _OPTIONS.items() if isinstance(sent.get(name), kind) and sent[name]
        }
        if "preset" in options:
            if options["preset"] not in PRESETS:
                raise OptionError("There is no such site.")
            shape = shape_of(options["preset"])
        elif shape:
            options["crop"] = shape
        return cls(shape, options | dict(fixed), titles)

    def job(self, video_id: str) -> PosterJob:
        """Raises OptionError."""
        return PosterJob(title=self.titles.get(video_id, "").strip() or None, **self.options)

    @property
    def ending(self) -> str:
        """Of a poster's name: its size or its shape."""
        if "preset" in self.options:
            return "-{}x{}".format(*PRESETS[self.options["preset"]].size)
        return f"-{self.shape.replace(':', 'x')}" if self.shape else ""
