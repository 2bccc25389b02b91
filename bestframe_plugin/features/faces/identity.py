"""Who each face is: an embedding in which one person's faces lie close together."""

import numpy as np

from bestframe_plugin.arrays import Floats, Pixels, Records
from bestframe_plugin.assets import shipped_folder
from bestframe_plugin.features.extractor import Extractor, Frame, FrameBatch, pixels_of
from bestframe_plugin.features.faces.extractor import FaceExtractor
from bestframe_plugin.features.faces.measure import KEY_POINTS
from bestframe_plugin.features.faces.pose import resample, similarity
from bestframe_plugin.features.onnx import OnnxNetwork
from bestframe_plugin.steps import Steps, call
from bestframe_plugin.video.pictures.picture import ANALYSIS_SIDE

IDENTITY_FOLDER = shipped_folder("models") / "identity-1"
NETWORK_FILE = IDENTITY_FOLDER / "network.onnx"
SIDE, EMBEDDING_SIZE = 112, 128

# Where the middle of each set of points is put, as x + iy: the crop that face recognisers have shared since ArcFace.
_TEMPLATE = {
    ("left_eye_outer", "left_eye_inner"): 38.3 + 51.6j,
    ("right_eye_inner", "right_eye_outer"): 73.5 + 51.6j,
    ("nose_base",): 56 + 77j,
    ("mouth_left",): 41.5 + 92.3j,
    ("mouth_right",): 70.7 + 92.3j,
}
_WANTED_PIXELS = 48  # a narrower face is taken from a larger copy of the picture
_CLOSE_SIDE = 1280
_NETWORK = OnnxNetwork(NETWORK_FILE)


class IdentityExtractor(Extractor):
    """An embedding's direction says who it is. Its length says nothing."""

    name, version, per_face = "identity", repr((4, IDENTITY_FOLDER.name)), True
    dtype = np.dtype([("embedding", "<f2", EMBEDDING_SIZE)])

    def __init__(self, faces: FaceExtractor) -> None:
        self.requires, self._faces = (faces,), faces

    def __call__(self, batch: FrameBatch) -> list[Records]:
        found = zip(batch.frames, batch[self._faces], strict=True)
        return batch.run(self._embed(frame, faces[faces["size"] > 0]) for frame, faces in found)

    def _embed(self, frame: Frame, faces: Records) -> Steps[Records]:
        rgb = yield from call(pixels_of, frame, ANALYSIS_SIDE)
        is_small = faces["size"].min(initial=1) * np.sqrt(rgb.shape[0] * rgb.shape[1]) < _WANTED_PIXELS
        if is_small and max(frame.image.size) > max(rgb.shape):
            rgb = yield from call(pixels_of, frame, _CLOSE_SIDE)
        rows = []
        for points in faces["points"]:
            crop = yield from call(resample, rgb, *_alignment(rgb, points), SIDE)
            rows.append(((yield from call(embedding_of, crop)),))
        return np.array(rows, self.dtype)


def embedding_of(crop: Pixels) -> Floats:
    return np.asarray(_NETWORK(crop[np.newaxis])[0][0])


def aligned(rgb: Pixels, points: Floats) -> Pixels:
    """(SIDE, SIDE, 3): the face with these KEY_POINTS, which are shares of the picture's width and height."""
    return resample(rgb, *_alignment(rgb, points), SIDE)


def _alignment(rgb: Pixels, points: Floats) -> tuple[complex, complex]:
    at = dict(zip(KEY_POINTS, points @ (rgb.shape[1], 1j * rgb.shape[0]), strict=True))
    own = [np.mean([at[name] for name in names]) for names in _TEMPLATE]
    return similarity(own, list(_TEMPLATE.values()))
