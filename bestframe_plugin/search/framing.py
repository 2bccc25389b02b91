"""Where to cut a picture to another shape. The cut is as large as it can be, so it is free along one axis only."""

from typing import NamedTuple

import numpy as np

from bestframe_plugin.arrays import Floats, Records

# How far a face, and a head with its hair, reach before and after the face's centre: across and down, in face widths.
_FACE = np.array([(-0.56, 0.56), (-0.6, 0.62)])
_HEAD = np.array([(-0.8, 0.8), (-1.2, 0.75)])
_FACE_PLACE = (0.5, 0.42)  # in the cut: centred, and a little above the middle
_POSITIONS = 401
# In rising order: showing a face off-centre, losing hair, leaving a face out, cutting through one, showing none.
_HEAD_COST, _LEFT_OUT_COST, _CUT_COST, _EMPTY_COST = 3.0, 4.0, 20.0, 400.0


class Slide(NamedTuple):
    axis: int  # 0 across, 1 down
    length: float  # the cut's share of that side

    @classmethod
    def of(cls, picture_shape: float, wanted_shape: float) -> "Slide":
        """Shapes are width over height."""
        return (
            cls(0, wanted_shape / picture_shape)
            if wanted_shape < picture_shape
            else cls(1, picture_shape / wanted_shape)
        )

    def starts(self, count: int) -> Floats:
        return np.linspace(0, 1 - self.length, count)


def around_faces(faces: Records, picture_shape: float, slide: Slide) -> tuple[float, float]:
    """Where the cut starts, and the share of the faces that it fails to show whole."""
    starts = slide.starts(_POSITIONS)[:, None]
    centres, weights = faces["centre"][:, slide.axis], faces["size"] / faces["size"].sum()
    true_widths = faces["size"] * picture_shape ** (slide.axis - 0.5)
    widths = np.minimum(true_widths, 0.99 * slide.length / np.ptp(_FACE[slide.axis]))  # of one too large, the middle

    def outside(reach: Floats) -> Floats:
        first, last = (centres + widths * reach[slide.axis, :, None]).clip(0, 1)
        inside = (np.minimum(last, starts + slide.length) - np.maximum(first, starts)).clip(0)
        return np.asarray((1 - inside / np.maximum(last - first, 1e-6)).round(4))

    lost = outside(_FACE)
    whole = lost <= lost.min(0) + 1e-3
    cut = ~whole & (lost < 1)
    focus = (whole * weights * centres).sum(1) / np.maximum(whole @ weights, 1e-6)
    cost = np.abs(focus - starts[:, 0] - _FACE_PLACE[slide.axis] * slide.length) / slide.length
    cost += (_HEAD_COST * outside(_HEAD) * whole + _LEFT_OUT_COST * ~whole) @ weights
    cost += _CUT_COST * (cut * (1 + lost * (1 - lost))).sum(1) + _EMPTY_COST * ~whole.any(1)
    best = int(cost.argmin())
    missed = np.where(cut[best], 1.5, np.maximum(lost[best], 4 * (1 - widths / true_widths)).clip(0, 1))
    return float(starts[best, 0]), float(min(missed @ weights, 1))


def held_shares(interest: Floats, slide: Slide, starts: Floats) -> Floats:
    """The share of a map of interest that a cut at each of `starts` holds."""
    running = np.append(0, np.cumsum(interest.sum(slide.axis) + 1e-6))
    ends = np.interp([starts, starts + slide.length], np.linspace(0, 1, len(running)), running / running[-1])
    return np.asarray(ends[1] - ends[0])
