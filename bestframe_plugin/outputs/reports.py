"""Results as JSON lines, CSV and plain tables."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, SupportsFloat

from bestframe_plugin.addresses import public_name
from bestframe_plugin.errors import one_line
from bestframe_plugin.ranking.shots import shot_numbers
from bestframe_plugin.results import (
    BurstScores,
    Flaw,
    Moment,
    Pick,
    Picks,
    Shoot,
    Tiles,
    VideoInfo,
    VideoScores,
    warnings_of,
)

SCHEMA = 1
MOMENT_COLUMNS = ("moment_kind", "moment_start", "moment_end", "moment_start_frame", "moment_end_frame")
FRAME_COLUMNS = ("frame", "time", "timecode", "score", "shot", "faces", "blink", "flaw", "reasons", *MOMENT_COLUMNS)
PHOTO_COLUMNS = ("frame", "image", "score", "reasons", "error")
_DECIMALS, _TABLE_DECIMALS = 6, 3

Row = dict[str, Any]


def json_line(report: Row) -> str:
    return json.dumps({"schema": SCHEMA} | report)


def tiles_report(name: str, tiles: Tiles) -> Row:
    return {
        "video": public_name(name),
        "warnings": tiles.warnings,
        "every_seconds": float(tiles.every_seconds),
        "tile_width": tiles.width,
        "tile_height": tiles.height,
        "columns": tiles.columns,
        "rows": tiles.rows,
        "frames": tiles.frame_indices,
    }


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


def picks_report(name: str, found: Sequence[Picks]) -> Row:
    """`found` has the picks of each shape."""
    rows = [row for picks in found for row in pick_rows(picks)]
    return video_report(name, found[0]) | {"warnings": warnings_of(found), "picks": rows}


def shoot_report(shoot: Shoot, names: Sequence[str]) -> Row:
    """`names` are those of each pick's video."""
    return {
        "model": shoot.model,
        "warnings": shoot.warnings,
        "picks": [{"video": name} | row for name, row in zip(names, pick_rows(shoot), strict=True)],
        "errors": [error_report(name, message) for name, message in shoot.failures.items()],
    }


def removals(paths: Iterable[object]) -> Row:
    return {"removed": [str(path) for path in paths]}


def error_report(name: str, message: str) -> Row:
    return {"video": public_name(name), "error": message}


def frame_rows(scores: VideoScores) -> Iterator[Row]:
    frames = scores.frames
    for row, shot in enumerate(shot_numbers(frames).tolist()):
        flaw = Flaw(frames.flaw[row])
        number = int(frames.frame_index[row])
        kind = frames.moment_kind[row].item()
        moment = Moment.around(scores.video, number, kind, frames.moment_seconds[row]) if kind else None
        yield _position(scores.video, number) | {
            "score": rounded(frames.score[row]),
            "shot": shot,
            "faces": int(frames.faces[row]),
            "blink": bool(frames.blink[row]),
            "flaw": None if flaw == Flaw.NONE else flaw.name.lower(),
            "reasons": frames.reasons[row],
            "moment": moment_row(moment),
        }


def moment_row(moment: Moment | None) -> Row | None:
    if moment is None:
        return None
    return {
        "kind": moment.kind,
        "start": rounded(moment.start_seconds),
        "end": rounded(moment.end_seconds),
        "start_frame": moment.start_frame,
        "end_frame": moment.end_frame,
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
    for row in map(_flat, rows):
        cells = [_cell(row.get(column)) for column in columns]
        # Only a file name can start like a formula. As `./=name` it is text to a spreadsheet, and still the same path.
        writer.writerow(f"./{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell for cell in cells)
    return text.getvalue().removesuffix("\n")


def as_table(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    lines = [
        list(columns),
        *([one_line(_cell(row.get(column), _TABLE_DECIMALS)) for column in columns] for row in map(_flat, rows)),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def rounded(value: SupportsFloat) -> float:
    """A time or a score, as it is reported."""
    return round(float(value), _DECIMALS)


def ratio(rate: Fraction) -> str:
    return f"{rate.numerator}/{rate.denominator}"


def _flat(row: Mapping[str, Any]) -> Row:
    """With a column for each of its moment's keys."""
    return {**row, **{f"moment_{key}": value for key, value in (row.get("moment") or {}).items()}}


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


def pick_rows(picks: Iterable[Pick]) -> list[Row]:
    rows = []
    for pick in picks:
        still = {key: getattr(pick, key) for key in ("crop", "image_width", "image_height", "box", "focus", "person")}
        rows.append(
            {"rank": pick.rank, "frame": pick.frame_index, "time": rounded(pick.time_seconds)}
            | {"timecode": pick.timecode, "score": rounded(pick.score), "reasons": pick.reasons}
            | {key: value for key, value in ({"image": pick.path and str(pick.path)} | still).items() if value}
            | {"moment": moment_row(pick.moment)}
            | ({"alternates": pick_rows(pick.alternates)} if pick.alternates else {})
        )
    return rows
