"""Which frames the networks should see, judged from the scan alone."""

import numpy as np

from bestframe_plugin.arrays import NO_FRAMES, Floats, Ints
from bestframe_plugin.ranking.action_peaks import GAINING_LOGIT
from bestframe_plugin.ranking.penalties import edge_penalties, flash_penalties
from bestframe_plugin.ranking.segments import Segments
from bestframe_plugin.ranking.softness import picture_detail, picture_softness
from bestframe_plugin.search.sampling import joined

_BODY_SECONDS = 0.2  # from a cut
_SHOTS, _SHOTS_PER_PICK = 4, 2  # the most that are given a frame, of those in which no sample lies
_SPARE_PEAKS = 3
_LEAST_CONTRAST = 4.0  # of 255; a flatter shot is a blank
_SAME_VIEW = 0.97  # correlation between layouts
_FAR_SHARPER = 1.0  # in logs of detail: a frame that stands out by this much is worth a pass of the decoder
_STEPS_PER_DETAIL = 0.5  # rating steps that a log of detail is reckoned to be worth
_MOST_TRIED = 5  # frames whose flash is measured, for each that is chosen


def shortlist(segments: Segments, frames: Ints, samples: Ints, count: int) -> Ints:
    """The samples, the action's peaks, a frame of each shot that the samples miss, and any that is far sharper."""
    rows, sampled = segments.rows_of(frames), segments.rows_of(samples)
    added = [
        *_missed_shots(segments, rows, sampled, _SHOTS + _SHOTS_PER_PICK * count),
        *_far_sharper(segments, rows, sampled),
    ]
    peaks = segments.peaks.take(segments.peaks.logit > GAINING_LOGIT).best_among(frames, count, _SPARE_PEAKS)
    return joined([samples, peaks, segments.scan.frame_index[added]])


def most_promising(segments: Segments, rows: Ints) -> int:
    """Among these rows of one shot: a sharp one, away from its edges and from any flash."""
    merit = _STEPS_PER_DETAIL * _sharpness(segments, rows) - edge_penalties(segments, rows)
    tried = np.argsort(-merit, kind="stable")[:_MOST_TRIED]
    return int(rows[tried[(merit[tried] - flash_penalties(segments, rows[tried])).argmax()]])


def most_unlike(segments: Segments, frames: Ints, seen: Ints, count: int) -> Ints:
    """Each is the farthest from all that were seen or chosen before it. For where all of those are flawed."""
    rows, chosen = segments.rows_of(frames), list[int]()
    nearest = np.ones(len(rows))
    for row in segments.rows_of(seen):
        nearest = np.minimum(nearest, _distances(segments, rows, row))
    while len(chosen) < count and nearest.max(initial=0) > 1 - _SAME_VIEW:
        chosen.append(rows[nearest.argmax()])
        nearest = np.minimum(nearest, _distances(segments, rows, chosen[-1]))
    return np.sort(segments.scan.frame_index[chosen]) if chosen else NO_FRAMES


def _missed_shots(segments: Segments, rows: Ints, sampled: Ints, most: int) -> list[int]:
    """The longest first, and none that shows the same view as a frame that is on the list already."""
    listed = sampled[segments.cut_seconds[sampled] >= _BODY_SECONDS].tolist()
    missed = rows[~np.isin(segments.shot[rows], segments.shot[listed])]
    contrast, added = segments.scan["scan"]["signature"]["levels"][:, 1], list[int]()
    shots = np.split(missed, 1 + np.flatnonzero(np.diff(segments.shot[missed])))
    for shot in sorted(filter(len, shots), key=len, reverse=True):
        if len(added) == most:
            break
        row = most_promising(segments, shot[len(shot) // 4 : len(shot) - len(shot) // 4])
        is_new = _distances(segments, np.array([*listed, *added], int), row).min(initial=1) > 1 - _SAME_VIEW
        if not len(sampled) or (is_new and contrast[row] >= _LEAST_CONTRAST):
            added.append(row)
    return added


def _far_sharper(segments: Segments, rows: Ints, sampled: Ints) -> list[int]:
    """The one frame that stands out most from the sample nearest to it, if any does."""
    if not (len(rows) and len(sampled)):
        return []
    nearest = sampled[np.rint(np.interp(rows, sampled, np.arange(len(sampled)))).astype(int)]
    gains = (_sharpness(segments, rows) - _sharpness(segments, nearest)) * (
        segments.shot[rows] == segments.shot[nearest]
    )
    row, sample, scan = rows[gains.argmax()], nearest[gains.argmax()], segments.scan["scan"]
    sharpest_sample = _sharpness(segments, sampled[segments.shot[sampled] == segments.shot[row]]).max(initial=-np.inf)
    if _sharpness(segments, row[None])[0] - sharpest_sample < _FAR_SHARPER / 2:
        return []
    return [int(row)] if picture_softness(scan[[sample]], scan[[row]]) >= _FAR_SHARPER else []


def _sharpness(segments: Segments, rows: Ints) -> Floats:
    return np.asarray(picture_detail(segments.scan["scan"][rows]).min(1).mean(1))


def _distances(segments: Segments, rows: Ints, row: int) -> Floats:
    return np.asarray(np.square(segments.layout[rows] - segments.layout[row]).sum(1) / 2)
