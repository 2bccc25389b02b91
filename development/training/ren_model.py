"""Training small-2: the ranking network of Ren et al., fused with the signals."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.network import FROZEN_SIZE, load_network
from bestframe_plugin.features.networks import FACE_ONNX_FILE, FACE_TORCH_FILE
from bestframe_plugin.ranking.comparison import Comparison
from bestframe_plugin.ranking.heads import ranker_weight
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.ratings import RatedClip
from bestframe_plugin.results import Progress
from bestframe_plugin.training import fit, fusion, ren
from bestframe_plugin.training.saving import save_model
from bestframe_plugin.training.siamese import Recipe, fit_stages
from bestframe_plugin.training.trunk_features import ranker_inputs
from development.training.export import ranker_files

_FROZEN_PENALTY, _LEARNED_PENALTY = 20.0, 100.0
_SIAMESE_GAIN = 2.0  # the last layer is drawn toward its Siamese weights times this, which are in units of the margin


def train(clips: Sequence[RatedClip], base: Model, folder: Path, work: Path, on_progress: Progress) -> None:
    """Save `base` with its ranking network learned afresh, and its last layer then fitted together with the curves."""
    loaded = fit.with_ratings(ren.load_clips(clips, base, work, on_progress))
    siamese = fit_stages(list(map(ren.example, loaded)), Recipe(), work, on_progress)[-1]

    def last_layer_inputs(frames: Comparison, _: bool) -> Floats:
        described = siamese.describe(*ranker_inputs(frames.features).at_stage()).numpy()
        return np.asarray(described * np.float32(ranker_weight(frames.baseline)))

    penalties = np.where(np.arange(siamese.score.in_features) < FROZEN_SIZE, _FROZEN_PENALTY, _LEARNED_PENALTY)
    start = _SIAMESE_GAIN * siamese.score.weight[0].numpy()
    curves, weights = fusion.fit_curves(loaded, base.signals, last_layer_inputs, np.diag(penalties), start=start)
    network = load_network(base.networks.face.path.parent)
    network.ranker = copy.deepcopy(siamese)
    network.ranker.score.weight[0] = torch.tensor(weights)
    faces = {name: base.networks.face.path.with_name(name).read_bytes() for name in (FACE_ONNX_FILE, FACE_TORCH_FILE)}
    heads = {**base.heads, "curves": curves}
    save_model(folder, heads, base.networks, base.signals, ranker_files(network) | faces, clips=len(loaded))
