"""Whether the subject has left the top of the picture with its head, as in a jump that is filmed too closely."""

import numpy as np

from bestframe_plugin.arrays import Floats, Records

# Each is a curve through these points.
_AT_THE_TOP = (0.15, 0.3), (0.0, 1.0)  # by how much more of the subject is in the top row than in the survey
_UNSEEN = (0.2, 0.4), (1.0, 0.0)  # by the chance of a head
_SEEN_ELSEWHERE = (0.15, 0.35), (0.0, 1.0)  # by how much higher that chance is in the survey
_LEAST_WIDTH = 0.3  # cells
_SURVEY_QUANTILE = 0.9


def head_cut_off(scene: Records, survey: Records) -> Floats:
    """From 0 to 1. It is 0 where the video never shows a head, as in a lesson on footwork."""
    usual = np.quantile(_top_width(survey), 1 - _SURVEY_QUANTILE)  # a tree or a post may be taken for a subject
    at_the_top = np.interp(_top_width(scene) - usual, *_AT_THE_TOP)
    head = _head_chance(scene)
    elsewhere = np.quantile(_head_chance(survey), _SURVEY_QUANTILE)
    return np.asarray(at_the_top * np.interp(head, *_UNSEEN) * np.interp(elsewhere - head, *_SEEN_ELSEWHERE))


def _top_width(scene: Records) -> Floats:
    """The subject's width in the top row, over its greatest width."""
    widths = scene["subject"].sum(2) / 255
    return np.asarray(widths[:, 0] / (widths.max(1) + _LEAST_WIDTH))


def _head_chance(scene: Records) -> Floats:
    """Below the top row."""
    return np.asarray(scene["head"][:, 1:].max((1, 2)) / 255)
