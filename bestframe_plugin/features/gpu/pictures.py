"""Pictures that lie on the device: bringing them there, finding their black bars, and scaling them."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.features.extractor import INPUT_SIDE, Frame
from bestframe_plugin.features.gpu import conversion, pixels, transfers
from bestframe_plugin.steps import run_together
from bestframe_plugin.video.pictures import borders, combing
from bestframe_plugin.video.pictures.borders import WHOLE, Window
from bestframe_plugin.video.pictures.picture import ANALYSIS_SIDE, Image, Picture, fit, side_around
from bestframe_plugin.video.pictures.planes import Layout, layout_of
from bestframe_plugin.video.pictures.samples import Samples, samples_of, stored_samples

_STRETCH = 255 / 219  # of a deep frame's levels, as `LineSampler` makes them grey


@dataclass(slots=True, eq=False)
class DeviceImage:
    """An Image whose copies lie on the device."""

    owner: "Pictures"
    size: tuple[int, int]
    source: Image | None = None  # None where only the square is kept
    layout: Layout | None = None  # None where the CPU converts it
    planes: list[Tensor] = field(default_factory=list)
    window: Window = WHOLE
    has_window: bool = False  # whether that has been looked for
    copies: dict[int, Tensor] = field(default_factory=dict)  # of the window, by longest side
    square: Tensor | None = None
    damaged: bool = False
    mixed: bool = False
    memory_bytes: int = 3 * INPUT_SIDE**2

    def rgb(self, longest_side: int) -> Pixels:
        """For extractors that have no form for the device."""
        with self.owner.lock:
            return np.ascontiguousarray(transfers.download(self.owner.copies([self], [longest_side])[0]))


class Pictures:
    """Its caller holds `lock`."""

    def __init__(self, device: torch.device, lock: AbstractContextManager[Any]) -> None:
        self.device, self.lock = device, lock

    def of(self, frames: Sequence[Frame]) -> list[DeviceImage]:
        """On the device, with their black bars found."""
        images = self._on_device(frames)
        self._find_windows([image for image in images if image.layout and not image.has_window])
        return images

    def samples(self, frames: Sequence[Frame]) -> list[Samples]:
        """As `samples_of`. A frame that is only scanned is never converted."""
        found = []
        for frame, image in zip(frames, self._on_device(frames), strict=True):
            if isinstance(frame.image, Picture) and image.layout:
                luma, *chroma = image.planes
                blue, red = chroma if len(chroma) == 2 else chroma[0].unbind(2)
                found.append(stored_samples(frame.image, luma, blue, red))
            else:
                own = samples_of(frame.image)
                luma, blue, red = (transfers.upload(_signed(plane), self.device) for plane in own[:3])
                found.append(own._replace(luma=luma, blue=blue, red=red))
        return found

    def _on_device(self, frames: Sequence[Frame]) -> list[DeviceImage]:
        """Those that are not on the device yet are brought there."""
        new = [frame for frame in frames if not frame.on_device]
        for frame in new:
            frame.on_device = self._hold(frame.image)
        return [frame.on_device for frame in frames if isinstance(frame.on_device, DeviceImage)]

    def pixels(self, frames: Sequence[Frame], sides: Sequence[int] | None = None) -> list[Tensor]:
        return self.copies(self.of(frames), sides or [ANALYSIS_SIDE] * len(frames))

    def squares(self, frames: Sequence[Frame]) -> Tensor:
        images = self.of(frames)
        lacking = [image for image in images if image.square is None]
        copies = self.copies(lacking, [ANALYSIS_SIDE] * len(lacking))
        squares = pixels.by_shape(copies, lambda stack: pixels.shrink(stack, (INPUT_SIDE, INPUT_SIDE)))
        for image, square in zip(lacking, squares, strict=True):
            image.square = square.clone()  # so that keeping it does not keep its batch
        return torch.stack([image.square for image in images if image.square is not None])

    def copies(self, images: Sequence[DeviceImage], sides: Sequence[int]) -> list[Tensor]:
        """As `Image.rgb`. Each is made once."""
        lacking = [(image, side) for image, side in zip(images, sides, strict=True) if side not in image.copies]
        for image, side in lacking:
            if not image.source and image.square is not None:
                image.copies[side] = image.square
            elif image.source and not image.layout:
                image.copies[side] = transfers.upload(image.source.rgb(side), self.device)
        lacking = [(image, side) for image, side in lacking if image.layout]
        around = [side_around(image.window, image.size, side) for image, side in lacking]
        for (image, side), whole in zip(lacking, self._whole([image for image, _ in lacking], around), strict=True):
            image.copies[side] = image.window.cut(whole)
        return [image.copies[side] for image, side in zip(images, sides, strict=True)]

    def shows_alike(self, one: Picture, other: Picture) -> bool:
        first, second = self._whole([self._hold(one), self._hold(other)], [ANALYSIS_SIDE] * 2)
        return first.shape == second.shape and not transfers.download((first != second).any())

    def has_teeth(self, pictures: Sequence[Picture]) -> bool:
        """As `combing.has_teeth`, for any of these, which have layouts."""
        lines = []
        for picture in pictures:
            if (layout := layout_of(picture)) and layout.stored[1] >= combing.FEWEST_LINES:
                luma, (width, height) = conversion.planes_of(picture)[0], layout.stored
                count = min(width, combing.COLUMNS)
                some = luma[: height & ~1, torch.arange(count, device=luma.device) * width // count]
                stretch = 1 if layout.bits == 8 else _STRETCH
                lines.append(conversion.levels(transfers.upload(some, self.device), layout.bits) * stretch)
        return any(pixels.by_shape(lines, _have_teeth))

    def _hold(self, image: Image) -> DeviceImage:
        if isinstance(image, DeviceImage):
            return image
        held = DeviceImage(self, image.size, image, damaged=image.damaged, mixed=image.mixed)
        if isinstance(image, Picture) and (layout := layout_of(image)):
            held.layout = layout
            held.planes = [transfers.upload(plane, self.device) for plane in conversion.planes_of(image)]
        else:
            held.window = image.window
        return held

    def _whole(self, images: Sequence[DeviceImage], sides: Sequence[int]) -> list[Tensor]:
        """With any bars, of images that have layouts."""
        kinds = [(own.layout, fit(own.size, side)) for own, side in zip(images, sides, strict=True) if own.layout]
        return pixels.in_groups(
            kinds,
            [image.planes[0].numel() for image in images],
            lambda places: conversion.convert([images[n].planes for n in places], *kinds[places[0]]),
        )

    def _find_windows(self, images: Sequence[DeviceImage]) -> None:
        wholes = self._whole(images, [ANALYSIS_SIDE] * len(images))
        dark = {place: grey for place, grey in enumerate(pixels.by_shape(wholes, _grey_if_edged)) if grey is not None}
        found = run_together(map(borders.window_steps, dark.values()), {borders.line_means: _line_means})
        for place, window in zip(dark, found, strict=True):
            images[place].window = window
        for image, whole in zip(images, wholes, strict=True):
            image.has_window = True
            if image.window == WHOLE:
                image.copies[ANALYSIS_SIDE] = whole


def _signed(plane: Any) -> Any:
    """A deep plane as the hardware decoder's are held."""
    return plane if plane.dtype == np.uint8 else plane.astype(np.int16)


def _grey_if_edged(stack: Tensor) -> list[Tensor | None]:
    """Each picture in grey, where two opposite edges are dark enough to be bars."""
    pairs = [(stack.select(axis, 0).int() + stack.select(axis, -1).int()) for axis in (1, 2)]
    sums = transfers.download_rows(*map(pixels.total, pairs))
    means = np.min([own / (2 * pair[0].numel()) for own, pair in zip(sums, pairs, strict=True)], 0)
    greys = pixels.grey(stack) if means.min() <= borders.BAR_LEVEL else stack
    return [greys[place] if mean <= borders.BAR_LEVEL else None for place, mean in enumerate(means)]


def _line_means(planes: Sequence[Tensor], axes: Sequence[int]) -> list[Floats]:
    sums = [plane.sum(axis, dtype=torch.int32) for plane, axis in zip(planes, axes, strict=True)]
    found = np.split(transfers.download(torch.cat(sums)), np.cumsum([len(own) for own in sums])[:-1])
    return [own / plane.shape[axis] for own, plane, axis in zip(found, planes, axes, strict=True)]


def _have_teeth(lines: Tensor) -> Iterable[bool]:
    above, middle, below = lines[:, :-2:2], lines[:, 1:-1:2], lines[:, 2::2]
    sides = torch.stack([middle - torch.maximum(above, below), torch.minimum(above, below) - middle], 1)
    rows, columns = combing.TEETH.shape
    weakest = -torch.nn.functional.max_pool2d(-sides, (rows, columns), 1, (rows // 2, columns // 2))[..., :-1]
    teeth = (weakest >= combing.TOOTH_LEVELS).any(1)
    return map(bool, transfers.download(pixels.total(teeth)) > combing.COMBED_SHARE * teeth[0].numel())
