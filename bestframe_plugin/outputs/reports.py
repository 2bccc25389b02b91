"""Results as JSON lines, CSV and plain tables."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, SupportsFloat

from bestframe_plugin.addresses import public_name
from bestframe_plugin.errors import one_line
from bestframe_plugin.ranking.shots import shot_numbers
from bestframe_plugin.results import BurstScores, Flaw, Picks, VideoInfo, VideoScores

SCHEMA = 1
FRAME_COLUMNS = ("frame", "time", "timecode", "score", "shot", "faces", "blink", "flaw", "reasons")
PHOTO_COLUMNS = ("frame", "image", "score", "reasons", "error")
_DECIMALS, _TABLE_DECIMALS = 6, 3

Row = dict[str, Any]
Saved = tuple[Picks, Fraction | None, Sequence[Path]]
"""Picks, the shape that they were cut to, and their stills."""


def json_line(report: Row) -> str:
    return json.dumps({"schema": SCHEMA} | report)


def warnings_of(found: Iterable[Picks]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(warning for picks in found for warning in picks.warnings))


def video_report(name: str, result: Picks | VideoScores) -> Row:
    """What every answer about a video starts with."""
    video = result.video
    return {
        "video": public_name(name),
        "model": result.model,
        "warnings": result.warnings,
        "rate": ratio(video.rate),
        "variable_rate": video.variable_rate,
        "start_timecode": video.start_timecode,
        "frame_count": video.frame_count,
        "width": video.width,
        "height": video.height,
    }


def picks_report(name: str, found: Sequence[Saved]) -> Row:
    rows = [
        row | {"image": str(image)} | ({"crop": f"{shape.numerator}:{shape.denominator}"} if shape else {})
        for picks, shape, images in found
        for row, image in zip(pick_rows(picks), images, strict=True)
    ]
    return video_report(name, found[0][0]) | {"warnings": warnings_of(picks for picks, _, _ in found), "picks": rows}


def error_report(name: str, message: str) -> Row:
    return {"video": public_name(name), "error": message}


def frame_rows(scores: VideoScores) -> Iterator[Row]:
    frames = scores.frames
    for row, shot in enumerate(shot_numbers(frames).tolist()):
        flaw = Flaw(frames.flaw[row])
        yield _position(scores.video, int(frames.frame_index[row])) | {
            "score": rounded(frames.score[row]),
            "shot": shot,
            "faces": int(frames.faces[row]),
            "blink": bool(frames.blink[row]),
            "flaw": None if flaw == Flaw.NONE else flaw.name.lower(),
            "reasons": frames.reasons[row],
        }


def photo_rows(burst: BurstScores) -> Iterator[Row]:
    for number, photo in enumerate(burst.photos):
        result = (
            {"error": photo.error} if photo.score is None else {"score": rounded(photo.score), "reasons": photo.reasons}
        )
        yield {"frame": number, "image": public_name(str(photo.path))} | result


def as_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    for row in rows:
        cells = [_cell(row.get(column)) for column in columns]
        # Only a file name can start like a formula. As `./=name` it is text to a spreadsheet, and still the same path.
        writer.writerow(f"./{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell for cell in cells)
    return text.getvalue().removesuffix("\n")


def as_table(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    lines = [
        list(columns),
        *([one_line(_cell(row.get(column), _TABLE_DECIMALS)) for column in columns] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def rounded(value: SupportsFloat) -> float:
    """A time or a score, as it is reported."""
    return round(float(value), _DECIMALS)


def ratio(rate: Fraction) -> str:
    return f"{rate.numerator}/{rate.denominator}"


def _cell(value: object, decimals: int = _DECIMALS) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.{decimals}f}"
        case tuple():
            return "; ".join(value)
    return str(value)


def _position(video: VideoInfo, frame_index: int) -> Row:
    time = rounded(video.time_of(frame_index))
    return {"frame": frame_index, "time": time, "timecode": video.timecode_of(frame_index)}


def pick_rows(picks: Picks) -> list[Row]:
    return [
        {"rank": pick.rank}
        | _position(picks.video, pick.frame_index)
        | {"score": rounded(pick.score), "reasons": pick.reasons}
        for pick in picks
    ]
