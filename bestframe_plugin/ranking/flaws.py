"""What rules a frame out. A dark or pale picture is flawed when it passes, and not when it is the scene."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Mask, Records
from bestframe_plugin.features.table import Features
from bestframe_plugin.results import Flaw

HELD_SECONDS, HELD_SAMPLES = 2.5, 3
"""Darkness or shut eyes that last this long, over this many frames of the survey, are meant."""

_SLIDES_SHARE, _SLIDES_SECONDS = 0.35, 24  # of the survey, in a video at least this long
_BRIEF_SLIDES_SHARE = 0.75  # in a shorter one, much of which may be its intro
_TITLE_MARGIN = 2.5
_ENDS_SECONDS = 6.0
_SLIDES_CHANGE = 2.0  # between scene embeddings
_FAINT_LEVEL = 110  # of 255; a picture faded to 40% of its strength lies within this of black or white
_FAINT_SHARE = 0.55  # of the video's full span from dark to light
_SAME_STRENGTH = 1.35  # ratio of spans; even a fade of ten seconds passes through it in less than HELD_SECONDS


def title_level(survey: Features) -> float:
    """The logit above which a frame of this video is a title. It is infinite where slides are the content.

    Where even its plainest picture is nearly one, as a painting may be, noise must not part titles from the rest.
    """
    if _shows_slides(survey):
        return np.inf
    logits = survey["readouts"]["title_logit"][~is_card(survey)]
    return float(np.clip(logits.min() + _TITLE_MARGIN, 0, _TITLE_MARGIN)) if len(logits) else 0.0


def title_levels(level: float, seconds: Floats, survey: Features) -> Floats:
    """At each of these times. At the ends of a long video of slides, a plain picture is a logo or the credits."""
    last = survey.seconds[-1]
    is_at_end = (last >= _SLIDES_SECONDS) & ((seconds < _ENDS_SECONDS) | (seconds > last - _ENDS_SECONDS))
    return np.where(is_at_end & np.isinf(level), 0, level)


def _shows_slides(survey: Features) -> bool:
    """Whether what looks like titles is the content: much of the video, and ever changing, as in a screencast."""
    if not (is_title := own_flaws(survey) == Flaw.TITLE).any():
        return False
    least_share = _SLIDES_SHARE if np.ptp(survey.seconds) >= _SLIDES_SECONDS else _BRIEF_SLIDES_SHARE
    embeddings = survey["scene"]["embedding"][is_title]
    change = np.median(np.linalg.norm(embeddings - np.median(embeddings, 0), axis=1))
    return bool(is_title[~is_card(survey)].mean() >= least_share and change > _SLIDES_CHANGE)


def own_flaws(features: Features, title_level: Floats | float = 0.0) -> Ints:
    """The flaw that each frame shows by itself. Seeing a transition takes its neighbours."""
    statistics = features["statistics"]
    is_title = (features["readouts"]["title_logit"] > title_level) & (features.face_count == 0)
    return np.asarray(
        np.maximum(statistics["flaw"], np.where(is_title, Flaw.TITLE, statistics["damaged"] * Flaw.DAMAGED))
    )


def least_flawed(survey: Features, title_level: float) -> Features:
    flaws = own_flaws(survey, title_level)
    return survey.take(flaws == flaws.min())


def is_card(features: Features) -> Mask:
    """Blank frames and bars, of which only statistics are known."""
    return np.asarray(features["statistics"]["flaw"] != Flaw.NONE)


@dataclass(frozen=True, slots=True, eq=False)
class Exposure:
    """How strong a video's pictures are, by the span from their darkest part to their lightest."""

    full_span: float
    faint_spans: Floats  # of the survey's frames that are sunk toward black or white
    held_samples: float  # how many of those must be alike to make a scene

    @classmethod
    def of(cls, survey: Features, column: str = "statistics") -> Self:
        signatures = survey[column]["signature"]
        full = float(np.sort(spans(signatures))[-2:][0])  # the second widest, so that one flash is not the standard
        step_seconds = max(float(np.ptp(survey.seconds)) / max(len(survey) - 1, 1), 1e-6)
        held = min(max(HELD_SECONDS / step_seconds, HELD_SAMPLES), len(survey) // 2 + 1)
        return cls(full, spans(signatures[cls(full, np.empty(0), held).is_faint(signatures)]), held)

    def is_faint(self, signatures: Records) -> Mask:
        """Which frames are sunk toward black or white, in a video that elsewhere is not."""
        thumbnails = signatures["thumbnail"]
        at_one_end = (thumbnails.max((1, 2)) < _FAINT_LEVEL) | (thumbnails.min((1, 2)) > 255 - _FAINT_LEVEL)
        return np.asarray(at_one_end & (spans(signatures) < _FAINT_SHARE * self.full_span))

    def is_faded(self, signatures: Records) -> Mask:
        """Which frames are faint only in passing."""
        alike = np.abs(np.log(spans(signatures)[:, None] / self.faint_spans)) <= np.log(_SAME_STRENGTH)
        return np.asarray(self.is_faint(signatures) & (alike.sum(1) < self.held_samples))


def spans(signatures: Records) -> Floats:
    return np.asarray(np.maximum(np.ptp(signatures["thumbnail"], axis=(1, 2)), 1), float)
