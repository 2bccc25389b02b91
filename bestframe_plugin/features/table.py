"""The features of some frames, as columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Mask, Records
from bestframe_plugin.features.extractor import Extractor, Record, column_of, with_requirements
from bestframe_plugin.video.pictures.borders import Window

_SURE_TITLE_LOGIT = 4.0  # above this a face is taken for part of a title's artwork


@dataclass(frozen=True, slots=True, eq=False)
class Features:
    """A row for each frame, in order of time. Blank frames and bars have zeros in all columns but `statistics`."""

    frame_index: Ints
    seconds: Floats
    columns: Mapping[str, Records]  # by extractor

    @classmethod
    def of(cls, frame_index: Ints, seconds: Floats, records: Sequence[Record], extractors: Iterable[Extractor]) -> Self:
        return cls(frame_index, seconds, {own.name: column_of(own, records) for own in with_requirements(extractors)})

    def __len__(self) -> int:
        return len(self.frame_index)

    def __getitem__(self, extractor: str) -> Records:
        return self.columns[extractor]

    def take(self, rows: Ints | Mask | list[int]) -> Self:
        columns = {name: column[rows] for name, column in self.columns.items()}
        return type(self)(self.frame_index[rows], self.seconds[rows], columns)

    @property
    def has_face(self) -> Mask:
        """Which cells of a per-face column hold a face."""
        is_scene = self["readouts"]["title_logit"] < _SURE_TITLE_LOGIT
        return np.asarray((self["faces"]["size"] > 0) & is_scene[:, None])

    @property
    def faces(self) -> Records:
        """The FACE records of all the frames in one list, each frame's largest first."""
        return self["faces"][self.has_face]

    @property
    def face_row(self) -> Ints:
        """The row that each of `faces` belongs to."""
        return np.nonzero(self.has_face)[0]

    @property
    def face_count(self) -> Ints:
        return np.asarray(self.has_face.sum(1))

    @property
    def face_size(self) -> Floats:
        """The side of a square with the area of all a frame's faces, over that of one with the picture's."""
        return np.sqrt(self.sum_over_faces(np.square(self.faces["size"])))

    def window(self, row: int = 0) -> Window:
        """What lies inside that frame's black bars."""
        return Window(*self["statistics"]["window"][row].tolist())

    def sum_over_faces(self, values: Floats | Mask) -> Floats:
        """From a value for each of `faces` to one for each frame."""
        return np.bincount(self.face_row, values, len(self)).astype(float)
