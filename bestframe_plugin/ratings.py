"""Reading a ratings CSV (`video, frame, rater, rating`), as a program writes it or as a spreadsheet saves it."""

import csv
import io
import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from bestframe_plugin.errors import RatingsError, os_errors_as
from bestframe_plugin.files import text_of

FORMAT = 1
COLUMNS = ("video", "frame", "rater", "rating")
ANSWER = "answer"
"""The rater whose rows are the known answer of a check clip."""

REVIEW_FILE = "bestframe-ratings.csv"
DETAILS_FILE = "clips.csv"
MOST_BYTES = 64 * 10**6  # over a million ratings

_VERSION_COLUMN = "bestframe"
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?|average:?|mean:?|count:?", re.IGNORECASE)
_HEADER_LINES = 30  # how far down the header is looked for, past any title rows


class Table(NamedTuple):
    lines: list[str]
    delimiter: str
    header: list[str]  # in lower case
    rows: list[tuple[range, dict[str, str]]]  # each one that holds anything, with the numbers of its lines


@dataclass(frozen=True, slots=True)
class RatedClip:
    name: str
    path: Path
    group: str  # one person or scene, which is never split between training and scoring
    kind: str
    ratings: dict[str, dict[int, float]]  # rater to frame to rating, scaled to 0-1
    last_frame_at: str  # the file and line that rates the highest frame
    weights: dict[str, float] = field(default_factory=dict)  # of the raters; 1 for any that is not here

    @property
    def means(self) -> dict[int, float]:
        """Each rated frame's ground truth, in frame order. Rounded, so that equal ratings tie exactly."""
        raters = {ANSWER: self.ratings[ANSWER]} if ANSWER in self.ratings else self.ratings
        means = {}
        for frame in sorted({frame for rated in raters.values() for frame in rated}):
            given = {rater: rated[frame] for rater, rated in raters.items() if frame in rated}
            weights = [self.weights.get(rater, 1) for rater in given]
            means[frame] = round(fmean(given.values(), weights if any(weights) else None), 9)
        return means

    def check_length(self, frame_count: int) -> None:
        if (last := max(self.means)) >= frame_count:
            raise RatingsError(
                f"{self.last_frame_at}: {self.name} has no frame {last}. Its frames count from 0 to {frame_count - 1}."
            )


def read_ratings(path: Path, scale: tuple[float, float] = (1, 3), videos: Path | None = None) -> list[RatedClip]:
    """The clips in order of name. Paths start from `videos`, or else from the file's folder.

    Groups and kinds come from a `clips.csv` beside the file, if there is one. Raises RatingsError.
    """
    folder = videos or path.parent
    ratings: dict[str, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    paths: dict[str, Path] = {}
    lines: dict[tuple[str, str, int], int] = {}
    last: dict[str, tuple[int, int]] = {}
    for (line, *_), row in read_table(path, COLUMNS).rows:
        try:
            name, frame, rating = (
                plain_name(row["video"]),
                parse_frame(row["frame"]),
                parse_rating(row["rating"], scale),
            )
            paths[name] = paths.get(name) or _find(folder, name)
            rater = plain_rater(row["rater"])
            if ratings[name][rater].setdefault(frame, rating) != rating:
                raise ValueError(f"this rater gave the frame another rating on line {lines[name, rater, frame]}")
        except ValueError as error:
            raise RatingsError(f"{path}, line {line}: {error}.") from error
        lines.setdefault((name, rater, frame), line)
        last[name] = max(last.get(name, (-1, 0)), (frame, line))
    if not ratings:
        raise RatingsError(f"{path} has no ratings below its header.")
    details, weights = {}, _weigh_raters(ratings)
    if (beside := path.with_name(DETAILS_FILE)).is_file():
        details = {plain_name(row["video"]): row for _, row in read_table(beside, ("video",)).rows}
    return [
        RatedClip(
            name,
            paths[name],
            unicodedata.normalize("NFC", details.get(name, {}).get("group") or name),
            details.get(name, {}).get("kind", "").casefold(),
            dict(ratings[name]),
            f"{path}, line {last[name][1]}",
            weights,
        )
        for name in sorted(ratings)
    ]


def merge(clips: Sequence[RatedClip]) -> list[RatedClip]:
    """One clip for each video. A rater who is named in two files counts as two raters."""
    merged: dict[Path, RatedClip] = {}
    for place, clip in enumerate(clips):
        first = merged.setdefault(key := clip.path.resolve(), clip)
        if first is not clip:
            ratings = first.ratings | {f"{rater}\n{place}": rated for rater, rated in clip.ratings.items()}
            weights = first.weights | {f"{rater}\n{place}": weight for rater, weight in clip.weights.items()}
            later = max(first, clip, key=lambda one: max(one.means))
            merged[key] = replace(first, ratings=ratings, weights=weights, last_frame_at=later.last_frame_at)
    return list(merged.values())


def read_table(path: Path, needed: Sequence[str], text: str | None = None) -> Table:
    """`text` stands in for the file's content."""
    lines = list(io.StringIO(text or _text(path), newline=""))
    start, delimiter, header = _find_header(path, lines, needed)
    reader, table = (
        csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True),
        Table(lines, delimiter, header, []),
    )
    line = start + 1
    try:
        for raw in reader:
            cells, first, end = [cell.strip() for cell in raw], line, start + reader.line_num + 1
            if any(cells[len(header) :]):
                raise csv.Error(f"the row has more cells than the header. Put quotes around a value with {delimiter!r}")
            if any(cells) and [cell.casefold() for cell in cells[: len(header)]] != header:
                row = dict(zip(header, cells + [""] * len(header), strict=False))
                if not _is_total(row, table):
                    if _has_later_version(row):
                        raise csv.Error("the row was written by a newer bestframe. Upgrade to read it")
                    table.rows.append((range(first, end), row))
            line = end
    except csv.Error as error:
        raise RatingsError(f"{path}, line {line}: {error}.") from error
    return table


def _has_later_version(row: Mapping[str, str]) -> bool:
    return _number(row.get(_VERSION_COLUMN, "")) > FORMAT


def _is_total(row: Mapping[str, str], above: Table) -> bool:
    """Whether a spreadsheet's user added it. It names no video file and no rater, and is labelled or adds up."""
    rater = row.get("rater", "")
    names_rater = bool(rater) and not rater.isdecimal() and not _TOTAL.fullmatch(rater)
    if not above.rows or names_rater or "." in row.get("video", ""):
        return False
    if any(map(_TOTAL.fullmatch, row.values())) or (_has_later_version(row) and not rater):
        return True
    if rater or not above.rows[-1][1].get("rater") or len(above.rows) < 2:
        return False
    return math.isclose(_number(row.get("rating", "")), sum(_number(each.get("rating", "")) for _, each in above.rows))


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def _weigh_raters(ratings: Mapping[str, Mapping[str, Mapping[int, float]]]) -> dict[str, float]:
    """Each rater's accuracy: over the check clips that they rated, how often their best frame is a known best.

    Ties share the credit, so rating everything 3 earns little. Someone who rated no check clip gets the others' mean.
    """
    hits: dict[str, list[float]] = defaultdict(list)
    for given in (given for given in ratings.values() if ANSWER in given):
        best = max(given[ANSWER].values())
        for rater, rated in given.items():
            known = {frame: rating for frame, rating in rated.items() if frame in given[ANSWER]}
            if rater != ANSWER and len(known) > 1:
                top = max(known.values())
                hits[rater].append(
                    fmean(given[ANSWER][frame] == best for frame, rating in known.items() if rating == top)
                )
    accuracy = {rater: fmean(shares) for rater, shares in hits.items()}
    usual = fmean(accuracy.values()) if accuracy else 1
    return {rater: accuracy.get(rater, usual) for given in ratings.values() for rater in given}


def _text(path: Path) -> str:
    with os_errors_as(RatingsError, f"{path} cannot be read"), path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise RatingsError(f"{path} is over {MOST_BYTES // 10**6} MB. Split it into several files.")
    if (text := text_of(content)) is None:
        raise RatingsError(f"{path} is not text. Save it as CSV UTF-8.")
    return text


def _find_header(path: Path, lines: Sequence[str], needed: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header's place among the lines, its delimiter, and its names without any empty ones at the end."""
    for start, text in enumerate(lines[:_HEADER_LINES]):
        for delimiter in ",;\t|":
            header = [cell.strip().strip('"').strip().casefold() for cell in text.split(delimiter)]
            if set(needed) <= set(header):
                if twice := [name for name in needed if header.count(name) > 1]:
                    raise RatingsError(f"{path}, line {start + 1}: two columns are named {twice[0]}.")
                [names] = csv.reader([text], delimiter=delimiter, skipinitialspace=True)
                while not names[-1].strip():
                    names.pop()
                return start, delimiter, [name.strip().casefold() for name in names]
    raise RatingsError(f"{path} has no header row with the columns {', '.join(needed)}. Add one, and save it as CSV.")


def plain_name(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("\\", "/").removeprefix("./"))


def plain_rater(text: str) -> str:
    """The same for every way to write one name: in any case, and with accents composed or not."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())


def _find(folder: Path, name: str) -> Path:
    if not name:
        raise ValueError("the video is not named")
    path = folder
    for part in Path(name).parts:  # what was copied from a Mac is decomposed, and the folders around it may not be
        if not os.path.lexists(path / part):
            with suppress(OSError, ValueError):
                part = next((entry.name for entry in path.iterdir() if plain_name(entry.name) == part), part)
        path /= part
    if os.path.isfile(path):  # noqa: PTH113, since pathlib raises on a name that is too long
        return path
    raise ValueError(f"there is no video {name!r} in {folder.absolute()}. Correct the name, or pass --videos")


def parse_frame(text: str) -> int:
    if re.fullmatch(r"[1-9]\d{0,2}[.,]000", text):
        raise ValueError(f"the frame {text!r} may be {text[:-4]} or {text[:-4]}000. Write it with digits only")
    if whole := re.fullmatch(r"(\d{1,12})([.,]0*)?", text):
        return int(whole[1])
    if re.fullmatch(r"[1-9]\d{0,2}([.,'\s]\d{3}){1,3}", text):
        return int(re.sub(r"\D", "", text))
    if re.fullmatch(r"\d(\.\d+)?[eE]\+?0?\d", text) and float(text).is_integer():
        return int(float(text))
    raise ValueError(f"the frame is {text!r}, not a whole number counted from 0")


def parse_rating(text: str, scale: tuple[float, float]) -> float:
    if not re.fullmatch(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", text):
        raise ValueError(f"the rating is {text!r}, not a number" if text else "the rating is empty")
    rating, (lowest, highest) = float(text.replace(",", ".")), scale
    if not lowest <= rating <= highest:
        raise ValueError(f"the rating {text} is not within {lowest:g} to {highest:g}. Correct it, or pass --scale")
    return (rating - lowest) / (highest - lowest)
