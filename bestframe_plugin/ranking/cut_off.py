"""Whether the subject has left the top of the picture with its head, as in a jump that is filmed too closely."""

import numpy as np

from bestframe_plugin.arrays import Floats, Records

# Each is a curve through these points.
_AT_THE_TOP = (0.15, 0.3), (0.0, 1.0)  # by the subject's width in the top row, over its greatest width
_UNSEEN = (0.2, 0.4), (1.0, 0.0)  # by the chance of a head
_SEEN_ELSEWHERE = (0.15, 0.35), (0.0, 1.0)  # by how much higher that chance is in the survey
_LEAST_WIDTH = 0.3  # cells
_SURVEY_QUANTILE = 0.9


def head_cut_off(scene: Records, survey: Records) -> Floats:
    """From 0 to 1. It is 0 where the video never shows a head, as in a lesson on footwork."""
    widths = scene["subject"].sum(2) / 255
    at_the_top = np.interp(widths[:, 0] / (widths.max(1) + _LEAST_WIDTH), *_AT_THE_TOP)
    head = _head_chance(scene)
    elsewhere = np.quantile(_head_chance(survey), _SURVEY_QUANTILE)
    return np.asarray(at_the_top * np.interp(head, *_UNSEEN) * np.interp(elsewhere - head, *_SEEN_ELSEWHERE))


def _head_chance(scene: Records) -> Floats:
    """Below the top row."""
    return np.asarray(scene["head"][:, 1:].max((1, 2)) / 255)
