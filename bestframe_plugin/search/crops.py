"""Cutting stills to a shape, and favouring the frames that suit it."""

from fractions import Fraction

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.features.embedding import embed
from bestframe_plugin.features.faces.measure import FACE
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.comparison import Comparison
from bestframe_plugin.ranking.flaws import is_card
from bestframe_plugin.ranking.rank import Adjustment
from bestframe_plugin.results import VideoInfo
from bestframe_plugin.search.framing import Slide, around_faces, held_shares
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.video.borders import WHOLE, Window
from bestframe_plugin.video.picture import fit, shrink, without_alpha

_LOST_FACES_COST = 1.0  # rating steps, where no face can be shown whole
_LOST_DETAIL_COST = 0.6
_TRIED_CUTS = 9
_BAR_LEVEL = 24


def suits(shape: Fraction, video: VideoInfo) -> Adjustment:
    def cost(features: Features) -> float:
        [statistics] = features["statistics"]
        picture_shape = _shape_inside(Window(*statistics["window"].tolist()), video.width / video.height)
        slide = Slide.of(picture_shape, float(shape))
        if len(features.faces):
            return _LOST_FACES_COST * around_faces(features.faces, picture_shape, slide)[1]
        detail = np.square(cv2.Laplacian(statistics["signature"]["thumbnail"], cv2.CV_32F))
        return _LOST_DETAIL_COST * float(1 - held_shares(detail, slide, slide.starts(_TRIED_CUTS)).max())

    def adjust(frames: Comparison) -> Floats:
        return -np.array([cost(frames.features.take([row])) for row in range(len(frames.features))])

    return adjust


def crop(scorer: VideoScorer, features: Features, pixels: Pixels, shape: Fraction) -> Pixels:
    """The largest part of a frame's still that has this shape, lies inside any black bars, and holds the subject."""
    window = Window(*features["statistics"]["window"][0].tolist())
    pixels = (_usual_window(scorer, pixels) if window == WHOLE else window).cut(pixels)
    height, width = pixels.shape[:2]
    slide = Slide.of(width / height, float(shape))
    if len(features.faces):
        faces = features.faces.copy()
        if window == WHOLE:  # they were measured with the bars, if there are any
            inner = np.array([width, height]) / (scorer.video.width, scorer.video.height)
            faces["centre"], faces["size"] = (
                0.5 + (faces["centre"] - 0.5) / inner,
                faces["size"] / np.sqrt(inner.prod()),
            )
        start = around_faces(faces, width / height, slide)[0]
    else:
        start = _around_subject(scorer, features, without_alpha(pixels), slide)
    side, across = (width, height)[slide.axis], (height * shape, width / shape)[slide.axis]
    length = min(max(round(across), 1), side)
    first = min(round(start * side), side - length)
    return np.ascontiguousarray(pixels[first : first + length] if slide.axis else pixels[:, first : first + length])


def _shape_inside(window: Window, frame_shape: float) -> float:
    return frame_shape * window.width / window.height


def _usual_window(scorer: VideoScorer, pixels: Pixels) -> Window:
    """In a dark frame the bars' edges do not show, so the rest of the video is asked."""
    usual = Window(*np.median(scorer.survey().baseline.frames["statistics"]["window"], 0).tolist())
    bars = pixels[..., :3].max(2) > _BAR_LEVEL
    return usual if bars.sum() - usual.cut(bars).sum() <= 0.02 * bars.size else WHOLE


def _around_subject(scorer: VideoScorer, features: Features, pixels: Pixels, slide: Slide) -> float:
    """The cut that the network finds most like the whole picture, and that holds what stands out in it."""
    if slide.length > 0.98 or is_card(features)[0]:
        return (1 - slide.length) / 2
    small, starts = shrink(pixels, fit(pixels.shape[1::-1], 640)), slide.starts(_TRIED_CUTS)
    spans = [(start, 0, start + slide.length, 1) for start in starts]
    cuts = [Window(*((b, a, d, c) if slide.axis else (a, b, c, d))).cut(small) for a, b, c, d in spans]
    embeddings = embed(scorer.engine.backend, cuts, np.zeros((len(cuts), 1), FACE))
    unlike = np.linalg.norm(embeddings["content"] - features["embedding"]["content"], axis=1)
    interest, middle = _standing_out(small), slide._replace(length=slide.length / 2)
    held = held_shares(interest, slide, starts) + 2 * held_shares(interest, middle, starts + slide.length / 4)
    votes = (-unlike, embeddings["ranker_score"], held)
    value = sum(
        weight * (vote - vote.mean()) / (vote.std() + 1e-6) for weight, vote in zip((0.8, 0.6, 1.4), votes, strict=True)
    )
    fine = slide.starts(8 * _TRIED_CUTS + 1)
    nearness = np.exp(-np.square((fine[:, None] - starts) / (starts[1] + slide.length / 8)))
    smooth = nearness @ value / nearness.sum(1) - 1.2 * np.square(
        2 * fine / fine[-1] - 1
    )  # people aim at their subject
    return float(fine[smooth.argmax()])


def _standing_out(rgb: Pixels) -> Floats:
    """How far each part's colour is from any that the picture's edges show, which are mostly background."""
    colours = cv2.cvtColor(shrink(rgb, (48, 48)), cv2.COLOR_RGB2Lab).astype(np.float32)
    edges = np.concatenate([colours[0], colours[:, 0], colours[:, -1], colours[-1]])
    distances = np.square((colours[:, :, None] - edges) * (0.5, 1, 1)).sum(3)
    return np.asarray(np.quantile(distances, 0.1, axis=2))
