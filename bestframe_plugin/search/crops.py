"""Which part of a frame its still shows, and favouring the frames that suit that."""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.features.extraction import extract
from bestframe_plugin.features.scene import subject_weights
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.comparison import Comparison
from bestframe_plugin.ranking.flaws import is_card
from bestframe_plugin.ranking.rank import Adjustment
from bestframe_plugin.ranking.signals.subject import centroids
from bestframe_plugin.results import Box, VideoInfo
from bestframe_plugin.search.framing import Cut, Slide, best_cut
from bestframe_plugin.search.sampling import spread
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.video.pictures.borders import WHOLE, Window
from bestframe_plugin.video.pictures.photos import Photo
from bestframe_plugin.video.pictures.picture import without_alpha

_LOST_FACES_COST, _LOST_SUBJECT_COST = 1.0, 1.5  # rating steps
_TYPICAL_FRAMES = 9
_BAR_LEVEL, _LIT_SHARE_OF_BARS = 24, 0.02
_FOCUS_FACE_SIZE = 0.04  # a smaller face is a detail of the scene
_FOCUS_DECIMALS = 3


class Framing(NamedTuple):
    """What is wanted of a still. With a shape it is the largest such cut inside any black bars."""

    shape: Fraction | None = None
    trim_bars: bool = False


def suits(framing: Framing, video: VideoInfo) -> tuple[Adjustment, ...]:
    def cost(frame: Features) -> float:
        cut = cut_for(frame, _shape_of(frame.window().box(video.width, video.height)), framing)
        return _LOST_FACES_COST * cut.lost_faces + _LOST_SUBJECT_COST * cut.lost_subject

    return (against_typical(cost),) if framing.shape else ()


def against_typical(cost: Callable[[Features], float]) -> Adjustment:
    """Takes off the rating steps that one frame costs, beyond what is usual in its video."""

    def typical_cost(baseline: Baseline) -> float:
        rows = spread(np.arange(len(baseline.frames)), _TYPICAL_FRAMES).tolist()
        return float(np.median([cost(baseline.frames.take([row])) for row in rows]))

    def adjust(frames: Comparison) -> Floats:
        costs = [cost(frames.features.take([row])) for row in range(len(frames.features))]
        return np.asarray(frames.baseline.derive(typical_cost) - np.array(costs))

    return adjust


def place(
    scorer: VideoScorer, frame_index: int, framing: Framing, box: Box | None = None
) -> tuple[Box, tuple[float, float]]:
    """The still's box in the frame, unless that is given, and its focus in shares of the box."""
    video, is_cut = scorer.video, bool(framing.shape or framing.trim_bars)
    if is_cut:
        frame, inside = inside_bars(scorer, frame_index)
    else:
        frame = scorer.features(frame_index)
        inside = frame.window().box(video.width, video.height)
    if box is None and framing.shape:
        box = _slid(inside, framing.shape, cut_for(frame, _shape_of(inside), framing).start)
    box = box or (inside if is_cut else WHOLE.box(video.width, video.height))
    point = np.add(inside[:2], focus(frame) * inside[2:])
    x, y = ((point - box[:2]) / box[2:]).clip(0, 1).round(_FOCUS_DECIMALS).tolist()
    return box, (x, y)


def inside_bars(scorer: VideoScorer, frame_index: int) -> tuple[Features, Box]:
    """The features of the picture inside a frame's black bars, and where that lies."""
    frame = scorer.features(frame_index)
    window = frame.window()
    if window == WHOLE and (window := _typical_window(scorer, frame)) != WHOLE:  # it was measured with its bars
        [(_, pixels)] = scorer.store.stills([frame_index])
        frame = features_of_part(scorer, frame, without_alpha(window.cut(pixels)))
    return frame, window.box(scorer.video.width, scorer.video.height)


def features_of_part(scorer: VideoScorer, frame: Features, part: Pixels) -> Features:
    """As if that were all of the frame."""
    record = extract(Photo(part), scorer.engine.extractors)
    return scorer.as_ranked(Features.of(frame.frame_index, frame.seconds, [record], scorer.engine.extractors))


def cut_for(frame: Features, picture_shape: float, framing: Framing) -> Cut:
    slide = Slide.of(picture_shape, float(framing.shape or picture_shape))
    if is_card(frame)[0]:
        return Cut((1 - slide.length) / 2, 0, 0)
    return best_cut(frame.faces, frame["scene"][0], picture_shape, slide, follows_person(frame))


def _slid(inside: Box, shape: Fraction, start: float) -> Box:
    axis = Slide.of(_shape_of(inside), float(shape)).axis
    side, across = inside[2 + axis], (inside.height * shape, inside.width / shape)[axis]
    length = min(max(round(across), 1), side)
    first = inside[axis] + min(round(start * side), side - length)
    return inside._replace(y=first, height=length) if axis else inside._replace(x=first, width=length)


def _shape_of(box: Box) -> float:
    return box.width / box.height


def focus(frame: Features) -> Floats:
    """The middle of the largest face, or else of the subject."""
    if is_card(frame)[0]:
        return np.full(2, 0.5)
    if len(faces := frame.faces) and (faces["size"][0] >= _FOCUS_FACE_SIZE or follows_person(frame)):
        return np.asarray(faces["centre"][0], float)
    return np.concatenate(centroids(subject_weights(frame["scene"])))


def follows_person(frame: Features) -> bool:
    return "person" in frame.columns and bool(len(frame.faces))


def _typical_window(scorer: VideoScorer, frame: Features) -> Window:
    """In a dark frame the bars' edges do not show, so the rest of the video is asked."""
    typical = Window(*np.median(scorer.survey().baseline.frames["statistics"]["window"], 0).tolist())
    if typical == WHOLE:
        return WHOLE
    [(_, pixels)] = scorer.store.stills(frame.frame_index.tolist())
    lit = pixels[..., :3].max(2) > _BAR_LEVEL
    return typical if lit.sum() - typical.cut(lit).sum() <= _LIT_SHARE_OF_BARS * lit.size else WHOLE
