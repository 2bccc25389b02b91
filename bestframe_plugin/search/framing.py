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
_FULL_WEIGHT_SIZE = 0.08  # a smaller face may be a bystander's, or no face
# For losing all of a map, and for an edge that runs through it, on the same scale.
_LOST_COSTS = {"fixation": 28.0, "subject": 1.5, "head": 0.5}
_EDGE_COSTS = {"subject": 0.6, "head": 2.5, "text": 1.0, "ball": 0.4}
_EDGE_CELLS = {"subject": 8, "head": 1, "text": 1, "ball": 1}  # along an edge, of which the mean counts
_LEAST_MASS = 4.0  # cells; less of a map than this is mostly noise
_OFF_CENTRE_COST = 0.4
_WORST_LOST, _WORST_THROUGH = 40.0, 6.0  # in choosing a frame, an edge through something counts for more


class Slide(NamedTuple):
    axis: int  # 0 across, 1 down
    length: float  # the cut's share of that side

    @classmethod
    def of(cls, picture_shape: float, wanted_shape: float) -> "Slide":
        """Shapes are width over height."""
        share = wanted_shape / picture_shape
        return cls(0, share) if share < 1 else cls(1, 1 / share)

    @property
    def starts(self) -> Floats:
        return np.linspace(0, 1 - self.length, _POSITIONS if self.length < 1 else 1)


class Cut(NamedTuple):
    start: float  # a share of the side
    lost_faces: float  # the share of the faces that it fails to show whole
    lost_subject: float  # from 0 to about 1: how badly it loses or runs through the subject, a head or text


def best_cut(
    faces: Records,
    scene: np.void,
    picture_shape: float,
    slide: Slide,
    only_faces: bool = False,
) -> Cut:
    """With `only_faces`, it costs nothing to leave the rest of the scene out."""
    lost, through = _scene_costs(scene, slide)
    face_costs, missed = _face_costs(faces, picture_shape, slide) if len(faces) else (0, 0 * lost)
    weight = min(faces["size"].max(initial=0) / _FULL_WEIGHT_SIZE, 1) ** 4
    lost, weight = (0 * lost, 1) if only_faces else (lost, weight)
    best = int((lost + through + weight * face_costs).argmin())
    return Cut(
        float(slide.starts[best]),
        float(weight * missed[best]),
        float(lost[best] / _WORST_LOST + through[best] / _WORST_THROUGH),
    )


def _scene_costs(scene: np.void, slide: Slide) -> tuple[Floats, Floats]:
    """For each start, the cost of what it leaves out or shows off-centre, and of what its edges run through."""
    starts, side = slide.starts, len(scene["subject"])
    edges, borders, cells = (
        np.array([starts, starts + slide.length]),
        np.linspace(0, 1, side + 1),
        (np.arange(side) + 0.5) / side,
    )
    cost, through = np.zeros((2, len(starts)))
    for name, weight in _LOST_COSTS.items():
        running = np.append(0, np.cumsum(scene[name].sum(slide.axis) / 255))
        cost += (
            weight
            * (running[-1] - np.diff(np.interp(edges, borders, running), axis=0)[0])
            / max(running[-1], _LEAST_MASS)
        )
    inside = np.minimum(np.minimum(edges, 1 - edges) * side, 1)  # the picture's own edge cuts nothing more
    for name, weight in _EDGE_COSTS.items():
        strength = np.sort(np.moveaxis(scene[name], slide.axis, 0), 0)[-_EDGE_CELLS[name] :].mean(0) / 255
        through += weight * (np.interp(edges, cells, strength) * inside).sum(0)
    gaze = scene["fixation"].sum(slide.axis) * ((cells > edges[0, :, None]) & (cells < edges[1, :, None])) + 1e-6
    return cost + _OFF_CENTRE_COST * np.abs(gaze @ cells / gaze.sum(1) - edges.mean(0)) / slide.length, through


def _face_costs(faces: Records, picture_shape: float, slide: Slide) -> tuple[Floats, Floats]:
    """For each start, its cost, and the share of the faces that it fails to show whole."""
    starts = slide.starts[:, None]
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
    missed = np.where(cut, 1.5, np.maximum(lost, 4 * (1 - widths / true_widths)).clip(0, 1))
    return cost, np.minimum(missed @ weights, 1)
