"""The faces of each frame, measured by their landmarks and rated by the face-quality network."""

import numpy as np

from bestframe_plugin.arrays import Records
from bestframe_plugin.features.backends import READOUTS, Backend
from bestframe_plugin.features.extractor import Extractor, Frame, FrameBatch, pixels_of
from bestframe_plugin.features.faces.measure import FACE, NO_FACES, FaceFinder, Located
from bestframe_plugin.features.networks import Network
from bestframe_plugin.features.scene import SceneExtractor
from bestframe_plugin.features.statistics import STATISTICS, is_steady
from bestframe_plugin.steps import Steps, call
from bestframe_plugin.video.pictures.picture import ANALYSIS_SIDE

LEAST_PIXELS_FOR_LIDS = 36
_LEAST_HEAD_CHANCE = 25  # of 255. It spares the detector two in five frames without a face, and loses 1% of those with
_CLOSE_UP_CHANCE = 100  # the mean of the head map, where a head fills most of the picture
_SMALL_FACE_SIZE, _SURELY_OPEN_LOGIT = 0.15, -1.0


class FaceExtractor(Extractor):
    """Without a finder, no picture has faces. Given `scene`, they are looked for only where its map shows a head.

    With a stride, a frame that has hardly changed keeps the face boxes of its run's first. Its faces are still
    measured, so a blink or a smile shows in every frame.
    """

    name, dtype, per_face = "faces", FACE, True

    def __init__(
        self, backend: Backend, network: Network, finder: FaceFinder | None, scene: SceneExtractor | None = None
    ) -> None:
        self.version = repr((4, backend.name, network.sha256, bool(finder)))
        self.requires = (scene or STATISTICS,)
        self.stride = scene.stride if scene else 1
        self.finder, self._backend, self._scene = finder, backend, scene

    def __call__(self, batch: FrameBatch) -> list[Records]:
        found = [NO_FACES] * len(batch.frames)
        if not self.finder:
            return found
        has_head = np.ones(len(found), bool)
        is_close_up = np.zeros(len(found), bool)
        if self._scene:
            heads = batch[self._scene]["head"]
            has_head = heads.max((1, 2)) >= _LEAST_HEAD_CHANCE
            is_close_up = heads.mean((1, 2)) >= _CLOSE_UP_CHANCE
        places = np.flatnonzero(has_head).tolist()
        located = self._backend.run(
            self._locate(self.finder, batch.frames[place], batch.earlier, is_close_up[place]) for place in places
        )
        faces = self._measure(self.finder, [face for own, _ in located for face in own])
        for place, (own, is_tracked) in zip(places, located, strict=True):
            found[place], faces = np.split(faces, [len(own)])
            found[place]["tracked"] = is_tracked
        return found

    def _locate(
        self, finder: FaceFinder, frame: Frame, first: FrameBatch | None, is_close_up: bool
    ) -> Steps[tuple[list[Located], bool]]:
        """The faces, and whether they were tracked."""
        rgb = yield from call(pixels_of, frame, ANALYSIS_SIDE)
        before = first[self][first[self]["size"] > 0] if first else NO_FACES
        if first and len(before) and is_steady(FrameBatch([frame]), first):
            located = yield from finder.locate(frame, rgb, before)
            if len(located) == len(before):
                return located, True
        return (yield from finder.locate(frame, rgb, is_close_up=is_close_up)), False

    def _measure(self, finder: FaceFinder, located: list[Located]) -> Records:
        features, readouts = self._backend.rate_faces([face.look.crop for face in located])
        shut = readouts[:, READOUTS.index("shut")]
        steps = (finder.measure(face, _needs_iris(face, own)) for face, own in zip(located, shut, strict=True))
        faces = np.concatenate([NO_FACES, *self._backend.run(steps)])
        faces["features"] = features
        for name, column in zip(READOUTS, readouts.T, strict=True):
            faces[name] = column
        return faces


def _needs_iris(face: Located, shut_logit: float) -> bool:
    """The lids decide a blink, and in a large face also how alert it looks."""
    if face.box.width < LEAST_PIXELS_FOR_LIDS:
        return False
    return face.size >= _SMALL_FACE_SIZE or shut_logit > _SURELY_OPEN_LOGIT
