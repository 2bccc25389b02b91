"""The table that ranking gives, and the public scores that are made from it."""

from dataclasses import dataclass

import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Mask
from bestframe_plugin.features.scene import CONCEPTS
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.moments import Moments
from bestframe_plugin.ranking.shots import Appearance
from bestframe_plugin.results import Flaw, FrameScores

RATING_SLOPE = 2.5
"""Logits of preference for a rating step. One step either way from the typical frame covers most of 0 to 1."""

LEAST_UNFLAWED = 0.25
"""The least public score of a frame without a flaw or a blink."""

_FLAW_BAND = 0.02
_BLINK_BAND = (0.1, LEAST_UNFLAWED)
_TOP_BAND = (LEAST_UNFLAWED, 1.0)
_CONTENT_TERMS, _SCENE_TERMS = 32, 64
_SCREENS, _SURE_CONCEPT = [CONCEPTS.index("slide"), CONCEPTS.index("screencast")], 2.0
_LEAST_SMILE_SIZE, _SMILE_LOGITS = 0.1, (-2.0, 4.0)  # the logits are of a serious face and of a laugh


@dataclass(frozen=True, slots=True, eq=False)
class Scores:
    """A row for each of `features`."""

    features: Features
    rating: Floats  # steps of a scale from 1 to 3, above the video's typical frame
    contributions: Floats  # (frames, the model's signals + 1): each one's share of the rating, then the networks'
    flaw: Ints
    blinks: Ints  # how many prominent faces blink
    matches: Mask
    preference: Floats  # from 0 to 1: the order among frames that are flawed alike
    reasons: list[tuple[str, ...]]
    moments: Moments

    def banded(self) -> FrameScores:
        """With scores in bands, so that sorting by score never puts a flawed frame, or a blink, above a good one."""
        features, blink = self.features, self.blinks > 0
        unflawed = np.where(blink, *(np.interp(self.preference, (0, 1), band) for band in (_BLINK_BAND, _TOP_BAND)))
        appearance = Appearance.of(features, self.flaw)
        return FrameScores(
            frame_index=features.frame_index,
            score=np.where(self.flaw, _FLAW_BAND * (Flaw.BLANK - self.flaw + self.preference), unflawed),
            flaw=self.flaw.astype(np.uint8),
            blink=blink,
            matches=self.matches,
            faces=features.face_count.astype(np.uint8),
            reasons=np.fromiter(self.reasons, object, len(features)),
            palette=appearance.palette,
            layout=appearance.layout,
            content=features["readouts"]["content"][:, :_CONTENT_TERMS].astype(np.float16),
            scene=features["scene"]["embedding"][:, :_SCENE_TERMS].astype(np.float16),
            screen=shows_screen(features),
            smile=_smiles(features),
            moment_kind=self.moments.kind,
            moment_seconds=self.moments.seconds,
        )


def shows_screen(features: Features) -> Mask:
    """Which frames are a slide or a screencast."""
    return np.asarray(features["scene"]["concepts"][:, _SCREENS].max(1) > _SURE_CONCEPT)


def _smiles(features: Features) -> Floats:
    sizes = features["faces"]["size"] * features.has_face
    smiling = features["faces"]["smiling"][np.arange(len(sizes)), sizes.argmax(1)]
    return np.where(sizes.max(1) >= _LEAST_SMILE_SIZE, np.interp(smiling, _SMILE_LOGITS, (0, 1)), np.nan)
