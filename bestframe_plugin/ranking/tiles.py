"""What is wrong with a frame as a small tile, judged from its own statistics and faces, without a survey."""

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.blinks import look_shut
from bestframe_plugin.ranking.flaws import Exposure, is_card, spans

SEVERE = 2.0
"""A penalty from which a tile shows next to nothing."""

# A faint picture costs 1 for each halving of its strength.
_CARD, _DAMAGED, _BLINK, _MIXED = 16.0, 8.0, 0.5, 0.25
_LEAST_FULL_SPAN = 100.0  # of 255, so that a fade shows as one even among a few tiles
_LEAST_FACE_SIZE = 0.07  # 17 pixels in a usual tile, below which no eyes can be made out


def exposure_of(tiles: Features) -> Exposure:
    full_span = max(Exposure.of(tiles).full_span if len(tiles) else 0, _LEAST_FULL_SPAN)
    return Exposure(full_span, np.empty(0), 0)


def penalties(features: Features, exposure: Exposure) -> Floats:
    """0 for a good tile."""
    statistics, faces = features["statistics"], features["faces"]
    signatures = statistics["signature"]
    faintness = exposure.is_faint(signatures) * np.log2(exposure.full_span / spans(signatures))
    blinks = (look_shut(faces) & (faces["size"] >= _LEAST_FACE_SIZE)).sum(1)
    flaws = _CARD * is_card(features) + _DAMAGED * statistics["damaged"] + _MIXED * statistics["mixed"]
    return np.asarray(flaws + faintness + _BLINK * (2 - 2 / (1 + blinks)))
