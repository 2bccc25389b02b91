"""On a GPU: scoring every frame of 1080p against the hardware decoder's rate, and a folder against two cores.

It needs no network and no ffmpeg. Without CLIPS it draws two, one with a face and one without.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from shutil import copy
from typing import NamedTuple

import av
import click
import cv2
import numpy as np

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.cores import limit_library_threads
from bestframe_plugin.features.devices import Device, own_gpu, videos_for_gpu
from bestframe_plugin.features.gpu.backend import TorchBackend
from bestframe_plugin.features.trial import drawing
from bestframe_plugin.search.engine import Engine, load_engine
from bestframe_plugin.search.scorer import open_scorer
from bestframe_plugin.video.containers.container import Hardware
from bestframe_plugin.video.decoding.reader import Reader
from bestframe_plugin.video.hardware import HardwareVideo
from bestframe_plugin.video.source import Video

_RATE, _KEYFRAME_EVERY = 30, 60


class Load(NamedTuple):
    size: tuple[int, int]
    frames: int  # of a drawn clip
    loops: int  # of it, where every frame is scored
    videos: int
    videos_on_cpu: int


LOADS = {
    "full": Load((1920, 1080), 300, 10, 400, 32),
    "short": Load((1920, 1080), 300, 3, 48, 8),
    "smoke": Load((320, 180), 6, 2, 2, 2),
}


def _landscape() -> Pixels:
    """Blotches of many sizes, since a regular pattern is taken for a title."""
    random = np.random.default_rng(0)
    layers = (
        cv2.resize(random.random((n, 2 * n, 3)), (960, 540), interpolation=cv2.INTER_CUBIC) for n in (3, 9, 27, 81)
    )
    return np.asarray((np.mean(list(layers), 0) * (200, 255, 160)).clip(0, 255), np.uint8)


def drawn(path: Path, load: Load, has_face: bool) -> Path:
    """A swaying picture with grain, at 8 Mbit/s."""
    picture = cv2.resize(drawing()[60:-60, 107:-107] if has_face else _landscape(), load.size)
    grain = np.random.default_rng(0).integers(0, 12, (8, *picture.shape), np.uint8)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", _RATE, {"preset": "veryfast", "b": "8M", "g": str(_KEYFRAME_EVERY)})
        stream.width, stream.height = load.size
        for number in range(load.frames):
            moved = np.roll(picture, round(load.size[0] / 20 * np.sin(number / _RATE)), 1)
            pixels = np.asarray(cv2.add(moved, grain[number % len(grain)]), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path


def looped(clip: Path, times: int) -> Path:
    with av.open(str(path := clip.with_stem(f"{clip.stem}-long")), "w") as container:
        stream, start = None, 0
        for _ in range(times):
            with av.open(str(clip)) as source:
                stream = stream or container.add_stream_from_template(source.streams.video[0])
                for packet in source.demux(video=0):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts, packet.dts, packet.stream = packet.pts + start, packet.dts + start, stream
                        container.mux(packet)
                start += source.streams.video[0].duration or 0
    return path


def decoding_rate(clip: Path, backend: TorchBackend) -> tuple[float, str | None]:
    """Frames a second, and why that is the CPU's rate if it is."""
    with Video(clip) as video, closing(HardwareVideo(video, backend)) as hardware:
        list(hardware.read([0]))
        decoder = Hardware(backend.decoder) if backend.decoder and not hardware.unfit else None
        with closing(Reader(clip, video.index.packets, decoder)) as reader:
            began = time.perf_counter()
            return sum(1 for _ in reader.everything()) / (time.perf_counter() - began), hardware.unfit


def score_every_frame(clip: Path, engine: Engine, backend: TorchBackend) -> None:
    decoding, unfit = decoding_rate(clip, backend)
    decoder = f"the CPU (no hardware decoding: {unfit})" if unfit else backend.decoder
    click.echo(f"{clip.name}: {decoding:.0f} frames a second are decoded by {decoder}")
    own = backend.decoder
    for backend.decoder in [None] if unfit else [own, None]:
        began, backend.batcher.batches, backend.batcher.frames = time.perf_counter(), 0, 0
        with open_scorer(clip, engine, use_cache=False) as scorer:
            rate = len(scorer.score_all(np.arange(scorer.video.frame_count)).frames) / (time.perf_counter() - began)
            way = "decoded by the CPU" if scorer.store.hardware and scorer.store.hardware.unfit else "all on the device"
        fill = f"batches held {backend.batcher.frames / backend.batcher.batches:.1f} of {backend.batch_size} frames"
        click.echo(f"  Every frame, {way}: {rate:.0f} a second, {rate / decoding:.0%} of that (target 70%); {fill}")
    backend.decoder = own


def pick_folder(videos: Sequence[Path], title: str, *options: str, cores: int = 0) -> tuple[float, dict[str, int]]:
    """Videos a second, with start-up, and each one's pick. Only Linux can hold the command to some cores."""
    command = [sys.executable, "-m", "bestframe_plugin", "pick", *map(str, videos), "--json", "--no-cache", "--force"]
    if cores and hasattr(os, "sched_getaffinity"):
        command = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores])), *command]
    with tempfile.TemporaryDirectory() as own:
        environment = os.environ | {"BESTFRAME_CACHE": own, "BESTFRAME_DATA": own}
        environment |= {"BESTFRAME_THREADS": str(cores)} if cores else {}
        began, picks = time.perf_counter(), {}
        with subprocess.Popen([*command, *options], stdout=subprocess.PIPE, env=environment) as process:
            for row in map(json.loads, process.stdout or ()):
                if "error" in row:
                    process.terminate()
                    raise click.ClickException(row["error"])
                picks[Path(row["video"]).name] = row["picks"][0]["frame"]
                if len(picks).bit_count() == 1:
                    click.echo(f"  {title}: {len(picks)} of {len(videos)} after {time.perf_counter() - began:.1f} s")
    if process.returncode:
        raise click.ClickException(f"`pick` ended with status {process.returncode}.")
    return len(picks) / (time.perf_counter() - began), picks


@click.command(help=__doc__)
@click.argument("clips", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--device", type=click.Choice(["cuda", "mps", "torch-cpu"]), default=own_gpu(), show_default=True)
@click.option("--short", is_flag=True, help="48 videos in place of 400, and 30 s of frames in place of 100.")
def main(clips: Sequence[Path], device: Device, short: bool) -> None:
    limit_library_threads()
    load, began = LOADS["smoke" if device == "torch-cpu" else "short" if short else "full"], time.perf_counter()
    backend = (engine := load_engine(device)).backend
    assert isinstance(backend, TorchBackend)
    click.echo(f"{backend.name} loaded and passed its trial in {time.perf_counter() - began:.1f} s")
    if device == "torch-cpu":
        click.echo("This only shows that the benchmark runs: the inputs are tiny, and there is no GPU.")
    with tempfile.TemporaryDirectory() as scratch:
        own = clips or [drawn(Path(scratch, f"{name}.mp4"), load, name == "face") for name in ("face", "scene")]
        for clip in own:
            score_every_frame(clip if clips else looped(clip, load.loops), engine, backend)
        sources = (own[n % len(own)] for n in range(load.videos))
        videos = [Path(copy(clip, Path(scratch, f"{n:03}{clip.suffix}"))) for n, clip in enumerate(sources)]
        on_cpu, expected = pick_folder(videos[: load.videos_on_cpu], "Two cores", "--device=cpu", cores=2)
        click.echo(f"Two cores: {on_cpu:.2f} videos a second")
        for title, options in {"A folder": [], "With --jobs": [f"--jobs={videos_for_gpu()}"]}.items():
            rate, picks = pick_folder(videos, title, f"--device={device}", *options)
            same = f"{sum(picks[name] == frame for name, frame in expected.items())} of {len(expected)}"
            click.echo(f"{title}: {rate:.2f} a second, {rate / on_cpu:.1f} times that (target 10); {same} picks agree")


if __name__ == "__main__":
    main()
