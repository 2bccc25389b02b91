"""Signals of the whole video: what recurs in it, and what is only its intro, an advert, a caption or the credits."""

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.scene import CONCEPTS
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.comparison import Comparison, persons, scene_distances, survey_lowpass
from bestframe_plugin.ranking.signals.group import Reason, Signal, SignalGroup, against_median, unless_portrait

_CONCEPT_SPREADS = {f"looks_{name}": 0.4 for name in CONCEPTS}
_SPREADS = {"recurrence": 0.15, "scene_oddity": 0.15, "person_recurs": 0.3, "text_area": 0.5}
NOT_CONTENT = ("credits", "logo", "advert", "title_card", "subscribe", "overlay", "caption")
_NEAREST_SHARE = 0.2  # of the video
_ENDS_SECONDS, _LONG_SECONDS = 8.0, 40.0  # where intros and credits lie, in a video at least this long
_LEAST_TEXT_AREA = 0.003
_PASSING_TEXT_SPREAD = 0.005
_LIKE_FRAMES_SHARE, _CLEAN_QUANTILE = 0.5, 0.15


def is_long(baseline: Baseline) -> bool:
    return bool(np.ptp(baseline.frames.seconds) >= _LONG_SECONDS)


def _concepts(frames: Comparison) -> dict[str, Floats]:
    return dict(zip(_CONCEPT_SPREADS, frames.features["scene"]["concepts"].T, strict=True))


def _text_area(frames: Comparison) -> Floats:
    return np.asarray(frames.features["scene"]["text"].mean((1, 2)) / 255)


def _raw(frames: Comparison) -> dict[str, Floats]:
    features, distances, people = frames.features, frames.derive(scene_distances), frames.baseline.people
    sightings = np.append(np.bincount(people.person), 0)[frames.derive(persons)]  # the zero is for STRANGER
    np.maximum.at(recurs := np.zeros(len(features)), features.face_row, sightings / len(frames.baseline.frames))
    return {
        "recurrence": -np.quantile(distances, _NEAREST_SHARE, axis=1),
        "scene_oddity": distances.mean(1),
        "person_recurs": recurs,
        "text_area": np.log(_text_area(frames) + _LEAST_TEXT_AREA),
    }


def _passing_text(frames: Comparison) -> Floats:
    """The text that a frame has beyond what the cleanest of the frames like it have. A slide's text stays."""
    distances, areas = frames.derive(scene_distances), frames.baseline.frames["scene"]["text"].mean((1, 2)) / 255
    alike = np.argsort(distances, kind="stable")[:, : max(int(_LIKE_FRAMES_SHARE * len(areas)), 1)]
    return np.asarray(np.maximum(_text_area(frames) - np.quantile(areas[alike], _CLEAN_QUANTILE, axis=1), 0))


@unless_portrait
def _measure(frames: Comparison) -> dict[str, Signal]:
    lags, concepts = frames.derive(survey_lowpass).lags, frames.features["scene"]["concepts"]
    has_ends = float(is_long(frames.baseline))
    return {
        **against_median(frames, _concepts, _CONCEPT_SPREADS),
        **against_median(frames, _raw, _SPREADS),
        "not_content": Signal(2 * concepts[:, [CONCEPTS.index(name) for name in NOT_CONTENT]].max(1) - 2),
        "passing_text": Signal(_passing_text(frames) / _PASSING_TEXT_SPREAD),
        "opening": Signal(3 * np.exp(np.minimum(lags[:, 0], 0) / _ENDS_SECONDS), has_ends),
        "ending": Signal(3 * np.exp(-np.maximum(lags[:, -1], 0) / _ENDS_SECONDS), has_ends),
    }


GROUP = SignalGroup(
    (*_CONCEPT_SPREADS, *_SPREADS, "not_content", "passing_text", "opening", "ending"),
    _measure,
    (
        Reason(
            "what the video is about",
            ("recurrence", "scene_oddity", "person_recurs", "not_content", "opening", "ending"),
            lambda value: value["recurrence"] >= 0,
        ),
        Reason(
            "free of captions",
            ("passing_text", "text_area", "looks_caption", "looks_overlay"),
            lambda value: (value["text_area"] <= 0) & (value["passing_text"] <= 0.2),
        ),
    ),
)
