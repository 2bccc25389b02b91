"""Signals of the whole picture: light, sharpness, and how typical it is. Each is in spreads from the video's median."""

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.statistics import MEASURES
from bestframe_plugin.ranking.baseline import Baseline, centre_and_spread
from bestframe_plugin.ranking.comparison import Comparison, content_distances, content_offsets, typical_comparison
from bestframe_plugin.ranking.signals.group import Reason, Signal, SignalGroup

SHARPNESS_SIGNALS = ("detail", "sharpness", "weakest_direction")

_LEAST_SPREAD = {
    **dict.fromkeys(MEASURES, 0.04),
    "crushed": 0.02,
    "blown": 0.02,
    "palette_oddity": 0.02,
    "content_oddity": 0.03,
    "loneliness": 0.03,
    "face_size": 0.03,
    "image_quality": 0.02,
}
_NEAREST_SHARE = 0.25  # of the video; the distance within which that much of it lies is a frame's loneliness


def _raw(frames: Comparison) -> Floats:
    features, palette = frames.features, frames.baseline.frames["statistics"]["palette"].mean(0)
    return np.column_stack(
        [
            *(features["statistics"][name] for name in MEASURES),
            np.linalg.norm(features["statistics"]["palette"] - palette, axis=1) / 255,
            np.linalg.norm(frames.derive(content_offsets), axis=1),
            np.quantile(frames.derive(content_distances), _NEAREST_SHARE, axis=1),
            features.face_size,
            features["readouts"]["image_quality"],
        ]
    )


def _typical(baseline: Baseline) -> tuple[Floats, Floats]:
    return centre_and_spread(baseline.derive(typical_comparison).derive(_raw), list(_LEAST_SPREAD.values()))


def _measure(frames: Comparison) -> dict[str, Signal]:
    centre, spread = frames.baseline.derive(_typical)
    return dict(zip(_LEAST_SPREAD, map(Signal, ((frames.derive(_raw) - centre) / spread).T), strict=True))


GROUP = SignalGroup(
    tuple(_LEAST_SPREAD),
    _measure,
    (
        Reason("sharp", (*SHARPNESS_SIGNALS, "face_sharpness"), lambda value: value["detail"] >= 0.1),
        Reason(
            "well lit",
            ("brightness", "contrast", "crushed", "blown", "face_brightness"),
            lambda value: value["contrast"] >= 0,
        ),
        Reason("rich colour", ("colour",), lambda value: value["colour"] >= 0.3),
        Reason("subject in the centre", ("centre_detail", "centre_light"), lambda value: value["centre_detail"] >= 0.3),
        Reason(
            "typical of the video",
            ("palette_oddity", "content_oddity", "loneliness"),
            lambda value: value["content_oddity"] <= 0,
        ),
    ),
)
