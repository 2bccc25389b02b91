"""One rater's choices, each saved at once in a ratings CSV, whose other rows and columns are left as they are.

Their crops go in a file beside it.
"""

import csv
import hashlib
import io
import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from bestframe_plugin import ratings
from bestframe_plugin.assets import data_folder
from bestframe_plugin.errors import OutputError, RatingsError, os_errors_as
from bestframe_plugin.files import write_whole
from bestframe_plugin.review.crops import CropKey, CropPlace, PlacedCrop, read_crops, write_crops

KEEP = 3
_HEADER = "video,frame,rater,rating,bestframe\r\n"

_Row = tuple[range, dict[str, str]]


class Change(NamedTuple):
    id: str
    frame: int
    rating: int | None


class CropChange(NamedTuple):
    id: str
    place: CropPlace
    crop: PlacedCrop | None  # None goes back to bestframe's own

    @property
    def frame(self) -> int:
        return self.place.frame


class Choices:
    def __init__(self, path: Path, rater: str) -> None:
        """Raises RatingsError or OutputError now for a file that no choice could be saved in."""
        self.path, self.rater = path.resolve(), rater
        self._crops_path = self.path.with_name(f"{self.path.stem}-crops.json")
        self._applied: set[str] = set()
        self._applying = threading.Lock()
        self._table()
        read_crops(self._crops_path)
        if not os.access(self.path.parent, os.W_OK):
            raise OutputError(f"Choices cannot be saved in {self.path.parent}. Name another file with --ratings.")

    def id_of(self, video: Path) -> str:
        """Stands for this rater's choices of the video in this file, and shows no name."""
        parts = [str(self.path), ratings.plain_rater(self.rater), self._name(video)]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]

    def of(self, video: Path) -> dict[int, float]:
        return next(self.of_each([video]))

    def of_each(self, videos: Iterable[Path]) -> Iterator[dict[int, float]]:
        for rows in self._rows(self._table(), videos):
            yield dict(map(self._parsed, self._own(rows)))

    def crops_of_each(self, videos: Iterable[Path]) -> Iterator[dict[CropPlace, PlacedCrop]]:
        by_owner = defaultdict[tuple[str, str], dict[CropPlace, PlacedCrop]](dict)
        for key, crop in read_crops(self._crops_path).items():
            by_owner[key.video, key.rater][key.place] = crop
        return (by_owner[self._crop_owner(video)] for video in videos)

    def kept_by_anyone(self, video: Path) -> set[int]:
        kept = set()
        for _, row in next(self._rows(self._table(), [video])):
            with suppress(ValueError):  # other raters may use another scale
                frame, rating = _parse(row)
                kept |= {frame} if rating == KEEP else set()
        return kept

    def apply(self, video: Path, changes: Sequence[Change | CropChange]) -> None:
        """In order, and each only once, so that a request that comes late or twice cannot undo a newer choice."""
        with self._applying:
            new = [change for change in changes if change.id not in self._applied]
            if rated := {change.frame: change.rating for change in new if isinstance(change, Change)}:
                self.put(video, rated)
            if cropped := [change for change in new if isinstance(change, CropChange)]:
                self._put_crops(video, cropped)
            self._applied.update(change.id for change in new)

    def put(self, video: Path, changes: Mapping[int, float | None]) -> None:
        """None takes a frame's rating away."""
        with self._locked(self.path):
            table, text = self._table(), io.StringIO()
            own = self._own(next(self._rows(table, [video])))
            gone = {line for row in own if self._parsed(row)[0] in changes for line in row[0]}
            kept = "".join(line for number, line in enumerate(table.lines, 1) if number not in gone)
            text.write(kept if kept.endswith(("\n", "\r")) else f"{kept}\r\n")
            name = self._name(video)
            # As `./=name` it is text to a spreadsheet, and a leading space is not lost.
            row = {
                "video": name if name[0].isalnum() else f"./{name}",
                "rater": self.rater,
                "bestframe": ratings.FORMAT,
            }
            rows = [row | {"frame": frame, "rating": f"{value:g}"} for frame, value in changes.items() if value]
            csv.DictWriter(text, table.header, extrasaction="ignore", delimiter=table.delimiter).writerows(rows)
            try:
                write_whole(self.path, text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig"))
            except UnicodeEncodeError as error:
                raise OutputError(
                    "The video's name is not UTF-8, so no ratings file can hold it. Rename it."
                ) from error

    def _put_crops(self, video: Path, changes: Sequence[CropChange]) -> None:
        with self._locked(self._crops_path):
            changed = {CropKey(*self._crop_owner(video), change.place): change.crop for change in changes}
            crops = read_crops(self._crops_path) | changed
            write_crops(self._crops_path, {key: crop for key, crop in crops.items() if crop})

    def _crop_owner(self, video: Path) -> tuple[str, str]:
        return ratings.plain_name(self._name(video)), ratings.plain_rater(self.rater)

    def _rows(self, table: ratings.Table, videos: Iterable[Path]) -> Iterator[list[_Row]]:
        by_name = defaultdict(list)
        for lines, row in table.rows:
            by_name[ratings.plain_name(row["video"])].append((lines, row))
        return (by_name[ratings.plain_name(self._name(video))] for video in videos)

    def _own(self, rows: Iterable[_Row]) -> list[_Row]:
        rater = ratings.plain_rater(self.rater)
        return [(lines, row) for lines, row in rows if ratings.plain_rater(row["rater"]) == rater]

    def _parsed(self, row: _Row) -> tuple[int, float]:
        try:
            return _parse(row[1])
        except ValueError as error:
            raise RatingsError(f"{self.path}, line {row[0][0]}: {error}.") from error

    def _name(self, video: Path) -> str:
        whole = video.parent.resolve() / video.name
        return Path(os.path.relpath(whole, self.path.parent) if whole.drive == self.path.drive else whole).as_posix()

    def _table(self) -> ratings.Table:
        is_new = not self.path.exists() or not self.path.stat().st_size
        return ratings.read_table(self.path, ratings.COLUMNS, _HEADER if is_new else None)

    @contextmanager
    def _locked(self, path: Path) -> Iterator[None]:
        """Against another rater's server on this machine."""
        with os_errors_as(OutputError, f"Cannot write {path}"):
            (folder := data_folder() / "locks").mkdir(parents=True, exist_ok=True)
            with FileLock(folder / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]):
                yield


def _parse(row: Mapping[str, str]) -> tuple[int, float]:
    return ratings.parse_frame(row["frame"]), 1 + 2 * ratings.parse_rating(row["rating"], (1, 3))
