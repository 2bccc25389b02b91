"""The decoded pictures that are likeliest to be saved, which then need no second decoding."""

from collections.abc import Callable, Mapping

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.extractor import Record
from bestframe_plugin.video.pictures.picture import Picture

_MOST_BYTES, _FEWEST = 20 << 20, 2
_EARLIER_PRIORITY = 1.0

Priorities = Callable[[Mapping[int, Record]], Floats]


class HeldPictures:
    def __init__(self) -> None:
        self._pictures = dict[int, Picture]()
        self._unranked = dict[int, Record]()
        self._priority = dict[int, float]()

    def get(self, frame_index: int) -> Picture | None:
        return self._pictures.get(frame_index)

    def start_pass(self) -> None:
        """The records of an earlier pass may lack what the next one's priorities need."""
        self._priority |= dict.fromkeys(self._unranked, _EARLIER_PRIORITY)
        self._unranked = {}

    def add(self, picture: Picture, record: Record, priorities: Priorities) -> None:
        """Ranking costs nearly as much for one frame as for many, so it waits until room is needed."""
        self._pictures[picture.frame_index] = picture
        self._unranked[picture.frame_index] = record
        if len(self._pictures) <= max(_MOST_BYTES // picture.memory_bytes, _FEWEST):
            return
        self._priority |= dict(zip(self._unranked, priorities(self._unranked).tolist(), strict=True))
        best_first = sorted(self._pictures, key=lambda number: (-self._priority[number], number))
        self._pictures = {n: self._pictures[n] for n in best_first[: max(len(best_first) // 2, _FEWEST)]}
        self._priority = {number: self._priority[number] for number in self._pictures}
        self._unranked = {}
