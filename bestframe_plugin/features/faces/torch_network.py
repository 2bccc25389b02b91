"""The face models in torch, for a GPU. The build writes each one's layers and weights into one safetensors file."""

import json
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional


class TorchFaceNetwork(nn.Module):
    """From (N, side, side, 3) RGB, 0 to 255 in any type, to the ONNX form's outputs, in the weights' precision."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        with safe_open(path, "pt") as file:
            graph = json.loads(file.metadata()["graph"])
            for name in file.keys():  # noqa: SIM118, as it is not iterable
                self.register_buffer(name, file.get_tensor(name))
        self._layers, self._outputs = graph["layers"], graph["outputs"]
        self._last_reader = {name: layer["name"] for layer in self._layers for name in layer["inputs"]}

    def forward(self, images: Tensor) -> list[Tensor]:
        values = dict(self.named_buffers())
        values["images"] = images.to(next(self.buffers()).dtype)
        for layer in self._layers:
            # A value is dropped at its last use, or a large batch would hold every layer's result at once.
            inputs = [values.pop(n) if self._last_reader[n] == layer["name"] else values[n] for n in layer["inputs"]]
            values[layer["name"]] = _LAYERS[layer["kind"]](*inputs, **layer["options"])
        return [values[name] for name in self._outputs]


def _conv(source: Tensor, kernel: Tensor, bias: Tensor, stride: int, pads: list[int], groups: int) -> Tensor:
    top, left, bottom, right = pads
    if (top, left) != (bottom, right):
        source, top, left = functional.pad(source, (left, right, top, bottom)), 0, 0
    return functional.conv2d(source, kernel, bias, stride, (top, left), groups=groups)


def _depth_to_space(source: Tensor, size: int) -> Tensor:
    """TensorFlow orders the channels by place first, and torch by channel first."""
    by_place = torch.unflatten(source, 1, (size * size, -1))
    return functional.pixel_shuffle(by_place.transpose(1, 2).flatten(1, 2), size)


_LAYERS: dict[str, Callable[..., Tensor]] = {
    "normalise": lambda images, scale, black: images.permute(0, 3, 1, 2) * scale + black,
    "conv": _conv,
    "add": torch.add,
    "relu": torch.relu,
    "prelu": torch.prelu,
    "pad_channels": lambda source, given, wanted: functional.pad(source, (0, 0, 0, 0, 0, wanted - given)),
    "max_pool": lambda source, size: functional.max_pool2d(source, size),
    "upsample": lambda source, scale: functional.interpolate(source, scale_factor=scale, mode="bilinear"),
    "depth_to_space": _depth_to_space,
    "flatten": lambda source: source.permute(0, 2, 3, 1).flatten(1),
}
