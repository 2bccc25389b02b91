"""SigLIP 2's description of each frame, for the large model and text queries."""

import numpy as np

from bestframe_plugin.arrays import Records
from bestframe_plugin.features.backends import Backend
from bestframe_plugin.features.extractor import Extractor, FrameBatch
from bestframe_plugin.features.siglip import GRAPH_VERSION, MEANING_SIZE
from bestframe_plugin.features.statistics import STATISTICS

STAGE = "Asking SigLIP 2 (1.4 GB to fetch, once)"


class DescriptionExtractor(Extractor):
    name, dtype = "description", np.dtype([("vector", "<f4", 4 * MEANING_SIZE)])
    requires, square_only = (STATISTICS,), True

    def __init__(self, backend: Backend) -> None:
        self.version, self._backend = repr((2, GRAPH_VERSION, backend.name)), backend

    def __call__(self, batch: FrameBatch) -> Records:
        described = self._backend.describe(batch)
        return np.ascontiguousarray(described, "<f4").view(self.dtype)[:, 0]
