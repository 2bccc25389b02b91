"""Choosing where the networks run."""

import platform
import shutil
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, get_args

from bestframe_plugin.cores import usable_cores
from bestframe_plugin.errors import OptionError, SetupError
from bestframe_plugin.features.backends import Backend, OnnxBackend
from bestframe_plugin.features.shared import SharedBackend

Device = Literal["auto", "cpu", "cuda", "mps", "torch-cpu", "shared"]
"""`torch-cpu` runs the GPU's code where there is no GPU, to check it. `shared` is a worker's use of its parent's."""

PICK_FRAMES = 70
"""About how many frames a pick measures."""

_START_SECONDS = 4.0  # importing torch takes two, and waking the GPU is allowed as much again
_SAVED_SECONDS = 0.005  # of one core for each frame: the networks' share, since decoding and faces stay behind
_INSTALL_TORCH = "Install bestframe with its `gpu` extra, or pass --device cpu."


def choose_device(device: Device, frames: Callable[[], float], uses_siglip: bool) -> Device:
    """`auto` becomes a GPU only if the job repays its start-up. `frames` says how many the job will measure."""
    if device != "auto":
        return device
    if gpu_in_sight() and (uses_siglip or frames() * _SAVED_SECONDS / usable_cores() > _START_SECONDS):
        return usable_gpu() or "cpu"
    return "cpu"


def load_backend(folder: Path, device: Device) -> Backend:
    """Raises SetupError where the device asked for cannot be used."""
    if device not in get_args(Device):
        raise OptionError(f"{device!r} is not a device. Choose auto, cpu, cuda or mps.")
    if device in ("auto", "cpu"):
        return OnnxBackend(folder)
    if device == "shared":
        return SharedBackend()
    if not find_spec("torch"):
        raise SetupError(f"The {device} device needs torch, which is not installed. {_INSTALL_TORCH}")
    if device not in ("torch-cpu", usable_gpu()):
        raise SetupError(f"torch finds no {device} device. Check the driver and torch's build, or pass --device cpu.")
    from bestframe_plugin.features.torch_backend import TorchBackend

    return TorchBackend(folder, device.removeprefix("torch-"))


def gpu_in_sight() -> bool:
    """Whether the machine seems to have a GPU, judged without the two seconds that importing torch takes."""
    return bool(shutil.which("nvidia-smi")) or (platform.system(), platform.machine()) == ("Darwin", "arm64")


def usable_gpu() -> Literal["cuda", "mps"] | None:
    if not find_spec("torch"):
        return None
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None
