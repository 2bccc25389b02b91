"""What a frame shows that must not be cut or covered: heads, the subject and lines of text."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Mask, Pixels
from bestframe_plugin.compose.rects import Rect, area, covered, intersection, mapped
from bestframe_plugin.compose.text_lines import text_lines
from bestframe_plugin.features.scene import CONCEPTS
from bestframe_plugin.features.table import Features
from bestframe_plugin.video.pictures.picture import fit, shrink

_SIDE = 112  # of the maps, once they are enlarged
_UNIT = (0, 0, 1, 1)
_FACE_REACH = (-0.56, -0.6, 0.56, 0.62)  # from a face's centre, in its widths
_HEAD_REACH = (-0.72, -1.05, 0.72, 0.68)
_SURE, _LIKELY, _FAINT = 0.5, 0.35, 0.15  # a map's chances. A tail or an outstretched arm is faint
_GAZE_WEIGHT, _BALL_WEIGHT = 0.3, 0.4
_RAISED_ARM = 0.25  # of an athlete's height. The map misses an arm or a racket above the head
_BUST_FACES = 4.0  # a whole figure is taller than this many faces
_SCREENS, _SURE_CONCEPT = [CONCEPTS.index("slide"), CONCEPTS.index("screencast")], 2.0
_LIKELY_CONCEPT = 1.2
_LEAST_TEXT_ON_SCREEN = 0.02  # of the picture
_LEAST_PART = 0.002  # of the picture; less of a map is noise
_BODY_REACH = 1.7  # in head heights: how far from a head the body still matters much
_FAR_BODY = 0.07  # and how much the rest does
_FAR_BODY_IN_GROUP = 0.5  # where it may be someone whose face was not found
_OVERLAY_BAND = 0.2  # of the picture, at its top and its bottom: where a broadcast has its score and its logo
_AT_EDGE = 0.004  # of the picture
_CLUTTER_SIDE = 448
_CLUTTER_DETAIL = (8.0, 28.0)  # of 255: the mean Laplacian of a calm part, and of a crowd
_SCENE_WIDTH = 0.95  # of the picture. What runs from side to side, such as a herd or a wood, is no figure
_LEAST_TURN = 0.25  # radians


class Kind(IntEnum):
    FACE = 0
    HEAD = 1  # with its hair. An animal's is where people would look
    FIGURE = 2  # a subject that the frame shows whole
    OUTLINE = 3  # how far a figure's limbs, or what it holds, may reach
    TEXT = 4  # laid over the picture, such as a caption or a channel's logo
    FRAGMENT = 5  # text that the frame itself cuts
    SIGN = 6  # text in the scene, such as a board around a pitch


class Thing(NamedTuple):
    kind: Kind
    rect: Rect  # in shares of the picture
    weight: float  # from 0 to 1: how much it would be missed


@dataclass(frozen=True, slots=True, eq=False)
class Contents:
    """Rectangles are in the frame's pixels."""

    window: Rect  # the picture inside any black bars, which the maps cover
    things: Floats  # (N, 4)
    kinds: Floats  # (N,)
    weights: Floats  # (N,)
    subject: Floats  # the running sums of a map that sums to 1, for `share_in`
    busy: Floats  # the same for a map from 0 to 1 of what a title would hide, as a mean
    clutter: Floats  # and of crowds and fine detail, on which a title looks untidy
    main: Rect | None  # what a closer view should hold
    anchor: tuple[float, float]  # the middle of the heads, or else of the subject
    facing: float  # from -1, looking left, to 1
    is_screen: bool  # a slide or a screencast, which is all text

    def of_kind(self, *kinds: Kind) -> Mask:
        return np.isin(self.kinds, kinds)

    def share_in(self, sums: Floats, rects: Floats) -> Floats:
        """How much of a map lies in each rectangle."""
        cells = mapped(rects, self.window, (0, 0, _SIDE, _SIDE)).round().clip(0, _SIDE).astype(int)
        left, top, right, bottom = cells.T
        return np.asarray(sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left])

    def mean_in(self, sums: Floats, rects: Floats) -> Floats:
        return np.asarray(self.share_in(sums, rects) * area(self.window) / np.maximum(area(rects), 1))


def contents_of(frame: Features, window: Rect, pixels: Pixels | None = None, only_faces: bool = False) -> Contents:
    """`pixels` are those of the window. With them, text is found line by line, and otherwise only roughly.

    With `only_faces`, people whose faces are not among the frame's do not matter.
    """
    scene = frame["scene"][0]
    subject, gaze, head, text = (_enlarged(scene[name]) for name in ("subject", "fixation", "head", "text"))
    heads = _heads(frame, head, gaze, window.width / window.height, only_faces)
    has_people = bool(heads)
    if not has_people:
        heads = _animal_head(subject, gaze)
    shown = {name for name, value in zip(CONCEPTS, scene["concepts"], strict=True) if value > _LIKELY_CONCEPT}
    is_sport = "sport" in shown
    is_animal = scene["concepts"][CONCEPTS.index("animal")] > _SURE_CONCEPT
    core, figures = _subject(subject, gaze, heads if has_people or is_animal else [], only_faces, shown)
    lines = _parts(text > _SURE) if pixels is None else text_lines(pixels, text)
    if is_sport:
        balls = _parts(_enlarged(scene["ball"]) > _LIKELY)
        figures += [Thing(Kind.FIGURE, _with_margin(ball, 1), _BALL_WEIGHT) for ball in balls]
    things = [*heads, *figures, *(_text(line, gaze, subject, is_sport) for line in lines)]
    is_screen = scene["concepts"][_SCREENS].max() > _SURE_CONCEPT and text.mean() > _LEAST_TEXT_ON_SCREEN
    main = _main(heads if has_people else [], figures, core)
    x, y = _anchor(heads if has_people else [], core)
    return Contents(
        window,
        mapped(np.reshape([thing.rect for thing in things], (-1, 4)), _UNIT, window),
        np.array([thing.kind for thing in things]),
        np.array([thing.weight for thing in things]),
        cv2.integral(core / core.sum()),
        cv2.integral(np.maximum(core / core.max() * subject.max(), 0.3 * subject) / _SIDE**2),
        np.asarray(cv2.integral(_clutter(head, pixels) / _SIDE**2)),
        main and Rect(*mapped(main, _UNIT, window).tolist()),
        (window.left + x * window.width, window.top + y * window.height),
        _facing(frame),
        bool(is_screen),
    )


def _enlarged(chances: Pixels) -> Floats:
    return np.asarray(cv2.resize(chances.astype(np.float32) / 255, (_SIDE, _SIDE)))


def _parts(mask: Mask) -> list[Rect]:
    return [rect for rect, _ in _regions(mask)]


def _regions(mask: Mask) -> list[tuple[Rect, Mask]]:
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    regions = []
    for label in range(1, count):
        x, y, width, height, cells = stats[label].tolist()
        if cells >= _LEAST_PART * _SIDE**2:
            regions.append((Rect(x, y, x + width, y + height).scaled(1 / _SIDE, 1 / _SIDE), labels == label))
    return regions


def _cells(values: Floats, rect: Rect) -> Floats:
    x, y, width, height = Rect(*np.clip(rect, 0, 1 - 1 / _SIDE)).scaled(_SIDE, _SIDE).box()
    return values[y : y + height, x : x + width]


def _heads(frame: Features, chances: Floats, gaze: Floats, shape: float, only_faces: bool) -> list[Thing]:
    """Each face and its head, and the heads of the map that have no face, such as those seen from behind."""
    faces, heads = [], []
    for face in frame.faces:
        centre = np.tile(face["centre"], 2)
        sides = np.tile(face["size"] * np.array([shape**-0.5, shape**0.5]), 2)
        faces.append(Rect(*(centre + sides * _FACE_REACH).clip(0, 1).tolist()))
        heads.append(Rect(*(centre + sides * _HEAD_REACH).clip(0, 1).tolist()))
    for part in _parts(chances > _SURE):
        inside = np.flatnonzero(covered(np.reshape(faces, (-1, 4)), np.array([part]))[0] > 0.5)
        if len(inside) == 1 and part.width < 2 * heads[inside[0]].width:
            heads[inside[0]] = _around([part, faces[inside[0]]])  # the map knows a profile and long hair better
        elif not len(inside) and not only_faces:
            heads.append(part)
    if not heads:
        return []
    sizes = np.sqrt(area(heads))
    noticed = np.array([_cells(gaze, head).max() for head in heads])
    weights = (sizes / sizes.max()) * np.clip(0.25 + 2 * noticed, 0, 1)
    weights = np.ones(len(heads)) if only_faces else weights
    things = [Thing(Kind.HEAD, head, weight) for head, weight in zip(heads, weights.tolist(), strict=True)]
    return things + [Thing(Kind.FACE, face, head.weight) for face, head in zip(faces, things, strict=False)]


def _animal_head(subject: Floats, gaze: Floats) -> list[Thing]:
    """The map of heads knows only people's. On any other subject, what draws the eye stands for one."""
    heads = []
    for part in _parts((gaze > 0.3) & (subject > _SURE)):
        reach = part.grown(0.5 * min(part.width, part.height))
        above = reach._replace(top=part.top - 1.2 * part.height)  # where the ears are
        within = np.zeros_like(subject)
        _cells(within, above)[:] = _cells(subject, above)
        heads.append(Thing(Kind.HEAD, _around([part, *_parts(within > _LIKELY)]), 0.6))
    return heads


def _subject(
    subject: Floats, gaze: Floats, heads: list[Thing], only_faces: bool, concepts: set[str]
) -> tuple[Floats, list[Thing]]:
    """How much each cell matters, and the figures.

    A person whom the frame already cuts may be cut higher up. One who is seen whole, as in a jump, should stay whole.
    """
    near_head = _nearness(heads)
    far_body = _FAR_BODY_IN_GROUP if "group" in concepts else _FAR_BODY
    core, figures = np.zeros_like(subject), []
    outlines: dict[Rect, float] = {}  # several figures may share one
    regions = _regions(subject > _LIKELY)
    faint = _regions(subject > _FAINT)
    attention = [float(gaze[cells].sum()) + 1e-3 * float(cells.sum()) for _, cells in regions]
    for (rect, cells), own in zip(regions, attention, strict=True):
        weight = min(2 * own / max(attention), 1)
        has_head = near_head[cells].max() > 0.3
        if only_faces and not has_head:
            continue
        if has_head and (rect.bottom > 0.97 or _is_bust(rect, heads)):
            core += cells * np.maximum(near_head, 0 if only_faces else far_body)
        elif rect.width > _SCENE_WIDTH:
            core += cells * weight * np.maximum(gaze, _FAR_BODY)
        else:
            core += cells * weight
            figures.append(Thing(Kind.FIGURE, _with_margin(rect, 0.02), weight))
            reach = next(outer for outer, within in faint if within[cells].any())
            if "sport" in concepts:
                reach = reach._replace(top=min(reach.top, rect.top - _RAISED_ARM * rect.height))
            reach = _with_margin(reach, 0.08)
            outlines[reach] = max(outlines.get(reach, 0), weight)
    figures += [Thing(Kind.OUTLINE, reach, weight) for reach, weight in outlines.items()]
    return core + (near_head if only_faces else _GAZE_WEIGHT * gaze**2) + 1e-5, figures


def _nearness(heads: list[Thing]) -> Floats:
    """For each cell, from 1 at a head to 0 far from any."""
    across, down = np.meshgrid(*[(np.arange(_SIDE) + 0.5) / _SIDE] * 2)
    nearness = np.zeros((_SIDE, _SIDE))
    for head in heads:
        x, y = head.rect.centre
        distance = np.hypot((across - x) / head.rect.width, (down - y) / head.rect.height) / _BODY_REACH
        nearness = np.maximum(nearness, head.weight * np.exp(-(distance**2)))
    return nearness


def _is_bust(figure: Rect, heads: list[Thing]) -> bool:
    """Whether it is too short for its face, as someone behind a desk or a caption is."""
    faces = [head.rect for head in heads if head.kind == Kind.FACE]
    own = [face for face in faces if area(intersection(face, figure)) > 0]
    return any(figure.height < _BUST_FACES * face.height for face in own)


def _with_margin(rect: Rect, share: float) -> Rect:
    """Of its longer side, though no more than a few hundredths of the picture."""
    margin = np.clip(share * max(rect.width, rect.height), 0.012, 0.03)
    return Rect(*np.clip(rect.grown(margin), 0, 1).tolist())


def _text(line: Rect, gaze: Floats, subject: Floats, is_sport: bool) -> Thing:
    """A caption or a headline matters. A small sign or a watermark hardly does."""
    weight = float(np.clip(max(2 * line.width - 0.2, _cells(gaze, line).max()), 0.15, 1))
    is_in_scene = line.width < 0.5 or _cells(subject, line).max() > _SURE  # a long board runs behind the players
    if is_sport and is_in_scene and _OVERLAY_BAND < line.centre[1] < 1 - _OVERLAY_BAND:
        return Thing(Kind.SIGN, line, weight)
    is_cut = min(line.left, line.top, 1 - line.right, 1 - line.bottom) < _AT_EDGE
    return Thing(Kind.FRAGMENT if is_cut else Kind.TEXT, line, weight)


def _clutter(head: Floats, pixels: Pixels | None) -> Floats:
    """Distant heads are faint on the map, or show only as fine detail."""
    crowd = np.asarray(np.clip(head / _FAINT, 0, 1))
    if pixels is None:
        return crowd
    grey = cv2.cvtColor(shrink(pixels, fit((pixels.shape[1], pixels.shape[0]), _CLUTTER_SIDE)), cv2.COLOR_RGB2GRAY)
    edges = np.asarray(cv2.convertScaleAbs(cv2.Laplacian(grey, cv2.CV_16S)), np.uint8)
    detail = cv2.blur(shrink(edges, (_SIDE, _SIDE)), (7, 7))
    return np.asarray(np.maximum(crowd, np.interp(detail, _CLUTTER_DETAIL, (0, 1))))


def _main(heads: list[Thing], figures: list[Thing], core: Floats) -> Rect | None:
    parts = [thing.rect for thing in heads + figures if thing.weight > 0.4 and thing.kind != Kind.OUTLINE]
    return _around(parts + _parts(core > 0.55 * core.max())) if parts else None


def _anchor(heads: list[Thing], core: Floats) -> tuple[float, float]:
    if prominent := [head.rect for head in heads if head.weight > 0.4]:
        return _around(prominent).centre
    cells = (np.arange(_SIDE) + 0.5) / _SIDE
    return float(core.sum(0) @ cells / core.sum()), float(core.sum(1) @ cells / core.sum())


def _around(rects: list[Rect]) -> Rect:
    return Rect(*np.min(rects, 0)[:2].tolist(), *np.max(rects, 0)[2:].tolist())


def _facing(frame: Features) -> float:
    if len(frame.faces) != 1 or abs(yaw := float(frame.faces["yaw"][0])) < _LEAST_TURN:
        return 0
    return float(np.clip(2 * yaw, -1, 1))
