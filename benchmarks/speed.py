"""Time `bestframe pick` against plain decoding, and measure its peak memory. Needs ffmpeg, on Linux or macOS."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click

_FACE, _SCENE = "portrait/woman_kitchen_presenter.mp4", "everyday/woman_walking_dog.mp4"
_GROUP = "everyday/teacher_with_pupils_pexels.mp4"


class Case(NamedTuple):
    name: str
    source: str
    size: str
    megabits: int
    keyframe_every: int = 250  # frames; x264's default, and the worst case for a search that must go back
    repeats: int = 1


_CASES = (
    Case("1080p, 10 s, a face", _FACE, "1920x1080", 8),
    Case("1080p, 10 s, a scene", _SCENE, "1920x1080", 8),
    Case("1080p, 10 s, five faces", _GROUP, "1920x1080", 8),
    Case("1080p, 10 s, a face, keyframe every second", _FACE, "1920x1080", 8, 30),
    Case("1080p, 10 s, a face, 2 Mb/s", _FACE, "1920x1080", 2),
    Case("1080p, 100 s, a face", _FACE, "1920x1080", 8, repeats=10),
    Case("4K, 10 s, a face", _FACE, "3840x2160", 30),
    Case("4K, 100 s, a face", _FACE, "3840x2160", 30, repeats=10),
)


def make_input(case: Case, footage: Path, work: Path) -> Path:
    """Ten seconds of H.264 at 30 fps. Grain stands in for the detail that enlarging cannot bring back."""
    ffmpeg = ["ffmpeg", "-v", "error", "-nostdin", "-y"]
    clip = work / f"{Path(case.source).stem}-{case.size}-{case.megabits}-{case.keyframe_every}.mp4"
    if not clip.exists():
        options = f"-t 10 -an -vf scale={case.size},fps=30,noise=alls=6:allf=t -pix_fmt yuv420p -c:v libx264"
        options += f" -preset fast -b:v {case.megabits}M -g {case.keyframe_every}"
        subprocess.run([*ffmpeg, "-stream_loop", "1", "-i", footage / case.source, *options.split(), clip], check=True)
    if case.repeats == 1:
        return clip
    longer = clip.with_stem(f"{clip.stem}-x{case.repeats}")
    subprocess.run([*ffmpeg, "-stream_loop", str(case.repeats - 1), "-i", clip, "-c", "copy", longer], check=True)
    return longer


def run(*command: str | Path) -> tuple[float, float]:
    """Seconds from start to exit, and peak memory in megabytes."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{command} failed.")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


@click.command(help=__doc__)
@click.argument("footage", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--work", type=click.Path(file_okay=False, path_type=Path), help="Keep the inputs here between runs.")
@click.option("--runs", default=5, show_default=True, help="Alternating runs of each ten-second case.")
@click.option("--only", default="", help="Only the cases whose name holds this text.")
def main(footage: Path, work: Path | None, runs: int, only: str) -> None:
    bestframe = (sys.executable, "-m", "bestframe_plugin")
    run(*bestframe, "models", "install")
    click.echo("| Input | Decoding | `pick` | Ratio | Peak memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        work = work or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        for case in (case for case in _CASES if only in case.name):
            clip, rows = make_input(case, footage, work), []
            for _ in range(runs if case.repeats == 1 else 1):
                decoding, _ = run("ffmpeg", "-v", "error", "-i", clip, "-f", "null", "-")
                picking, memory = run(*bestframe, "pick", clip, "--no-cache", "--device", "cpu", "-o", scratch)
                rows.append((decoding, picking, picking / decoding, memory))
            decoding, picking, ratio, _ = (statistics.median(column) for column in zip(*rows, strict=True))
            peak = max(row[-1] for row in rows)
            click.echo(f"| {case.name} | {decoding:.2f} s | {picking:.2f} s | {ratio:.2f} | {peak:.0f} MB |")


if __name__ == "__main__":
    main()
