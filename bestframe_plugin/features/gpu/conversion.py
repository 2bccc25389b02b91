"""From YUV planes to upright sRGB pictures, as `Picture` makes them for analysis."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.gpu import transfers
from bestframe_plugin.features.gpu.pixels import to_bytes
from bestframe_plugin.video.colours import colour
from bestframe_plugin.video.pictures.picture import Picture
from bestframe_plugin.video.pictures.planes import LUMA_SHARES, Layout, capsules


def planes_of(picture: Picture) -> list[Tensor]:
    """Where they lie. Deep ones are taken as signed, since torch can do little with unsigned 16-bit integers."""
    planes = [torch.from_dlpack(capsule) for capsule in capsules(picture)]  # type: ignore[attr-defined]
    return [plane if plane.dtype == torch.uint8 else plane.view(torch.int16) for plane in planes]


def levels(planes: Tensor, bits: int) -> Tensor:
    """As floats on the scale of eight bits."""
    return planes.float() if bits == 8 else (planes.int() & 0xFFFF).float() / (1 << bits - 8)


def convert(frames: Sequence[Sequence[Tensor]], layout: Layout, size: tuple[int, int]) -> Tensor:
    """Each frame's planes to (N, H, W, 3) uint8 of this upright size."""
    luma, *others = (torch.stack(own) for own in zip(*frames, strict=True))
    chroma = others[0].movedim(3, 1) if len(others) == 1 else torch.stack(others, 1)
    turning = layout.orientation
    width, height = turning.turned(size)
    luma = _scaled(levels(luma[:, None], layout.bits), width, height)[:, 0]
    # swscale gives each pair of pixels one colour, unless the source has more.
    repeats = 1 if width % 2 or chroma.shape[3] == layout.stored[0] else 2
    chroma = _scaled(levels(chroma.contiguous(), layout.bits), width // repeats, height) - 128
    blue, red = chroma[..., None].expand(-1, -1, -1, -1, repeats).flatten(3).unbind(1)
    if not layout.full_range:
        luma, blue, red = (luma - 16) * (255 / 219), blue * (255 / 224), red * (255 / 224)
    of_red, of_blue = LUMA_SHARES[layout.matrix]
    red, blue = red * (2 - 2 * of_red), blue * (2 - 2 * of_blue)
    signal = torch.stack([luma + red, luma - (of_red * red + of_blue * blue) / (1 - of_red - of_blue), luma + blue], 3)
    rgb = _to_sdr(signal, layout) if colour.needs_mapping(layout.transfer, layout.primaries) else to_bytes(signal)
    flipped = [axis for axis, flips in ((1, turning.flip_y), (2, turning.flip_x)) if flips]
    rgb = rgb.transpose(1, 2) if turning.transpose else rgb
    return rgb.flip(flipped) if flipped else rgb


def _scaled(planes: Tensor, width: int, height: int) -> Tensor:
    scaled: Tensor = functional.interpolate(planes, (height, width), mode="bilinear", antialias=True)
    return scaled


def _to_sdr(signal: Tensor, layout: Layout) -> Tensor:
    """As `colour.to_sdr`."""
    to_light, to_signal = _tables(layout.transfer, signal.device)
    light = to_light[(signal * 256 + 0.5).clamp(0, 0xFFFF).int()]
    if layout.transfer == colour.HLG:
        light = light * _mixed(light, colour.LUMINANCE) ** colour.HLG_GAMMA * colour.HLG_GAIN
    if layout.primaries in colour.TO_BT709:
        light = _mixed(light, colour.TO_BT709[layout.primaries]).clamp(min=0)
    if layout.transfer in (colour.PQ, colour.HLG):
        light = light * colour.roll_off(light.amax(3, keepdim=True).clamp(min=colour.KNEE))
    return to_signal[(light.clamp(max=1).sqrt() * colour.SIGNAL_STEPS + 0.5).int()]


def _mixed(light: Tensor, matrix: Floats) -> Tensor:
    red, green, blue = light.unbind(3)
    return torch.stack([a * red + b * green + c * blue for a, b, c in matrix.tolist()], 3)


@cache
def _tables(transfer: int, device: torch.device) -> tuple[Tensor, Tensor]:
    return transfers.upload(colour.light_table(transfer), device), transfers.upload(colour.signal_table(), device)
