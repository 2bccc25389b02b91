"""Measure a GPU against its targets, in three parts.

\b
frames: scoring every frame of 1080p, against the hardware decoder's rate
folder: picking from a folder, against two cores, and against `thumbnail` on all of them
picks:  how often the first pick is the CPU's, on the clips of --footage

It needs no network and no ffmpeg. Without CLIPS it draws two, one with a face and one without.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from shutil import copy
from typing import NamedTuple

import av
import click
import cv2
import numpy as np

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.cores import limit_library_threads, usable_cores
from bestframe_plugin.features.devices import Device, own_gpu, videos_for_gpu
from bestframe_plugin.features.gpu.backend import TorchBackend
from bestframe_plugin.features.trial import drawing
from bestframe_plugin.search.engine import Engine, load_engine
from bestframe_plugin.search.scorer import open_scorer
from bestframe_plugin.video.containers.container import Hardware
from bestframe_plugin.video.decoding.reader import Reader
from bestframe_plugin.video.hardware import HardwareVideo
from bestframe_plugin.video.source import Video
from development.benchmarks.offline import RATED_CLIPS

_RATE, _KEYFRAME_EVERY = 30, 60
_PARTS = ("frames", "folder", "picks")


class Load(NamedTuple):
    size: tuple[int, int]
    frames: int  # of a drawn clip
    loops: int  # of it, where every frame is scored
    videos: int
    videos_on_cpu: int
    rated_clips: int | None = None  # all of them


LOADS = {
    "full": Load((1920, 1080), 300, 10, 400, 32),
    "short": Load((1920, 1080), 300, 3, 48, 8),
    "smoke": Load((320, 180), 6, 2, 2, 2, rated_clips=2),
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


def measure_frames(clips: Sequence[Path], device: Device) -> None:
    began = time.perf_counter()
    engine = load_engine(device)
    assert isinstance(engine.backend, TorchBackend)
    click.echo(f"{engine.backend.name} loaded and passed its trial in {time.perf_counter() - began:.1f} s")
    for clip in clips:
        score_every_frame(clip, engine, engine.backend)


class Picked(NamedTuple):
    rate: float  # videos a second, with start-up
    frames: dict[str, int]  # by the video's path; one that failed has none


def pick_folder(videos: Sequence[Path], title: str, *options: str, cores: int = 0) -> Picked:
    """Only Linux can hold the command to some cores."""
    command = [sys.executable, "-m", "bestframe_plugin", "pick", *map(str, videos), "--json", "--no-cache", *options]
    if cores and hasattr(os, "sched_getaffinity"):
        command = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores])), *command]
    with tempfile.TemporaryDirectory() as own:
        environment = os.environ | {"BESTFRAME_CACHE": own, "BESTFRAME_DATA": own}
        environment |= {"BESTFRAME_THREADS": str(cores)} if cores else {}
        began = time.perf_counter()
        frames = {}
        with subprocess.Popen([*command, f"--output={own}/"], stdout=subprocess.PIPE, env=environment) as process:
            for done, row in enumerate(map(json.loads, process.stdout or ()), 1):
                if "error" in row:
                    click.echo(f"  {title}: {row['error']}")
                else:
                    frames[row["video"]] = row["picks"][0]["frame"]
                if done.bit_count() == 1:
                    click.echo(f"  {title}: {done} of {len(videos)} after {time.perf_counter() - began:.1f} s")
        return Picked(len(videos) / (time.perf_counter() - began), frames)


def require_all(picked: Picked, videos: Sequence[Path]) -> Picked:
    if len(picked.frames) < len(videos):
        raise click.ClickException(f"`pick` gave a frame for only {len(picked.frames)} of {len(videos)} videos.")
    return picked


def differing(expected: Mapping[str, int], found: Mapping[str, int]) -> list[str]:
    return [video for video, frame in expected.items() if found.get(video) != frame]


def thumbnail_rate(videos: Sequence[Path]) -> float:
    """Videos a second on all cores, with start-up."""
    command = [sys.executable, "-m", "development.benchmarks.thumbnail", *map(str, videos)]
    with tempfile.TemporaryDirectory() as own:
        began = time.perf_counter()
        subprocess.run([*command, f"--jobs={usable_cores()}", f"--output={own}"], check=True)
        return len(videos) / (time.perf_counter() - began)


def measure_folder(videos: Sequence[Path], count_on_cpu: int, device: Device) -> None:
    few = videos[:count_on_cpu]
    on_cpu = require_all(pick_folder(few, "Two cores", "--device=cpu", cores=2), few)
    click.echo(f"Two cores: {on_cpu.rate:.2f} videos a second")
    peer_rate = thumbnail_rate(videos)
    click.echo(f"`thumbnail` on {usable_cores()} cores: {peer_rate:.2f} videos a second")
    for title, options in {"A folder": [], "With --jobs": [f"--jobs={videos_for_gpu()}"]}.items():
        rate, frames = require_all(pick_folder(videos, title, f"--device={device}", *options), videos)
        click.echo(f"{title}: {rate:.2f} videos a second")
        click.echo(f"  {rate / on_cpu.rate:.2f} times two cores (target 10)")
        click.echo(f"  {rate / peer_rate:.2f} times `thumbnail` (target 2)")
        click.echo(f"  {len(differing(on_cpu.frames, frames))} of {len(few)} picks differ from the CPU's")


def measure_picks(clips: Sequence[Path], device: Device) -> None:
    """A clip that fails on the GPU counts as a different pick."""
    jobs = f"--jobs={usable_cores()}"
    expected = require_all(pick_folder(clips, "On the CPU", "--device=cpu", jobs), clips).frames
    picked = pick_folder(clips, f"On {device}", f"--device={device}")
    others = differing(expected, picked.frames)
    for video in sorted(others):
        click.echo(f"  {Path(video).name}: {picked.frames.get(video, 'no frame')} in place of {expected[video]}")
    same = len(clips) - len(others)
    click.echo(f"The first pick is the CPU's for {same} of {len(clips)} clips: {same / len(clips):.1%} (target 95%)")
    require_all(picked, clips)


def copies(clips: Sequence[Path], count: int, folder: Path) -> list[Path]:
    sources = islice(cycle(clips), count)
    return [Path(copy(clip, folder / f"{number:03}{clip.suffix}")) for number, clip in enumerate(sources)]


@click.command(help=__doc__)
@click.argument("clips", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--device", type=click.Choice(["cuda", "mps", "torch-cpu"]), default=own_gpu(), show_default=True)
@click.option("--footage", type=click.Path(exists=True, file_okay=False, path_type=Path), help="The rated footage.")
@click.option("--only", type=click.Choice(_PARTS), help="Measure only this part.")
@click.option("--short", is_flag=True, help="48 videos in place of 400, and 30 s of frames in place of 100.")
def main(clips: Sequence[Path], device: Device, footage: Path | None, only: str | None, short: bool) -> None:
    limit_library_threads()
    load = LOADS["smoke" if device == "torch-cpu" else "short" if short else "full"]
    parts = [only] if only else _PARTS
    rated = sorted(footage.glob(RATED_CLIPS))[: load.rated_clips] if footage else []
    if not rated and (footage or only == "picks"):
        raise click.UsageError(f"To compare picks, --footage must name a folder with clips at {RATED_CLIPS}.")
    if device == "torch-cpu":
        click.echo("This only shows that the benchmark runs: the inputs are tiny, and there is no GPU.")
    with tempfile.TemporaryDirectory() as scratch:
        own = clips
        if not clips and only != "picks":
            own = [drawn(Path(scratch, f"{name}.mp4"), load, name == "face") for name in ("face", "scene")]
        if "frames" in parts:
            measure_frames(clips or [looped(clip, load.loops) for clip in own], device)
        if "folder" in parts:
            measure_folder(copies(own, load.videos, Path(scratch)), load.videos_on_cpu, device)
    if not rated and not only:
        click.echo("Picks were not compared on the rated footage. That needs --footage.")
    elif "picks" in parts:
        measure_picks(rated, device)


if __name__ == "__main__":
    main()
