"""Signals of eyes, mouths and poses. A frame's is the mean over its faces, weighted by their sizes."""

import numpy as np

from bestframe_plugin.arrays import Floats, Records
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.baseline import Baseline, centre_and_spread
from bestframe_plugin.ranking.blinks import open_eyes
from bestframe_plugin.ranking.comparison import Comparison, persons
from bestframe_plugin.ranking.people import STRANGER
from bestframe_plugin.ranking.signals.group import Reason, Signal, SignalGroup

# Measures that are compared with the same person's other sightings, and the least spread of each.
_PERSONAL = {
    "brows": 0.008,
    "mouth_open": 0.02,
    "mouth_width": 0.015,
    "smile": 0.012,
    "pitch": 0.05,
    "sharpness": 0.06,
    "brightness": 0.03,
    "quality": 0.06,
    "smiling": 0.6,
}
# Measures that are compared with people at large: the centre and spread of each in the rated portraits.
_GENERAL = {
    "eyes": (0.9, 0.12),
    "uneven_eyes": (0.03, 0.03),
    "grin": (0.58, 0.06),
    "gape": (0.06, 0.04),
    "mid_word": (0.04, 0.025),
    "staring": (0, 0.06),
    "looking_aside": (0.08, 0.06),
    "turned": (0.25, 0.15),
    "tilted": (0.12, 0.1),
    "off_centre": (0.15, 0.1),
    "cut_by_edge": (0, 0.05),
    "quality": (0.55, 0.15),
    "shut": (-2, 1.5),
    "smiling": (0, 2),
    "laugh": (0, 0.5),
}
_WORST = {"narrowest_eyes": "eyes", "worst_quality": "quality"}  # of any face in the frame
_FULL_WEIGHT_SIZE = 0.3  # faces this large count in full; smaller ones are a smaller part of the picture
_GROUP_QUANTILE = 0.75  # of the number of faces in a frame: how many the video is about
_BEST_PLACE = (0.5, 0.45)
_GAZE_PER_RADIAN = 0.3  # how far the iris moves to stay on the camera as the head turns
_SMILES = ("grin", "smiling", "laugh", "face_smile", "face_smiling", "face_mouth_width", "smile_apex")
_UNUSUAL_SMILE = 0.75  # above what this person usually does


def face_weight(features: Features) -> Floats:
    return np.asarray(np.minimum(features.face_size / _FULL_WEIGHT_SIZE, 1))


def grin(faces: Records) -> Floats:
    return np.asarray(faces["mouth_width"] + 2 * faces["smile"])


def looking_aside(faces: Records) -> Floats:
    return np.asarray(np.abs(faces["gaze"] + _GAZE_PER_RADIAN * faces["yaw"]))


def _personal(faces: Records) -> Floats:
    return np.column_stack([faces[name] for name in _PERSONAL])


def _typical(baseline: Baseline) -> Floats:
    """(persons + 1, 2, measures): centres and spreads. The last row is there for STRANGER to index."""
    people, least = baseline.people, list(_PERSONAL.values())
    found = [centre_and_spread(_personal(people.faces[people.person == n]), least) for n in np.unique(people.person)]
    return np.array([*found, (least, least)])


def _each_face(frames: Comparison) -> dict[str, Floats]:
    faces, person = frames.features.faces, frames.derive(persons)
    centre, spread = frames.baseline.derive(_typical)[person].swapaxes(0, 1)
    personal = (_personal(faces) - centre) / spread * (person != STRANGER)[:, None]
    eyes, grinning = faces["eyes"] / frames.derive(open_eyes), (grin(faces) - _GENERAL["grin"][0]) / _GENERAL["grin"][1]
    general = {
        "eyes": eyes,
        "grin": grin(faces),
        "gape": faces["mouth_open"],
        "mid_word": faces["mouth_open"] * (1 - np.tanh(grinning - 1)) / 2,  # open without smiling
        "staring": np.maximum(eyes - 1, 0),
        "looking_aside": looking_aside(faces),
        "turned": np.abs(faces["yaw"]),
        "tilted": np.abs(faces["roll"]),
        "off_centre": np.hypot(*(faces["centre"] - _BEST_PLACE).T),
        "cut_by_edge": 1 - faces["inside"],
        "laugh": np.maximum(faces["smiling"], 0) * np.maximum(1 - eyes, 0),
        **{name: faces[name] for name in ("uneven_eyes", "quality", "shut", "smiling")},
    }
    return {
        **{f"face_{name}": column for name, column in zip(_PERSONAL, personal.T, strict=True)},
        **{name: (general[name] - centre) / spread for name, (centre, spread) in _GENERAL.items()},
    }


def _measure(frames: Comparison) -> dict[str, Signal]:
    features, each = frames.features, _each_face(frames)
    faces, row, count, weight = features.faces, features.face_row, features.face_count, face_weight(features)
    shares = faces["size"] / features.sum_over_faces(faces["size"])[row]
    found = {name: Signal(features.sum_over_faces(shares * column), weight) for name, column in each.items()}
    for name, source in _WORST.items():
        np.minimum.at(worst := np.where(count, np.inf, 0), row, each[source])
        found[name] = Signal(worst, weight)
    expected = max(float(np.quantile(frames.baseline.frames.face_count, _GROUP_QUANTILE)), 1)
    found["faces_seen"] = Signal(2 * np.minimum(count / expected, 1) - 1)
    found["good_faces"] = Signal(4 * features.sum_over_faces(faces["quality"]) / np.maximum(count, expected) - 1)
    return found


GROUP = SignalGroup(
    ("faces_seen", "good_faces", *(f"face_{name}" for name in _PERSONAL), *_GENERAL, *_WORST),
    _measure,
    (
        Reason(
            "eyes open",
            ("eyes", "narrowest_eyes", "uneven_eyes", "staring", "shut"),
            lambda value: value["narrowest_eyes"] >= -0.5,
        ),
        Reason(
            "smile at its peak",
            _SMILES,
            lambda value: (value["smiling"] >= 0.3) & (value["face_smiling"] >= _UNUSUAL_SMILE),
        ),
        Reason("smiling", _SMILES, lambda value: (value["smiling"] >= 0.3) & (value["face_smiling"] < _UNUSUAL_SMILE)),
        Reason(
            "good likeness",
            ("quality", "face_quality", "worst_quality", "good_faces"),
            lambda value: value["quality"] >= 0,
        ),
        Reason(
            "mouth at rest", ("gape", "mid_word", "face_mouth_open", "talking"), lambda value: value["gape"] <= -0.5
        ),
        Reason(
            "facing the camera",
            ("turned", "face_pitch", "looking_aside", "tilted"),
            lambda value: value["turned"] <= 0,
        ),
        Reason(
            "face in view",
            ("faces_seen", "face_size", "off_centre", "cut_by_edge"),
            lambda value: value["faces_seen"] >= 0.5,
        ),
    ),
)
