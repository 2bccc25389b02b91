"""Clips with labelled peaks, and what counts as finding one."""

import csv
import hashlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

GOLF = "golf, labelled by people"
FOLDS = 4

_NEAR_SECONDS, _NEAR_HOLD_SECONDS = 0.1, 0.5
_FINISH_FRAMES = 10
_HELD_OUT_PLAYERS = 3  # one in so many


class Peak(NamedTuple):
    frame: int
    kind: str
    start: int
    stop: int
    is_main: bool


@dataclass(frozen=True, slots=True)
class LabelledClip:
    path: Path
    sport: str  # or `none`, for a clip without a peak
    group: str
    frames: range | None  # in which every peak is labelled; None for all
    peaks: tuple[Peak, ...]

    @property
    def fold(self) -> int:
        """A sport lies in one fold. Golf by people's labels goes by player, and clips without a peak by scene."""
        return _hash(self.group if self.sport in (GOLF, "none") else self.sport) % FOLDS

    def is_near_a_peak(self, frame: int, rate: float) -> bool:
        """Within three frames at 30 a second, or half a second of a pose that is held."""
        return any(
            abs(frame - peak.frame)
            <= max(round(rate * (_NEAR_HOLD_SECONDS if peak.kind == "hold" else _NEAR_SECONDS)), 1)
            for peak in self.peaks
        )


def read_labels(folder: Path) -> list[LabelledClip]:
    """Those that the folder's `labelled.csv` lists, with the peaks of its `peaks.csv`."""
    peaks = defaultdict(list)
    for row in read_rows(folder / "peaks.csv"):
        peak = Peak(int(row["frame"]), row["moment"], int(row["start"]), int(row["stop"]), row["main"] == "1")
        peaks[row["video"]].append(peak)
    return [
        LabelledClip(
            folder / row["video"],
            row["sport"],
            row["group"],
            range(int(row["start"]), int(row["stop"])),
            tuple(peaks[row["video"]]),
        )
        for row in read_rows(folder / "labelled.csv")
    ]


def read_golf(table: Path, folder: Path, *, held_out: bool) -> list[LabelledClip]:
    """The impact and the finish of GolfDB's swings. No model is trained on the players that are held out."""
    found = []
    for row in read_rows(table):
        top, impact, finish = (int(row[event]) for event in ("top", "impact", "finish"))
        peaks = Peak(impact, "strike", top, finish, True), Peak(finish, "hold", impact, finish + _FINISH_FRAMES, True)
        group = f"g{row['group']}"
        if (_hash(group) % _HELD_OUT_PLAYERS == 0) == held_out:
            found.append(LabelledClip(folder / Path(row["path"]).name, GOLF, group, None, peaks))
    return found


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _hash(text: str) -> int:
    return int(hashlib.sha256(text.encode()).hexdigest(), 16)
