"""A person's taste: what they weigh differently from the default model, stored by each term's name."""

import json
import math
import re
import unicodedata
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.assets import data_folder
from bestframe_plugin.errors import OptionError
from bestframe_plugin.features.scene import CONTENT_SIZE
from bestframe_plugin.files import text_of
from bestframe_plugin.ranking.comparison import Comparison, content_offsets
from bestframe_plugin.ranking.rank import Adjustment
from bestframe_plugin.ranking.signals import signal_deviations, signal_names

FORMAT = 1
CONTENT_TERMS = tuple(f"content_{number}" for number in range(CONTENT_SIZE))

_MOST_BYTES = 10**6


def terms_of(frames: Comparison, signals: tuple[str, ...], column: str = "readouts") -> Floats:
    """How each frame differs from its video's typical one, in these signals and then in that column's CONTENT_TERMS."""
    return np.hstack([signal_deviations(frames, signals), content_offsets(frames, column)])


def taste_path(name: str | PathLike[str]) -> Path:
    """A name stands for a file in the data folder. One that ends in .json is a path."""
    if not isinstance(name, str) or name.endswith(".json"):
        return Path(name)
    if not re.fullmatch(r"\w[\w -]{0,59}", name := unicodedata.normalize("NFC", name)):
        raise OptionError(f"{name!r} is not a name for a taste. Use letters and digits, or a path that ends in .json.")
    return data_folder() / "tastes" / f"{name.casefold()}.json"


@dataclass(frozen=True, slots=True)
class Taste:
    weights: dict[str, float]  # rating steps for a unit of each term
    networks_sha256: str  # whose embedding the content terms are of

    @classmethod
    def load(cls, name: str | PathLike[str]) -> Self:
        path = taste_path(name)
        try:
            with path.open("rb") as file:
                stored = json.loads(text_of(file.read(_MOST_BYTES)) or "")
            if stored["format"] > FORMAT:
                raise OptionError(f"{path} was written by a newer bestframe. Upgrade, or learn the taste again.")
            weights = {str(term): float(weight) for term, weight in stored["weights"].items()}
            if not all(math.isfinite(weight) and abs(weight) < 1e6 for weight in weights.values()):
                raise ValueError("a weight is not a usable number")
            return cls(weights, str(stored["networks_sha256"]))
        except FileNotFoundError as error:
            known = ", ".join(sorted(other.stem for other in taste_path("any").parent.glob("*.json"))) or "none yet"
            raise OptionError(f"There is no taste {name}. `bestframe learn` makes one; you have {known}.") from error
        except OptionError:
            raise
        except (OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise OptionError(f"{path} is not a taste from `bestframe learn` ({error}).") from error

    def to_bytes(self) -> bytes:
        stored = {"format": FORMAT, "networks_sha256": self.networks_sha256, "weights": self.weights}
        return json.dumps(stored, indent=1).encode()

    def fits(self, networks_sha256: str) -> bool:
        return networks_sha256 == self.networks_sha256 or not set(self.weights) & set(CONTENT_TERMS)

    def adjustment(self, column: str | None) -> Adjustment:
        """`column` holds the content that it was learned on. Without one, only its signals count."""
        signals = tuple(name for name in signal_names() if name in self.weights)
        content = [self.weights.get(term, 0) if column else 0 for term in CONTENT_TERMS]
        weights = np.array([*(self.weights[name] for name in signals), *content])
        return lambda frames: np.asarray((terms_of(frames, signals, column or "readouts") * weights).sum(1))
