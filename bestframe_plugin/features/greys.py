"""Small grey copies of the frames that a scan passes, so that following their motion needs no second decoding."""

from collections.abc import Callable, Sequence, Set

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.features.extractor import Extractor, Frame, Record
from bestframe_plugin.features.motion import MOTION, grey_of
from bestframe_plugin.steps import run_each

_MOST_BYTES = 80 << 20  # 12 s of widescreen
_PATIENCE = 2  # frames that the scene network has seen, of which none was promising


class KeptGreys:
    """They only save time, so they are dropped where they are too many or will hardly be wanted."""

    def __init__(self) -> None:
        self._pictures = dict[int, Pixels]()
        self._is_promising: Callable[[Record], bool] | None = None
        self._step = 1
        self._verdicts = list[bool]()

    def start(self, step: int, is_promising: Callable[[Record], bool]) -> None:
        """From now on, for each frame whose number `step` divides. `is_promising` judges a record with a scene."""
        self._step = step
        self._is_promising = is_promising

    def stop(self) -> None:
        self._is_promising = None
        self._pictures = {}

    def add(self, number: int, frame: Frame) -> None:
        if not self._is_promising:
            return
        if frame.record.get("scene") and not any(self._verdicts):
            self._verdicts.append(self._is_promising(frame.record))
        if number % self._step == 0:
            [self._pictures[number]] = run_each([grey_of(frame)])
        is_hopeless = len(self._verdicts) >= _PATIENCE and not any(self._verdicts)
        if is_hopeless or (frame.grey is not None and frame.grey.nbytes * len(self._pictures) > _MOST_BYTES):
            self.stop()

    def serving(self, frames: Set[int], extractors: Sequence[Extractor]) -> dict[int, Pixels]:
        """Of all these frames, in order, where those are all that is needed. Otherwise of none."""
        if any(own.dtype != MOTION for own in extractors) or not frames <= self._pictures.keys():
            return {}
        return {number: self._pictures[number] for number in sorted(frames)}
