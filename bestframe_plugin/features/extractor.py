"""The protocol that every measurement of a picture follows."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Protocol, TypeVar

import numpy as np

from bestframe_plugin.arrays import Pixels, Records
from bestframe_plugin.steps import Steps, run_each
from bestframe_plugin.video.pictures.picture import ANALYSIS_SIDE, Image, shrink

INPUT_SIDE = 224
_REMEMBERED = 32  # answers about extractors, which are asked for with every frame

Record = dict[str, bytes]
"""One frame's features as the cache holds them, by extractor. Trailing zeros are left out."""


_Result = TypeVar("_Result")


class Runner(Protocol):
    def __call__(self, many: Iterable[Steps[_Result]], /) -> list[_Result]: ...


class Extractor(Protocol):
    """Measures a batch of frames, on any thread. A frame's result must not depend on the rest of its batch."""

    name: str
    version: str
    """Changes whenever the same picture would give another result."""
    dtype: np.dtype[np.void]
    requires: Sequence["Extractor"] = ()
    """Whose columns it reads from the batch."""
    per_face: bool = False
    """Whether a frame has a record for each face, in place of one."""
    is_light: bool = False
    """Whether it is so quick that the decoder's own thread runs it. It also sees blank frames and bars."""
    square_only: bool = False
    """Whether `Frame.square` is all that it looks at. The latest of those are kept, so it may need no decoding."""
    stride: int = 1
    """Above 1, frames go in fixed runs of this many, and a later frame's `batch.earlier` is the first of its run."""
    lookback: int = 0
    """Above 0, frames come one at a time and in order, and `batch.earlier` lies this many frames before.

    A light one must have a pass of the decoder to itself, since light frames overtake the others.
    """

    def __call__(self, batch: "FrameBatch") -> Records | Sequence[Records]:
        """An item for each frame."""

    def __hash__(self) -> int:
        return id(self)


@dataclass(slots=True, eq=False)
class Frame:
    """A picture on its way through the extractors."""

    image: Image
    wanted: Sequence[Extractor]
    record: Record = field(default_factory=dict)
    on_device: Image | None = None  # the same picture as a GPU holds it
    grey: Pixels | None = None  # as the measure of motion left it
    _rgb: Pixels | None = None
    _square: Pixels | None = None

    @property
    def view(self) -> Image:
        return self.on_device or self.image

    @property
    def rgb(self) -> Pixels:
        """Without black bars, and no larger than ANALYSIS_SIDE. It is fetched if it lies on a GPU."""
        if self._rgb is None:
            self._rgb = self.view.rgb(ANALYSIS_SIDE)
        return self._rgb

    @property
    def square(self) -> Pixels:
        if self._square is None:
            self._square = network_input(self.rgb)
        return self._square


@dataclass(frozen=True, slots=True)
class FrameBatch:
    frames: Sequence[Frame]
    earlier: "FrameBatch | None" = None  # of one frame
    run: Runner = run_each  # on a GPU, it runs the frames' steps there together

    @property
    def squares(self) -> Pixels:
        return np.stack([frame.square for frame in self.frames])

    def __getitem__(self, extractor: Extractor) -> Records:
        return column_of(extractor, [frame.record for frame in self.frames])


def pixels_of(frame: Frame, longest_side: int) -> Pixels:
    """For `call`. On a GPU it gives a tensor, of which only the shape may be read, and slices given to other calls."""
    return frame.rgb if longest_side == ANALYSIS_SIDE else frame.image.rgb(longest_side)


def fetched(pixels: Pixels) -> Pixels:
    """For `call`: as an array, wherever it lies."""
    return pixels


def network_input(rgb: Pixels) -> Pixels:
    """The whole picture squeezed square: cropping would hide a subject that is leaving the frame."""
    return shrink(rgb, (INPUT_SIDE, INPUT_SIDE))


def column_of(extractor: Extractor, records: Sequence[Record]) -> Records:
    """(frames,), or (frames, most faces) padded with zeros."""
    stored, size = [record[extractor.name] for record in records], extractor.dtype.itemsize
    width = max(-(-max(map(len, stored), default=0) // size), 1)
    column = np.frombuffer(b"".join(data.ljust(width * size, b"\0") for data in stored), extractor.dtype)
    return column.reshape(len(stored), width) if extractor.per_face else column


def with_requirements(extractors: Iterable[Extractor]) -> list[Extractor]:
    """Each once, after all that it requires."""
    return list(_in_order(tuple(extractors)))


@lru_cache(_REMEMBERED)
def _in_order(extractors: tuple[Extractor, ...]) -> tuple[Extractor, ...]:
    return tuple(dict.fromkeys(each for own in extractors for each in (*with_requirements(own.requires), own)))


@lru_cache(_REMEMBERED)
def cache_key(extractor: Extractor) -> str:
    """It covers only this extractor and what it requires, so a new one leaves the others' rows valid."""
    versions = ((each.version, each.stride, each.lookback, each.dtype) for each in with_requirements([extractor]))
    described = repr([(*plain, dtype.descr) for *plain, dtype in versions])
    return f"{extractor.name} {hashlib.sha256(described.encode()).hexdigest()[:12]}"
