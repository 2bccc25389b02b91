"""On a GPU: the ranking network's rate, a batch against the CPU and against decoding, and whether the picks agree.

It needs no network and no ffmpeg: the batch is copies of CLIPS, and SigLIP 2 is timed with random weights.
For the large model it needs the `large` extra.
"""

import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import av
import click
import numpy as np
import torch

from bestframe_plugin.cores import usable_cores
from bestframe_plugin.features.siglip import Describer, Siglip, has_packages
from bestframe_plugin.features.siglip_torch import PictureHalf
from bestframe_plugin.features.torch_backend import TorchBackend
from bestframe_plugin.jobs.pool import LocalPool
from bestframe_plugin.jobs.settings import Job, Posters, Scoring
from bestframe_plugin.jobs.task import Task
from bestframe_plugin.outputs.naming import Destination
from bestframe_plugin.ranking.model import Model


class WithRandomSiglip(TorchBackend):
    def __init__(self, folder: Path, device: str) -> None:
        super().__init__(folder, device)
        self._siglip = Siglip(PictureHalf().to(device, torch.float if device == "cpu" else torch.half).describe)

    def siglip(self) -> Describer:
        return self._siglip


def network_rate(device: str, batch: int) -> tuple[float, float]:
    """Frames a second with the pictures already on the device, and with their way there and back."""
    backend = TorchBackend(Model.load().weights.folder, device, batch)
    arrays = np.zeros((batch, 224, 224, 3), np.uint8), np.zeros((batch, 7, 7), "f4"), np.zeros((batch, 32), "f4")
    tensors, rates = [torch.from_numpy(array).to(device) for array in arrays], []
    with torch.inference_mode():
        for step in (lambda: backend.network(*tensors).sum().item(), lambda: backend.embed(*arrays)):
            step()
            began, done = time.perf_counter(), 0
            while time.perf_counter() - began < 3:
                step()
                done += batch
            rates.append(done / (time.perf_counter() - began))
    return rates[0], rates[1]


def decode(path: Path) -> int:
    with av.open(str(path)) as container:
        return sum(1 for _ in container.decode(video=0))


def pick_all(videos: list[Path], model: str, shared: Callable[[], TorchBackend] | None) -> tuple[float, list[int]]:
    """Seconds, with the workers' start-up, and each video's pick."""
    job = Job(Scoring(model=model, device="cpu", cache=False), Posters(Destination.parse(None, None, 1)))
    began = time.perf_counter()
    with closing(LocalPool(job.scoring, usable_cores(), 2, shared)) as pool:
        futures = [pool.submit(Task(video, job, 600)) for video in videos]
        found = [future.result() for future in futures]
    if errors := [result.error for result in found if result.error]:
        raise click.ClickException(errors[0])
    return time.perf_counter() - began, [r.report["picks"][0]["frame"] for r in found]


@click.command(help=__doc__)
@click.argument("clips", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--device", default="cuda", show_default=True, help="`cpu` tries the benchmark without a GPU.")
@click.option("--videos", "count", default=200, show_default=True)
def main(clips: tuple[Path, ...], device: str, count: int) -> None:
    alone, fed = network_rate(device, 8 if device == "cpu" else 512)
    click.echo(f"Ranking network on {device}: {alone:.0f} frames a second; {fed:.0f} with transfers")
    with tempfile.TemporaryDirectory() as scratch:
        videos = [
            Path(shutil.copy(clip := clips[n % len(clips)], Path(scratch, f"{n}{clip.suffix}"))) for n in range(count)
        ]
        with ProcessPoolExecutor(usable_cores(), get_context("spawn")) as decoders:
            list(decoders.map(decode, videos[: usable_cores()]))  # so that their imports are not counted
            began = time.perf_counter()
            list(decoders.map(decode, videos))
        decoding, folder = time.perf_counter() - began, Model.load().weights.folder
        click.echo(f"Decoding {count} videos on {usable_cores()} cores: {decoding:.1f} s")
        runs = {
            "CPU": pick_all(videos, "small", None),
            device: pick_all(videos, "small", partial(TorchBackend, folder, device)),
        }
        if has_packages():
            runs[f"{device}, large model with random weights"] = pick_all(
                videos, "large", partial(WithRandomSiglip, folder, device)
            )
    for name, (seconds, _) in runs.items():
        click.echo(f"{name}: {seconds:.1f} s, {decoding / seconds:.0%} of the decoder's rate")
    click.echo(f"{np.equal(runs['CPU'][1], runs[device][1]).sum()} of {count} picks are the CPU's")


if __name__ == "__main__":
    main()
