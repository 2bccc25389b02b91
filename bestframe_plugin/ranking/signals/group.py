"""What a file of signals declares."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from bestframe_plugin.arrays import Floats, Mask
from bestframe_plugin.features.extractor import Extractor
from bestframe_plugin.ranking.comparison import Comparison


class Signal(NamedTuple):
    """One number for each frame, which must not depend on the other frames that are compared."""

    value: Floats  # about -2 to 2
    weight: Floats | float = 1.0  # how far it applies: 0 for a face's signal where there is no face


class Reason(NamedTuple):
    """A phrase for what lifted a frame."""

    phrase: str
    signals: tuple[str, ...]  # whose contributions it sums up
    is_true: Callable[[Mapping[str, Floats]], Mask]  # given the signals' values, which are NaN where they do not apply


class SignalGroup(NamedTuple):
    """Signals that are worked out together."""

    names: tuple[str, ...]
    measure: Callable[[Comparison], Mapping[str, Signal]]
    reasons: tuple[Reason, ...] = ()
    extractors: tuple[Extractor, ...] = ()
    """Any that it needs besides `statistics`, `faces` and `embedding`. They run only for a model that uses it."""
