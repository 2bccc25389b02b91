"""On a real S3 server: a watcher that is killed again and again, and how much of a large video a poster takes."""

import io
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

import click
import numpy as np
import psutil
from PIL import Image

from bestframe_plugin import save_posters
from bestframe_plugin.video.encode import encode_clip
from development.benchmarks import seaweed

if TYPE_CHECKING:
    from types_boto3_s3 import S3Client

_BUCKET = "media"
_SIDE, _CELLS = 64, 4  # a number is shown as 16 squares
_THEIRS = b"a person's own poster"
_NAMES = ("{}", "a {}+%20", "\u65e5\u672c/{}", "deep/er/{}?#")


@contextmanager
def _server() -> Iterator[tuple["S3Client", Path]]:
    with tempfile.TemporaryDirectory() as scratch:
        endpoint, process = seaweed.start(Path(scratch, "server"))
        try:
            os.environ.update(BESTFRAME_DATA=f"{scratch}/data", BESTFRAME_CACHE=f"{scratch}/cache")
            (s3 := seaweed.connect(endpoint)).create_bucket(Bucket=_BUCKET)
            yield s3, Path(scratch)
        finally:
            seaweed.stop(process)


def _clip(number: int) -> bytes:
    bits = ((number >> np.arange(_CELLS**2)) & 1).reshape(1, _CELLS, _CELLS, 1)
    frames = (40 + 170 * bits).astype(np.uint8).repeat(_SIDE // _CELLS, 1).repeat(_SIDE // _CELLS, 2).repeat(3, 3)
    return encode_clip(frames, Fraction(25), "mp4", "libx264", "yuv420p", options={"preset": "ultrafast"})


def _number_in(poster: bytes) -> int:
    cells = np.asarray(Image.open(io.BytesIO(poster)).convert("L").resize((_CELLS, _CELLS), Image.Resampling.BOX))
    return int((cells.ravel() > 128) @ (1 << np.arange(_CELLS**2)))


@click.group()
def main() -> None:
    pass


@main.command()
@click.option("--videos", default=2000)
@click.option("--kills", default=5)
def watch(videos: int, kills: int) -> None:
    """Every video must end with its own poster, and the posters that people put there must stay."""
    stems = [f"uploads/{_NAMES[number % len(_NAMES)].format(number)}" for number in range(videos)]
    theirs = {f"{stem}-poster.jpg" for stem in stems[::199]}
    command = [sys.executable, "-m", "bestframe_plugin", "watch", f"s3://{_BUCKET}/uploads/"]
    command += ["--once", "--json", "--settle=0", "--no-faces"]
    with _server() as (s3, _), ThreadPoolExecutor(4) as threads:
        contents = {f"{stem}.mp4": _clip(number) for number, stem in enumerate(stems)} | dict.fromkeys(theirs, _THEIRS)
        list(threads.map(lambda key: s3.put_object(Bucket=_BUCKET, Key=key, Body=contents[key]), contents))
        done, failed, killed = 0, 0, 0
        for kill_at in [*sorted(random.Random(0).sample(range(1, videos * 9 // 10), kills)), None]:
            with subprocess.Popen(command, stdout=subprocess.PIPE) as watcher:
                for event in (json.loads(line)["event"] for line in watcher.stdout or ()):
                    done, failed = done + (event == "done"), failed + (event == "failed")
                    if event == "done" and kill_at and done >= kill_at:
                        for process in [parent := psutil.Process(watcher.pid), *parent.children()]:
                            process.kill()
                        killed += 1
                        break
            click.echo(f"{done} done, and the watcher ended with {watcher.returncode}")
        pages = s3.get_paginator("list_objects_v2").paginate(Bucket=_BUCKET)
        keys = {entry["Key"] for page in pages for entry in page["Contents"]}
        expected = {f"{stem}-poster.jpg": number for number, stem in enumerate(stems)}

        def is_wrong(key: str) -> bool:
            poster = s3.get_object(Bucket=_BUCKET, Key=key)["Body"].read()
            return poster != _THEIRS if key in theirs else _number_in(poster) != expected[key]

        faults = {
            "missing": len(expected.keys() - keys),
            "wrong": sum(threads.map(is_wrong, expected.keys() & keys)),
            "stray": len(keys - expected.keys() - contents.keys()),
            "failed": failed,
        }
    click.echo(f"{videos} videos, {len(theirs)} with a person's poster, {killed} kills: {faults}")
    sys.exit(int(any(faults.values()) or killed != kills or watcher.returncode != 0))


@main.command()
@click.argument("source", type=click.Path(exists=True, dir_okay=False))
@click.option("--megabits", default=20, help="A second, as a phone records 1080p.")
@click.option("--keyframes", default=1, help="Seconds between them.")
@click.option("--gigabytes", default=1.0)
def read(source: str, megabits: int, keyframes: int, gigabytes: float) -> None:
    """The share of an MP4 that a poster takes. The MP4 repeats the first four seconds of SOURCE, in 1080p."""
    from botocore.response import StreamingBody

    received, read_body = list[int](), StreamingBody.read

    def counted(body: StreamingBody, *arguments: Any) -> bytes:
        received.append(len(data := read_body(body, *arguments)))
        return data

    with _server() as (s3, scratch):
        short, whole, ffmpeg = scratch / "short.mp4", scratch / "whole.mp4", ["ffmpeg", "-v", "error", "-nostdin"]
        coding = f"-t 4 -an -vf scale=1920:1080,fps=30 -preset ultrafast -pix_fmt yuv420p -g {30 * keyframes}"
        subprocess.run([*ffmpeg, "-i", source, *coding.split(), "-b:v", f"{megabits}M", short], check=True)
        repeats = str(int(gigabytes * 1e9 / short.stat().st_size))
        subprocess.run([*ffmpeg, "-stream_loop", repeats, "-i", short, "-c", "copy", whole], check=True)
        s3.upload_file(str(whole), _BUCKET, "video.mp4")
        with patch.object(StreamingBody, "read", counted):
            picks = save_posters(f"s3://{_BUCKET}/video.mp4")
        size, seconds = whole.stat().st_size, float(picks.video.duration_seconds)
    share = f"{sum(received) / 1e6:.0f} MB, or {sum(received) / size:.1%}, in {len(received)} requests"
    click.echo(f"{size / 1e6:.0f} MB and {seconds:.0f} s: {picks[0].path} took {share}")


if __name__ == "__main__":
    main()
