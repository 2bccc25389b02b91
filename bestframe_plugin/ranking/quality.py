"""How good a frame is by itself. Unlike a rating, this needs no baseline, so it compares across videos."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load

from bestframe_plugin.arrays import Floats
from bestframe_plugin.assets import shipped_folder
from bestframe_plugin.features.statistics import MEASURES
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.model_spec import HEADS_FILE
from bestframe_plugin.ranking.signals.faces import face_weight

QUALITY_MODEL = "quality-1"
_FACE_MEASURES = ("quality", "smiling", "shut", "sharpness", "brightness")


class Quality(NamedTuple):
    appeal: Floats  # from 1, which would annoy, to 5, the best of a shoot
    spoiled: Floats  # the logit of being out of focus, shaken, badly exposed, or of nothing at all


def quality_of(features: Features, heads: Mapping[str, Floats] | None = None) -> Quality:
    heads, inputs = heads or _shipped_heads(), quality_inputs(features)
    return Quality(*((inputs * heads[name]).sum(1) for name in Quality._fields))


def quality_inputs(features: Features) -> Floats:
    """(frames, inputs): a constant and the named measures, and last the scene embedding. All are of the scene network
    or need no network, so one head serves every model."""
    scene, faces, weight = features["scene"], features.faces, face_weight(features)
    share = weight / np.maximum(features.face_count, 1)
    return np.column_stack(
        [
            np.ones(len(features)),
            *(features["statistics"][name] for name in MEASURES),
            scene["subject_detail"],
            scene["subject_sharpness"],
            *(np.sqrt(scene[name].mean((1, 2)) / 255) for name in ("subject", "head", "text")),
            weight,
            *(features.sum_over_faces(faces[name]) * share for name in _FACE_MEASURES),
            scene["concepts"],
            scene["embedding"],
        ]
    )


@cache
def _shipped_heads() -> Mapping[str, Floats]:
    return load((shipped_folder("models") / QUALITY_MODEL / HEADS_FILE).read_bytes())
