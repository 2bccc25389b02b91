"""The one batched interface to the network, on ONNX Runtime (CPU) or torch (CUDA, MPS)."""

import os
import platform
import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, Protocol, get_args

import numpy as np

from bestframe_plugin.errors import OptionError, SetupError
from bestframe_plugin.results import Array

INPUT_SIDE = 224
ONNX_FILE = "network.onnx"
TORCH_FILE = "network.safetensors"

Device = Literal["auto", "cpu", "cuda", "mps", "torch-cpu"]
"""`torch-cpu` runs the GPU back end's code on the CPU, to check it where there is no GPU."""

_INSTALL_TORCH = "Install bestframe with its `gpu` extra, or pass --device cpu."


class Backend(Protocol):
    """An image's embedding never depends on the others in its batch. Safe to call from several threads."""

    name: str
    batch_size: int

    def embed(self, images: Array) -> Array:
        """(N, 224, 224, 3) uint8 RGB to (N, D) float32."""


class OnnxBackend:
    name = "ONNX Runtime on the CPU"
    batch_size = 1  # a CPU gains nothing from more; frames run side by side on threads instead

    def __init__(self, folder: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # its official builds otherwise report to Microsoft
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        content = (folder / ONNX_FILE).read_bytes()
        self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])

    def embed(self, images: Array) -> Array:
        return np.concatenate([self._session.run(None, {"images": image[np.newaxis]})[0] for image in images])


class TorchBackend:
    batch_size = 8

    def __init__(self, folder: Path, device: str) -> None:
        from safetensors.torch import load_file

        from bestframe_plugin.scoring.network import Network

        weights = load_file(folder / TORCH_FILE)
        self.name = f"torch on {device}"
        self._device = device
        self._network = Network(len(weights["projection.bias"])).eval()
        self._network.load_state_dict(weights)
        self._network.to(device)

    def embed(self, images: Array) -> Array:
        import torch

        # Kernels are chosen by shape, so only batches of one size give the same bits for the same image.
        padded = np.zeros((len(images) + -len(images) % self.batch_size, *images.shape[1:]), np.uint8)
        padded[: len(images)] = images
        with torch.inference_mode():
            batches = torch.from_numpy(padded).to(self._device).split(self.batch_size)  # type: ignore[no-untyped-call]
            return torch.cat([self._network(batch) for batch in batches])[: len(images)].cpu().numpy()


def load_backend(folder: Path, device: Device) -> Backend:
    """Raises SetupError where the device asked for cannot be used."""
    if device not in get_args(Device):
        raise OptionError(f"{device!r} is not a device. Choose auto, cpu, cuda or mps.")
    if device == "auto":
        device = (usable_gpu() if gpu_in_sight() else None) or "cpu"
    if device == "cpu":
        return OnnxBackend(folder)
    if not find_spec("torch"):
        raise SetupError(f"The {device} device needs torch, which is not installed. {_INSTALL_TORCH}")
    if device not in ("torch-cpu", usable_gpu()):
        raise SetupError(f"torch finds no {device} device. Check the driver and torch's build, or pass --device cpu.")
    return TorchBackend(folder, device.removeprefix("torch-"))


def gpu_in_sight() -> bool:
    """Whether the machine seems to have a GPU, judged without the two seconds that importing torch takes."""
    return bool(shutil.which("nvidia-smi")) or (platform.system(), platform.machine()) == ("Darwin", "arm64")


def usable_gpu() -> Literal["cuda", "mps"] | None:
    if not find_spec("torch"):
        return None
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None
