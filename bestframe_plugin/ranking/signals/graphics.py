"""Signals of a frame that is drawn and not filmed. They count in a portrait too, where a frame shows no face."""

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.scene import CONCEPTS
from bestframe_plugin.ranking.comparison import Comparison
from bestframe_plugin.ranking.signals.group import Signal, SignalGroup, against_median
from bestframe_plugin.ranking.signals.story import NOT_CONTENT

_GRAPHICS = [CONCEPTS.index(name) for name in (*NOT_CONTENT, "slide")]
_SPREADS = {"graphic": 0.5, "title_like": 2.0, "flat_colour": 0.1}


def _raw(frames: Comparison) -> dict[str, Floats]:
    features = frames.features
    return {
        "graphic": features["scene"]["concepts"][:, _GRAPHICS].max(1),
        "title_like": np.maximum(features["readouts"]["title_logit"], -6),
        "flat_colour": np.square(features["statistics"]["palette"].max(1) / 255),
    }


def _measure(frames: Comparison) -> dict[str, Signal]:
    return against_median(frames, _raw, _SPREADS, 1.0 * (frames.features.face_count == 0))


GROUP = SignalGroup(tuple(_SPREADS), _measure)
