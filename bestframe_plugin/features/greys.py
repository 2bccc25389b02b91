"""Small grey copies of the frames that a scan passes, so that following their motion needs no second decoding."""

from collections.abc import Callable, Sequence, Set

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.features.extractor import Extractor, Frame, Record
from bestframe_plugin.features.motion import MotionExtractor, coarse, grey_of
from bestframe_plugin.steps import run_each

_MOST_BYTES = 80 << 20  # 12 s of widescreen, for fine motion
_PATIENCE = 2  # frames that the scene network has seen, of which none was promising

Guess = Callable[[Record], MotionExtractor | None]
"""From a record with a scene: the measure of motion that will probably be wanted, if any."""


class KeptGreys:
    """They only save time, so they are dropped where they are too many or will hardly be wanted."""

    def __init__(self) -> None:
        self._pictures = dict[int, Pixels]()
        self._guess: Guess | None = None
        self._expected: MotionExtractor | None = None
        self._guesses = 0
        self._step = 1

    def start(self, step: int, guess: Guess) -> None:
        """From now on, for each frame whose number `step` divides."""
        self._step = step
        self._guess = guess

    def stop(self) -> None:
        self._guess = None
        self._pictures = {}

    def add(self, number: int, frame: Frame) -> None:
        if not self._guess:
            return
        if frame.record.get("scene") and not self._expected:
            self._expected = self._guess(frame.record)
            self._guesses += 1
            self._pictures = {earlier: self._as_kept(grey) for earlier, grey in self._pictures.items()}
        if self._guesses >= _PATIENCE and not self._expected:
            self.stop()
        elif number % self._step == 0:
            self._keep(number, frame)

    def serving(self, frames: Set[int], extractors: Sequence[Extractor]) -> dict[int, Pixels]:
        """Of all these frames, in order, where those are all that is needed. Otherwise of none."""
        if not (all(map(self._serves, extractors)) and frames <= self._pictures.keys()):
            return {}
        return {number: self._pictures[number] for number in sorted(frames)}

    @property
    def _are_fine(self) -> bool:
        return not self._expected or self._expected.is_fine

    def _serves(self, extractor: Extractor) -> bool:
        return isinstance(extractor, MotionExtractor) and (self._are_fine or not extractor.is_fine)

    def _keep(self, number: int, frame: Frame) -> None:
        [grey] = run_each([grey_of(frame)])
        self._pictures[number] = self._as_kept(grey)
        if self._pictures[number].nbytes * len(self._pictures) > _MOST_BYTES:
            self.stop()

    def _as_kept(self, grey: Pixels) -> Pixels:
        return grey if self._are_fine else coarse(grey)
