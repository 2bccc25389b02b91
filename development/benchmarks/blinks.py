"""Cut a one-second window around each labelled blink and laugh of the sealed clips, and see what `pick` takes."""

import csv
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import click
from rich.progress import track

from bestframe_plugin import find_best_frames, score_video
from bestframe_plugin.results import Mode
from bestframe_plugin.video.source import Video
from development.labelling.draw import draw_sheet, pictures

_MODES: tuple[Mode, ...] = ("best", "candid")
_SHEET = 56


@click.command(help=__doc__)
@click.argument("events", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("footage", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("sheets", type=click.Path(file_okay=False, path_type=Path))
def main(events: Path, footage: Path, sheets: Path) -> None:
    with events.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    spans: dict[tuple[str, str], set[int]] = defaultdict(set)
    for row in rows:
        spans[row["video"], row["event"]].update(range(int(row["first"]), int(row["last"]) + 1))
    tallies: dict[str, list[bool]] = defaultdict(list)
    tiles = defaultdict(list)
    for place, row in enumerate(track(rows, "Picking")):
        blinks, laughs = spans[row["video"], "blink"], spans[row["video"], "laugh"]
        with Video(footage / row["video"]) as video, tempfile.TemporaryDirectory() as scratch:
            frames = _window(row, round(video.info.rate), video.info.frame_count)
            window = _cut(footage / row["video"], frames, Path(scratch))
            for mode in _MODES:
                picked = frames[find_best_frames(window, mode=mode)[0].frame_index]
                right = picked not in blinks and (row["event"] == "blink" or picked in laughs)
                for trait in _traits(row):
                    tallies[f"{mode}: {trait}"].append(right)
                caption = f"{place + 2} {'' if right else 'MISS'}"
                tiles[f"{mode}-{row['event']}"].append((caption, pictures(video, [picked], 1.4)[picked]))
            if row["event"] == "laugh":
                flagged = zip(frames, score_video(window).frames.blink.tolist(), strict=True)
                tallies["laughing frames not taken for blinks"] += [
                    not said for n, said in flagged if n in laughs - blinks
                ]
    for name, results in sorted(tallies.items()):
        click.echo(f"{name}: {sum(results)} of {len(results)}")
    for name, own in tiles.items():
        for start in range(0, len(own), _SHEET):
            draw_sheet(name, own[start : start + _SHEET], sheets / f"{name}-{start // _SHEET + 1}.png")


def _window(row: dict[str, str], length: int, frame_count: int) -> range:
    """Centred on a blink. For a laugh it is centred on one end, so that half of it offers something else."""
    first, last = int(row["first"]), int(row["last"])
    centre = (first + last) // 2 if row["event"] == "blink" else first if first >= length // 2 else last
    start = max(min(centre - length // 2, frame_count - length), 0)
    return range(start, min(start + length, frame_count))


def _cut(video: Path, frames: range, folder: Path) -> Path:
    trim = f"trim=start_frame={frames.start}:end_frame={frames.stop},setpts=PTS-STARTPTS"
    coding = ["-an", "-fps_mode", "passthrough", "-c:v", "libx264", "-preset", "ultrafast", "-qp", "0"]
    subprocess.run(
        ["ffmpeg", "-v", "error", "-nostdin", "-i", video, "-vf", trim, *coding, folder / "w.mp4"], check=True
    )
    return folder / "w.mp4"


def _traits(row: dict[str, str]) -> list[str]:
    if row["event"] == "laugh":
        return ["laughs picked"]
    kinds = [f"{row['skin']} skin", *(name for name in ("glasses", "narrow_eyes") if row[name] == "yes")]
    return ["blinks avoided", *(f"blinks avoided, {kind}" for kind in kinds)]


if __name__ == "__main__":
    main()
