"""Fades and dissolves, which show in how a frame relates to its neighbours.

A frame in mid-dissolve is a mix of one picture before it and another after it, and has less contrast than either.
Camera movement can mimic each of those signs, so a small trained network weighs them, at several distances in time.
"""

from collections.abc import Mapping

import numpy as np

from bestframe_plugin.arrays import Floats, Mask, Records
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.flaws import Exposure, least_flawed
from bestframe_plugin.ranking.washout import overexposed_copies

MARGIN_SECONDS = 1.0
"""How far to each side a frame needs close neighbours. Beyond that the survey's frames serve."""

LIKELY = 0.5
"""The chance above which a frame is ruled out."""

_DISTANCES_SECONDS = np.array([1 / 3, 2 / 3, 1.0, 2.0, 4.0, 8.0])
_COUNT = len(_DISTANCES_SECONDS)
_FLAT_CONTRAST = 2.0  # of 255
_NOISE = 200.0  # squared length of a thumbnail's gradient that is only grain


def transition_chances(weights: Mapping[str, Floats], features: Features, baseline: Baseline, scan: Features) -> Floats:
    """Each frame's chance of being part of a fade or dissolve, judged by the survey and by the scan around it."""
    chances, exposure = np.zeros(len(features)), baseline.derive(scanned_exposure)
    own_signatures = features["scan"]["signature"]
    in_faint_scene = exposure.is_faint(own_signatures) & ~exposure.is_faded(own_signatures)
    for row in np.flatnonzero(~is_flat(own_signatures)):
        now, own = features.seconds[row], own_signatures[row : row + 1]
        times, signatures = _known_around(now, baseline.survey, scan)
        if in_faint_scene[row]:  # beside daylight, any dim scene would look like a fade
            is_faint = exposure.is_faint(signatures)
            times, signatures = times[is_faint], signatures[is_faint]
        is_comparable = ~overexposed_copies(own, signatures)  # beside those, the right exposure looks like a fade
        times, signatures = times[is_comparable], signatures[is_comparable]
        # A brief picture with only flat colour around it has nothing to be a fade of.
        if (~is_flat(signatures) & (np.abs(times - now) > _DISTANCES_SECONDS[0] / 2)).any():
            chances[row] = transition_chance(weights, describe(now, own, times, signatures))
    return chances


def scanned_exposure(baseline: Baseline) -> Exposure:
    """As `Baseline.exposure`, in the scan's levels. Those of HDR and log video are not what a player shows."""
    return Exposure.of(least_flawed(baseline.survey, baseline.title_level), "scan")


def is_flat(signatures: Records) -> Mask:
    return np.asarray(signatures["levels"][:, 1] <= _FLAT_CONTRAST)


def rows_near(seconds: float, scan: Features) -> slice:
    """Those within MARGIN_SECONDS."""
    first, end = np.searchsorted(scan.seconds, (seconds - MARGIN_SECONDS, seconds + MARGIN_SECONDS))
    return slice(first, end)


def _known_around(seconds: float, survey: Features, scan: Features) -> tuple[Floats, Records]:
    """The times and signatures of the scan's frames near by, and of the survey's beyond those."""
    near, also_near = rows_near(seconds, scan), rows_near(seconds, survey)
    parts = (survey, slice(also_near.start)), (scan, near), (survey, slice(also_near.stop, None))
    times = np.concatenate([table.seconds[rows] for table, rows in parts])
    return times, np.concatenate([table["scan"]["signature"][rows] for table, rows in parts])


def describe(seconds: float, own: Records, neighbour_seconds: Floats, neighbours: Records) -> Floats:
    """The network's input for a frame with SIGNATURE `own`, given its neighbours' sorted times and SIGNATUREs."""
    times, signatures = np.append(neighbour_seconds, seconds), np.append(neighbours, own)
    rows = [len(times) - 1]
    for direction in (-1, 1):
        side = np.flatnonzero(direction * (times - seconds) > 0)
        side = side if len(side) else np.array(rows[:1])  # at the video's ends a frame stands in for itself
        rows += side[np.abs(times[side] - seconds - direction * _DISTANCES_SECONDS[:, None]).argmin(1)].tolist()
    thumbnails, levels = signatures["thumbnail"][rows].astype(np.float32), signatures["levels"][rows]
    before, after = np.s_[1 : 1 + _COUNT], np.s_[1 + _COUNT :]

    edges = np.hstack([np.diff(thumbnails, axis=axis).reshape(len(rows), -1) for axis in (1, 2)])
    edges /= np.sqrt(np.abs(edges) / 8 + 1)  # so that one strong edge does not decide alone
    edges /= np.sqrt(np.square(edges).sum(1, keepdims=True) + _NOISE)
    likeness = np.einsum("ik,jk->ij", edges, edges)
    to_before, to_after, between = likeness[0, before, None], likeness[0, after], likeness[before, after]
    # What the weaker of two neighbours explains of this frame that the other does not.
    own_share = np.minimum(to_before - between * to_after, to_after - between * to_before)
    mixed = own_share / np.sqrt(1.02 - between**2)
    explained = (to_before**2 + to_after**2 - 2 * to_before * to_after * between) / (1.02 - between**2)

    pixels = thumbnails.reshape(len(rows), -1)
    change, part = pixels[after] - pixels[before], pixels[0] - pixels[before]
    along = ((part * change).sum(1) / (np.square(change).sum(1) + 1)).clip(0, 1)
    off_line = np.abs(part - along[:, None] * change).mean(1)

    logs = np.log(levels + 1)
    return np.concatenate(
        [
            logs[0],
            (logs[1:] - logs[0]).ravel(),
            likeness[0, 1:],
            np.log(np.abs(times[rows[1:]] - seconds) + 0.1),
            *(matrix.diagonal() for matrix in (between, mixed, explained)),
            mixed.max(0),
            mixed.max(1),
            np.minimum(along, 1 - along),
            np.log(off_line + 0.5),
            np.log(np.abs(change).mean(1) + 0.5),
        ],
        dtype=np.float32,
    )


def transition_chance(weights: Mapping[str, Floats], described: Floats) -> Floats:
    """The chance of being part of a fade or dissolve, for one row or many rows from `describe`."""
    hidden = described
    for layer in ("first", "second"):
        hidden = np.maximum(hidden @ weights[f"transition.{layer}"] + weights[f"transition.{layer}_bias"], 0)
    logit = (hidden @ weights["transition.last"] + weights["transition.last_bias"])[..., 0]
    return np.asarray((1 + np.tanh(logit / 2)) / 2)
