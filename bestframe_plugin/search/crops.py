"""Cutting stills to a shape, and favouring the frames that suit it."""

from fractions import Fraction

import numpy as np

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.features.extraction import extract
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.comparison import Comparison
from bestframe_plugin.ranking.flaws import is_card
from bestframe_plugin.ranking.rank import Adjustment
from bestframe_plugin.results import VideoInfo
from bestframe_plugin.search.framing import Cut, Slide, best_cut
from bestframe_plugin.search.sampling import spread
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.video.borders import WHOLE, Window
from bestframe_plugin.video.photos import Photo
from bestframe_plugin.video.picture import without_alpha

_LOST_FACES_COST, _LOST_SUBJECT_COST = 1.0, 1.5  # rating steps
_TYPICAL_FRAMES = 9
_BAR_LEVEL, _LIT_SHARE_OF_BARS = 24, 0.02


def suits(shape: Fraction, video: VideoInfo) -> Adjustment:
    def cost(frame: Features) -> float:
        window = Window(*frame["statistics"]["window"][0].tolist())
        cut = cut_for(frame, video.width * window.width / (video.height * window.height), shape)
        return _LOST_FACES_COST * cut.lost_faces + _LOST_SUBJECT_COST * cut.lost_subject

    def typical_cost(baseline: Baseline) -> float:
        rows = spread(np.arange(len(baseline.frames)), _TYPICAL_FRAMES).tolist()
        return float(np.median([cost(baseline.frames.take([row])) for row in rows]))

    def adjust(frames: Comparison) -> Floats:
        costs = [cost(frames.features.take([row])) for row in range(len(frames.features))]
        return np.asarray(frames.baseline.derive(typical_cost) - np.array(costs))

    return adjust


def cut_for(frame: Features, picture_shape: float, shape: Fraction) -> Cut:
    slide = Slide.of(picture_shape, float(shape))
    if is_card(frame)[0]:
        return Cut((1 - slide.length) / 2, 0, 0)
    return best_cut(frame.faces, frame["scene"][0], picture_shape, slide)


def crop(scorer: VideoScorer, frame: Features, pixels: Pixels, shape: Fraction) -> Pixels:
    """The largest part of a frame's still that has this shape, lies inside any black bars, and holds the subject."""
    window = Window(*frame["statistics"]["window"][0].tolist())
    if window == WHOLE and (window := _typical_window(scorer, pixels)) != WHOLE:  # it was measured with its bars
        record = extract(Photo(without_alpha(window.cut(pixels))), scorer.engine.extractors)
        frame = Features.of(frame.frame_index, frame.seconds, [record], scorer.engine.extractors)
    pixels = window.cut(pixels)
    height, width = pixels.shape[:2]
    axis = Slide.of(width / height, float(shape)).axis
    side, across = (width, height)[axis], (height * shape, width / shape)[axis]
    length = min(max(round(across), 1), side)
    first = min(round(cut_for(frame, width / height, shape).start * side), side - length)
    return np.ascontiguousarray(pixels[first : first + length] if axis else pixels[:, first : first + length])


def _typical_window(scorer: VideoScorer, pixels: Pixels) -> Window:
    """In a dark frame the bars' edges do not show, so the rest of the video is asked."""
    typical = Window(*np.median(scorer.survey().baseline.frames["statistics"]["window"], 0).tolist())
    lit = pixels[..., :3].max(2) > _BAR_LEVEL
    return typical if lit.sum() - typical.cut(lit).sum() <= _LIT_SHARE_OF_BARS * lit.size else WHOLE
