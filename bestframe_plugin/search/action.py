"""Following the motion around some frames of a video that is about action, to find its peaks."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

from bestframe_plugin.arrays import Ints
from bestframe_plugin.features.extractor import Extractor, Record, column_of
from bestframe_plugin.features.motion import MotionExtractor, motion_extractor
from bestframe_plugin.features.networks import Network
from bestframe_plugin.features.onsets import onsets_at
from bestframe_plugin.features.plans import plan_for
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.ranking import spotting
from bestframe_plugin.ranking.action_peaks import ActionPeaks
from bestframe_plugin.ranking.activity import is_about_action, may_be_action, needs_fine_motion, peak_support
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.search import sampling
from bestframe_plugin.search.budget import Budget
from bestframe_plugin.search.engine import Engine

_STAGE = "Following motion"
EVENT_GAP_SECONDS = 0.5  # a delivery and its stroke, or two volleys, lie about this far apart
_EVENT_LOGIT = -1.8  # an editor would rather pass over a marker than miss a stroke
_GUESS_MARGIN = 1.5  # a player may be nearer in the first frame than in most
_LEAST_RATE = 8  # frames a second; a slide show has no motion to follow


def expect_motion(store: FeatureStore, engine: Engine) -> None:
    """Has the scan of a short clip keep what `find_peaks` will need, unless its first frames look like no action."""
    network, video = engine.model.networks.activity, store.video.info
    if not network or engine.mode == "candid":
        return

    def guess(record: Record) -> MotionExtractor | None:
        scene = column_of(engine.available.scene, [record])
        if not may_be_action(network, scene):
            return None
        return motion_extractor(float(video.rate), needs_fine_motion(video, scene, _GUESS_MARGIN))

    store.greys.start(motion_extractor(float(video.rate)).lookback, guess)


def find_peaks(
    store: FeatureStore, model: Model, baseline: Baseline, frames: Ints, scope: Ints, budget: Budget
) -> ActionPeaks:
    """All that bear on these frames, from one pass of the decoder. There are none once the budget is spent."""
    network, rate = model.networks.peaks, float(store.video.info.rate)
    if not (network and len(frames) and rate >= _LEAST_RATE and is_about_action(model, baseline)):
        store.greys.stop()
        return ActionPeaks.none()
    extractor = motion_extractor(rate, needs_fine_motion(store.video.info, baseline.frames["scene"]))
    compared = scope[(scope % extractor.lookback == 0) & (scope > 0)]
    times = store.seconds[compared]
    blocks = {
        block: compared[slice(*np.searchsorted(times, spotting.context_of(block)))]
        for block in spotting.blocks_near(store.seconds[frames])
    }
    store.prefetch(plan_for(sampling.joined(blocks.values()), [extractor]), _STAGE, budget.is_spent)
    store.greys.stop()
    if budget.ran_out:
        return ActionPeaks.none()
    curves = [_curve(store, network, extractor, block, own) for block, own in blocks.items() if len(own)]
    return spotting.peaks_of(np.frombuffer(b"".join(curves), spotting.CURVE), scope, store.seconds[scope])


def _curve(store: FeatureStore, network: Network, extractor: Extractor, block: int, frames: Ints) -> bytes:
    """It is cached, since markers and a search that is short of picks come back to the same block."""

    def run() -> bytes:
        motion = store.read(frames, [extractor])
        intervals = motion.seconds - store.seconds[motion.frame_index - extractor.lookback]
        onsets = onsets_at(store, spotting.steps_of(block))
        return spotting.curve_of(network, block, motion["motion"], motion.seconds, intervals, onsets).tobytes()

    return store.remember(
        f"peak curve {network.sha256[:12]} {store.key(extractor)} {block} {crc32(frames.tobytes())}", run
    )


def find_events(
    store: FeatureStore,
    model: Model,
    baseline: Baseline,
    frames: Ints,
    scope: Ints,
    extractors: Sequence[Extractor],
    budget: Budget,
) -> ActionPeaks:
    """The peaks among these frames that are worth a marker, each judged by its own picture too."""
    peaks = find_peaks(store, model, baseline, frames, scope, budget)
    peaks = peaks.take(np.isin(peaks.frame_index, frames))
    if not (len(peaks.logit) and model.networks.activity):
        return ActionPeaks.none()
    store.prefetch(plan_for(peaks.frame_index, extractors), "Ranking", budget.is_spent)
    features = store.read(peaks.frame_index, extractors, decode=not budget.ran_out)
    peaks = peaks.take(np.searchsorted(peaks.frame_index, features.frame_index))
    peaks = peaks._replace(logit=peaks.logit + peak_support(model.networks.activity, features, baseline))
    return peaks.take(peaks.logit >= _EVENT_LOGIT)
