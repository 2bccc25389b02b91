"""What is typical of a video. Every signal says how a frame differs from this."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.flaws import Exposure, is_card, least_flawed, title_level
from bestframe_plugin.ranking.people import People

CLOSE_PORTRAIT = 0.8
"""From this `Baseline.portrait` on, faces decide alone."""

_WHOLLY_SCENE = 0.5
_PORTRAIT_SIZES = (0.1, 0.3)  # face sizes over which a video goes from a scene with people to a portrait
_LEAST_VARIETY = 0.25  # it keeps a motionless video's noise from being magnified
_LEAST_SCENE_VARIETY = 1.0
_DEVIATION_TO_SPREAD = 1.25  # a normal distribution's standard deviation over its mean absolute one

_Value = TypeVar("_Value")


@dataclass(frozen=True, slots=True, eq=False)
class Baseline:
    survey: Features
    frames: Features  # the least flawed of the survey
    title_level: float  # the logit above which a frame is a title
    exposure: Exposure
    people: People
    variety: float  # the spread of the frames' content
    scene_variety: float  # and of their scene embeddings
    portrait: float  # from 0 to 1: how far faces fill the picture
    references: Features | None = None  # frames that also have the columns of the model's slower extractors
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, survey: Features) -> Self:
        level = title_level(survey)
        frames = least_flawed(survey, level)
        exposure = Exposure.of(frames)
        frames = frames.take(~exposure.is_faded(frames["statistics"]["signature"]))
        variety = variety_of(frames["readouts"]["content"])
        scene_variety = float(np.sqrt(frames["scene"]["embedding"].var(0).sum())) + _LEAST_SCENE_VARIETY
        portrait = float(np.interp(frames.face_size, _PORTRAIT_SIZES, (0, 1)).mean())
        return cls(survey, frames, level, exposure, People.track(frames), variety, scene_variety, portrait)

    @property
    def has_pictures(self) -> bool:
        """False where the survey found only blank frames or bars."""
        return not is_card(self.frames).any()

    @property
    def scene_weight(self) -> float:
        """How far subject, action and story count in this video. At 0 the slower networks are not run."""
        return float(np.interp(self.portrait, (_WHOLLY_SCENE, CLOSE_PORTRAIT), (1, 0))) * self.has_pictures

    def derive(self, function: Callable[..., _Value], *arguments: Hashable) -> _Value:
        """`function(baseline, *arguments)`, worked out once. So a signal keeps its own statistics in its own file."""
        if (key := (function, *arguments)) not in self._derived:
            self._derived[key] = function(self, *arguments)
        value: _Value = self._derived[key]
        return value


def variety_of(content: Floats) -> float:
    return float(np.sqrt(content.var(0).sum())) + _LEAST_VARIETY


def centre_and_spread(rows: Floats, least_spread: Sequence[float] | float) -> tuple[Floats, Floats]:
    """Of each column. A difference under `least_spread` is noise, however steady the video is."""
    centre = np.median(rows, 0)
    return centre, np.hypot(_DEVIATION_TO_SPREAD * np.abs(rows - centre).mean(0), least_spread)
