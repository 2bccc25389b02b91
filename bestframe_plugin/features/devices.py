"""Choosing where frames are measured."""

import logging
import platform
import shutil
import threading
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Literal, get_args

from bestframe_plugin.cores import usable_cores
from bestframe_plugin.errors import OptionError, SetupError, one_line
from bestframe_plugin.features.backends import Backend, OnnxBackend
from bestframe_plugin.features.networks import Networks

Device = Literal["auto", "cpu", "cuda", "mps", "torch-cpu", "gpu-or-cpu"]
"""`torch-cpu` runs the GPU's code where there is no GPU, to check it. `gpu-or-cpu` is `auto` for a long job."""

PICK_FRAMES = 70
"""About how many frames a pick measures."""

_START_SECONDS = 8.0  # reckoned for importing torch, waking the GPU, and the trial
_SAVED_SECONDS = 0.01  # of one core, for each frame
_FEWEST_VIDEOS, _MOST_VIDEOS = 4, 16  # at once on a GPU, each with a decoder
_log = logging.getLogger(__name__)


class _Job(threading.local):
    videos = 1


_job, _gpu_loaded = _Job(), threading.Event()


def expect_videos(count: int) -> None:
    """This thread's videos belong to a job of so many, which together may repay a GPU's start."""
    _job.videos = count


def choose_device(device: Device, frames: Callable[[], float], uses_siglip: bool) -> Device:
    """`auto` wants a GPU only if the job repays its start-up. `frames` says how many a video's work will measure."""
    if device != "auto":
        return device
    if not may_have_gpu():
        return "cpu"
    repays = uses_siglip or _job.videos * frames() * _SAVED_SECONDS / usable_cores() > _START_SECONDS
    return "gpu-or-cpu" if repays else "cpu"


def load_backend(networks: Networks, device: Device) -> Backend:
    """Raises SetupError where the device asked for cannot be used. `gpu-or-cpu` logs a warning instead."""
    if device not in get_args(Device):
        raise OptionError(f"{device!r} is not a device. Choose auto, cpu, cuda or mps.")
    if device in ("auto", "cpu"):
        return OnnxBackend(networks)
    if device != "gpu-or-cpu":
        return load_gpu(networks, device)
    try:
        return load_gpu(networks, own_gpu())
    except SetupError as error:
        warn_of_fallback(error)
        return OnnxBackend(networks)


def warn_of_fallback(error: SetupError) -> None:
    _log.warning("bestframe: The CPU is used in place of the GPU. %s", error)


def load_gpu(networks: Networks, device: Device) -> Backend:
    """It is tried on a frame. Raises SetupError."""
    if not (find_spec("torch") and find_spec("onnx")):
        raise SetupError(
            f"The {device} device needs torch. Install bestframe with its `gpu` extra, or pass --device cpu."
        )
    try:
        if not is_available(device):
            raise SetupError(
                f"torch finds no {device} device. Check the driver and torch's build, or pass --device cpu."
            )
        from bestframe_plugin.features.gpu.backend import TorchBackend
        from bestframe_plugin.features.trial import differences

        backend = TorchBackend(networks, device.removeprefix("torch-"))
        wrong = [name for name, share in differences(backend, networks).items() if not share <= 1]
    except SetupError:
        raise
    except Exception as error:  # a driver, or a build of torch, may fail in any way
        cause = one_line(str(error).partition("\n")[0] or type(error).__name__)
        raise SetupError(
            f"The {device} device failed on a test frame ({cause}). Fix that, or pass --device cpu."
        ) from error
    if wrong:
        raise SetupError(
            f"The {device} device gives different results from the CPU ({', '.join(wrong)}). Pass --device cpu."
        )
    _gpu_loaded.set()
    return backend


def gpu_is_loaded() -> bool:
    return _gpu_loaded.is_set()


def videos_for_gpu() -> int:
    """How many videos to have under way, to keep a GPU's batches full."""
    return min(max(usable_cores(), _FEWEST_VIDEOS), _MOST_VIDEOS)


def own_gpu() -> Device:
    """The kind that this platform may have."""
    return "mps" if platform.system() == "Darwin" else "cuda"


@cache
def gpu_in_sight() -> bool:
    """Whether the machine seems to have a GPU, judged without the two seconds that importing torch takes."""
    return bool(shutil.which("nvidia-smi")) or (platform.system(), platform.machine()) == ("Darwin", "arm64")


def may_have_gpu() -> bool:
    return gpu_in_sight() and bool(find_spec("torch"))


def is_available(device: Device) -> bool:
    import torch

    return torch.cuda.is_available() if device == "cuda" else device != "mps" or torch.backends.mps.is_available()
