"""Face detection with BlazeFace's full-range model."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bestframe_plugin.arrays import Floats, Ints, Pixels
from bestframe_plugin.features.onnx import OnnxNetwork
from bestframe_plugin.steps import Steps, call, run
from bestframe_plugin.video.pictures.picture import shrink

SIDE = 192
_ANCHORS = (np.stack(np.meshgrid(np.arange(48), np.arange(48)), -1).reshape(-1, 2) + 0.5) * 4
_SURE = 0.0  # logit of a face
HINT = -1.4  # logit of something that a closer look may show to be one
_SMALL_PIXELS = 18  # of the model's input; it starts to miss faces below about this width
_SMALL_IN_GROUP_PIXELS = 28  # more wary, since the face that is missed may be the one that blinks
_WIDEST_SHAPE = 2.5  # a wider picture fills too little of the model's square input to give even a hint
_WORTH_A_LOOK = 0.36  # of the largest face; a smaller one would not be prominent
_CLEAR_PIXELS = 14  # a hint this wide is placed well enough to be checked where it is
_TILE_SHARE = 0.6  # of the long side, so that two tiles overlap by more than a small face


class Detection(NamedTuple):
    """In pixels of the image given. `roll` is the slope of the line through the eyes, in radians."""

    centre: Floats
    width: float
    roll: float


def detect_faces(model: OnnxNetwork, rgb: Pixels) -> list[Detection]:
    return run(detection_steps(model, rgb))


def detection_steps(
    model: OnnxNetwork, rgb: Pixels, may_be_face: Callable[[Detection], Steps[bool]] | None = None
) -> Steps[list[Detection]]:
    """Largest first. In a group, or where faces are small, each part of the image gets a closer look.

    That costs two more passes, so a hint beside a sure face is first put to `may_be_face`, which is cheaper.
    """
    found = yield from _candidates(model, rgb)
    height, width = rgb.shape[:2]
    longest, shortest = max(height, width), min(height, width)
    sure, hints, unit = _merge(found, _SURE), _merge(found, HINT), longest / SIDE
    if sure:
        doubtful, hints = hints, []
        for hint in doubtful:
            if any(np.hypot(*(hint.centre - face.centre)) < face.width / 2 for face in sure) or (
                hint.width >= _WORTH_A_LOOK * sure[0].width
                and (hint.width < _CLEAR_PIXELS * unit or not may_be_face or (yield from may_be_face(hint)))
            ):
                hints.append(hint)
    small = bool(hints) and hints[-1].width < unit * (_SMALL_IN_GROUP_PIXELS if len(hints) > 1 else _SMALL_PIXELS)
    if small or longest > _WIDEST_SHAPE * shortest:
        tile = round(longest * _TILE_SHARE)
        for top in sorted({0, max(0, height - tile)}):
            for left in sorted({0, max(0, width - tile)}):
                closer = yield from _candidates(model, rgb[top : top + tile, left : left + tile])
                closer[:, :2] += left, top
                found = np.concatenate([found, closer])
    return _merge(found, _SURE)


def close_up_steps(model: OnnxNetwork, rgb: Pixels) -> Steps[list[Detection]]:
    """The model misses many a face that fills the picture, and finds it once there is room around it."""
    found = yield from _candidates(model, (yield from call(with_border, rgb)))
    found[:, :2] -= border_width(rgb.shape)
    return _merge(found, _SURE)


def with_border(rgb: Pixels) -> Pixels:
    width = border_width(rgb.shape)
    return np.pad(rgb, ((width, width), (width, width), (0, 0)))


def border_width(shape: tuple[int, ...]) -> int:
    return min(shape[:2]) // 2


def placement(shape: tuple[int, ...]) -> tuple[float, tuple[int, int], tuple[int, int]]:
    """The scale, size and offset at which a picture of this shape lies in the model's input."""
    scale = SIDE / max(shape[:2])
    size = max(1, round(shape[1] * scale)), max(1, round(shape[0] * scale))
    return scale, size, ((SIDE - size[0]) // 2, (SIDE - size[1]) // 2)


def likely_boxes(model: OnnxNetwork, rgb: Pixels) -> tuple[Ints, Floats, Floats]:
    """The anchors whose logits are above HINT, with the model's 16 values and its logit for each."""
    _, size, (left, top) = placement(rgb.shape)
    canvas = np.zeros((1, SIDE, SIDE, 3), np.uint8)
    canvas[0, top : top + size[1], left : left + size[0]] = shrink(rgb, size)
    [boxes], [logits] = model(canvas)
    likely = np.flatnonzero(logits > HINT)
    return likely, boxes.reshape(-1, 16)[likely], logits[likely]


def _candidates(model: OnnxNetwork, rgb: Pixels) -> Steps[Floats]:
    """Rows of x, y, width, the step from eye to eye in x and y, and the logit."""
    likely, boxes, logits = yield from call(likely_boxes, model, rgb)
    scale, _, offset = placement(rgb.shape)
    geometry = [boxes[:, :2] + _ANCHORS[likely] - offset, boxes[:, 2:4].max(1), boxes[:, 6:8] - boxes[:, 4:6]]
    return np.column_stack([np.column_stack(geometry) / scale, logits])


def _merge(candidates: Floats, least_logit: float) -> list[Detection]:
    """Average each cluster of overlapping candidates, which is steadier than keeping only the surest."""
    left = candidates[candidates[:, 5] > least_logit]
    faces = []
    while len(left):
        surest = left[left[:, 5].argmax()]
        same = np.hypot(*(left[:, :2] - surest[:2]).T) <= abs(surest[2]) / 2
        x, y, width, across, down, _ = (chances := 1 / (1 + np.exp(-left[same, 5]))) @ left[same] / chances.sum()
        faces.append(Detection(np.array([x, y]), float(width), float(np.arctan2(down, across))))
        left = left[~same]
    return sorted(faces, key=lambda face: -face.width)
