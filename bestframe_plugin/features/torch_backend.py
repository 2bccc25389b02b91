"""The networks in torch, for CUDA and MPS."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.errors import SetupError
from bestframe_plugin.features.backends import NOT_RATED, SCENE_FOLDER, TORCH_FILE
from bestframe_plugin.features.network import load_networks
from bestframe_plugin.features.scene_network import SceneNetwork
from bestframe_plugin.features.siglip import Describer, load_siglip


class TorchBackend:
    """Pictures go to the device as bytes, and are laid out and normalised there.

    The trunks, which are nearly all the work, run in half precision. The heads weigh small differences between large
    numbers, and stay in single.
    """

    def __init__(self, folder: Path, device: str, batch_size: int = 8, half: bool | None = None) -> None:
        self.name, self.device, self.batch_size = f"torch on {device}", device, batch_size
        self.network, self._face_network = load_networks(folder)
        self._scene_network = SceneNetwork().eval().requires_grad_(False)
        self._scene_network.load_state_dict(load_file(SCENE_FOLDER / TORCH_FILE))
        for network in (self.network, self._face_network, self._scene_network):
            network.to(device)
        self._lock = threading.Lock()
        if device != "cpu" if half is None else half:
            for layers in (self.network.trunk.layers, self._face_network.layers, self._scene_network):
                layers.half()

    def rate_faces(self, crops: Pixels) -> tuple[Floats, Floats]:
        if not len(crops):
            return NOT_RATED
        features, readouts = self._run(self._face_network, crops)
        return features, readouts

    def embed(self, images: Pixels, heatmaps: Floats, faces: Floats) -> Floats:
        return self._run(lambda *batch: [self.network(*batch)], images, heatmaps, faces)[0]

    def see_scene(self, images: Pixels) -> list[Floats]:
        return self._run(self._scene_network, images)

    def siglip(self) -> Describer:
        return load_siglip(self.device)

    def _run(self, network: Callable[..., Sequence[Tensor]], *inputs: Floats | Pixels) -> list[Floats]:
        with self._lock, torch.inference_mode():
            while True:
                try:
                    return self._in_batches(network, inputs)
                except RuntimeError as error:  # MPS has no class of its own for this
                    if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
                        raise
                if self.batch_size == 1:
                    raise SetupError(f"The {self.device} device is out of memory. Free some, or pass --device cpu.")
                self.batch_size //= 2

    def _in_batches(self, network: Callable[..., Sequence[Tensor]], inputs: Sequence[Floats | Pixels]) -> list[Floats]:
        """Kernels are chosen by shape, so only batches of one size give the same bits for the same image."""
        count, size, outputs = len(inputs[0]), self.batch_size, []
        for start in range(0, count, size):
            parts = [
                torch.from_numpy(np.array(part[start : start + size], order="C")).to(self.device) for part in inputs
            ]
            outputs.append(
                network(*(torch.cat([part, part.new_zeros(size - len(part), *part.shape[1:])]) for part in parts))
            )
        return [torch.cat(parts)[:count].cpu().numpy() for parts in zip(*outputs, strict=True)]
