"""Scanning every frame of some stretches, with as much around them as it takes to judge their first and last."""

from collections.abc import Sequence

import numpy as np

from bestframe_plugin.arrays import Floats, Ints
from bestframe_plugin.features.extractor import Extractor
from bestframe_plugin.features.plans import plan_for
from bestframe_plugin.features.scan import SCAN
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.ranking.action_peaks import ActionPeaks
from bestframe_plugin.ranking.segments import NEIGHBOUR_FRAMES, Segments
from bestframe_plugin.ranking.transitions import MARGIN_SECONDS
from bestframe_plugin.search import sampling

STAGE = "Scanning"


def with_context(frames: Ints, scope: Ints, seconds: Floats) -> Ints:
    """The sorted frames, and those of the scope that are near them."""
    by_time = sampling.within(scope, seconds, frames, MARGIN_SECONDS + 1e-6)
    by_number = sampling.within(scope, np.arange(len(seconds), dtype=float), frames, NEIGHBOUR_FRAMES)
    return sampling.joined([frames, by_time, by_number])


def scan_plan(frames: Ints, scope: Ints, seconds: Floats) -> dict[int, Sequence[Extractor]]:
    return plan_for(with_context(frames, scope, seconds), [SCAN])


def segments_around(
    store: FeatureStore, frames: Ints, scope: Ints, peaks: ActionPeaks | None = None, *, decode: bool = True
) -> Segments:
    """Without `decode`, from what has been scanned so far."""
    return Segments.of(store.read(with_context(frames, scope, store.seconds), [SCAN], decode=decode), peaks)
