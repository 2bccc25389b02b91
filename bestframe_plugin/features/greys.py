"""Small grey copies of the frames that a scan passes, so that following their motion needs no second decoding."""

from collections.abc import Callable

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.features.extractor import Frame, Record
from bestframe_plugin.features.motion import grey_of
from bestframe_plugin.steps import run_each

_MOST_BYTES = 20 << 20  # 12 s of widescreen
_PATIENCE = 2  # frames that the scene network has seen, of which none was promising


class KeptGreys:
    """They only save time, so they are dropped where they are too many or will hardly be wanted."""

    def __init__(self) -> None:
        self.pictures = dict[int, Pixels]()
        self._is_promising: Callable[[Record], bool] | None = None
        self._step = 1
        self._verdicts = list[bool]()

    def start(self, step: int, is_promising: Callable[[Record], bool]) -> None:
        """From now on, of the frames whose numbers `step` divides. `is_promising` judges a record with a scene."""
        self._step = step
        self._is_promising = is_promising

    def stop(self) -> None:
        self._is_promising = None
        self.pictures = {}

    def add(self, number: int, frame: Frame) -> None:
        if self._is_promising is None:
            return
        if frame.record.get("scene") and not any(self._verdicts):
            self._verdicts.append(self._is_promising(frame.record))
        if number % self._step == 0:
            [self.pictures[number]] = run_each([grey_of(frame)])
        is_hopeless = len(self._verdicts) >= _PATIENCE and not any(self._verdicts)
        if is_hopeless or (frame.grey is not None and frame.grey.nbytes * len(self.pictures) > _MOST_BYTES):
            self.stop()
