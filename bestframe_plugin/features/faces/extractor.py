"""The faces of each frame, measured by their landmarks and rated by the face-quality network."""

import numpy as np

from bestframe_plugin.arrays import Pixels, Records
from bestframe_plugin.features.backends import Backend
from bestframe_plugin.features.extractor import Extractor, Frame, FrameBatch, pixels_of
from bestframe_plugin.features.faces.measure import FACE, NO_FACES, READOUTS, FaceFinder
from bestframe_plugin.features.statistics import STATISTICS
from bestframe_plugin.steps import Steps, call
from bestframe_plugin.video.picture import ANALYSIS_SIDE

_STEADY_LEVELS = 4.0  # of 255, between two thumbnails on average


class FaceExtractor(Extractor):
    """Without a finder, no picture has faces.

    With a stride, a frame that has hardly changed keeps the face boxes of its run's first. Its faces are still
    measured, so a blink or a smile shows in every frame.
    """

    name, dtype, requires, per_face = "faces", FACE, (STATISTICS,), True

    def __init__(self, backend: Backend, weights: str, finder: FaceFinder | None, stride: int = 1) -> None:
        self.version, self.stride = repr((2, backend.name, weights, bool(finder))), stride
        self.finder, self._backend = finder, backend

    def __call__(self, batch: FrameBatch) -> list[Records]:
        if not self.finder:
            return [NO_FACES] * len(batch.frames)
        steps = [self._find(self.finder, frame, batch.earlier) for frame in batch.frames]
        found, crops = zip(*self._backend.run(steps), strict=True)
        faces = np.concatenate(found)
        faces["features"], readouts = self._backend.rate_faces([crop for own in crops for crop in own])
        for name, column in zip(READOUTS, readouts.T, strict=True):
            faces[name] = column
        return np.split(faces, np.cumsum([len(own) for own in found])[:-1])

    def _find(self, finder: FaceFinder, frame: Frame, first: FrameBatch | None) -> Steps[tuple[Records, list[Pixels]]]:
        rgb = yield from call(pixels_of, frame, ANALYSIS_SIDE)
        if first and len(before := first[self][first[self]["size"] > 0]):
            now, then = (one[STATISTICS]["signature"]["thumbnail"] for one in (FrameBatch([frame]), first))
            if np.abs(now - then.astype(np.int16)).mean() <= _STEADY_LEVELS:
                faces, crops = yield from finder.steps(frame, rgb, before)
                faces["tracked"] = True
                if len(faces) == len(before):
                    return faces, crops
        return (yield from finder.steps(frame, rgb))
