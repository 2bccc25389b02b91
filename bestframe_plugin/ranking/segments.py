"""What the scan shows of time: shots, and how far each frame lies from a cut, and the peaks of any action."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bestframe_plugin.arrays import Floats, Ints
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.action_peaks import ActionPeaks
from bestframe_plugin.ranking.shots import Appearance, shot_numbers, unit_layouts

NEIGHBOUR_FRAMES = 8
"""A cut is judged by so many frames to each side, whatever the frame rate."""


@dataclass(frozen=True, slots=True, eq=False)
class Segments:
    """A row for each frame of `scan`, which may have gaps. Only cuts part these shots, and no dissolves."""

    scan: Features
    shot: Ints
    cut_seconds: Floats  # from the nearest frame that is the first or the last of a shot; a video's ends are no cuts
    layout: Floats  # as from `unit_layouts`
    brightness: Floats  # of 255
    peaks: ActionPeaks

    @classmethod
    def of(cls, scan: Features, peaks: ActionPeaks | None = None) -> Self:
        appearance = Appearance.of(scan, np.zeros(len(scan), int))
        shot = shot_numbers(appearance)
        cuts = np.flatnonzero((np.diff(shot) > 0) & (np.diff(scan.frame_index) == 1))
        edges = np.concatenate([[-np.inf], scan.seconds[np.union1d(cuts, cuts + 1)], [np.inf]])
        after = np.searchsorted(edges, scan.seconds)
        cut_seconds = np.minimum(edges[after] - scan.seconds, scan.seconds - edges[after - 1])
        brightness = scan["scan"]["signature"]["levels"][:, 0]
        return cls(scan, shot, cut_seconds, unit_layouts(appearance.layout), brightness, peaks or ActionPeaks.none())

    def rows_of(self, frames: Ints) -> Ints:
        """Of those of these frames that it has."""
        return np.flatnonzero(np.isin(self.scan.frame_index, frames))

    def row_of(self, frames: Ints) -> Ints:
        """For each of these frames, which it must have."""
        return np.searchsorted(self.scan.frame_index, frames)
