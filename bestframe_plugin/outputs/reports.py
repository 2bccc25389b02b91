"""Results as JSON lines, CSV and plain tables."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

from bestframe_plugin.addresses import public_name
from bestframe_plugin.errors import one_line
from bestframe_plugin.ranking.shots import shot_numbers
from bestframe_plugin.results import BurstScores, Flaw, Picks, VideoInfo, VideoScores

SCHEMA = 1
FRAME_COLUMNS = ("frame", "time", "timecode", "score", "shot", "faces", "blink", "flaw", "reasons")
PHOTO_COLUMNS = ("frame", "image", "score", "reasons", "error")

Row = dict[str, Any]


Saved = tuple[Picks, Fraction | None, Sequence[Path]]
"""Picks, the shape that they were cut to, and their stills."""


def warnings_of(found: Sequence[Saved]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(warning for picks, _, _ in found for warning in picks.warnings))


def picks_report(name: str, found: Sequence[Saved]) -> Row:
    rows = [
        row | {"image": str(image)} | ({"crop": f"{shape.numerator}:{shape.denominator}"} if shape else {})
        for picks, shape, images in found
        for row, image in zip(_pick_rows(picks), images, strict=True)
    ]
    return _head(name, found[0][0]) | {"warnings": warnings_of(found), "picks": rows}


def picks_json(name: str, found: Sequence[Saved]) -> str:
    return json.dumps(picks_report(name, found))


def file_json(name: str, picks: Picks, path: Path) -> str:
    return json.dumps(_head(name, picks) | {"picks": _pick_rows(picks), "file": str(path)})


def markers_json(name: str, picks: Picks, details: Row) -> str:
    return json.dumps(_head(name, picks) | details)


def scores_json(name: str, scores: VideoScores) -> str:
    return json.dumps(_head(name, scores) | {"frames": list(frame_rows(scores))})


def burst_json(burst: BurstScores) -> str:
    head = {"schema": SCHEMA, "model": burst.model, "warnings": burst.warnings}
    return json.dumps(head | {"frames": list(photo_rows(burst))})


def error_json(name: str, message: str) -> str:
    return json.dumps({"schema": SCHEMA, "video": public_name(name), "error": message})


def frame_rows(scores: VideoScores) -> Iterator[Row]:
    frames = scores.frames
    for row, shot in enumerate(shot_numbers(frames).tolist()):
        flaw = Flaw(frames.flaw[row])
        yield _position(scores.video, int(frames.frame_index[row])) | {
            "score": round(float(frames.score[row]), 6),
            "shot": shot,
            "faces": int(frames.faces[row]),
            "blink": bool(frames.blink[row]),
            "flaw": None if flaw == Flaw.NONE else flaw.name.lower(),
            "reasons": frames.reasons[row],
        }


def photo_rows(burst: BurstScores) -> Iterator[Row]:
    for number, photo in enumerate(burst.photos):
        result = (
            {"error": photo.error}
            if photo.score is None
            else {"score": round(photo.score, 6), "reasons": photo.reasons}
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
    lines = [list(columns), *([one_line(_cell(row.get(column), decimals=3)) for column in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def ratio(rate: Fraction) -> str:
    return f"{rate.numerator}/{rate.denominator}"


def _cell(value: object, decimals: int = 6) -> str:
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


def _head(name: str, result: Picks | VideoScores) -> Row:
    video = result.video
    return {
        "schema": SCHEMA,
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


def _position(video: VideoInfo, frame_index: int) -> Row:
    time = round(float(video.time_of(frame_index)), 6)
    return {"frame": frame_index, "time": time, "timecode": video.timecode_of(frame_index)}


def _pick_rows(picks: Picks) -> list[Row]:
    return [
        {"rank": pick.rank}
        | _position(picks.video, pick.frame_index)
        | {"score": round(pick.score, 6), "reasons": pick.reasons}
        for pick in picks
    ]
