"""The features of Fiss et al. for each face of each frame."""

import numpy as np

from bestframe_plugin.arrays import Records
from bestframe_plugin.features.extractor import Extractor, Frame, FrameBatch, Runner, pixels_of
from bestframe_plugin.features.faces import expression
from bestframe_plugin.features.faces.extractor import FaceExtractor
from bestframe_plugin.features.faces.pose import Portrait, normalise_pose
from bestframe_plugin.results import VideoInfo
from bestframe_plugin.steps import call
from bestframe_plugin.video.pictures.picture import Picture

_FLOW_RATE = 30  # at a higher frame rate, flow is taken over several frames, or noise would drown it
_SOURCE_SIDES = (640, 1280, 1920)
_WANTED_FACE_PIXELS = 160
_SAME_PLACE_WIDTHS = 0.5
_LEAST_SECONDS = 1e-3  # between two frames, since files repeat timestamps


class ExpressionExtractor(Extractor):
    """For one video. A face's motions are NaN where no face was in its place before."""

    name, per_face = "expression", True
    dtype = np.dtype([("values", "<f4", len(expression.MOTIONS) + len(expression.TEXTURES)), ("lookback", "<u2")])

    def __init__(self, faces: FaceExtractor, video: VideoInfo, face_size: float) -> None:
        """`face_size` is typical of the video. It sets one resolution, or the texture of a face would jump with it."""
        shorter, longer = sorted((video.width, video.height))
        share = face_size * np.sqrt(shorter / longer)  # of the long side
        self._side = next((side for side in _SOURCE_SIDES if share * side >= _WANTED_FACE_PIXELS), _SOURCE_SIDES[-1])
        self.version, self.requires, self.lookback = (
            repr((1, self._side)),
            (faces,),
            max(1, round(video.rate / _FLOW_RATE)),
        )
        self._faces, self._seconds, self._recent = faces, video.seconds(), dict[int, tuple[Records, list[Portrait]]]()

    def __call__(self, batch: FrameBatch) -> list[Records]:
        [frame] = batch.frames
        number, faces, portraits = self._portraits(frame, batch.run)
        past = batch.earlier and self._portraits(batch.earlier.frames[0], batch.run)
        earlier, before, shown = past or (0, faces[:0], [])
        elapsed, rows = max(float(self._seconds[number] - self._seconds[earlier]), _LEAST_SECONDS), []
        for face, portrait in zip(faces, portraits, strict=True):
            apart = np.hypot(*(before["centre"] - face["centre"]).T) / face["size"]
            followed = len(apart) and apart.min() < _SAME_PLACE_WIDTHS
            motions = expression.motion(shown[apart.argmin()], portrait, elapsed) if followed else (np.nan,) * 3
            rows.append(([*motions, *expression.texture(portrait)], self.lookback))
        self._recent = {n: found for n, found in self._recent.items() if 0 <= number - n < self.lookback}
        return [np.array(rows, self.dtype)]

    def _portraits(self, frame: Frame, run: Runner) -> tuple[int, Records, list[Portrait]]:
        picture = frame.image
        assert isinstance(picture, Picture)
        if picture.frame_index not in self._recent:
            faces = (cells := FrameBatch([frame])[self._faces])[cells["size"] > 0]
            copies = run([call(pixels_of, frame, self._side)] if len(faces) else [])
            self._recent[picture.frame_index] = faces, run(normalise_pose(copies[0], face) for face in faces)
        return picture.frame_index, *self._recent[picture.frame_index]
