"""How much fine detail a frame lacks beside frames that look like it.

Detail says little by itself, since a hedge has more than a face. So a frame is held only against its look-alikes, and
the less alike they are, the more they may differ. All results are in logs of the detail's energy.
"""

import numpy as np

from bestframe_plugin.arrays import Floats, Records
from bestframe_plugin.features.focus import THUMBNAIL_SIDE
from bestframe_plugin.ranking.shots import layouts, unit_layouts

_NOISE = 0.1  # of energy, in squared levels of 255; less is a flat picture
_LEAST_CONTRAST = 4.0  # of 255
_ALLOWANCE = 15.0  # for a correlation that falls from 1 to 0
_LAG_ALLOWANCES = np.array([0.15, 0.0])  # from pixel to pixel, the coding of a frame adds or takes away this much


def picture_detail(scan: Records) -> Floats:
    """(frames, bands, 2), each without its band, so that a caption in one band is never taken for sharpness."""
    detail = scan["detail"]
    others = (detail.sum(1, keepdims=True) - detail) / (detail.shape[1] - 1)
    contrast = np.maximum(scan["signature"]["levels"][:, 1], _LEAST_CONTRAST)
    return np.asarray(np.log((others + _NOISE) / np.square(contrast)[:, None, None]))


def picture_softness(own: Records, others: Records) -> float:
    """Of one row of the scan, given as an array of one."""
    lacking = (picture_detail(others) - picture_detail(own)).min(1).max(1)
    unlike = _unlikeness(*(unit_layouts(layouts(rows["signature"])) for rows in (own, others)))[0]
    return float((lacking - _ALLOWANCE * unlike).max(initial=0))


def region_softness(own: Records, others: Records) -> Floats:
    """For each of these REGIONs. It is 0 where a frame has none."""
    lacking = ((_region_detail(others) - _region_detail(own)[:, None]).max(3) - _LAG_ALLOWANCES).max(2)
    thumbnails = [rows["thumbnail"].reshape(-1, THUMBNAIL_SIDE**2) for rows in (own, others)]
    unlike = _unlikeness(*map(unit_layouts, thumbnails))
    is_compared = np.logical_and.outer(*(rows.any(1) for rows in thumbnails))
    return np.asarray(np.where(is_compared, lacking - _ALLOWANCE * unlike, 0).max(1, initial=0))


def _region_detail(regions: Records) -> Floats:
    contrast = np.maximum(regions["thumbnail"].reshape(-1, THUMBNAIL_SIDE**2).std(1), _LEAST_CONTRAST)
    return np.asarray(np.log((regions["detail"] + _NOISE) / np.square(contrast)[:, None, None]))


def _unlikeness(own: Floats, others: Floats) -> Floats:
    """(own, others): one less their correlation. Summed row by row, so that a batch changes no bit."""
    return np.asarray(np.square(own[:, None] - others).sum(2) / 2)
