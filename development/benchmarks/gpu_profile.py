"""On a GPU: where the time goes while every frame of a drawn 1080p clip is scored.

It prints the costliest operations, and writes a trace that Perfetto opens, with a row for each thread and CUDA stream.
"""

import tempfile
from pathlib import Path

import click
import numpy as np
from torch._C._profiler import _ExperimentalConfig
from torch.profiler import profile

from bestframe_plugin.cores import limit_library_threads
from bestframe_plugin.features.devices import Device, own_gpu
from bestframe_plugin.search.engine import Engine, load_engine
from bestframe_plugin.search.scorer import open_scorer
from development.benchmarks.gpu import LOADS, drawn

_ROWS = 30


def score(clip: Path, engine: Engine) -> str:
    with open_scorer(clip, engine, use_cache=False) as scorer:
        count = len(scorer.score_all(np.arange(scorer.video.frame_count)).frames)
        unfit = scorer.store.hardware and scorer.store.hardware.unfit
    return f"{count} frames, decoded by " + (f"the CPU (no hardware decoding: {unfit})" if unfit else "the GPU")


@click.command(help=__doc__)
@click.argument("trace", type=click.Path(dir_okay=False), metavar="TRACE.json.gz")
@click.option("--device", type=click.Choice(["cuda", "mps", "torch-cpu"]), default=own_gpu(), show_default=True)
def main(trace: str, device: Device) -> None:
    limit_library_threads()
    engine = load_engine(device)
    every_thread = _ExperimentalConfig(profile_all_threads=True)  # the networks run on the batcher's
    with tempfile.TemporaryDirectory() as scratch:
        clip = drawn(Path(scratch, "face.mp4"), LOADS["smoke" if device == "torch-cpu" else "short"], has_face=True)
        score(clip, engine)  # so that no first use is in the profile
        with profile(experimental_config=every_thread) as profiler:
            click.echo(score(clip, engine))
    profiler.export_chrome_trace(trace)
    averages = profiler.key_averages()
    for key in ["self_device_time_total"] * (device == "cuda") + ["self_cpu_time_total"]:
        click.echo(f"By {key}:\n{averages.table(sort_by=key, row_limit=_ROWS)}")


if __name__ == "__main__":
    main()
