"""Telling people apart by their faces' embeddings, and ranking by one of them alone."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Mask, Records
from bestframe_plugin.features.faces.identity import EMBEDDING_SIZE
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.comparison import Comparison
from bestframe_plugin.ranking.people import People

# These are cosines, set on the clips that the model's card names.
SAME_PERSON = 0.37  # the least mean between the faces of two groups that are joined
_MATCH = 0.41  # the least between a face and one of its person's looks
_SURE_MARGIN = 0.15  # a face that clears the bar and every other person by less than this may be someone else's
_DOUBT_COST, _BYSTANDER_COST = 1.0, 1.0  # rating steps; the second for being half as wide as the largest face
_MOST_OTHERS = 256
_PRESENCE = np.dtype([("margin", "<f4"), ("width", "<f4")])  # the second is a share of the frame's largest face


@dataclass(frozen=True, slots=True)
class Person:
    """Someone to rank by, as `find_people` gives them. It holds embeddings of faces, so it is not for saving."""

    number: int | None  # None for someone from a photo
    looks: bytes = field(repr=False)  # unit vectors: how the person looks in each video
    others: bytes = field(repr=False)  # and those whom they could be taken for
    companions: "tuple[Person, ...]" = field(default=(), repr=False)  # who must be in the picture too

    @classmethod
    def of(cls, number: int | None, looks: Floats, others: Floats) -> Self:
        nearest = np.argsort(-(others @ looks.T).max(1, initial=-1), kind="stable")[:_MOST_OTHERS]
        return cls(number, packed(looks), packed(others[nearest]))

    def alone_in(self, features: Features) -> Features:
        """As if no other face had been found than theirs and their companions', and none unless all are there."""
        faces = features["faces"].copy()
        margins = np.stack([one._margins(features) for one in (self, *self.companions)])  # (people, frames, faces)
        best = margins.argmax(2)  # a frame shows a person once at most
        widths = faces["size"][np.arange(len(faces)), best] / (faces["size"].max(1) + 1e-9)
        presence = np.zeros(len(faces), _PRESENCE)
        presence["margin"] = margins.max(2).min(0)
        presence["width"] = widths.min(0)
        is_theirs = (np.arange(faces.shape[1]) == best[:, :, None]).any(0)
        faces["size"] *= is_theirs & (margins.max(2).min(0) > 0)[:, None]
        return replace(features, columns={**features.columns, "faces": faces, "person": presence})

    def _margins(self, features: Features) -> Floats:
        """By how much each face is more like this person than it needs to be, and than like anyone else."""
        vectors = directions(features["identity"])
        own, other = (
            np.einsum("fce,le->fcl", vectors, unpacked(data)).max(2, initial=-1) for data in (self.looks, self.others)
        )
        return np.where(features.has_face, own - np.maximum(other, _MATCH), -1)

    def baseline_of(self, baseline: Baseline) -> Baseline:
        """What kind of video it is, and which of its frames are flawed, stays as all the faces say."""
        frames, references = self.alone_in(baseline.frames), baseline.references and self.alone_in(baseline.references)
        return replace(baseline, frames=frames, people=People.track(frames), references=references)


@dataclass(frozen=True, slots=True)
class Photographed:
    """The face in a photo, before it has been looked for among the people of any video."""

    look: bytes = field(repr=False)


Someone = Person | Photographed | int
Who = Someone | tuple[Someone, ...] | Literal["everyone"]
"""A number counts within each video by itself. Several people must be in the picture together.

With `everyone`, faces are identified and nobody is singled out.
"""


def shows_person(frames: Comparison) -> Floats:
    """The adjustment for frames that have been through `Person.alone_in`."""
    presence = frames.features["person"]
    doubt, halvings = 1 - np.minimum(presence["margin"] / _SURE_MARGIN, 1), -np.log2(presence["width"] + 1e-9)
    return np.where(frames.features.face_count, -_DOUBT_COST * doubt - _BYSTANDER_COST * halvings, -np.inf)


def directions(identity: Records) -> Floats:
    return unit(identity["embedding"].astype(np.float32))


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-6))


def packed(vectors: Floats) -> bytes:
    return vectors.astype("<f2").tobytes()


def unpacked(data: bytes) -> Floats:
    return np.frombuffer(data, "<f2").reshape(-1, EMBEDDING_SIZE).astype(np.float32)


def cluster(means: Floats, weights: Floats, apart: Mask) -> Ints:
    """A label for each group of faces, given the mean of its directions, by average linkage.

    Groups that are `apart`, as each is from itself, are never joined. Their order makes no difference.
    """
    labels, alive, sums = np.arange(len(means)), np.arange(len(means)), means * weights[:, None]
    weights, apart = weights.astype(np.float32), apart.copy()
    while len(alive) > 1:
        centres, rows = sums[alive] / weights[alive, None], np.arange(len(alive))
        likeness = np.where(
            apart[np.ix_(alive, alive)], -1, np.triu(upper := centres @ centres.T) + np.triu(upper, 1).T
        )
        nearest = likeness.argmax(1)
        is_pair = (nearest[nearest] == rows) & (rows < nearest) & (likeness[rows, nearest] >= SAME_PERSON)
        if not is_pair.any():
            break
        for kept, joined in zip(alive[is_pair], alive[nearest[is_pair]], strict=True):
            sums[kept] += sums[joined]
            weights[kept] += weights[joined]
            apart[kept] = apart[:, kept] = apart[kept] | apart[joined]
            labels[labels == joined] = kept
        alive = np.unique(labels)
    return labels
