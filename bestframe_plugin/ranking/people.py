"""Following people across frames and cuts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Records
from bestframe_plugin.features.table import Features

STRANGER = -1
# Distances between appearances, as a root mean square of 255. Across a cut only they count. Within a shot a face that
# is where a person just was may differ more, since a turn of the head or a shadow changes it.
_SAME_APPEARANCE = 22.0
_SAME_APPEARANCE_IN_PLACE = 45.0
_IN_PLACE_SECONDS = 1.5
_IN_PLACE_WIDTHS = 1.0
_IN_PLACE_LOG_SIZE = 0.4
_AROUND_SECONDS = 0.7  # two steps of a short clip's survey
_LEAST_SIZE_MISSED = 0.1  # smaller faces come and go at the detector's whim


@dataclass(frozen=True, slots=True, eq=False)
class People:
    """Every sighting of a face in a set of frames, with its time and the number of its person."""

    faces: Records
    seconds: Floats
    person: Ints

    @classmethod
    def track(cls, features: Features) -> Self:
        faces, seconds, person = features.faces, features.seconds[features.face_row], features.face_row * 0
        for start, end in _faces_by_frame(features):
            own = cls(faces[:start], seconds[:start], person[:start])._match(seconds[start], faces[start:end])
            new = own == STRANGER
            own[new] = person[:start].max(initial=-1) + 1 + np.arange(new.sum())
            person[start:end] = own
        return cls(faces, seconds, person)

    def identify(self, features: Features) -> Ints:
        """The person that each of `features.faces` belongs to, or STRANGER. No two in a frame get the same person."""
        faces, seconds, person = features.faces, features.seconds[features.face_row], features.face_row * 0
        for start, end in _faces_by_frame(features):
            person[start:end] = self._match(seconds[start], faces[start:end])
        return person

    def expected(self, seconds: Floats) -> Ints:
        """How many people are seen both just before and just after each time."""
        large = self.faces["size"] >= _LEAST_SIZE_MISSED
        counts = np.zeros(len(seconds), int)
        for person in np.unique(self.person[large]):
            lags = self.seconds[large & (self.person == person)] - seconds[:, None]
            near = np.abs(lags) <= _AROUND_SECONDS
            counts += (near & (lags < 0)).any(1) & (near & (lags > 0)).any(1)
        return counts

    def _match(self, seconds: float, faces: Records) -> Ints:
        person = np.full(len(faces), STRANGER)
        cost = np.stack([self._mismatch(seconds, face) for face in faces])
        while cost.min(initial=1) < 1:
            face, sighting = np.unravel_index(cost.argmin(), cost.shape)
            person[face] = self.person[sighting]
            cost[face] = cost[:, self.person == person[face]] = np.inf
        return person

    def _mismatch(self, seconds: float, face: np.void) -> Floats:
        """For each sighting, a cost that is under 1 where `face` may be the same person."""
        distance = np.sqrt(np.square(self.faces["appearance"].astype(np.float32) - face["appearance"]).mean(1))
        moved = np.hypot(*(self.faces["centre"] - face["centre"]).T) / face["size"]
        in_place = (
            (np.abs(self.seconds - seconds) <= _IN_PLACE_SECONDS)
            & (moved <= _IN_PLACE_WIDTHS)
            & (np.abs(np.log(self.faces["size"] / face["size"])) <= _IN_PLACE_LOG_SIZE)
        )
        return np.asarray(distance / np.where(in_place, _SAME_APPEARANCE_IN_PLACE, _SAME_APPEARANCE))


def _faces_by_frame(features: Features) -> list[tuple[int, int]]:
    """The stretch of `features.faces` that each frame with faces has."""
    counts = features.face_count
    return [(end - count, end) for count, end in zip(counts.tolist(), np.cumsum(counts).tolist(), strict=True) if count]
