"""Loop a clip through `bestframe filter --every` as one long stream, and print its memory along the way."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import psutil


@click.command(help=__doc__)
@click.argument("clip", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--minutes", default=60, show_default=True)
def main(clip: Path, minutes: int) -> None:
    source = ["ffmpeg", "-v", "error", "-nostdin", "-stream_loop", "-1", "-i", f"file:{clip}", "-t", str(60 * minutes)]
    marks, began = [minutes // 12, minutes // 4, minutes // 2, minutes - 1], time.monotonic()
    with (
        tempfile.NamedTemporaryFile("r") as report,
        subprocess.Popen([*source, "-an", "-c", "copy", "-f", "matroska", "-"], stdout=subprocess.PIPE) as ffmpeg,
    ):
        command = [sys.executable, "-m", "bestframe_plugin", "filter", "--every=10s", f"--report={report.name}"]
        with psutil.Popen(command, stdin=ffmpeg.stdout, stdout=subprocess.DEVNULL) as ours:
            frames = 0
            while marks and ours.poll() is None:
                frames += report.read().count("\n")
                if frames >= 6 * marks[0]:
                    click.echo(f"After {marks.pop(0)} minutes: {ours.memory_info().rss / 1e6:.0f} MB")
                time.sleep(0.05)
        frames += report.read().count("\n")
    click.echo(f"{frames} frames, at {60 * minutes / (time.monotonic() - began):.1f} times real time")


if __name__ == "__main__":
    main()
