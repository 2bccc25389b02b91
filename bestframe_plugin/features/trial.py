"""Trying a GPU on one drawn frame, whose features must be the CPU's."""

from contextlib import suppress

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.assets import require_face_models
from bestframe_plugin.errors import SetupError
from bestframe_plugin.features.backends import Backend, OnnxBackend
from bestframe_plugin.features.embedding import RankerReadouts, SceneReadouts
from bestframe_plugin.features.extraction import fill
from bestframe_plugin.features.extractor import Extractor, Frame, FrameBatch
from bestframe_plugin.features.faces.extractor import FaceExtractor
from bestframe_plugin.features.faces.measure import FaceFinder
from bestframe_plugin.features.networks import Networks
from bestframe_plugin.features.scan import SCAN
from bestframe_plugin.features.scene import FinalistExtractor, SceneExtractor
from bestframe_plugin.features.statistics import STATISTICS
from bestframe_plugin.video.pictures.planes import as_decoded

# How far each may lie from the CPU's, as a share of its length. Rounding gives a third of that at most.
_TOLERANCES = {
    ("statistics", "detail"): 0.1,
    ("statistics", "palette"): 0.2,
    ("statistics", "window"): 0.01,
    ("scan", "detail"): 0.1,
    ("scan", "palette"): 0.2,
    ("faces", "points"): 0.02,
    ("faces", "eyes"): 0.25,
    ("faces", "features"): 0.3,
    ("readouts", "content"): 0.3,
    ("scene", "embedding"): 0.3,
    ("finalist", "embedding"): 0.3,
}


def differences(backend: Backend, networks: Networks) -> dict[str, float]:
    """For each feature that is compared, its difference over what is allowed. NaN where that is no number."""
    own, wanted = _features(backend, networks), _features(OnnxBackend(networks), networks)
    allowed = {key: _TOLERANCES[key] * np.linalg.norm(values) + 1e-6 for key, values in wanted.items()}
    return {" ".join(key): float(np.linalg.norm(own[key] - wanted[key]) / allowed[key]) for key in wanted}


def _features(backend: Backend, networks: Networks) -> dict[tuple[str, str], Floats]:
    finder = None
    with suppress(SetupError):
        finder = FaceFinder(require_face_models())
    scene, faces = SceneExtractor(backend, networks), FaceExtractor(backend, networks.face, finder)
    wanted: list[Extractor] = [STATISTICS, SCAN, scene, faces]
    wanted.append(RankerReadouts(backend, networks.ranker, faces) if networks.ranker else SceneReadouts(scene))
    if networks.finalist:
        wanted.append(FinalistExtractor(backend, networks.finalist))
    frames = [Frame(as_decoded(drawing()), wanted)]
    if backend.gpu:
        backend.gpu.submit(frames).result()
    else:
        fill(frames)
    rows = {own.name: FrameBatch(frames)[own].ravel()[0] for own in wanted}
    return {(name, field): np.asarray(rows[name][field], float) for name, field in _TOLERANCES if name in rows}


def drawing() -> Pixels:
    """A face before a pattern, between black bars."""
    y, x = np.indices((540, 960))
    picture = np.dstack([70 + x // 8, 110 + 50 * np.sin(x / 9) * np.sin(y / 13), 200 - y // 4]).astype(np.uint8)
    skin, hair, white = (222, 170, 140), (60, 40, 30), (240, 240, 240)
    pairs = [(44, -24, 22, 11, white), (44, -24, 10, 10, hair), (46, -54, 28, 5, hair), (12, 34, 7, 4, (140, 85, 70))]
    shapes = [(0, 250, 210, 110, (40, 60, 120)), (0, -40, 122, 135, hair), (0, 0, 105, 140, skin)]
    shapes += [(0, 12, 13, 26, (205, 150, 122)), (0, 76, 38, 11, (165, 70, 75))]
    for across, down, width, height, colour in shapes + pairs + [(-own[0], *own[1:]) for own in pairs]:
        cv2.ellipse(picture, (440 + across, 260 + down), (width, height), 0, 0, 360, colour, cv2.FILLED, cv2.LINE_AA)
    picture[:60] = picture[-60:] = 0
    return picture
