"""Following people across frames and cuts, to learn how each one usually looks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bestframe_plugin.faces.measure import NO_FACES
from bestframe_plugin.results import Array

STRANGER = -1
# Distances between `looks`, as a root mean square of 255. Across a cut only they count. Within a shot a face that
# is where a person just was may differ more, since a turn of the head or a shadow changes it.
_SAME_LOOKS = 22.0
_SAME_LOOKS_IN_PLACE = 45.0
_IN_PLACE_SECONDS = 1.5
_AROUND_SECONDS = 0.7  # two steps of a short clip's survey
_IN_PLACE_WIDTHS = 1.0
_IN_PLACE_LOG_SIZE = 0.4


@dataclass(frozen=True, slots=True, eq=False)
class People:
    """Every sighting of a face in a set of frames, with its time and the number of its person."""

    faces: Array
    seconds: Array
    person: Array

    @classmethod
    def track(cls, frames: Sequence[tuple[float, Array]]) -> Self:
        """Link the faces of frames, given in order as (seconds, FACE rows)."""
        people = cls(NO_FACES, np.empty(0), np.empty(0, int))
        for seconds, faces in frames:
            person = people.identify(seconds, faces)
            new = person == STRANGER
            person[new] = people.person.max(initial=-1) + 1 + np.arange(new.sum())
            people = cls(
                np.concatenate([people.faces, faces]),
                np.append(people.seconds, [seconds] * len(faces)),
                np.append(people.person, person),
            )
        return people

    def identify(self, seconds: float, faces: Array) -> Array:
        """The person that each face of one frame belongs to, or STRANGER. No two faces get the same person."""
        person = np.full(len(faces), STRANGER)
        if not len(faces) or not len(self.faces):
            return person
        cost = np.stack([self._mismatch(seconds, face) for face in faces])
        while cost.min() < 1:
            face, sighting = np.unravel_index(cost.argmin(), cost.shape)
            person[face] = self.person[sighting]
            cost[face] = cost[:, self.person == person[face]] = np.inf
        return person

    def expected(self, seconds: float, least_size: float) -> int:
        """How many people with faces this large are seen both just before and just after this time."""
        offsets = np.where(self.faces["size"] >= least_size, self.seconds - seconds, np.inf)
        before, after = (self.person[(side * offsets > 0) & (side * offsets <= _AROUND_SECONDS)] for side in (-1, 1))
        return len(np.intersect1d(before, after))

    def _mismatch(self, seconds: float, face: Array) -> Array:
        """For each sighting, a cost that is under 1 where `face` may be the same person."""
        looks = np.sqrt(np.square(self.faces["looks"].astype(np.float32) - face["looks"]).mean(1))
        moved = np.hypot(*(self.faces["centre"] - face["centre"]).T) / face["size"]
        in_place = (
            (np.abs(self.seconds - seconds) <= _IN_PLACE_SECONDS)
            & (moved <= _IN_PLACE_WIDTHS)
            & (np.abs(np.log(self.faces["size"] / face["size"])) <= _IN_PLACE_LOG_SIZE)
        )
        return np.asarray(looks / np.where(in_place, _SAME_LOOKS_IN_PLACE, _SAME_LOOKS))
