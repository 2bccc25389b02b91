"""The fine detail of the subject and of the eyes, at the picture's own resolution."""

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Records
from bestframe_plugin.features.detail import energies, frame_samples, small_copy, triples, usual_lag
from bestframe_plugin.features.extractor import Extractor, Frame, FrameBatch
from bestframe_plugin.features.faces.extractor import LEAST_PIXELS_FOR_LIDS, FaceExtractor
from bestframe_plugin.features.faces.measure import KEY_POINTS
from bestframe_plugin.features.scene import MAP_SIDE, SceneExtractor, subject_weights
from bestframe_plugin.features.statistics import STATISTICS
from bestframe_plugin.steps import Steps, call
from bestframe_plugin.video.pictures.borders import WHOLE, Window
from bestframe_plugin.video.pictures.samples import Samples

REGIONS = ("subject", "eyes")
THUMBNAIL_SIDE = 8
REGION = np.dtype(
    [
        ("thumbnail", "u1", (THUMBNAIL_SIDE, THUMBNAIL_SIDE)),  # zeros where there is no such region
        ("detail", "<f4", (2, 2)),  # from pixel to pixel and at the usual lag; across and down; in levels of 255
    ]
)

_SAMPLED_SIZE = (6 * THUMBNAIL_SIDE, 6 * THUMBNAIL_SIDE)
_MOST_ROWS = 120
_SUBJECT_SPREADS, _LEAST_SUBJECT_REACH = 1.3, 0.06  # to each side of its middle; the second in shares of the picture
_EYES_REACH = np.array([0.7, 0.35])  # in spans between the eyes' outer corners
_OUTER_CORNERS = [list(KEY_POINTS).index(name) for name in ("left_eye_outer", "right_eye_outer")]


class FocusExtractor(Extractor):
    name, version = "focus", "1"
    dtype = np.dtype([(region, REGION) for region in REGIONS])

    def __init__(self, scene: SceneExtractor, faces: FaceExtractor) -> None:
        self.requires, self._scene, self._faces = (STATISTICS, scene, faces), scene, faces

    def __call__(self, batch: FrameBatch) -> Records:
        windows, subjects = batch[STATISTICS]["window"], subject_weights(batch[self._scene])
        rows = zip(batch.frames, windows.tolist(), subjects, batch[self._faces][:, 0], strict=True)
        return np.array(batch.run(_row(*row) for row in rows), self.dtype)


def _row(frame: Frame, window: list[float], subject: Floats, face: np.void) -> Steps[tuple[Records, Records]]:
    samples = yield from call(frame_samples, frame)
    if Window(*window) != WHOLE:
        samples = samples.inside(Window(*window))
    of_subject = yield from _region(samples, _around_subject(subject))
    if face["pixels"] < LEAST_PIXELS_FOR_LIDS:
        return of_subject, np.zeros((), REGION)
    return of_subject, (yield from _region(samples, _around_eyes(face, samples)))


def _region(samples: Samples, window: Window) -> Steps[Records]:
    lags, inside = (1, usual_lag(samples)), samples.inside(window)
    detail = yield from call(energies, [own for lag in lags for own in triples(inside.luma, lag, _MOST_ROWS)])
    grey = cv2.cvtColor(
        inside.upright_rgb((yield from call(small_copy, inside[:3], _SAMPLED_SIZE))), cv2.COLOR_RGB2GRAY
    )
    thumbnail = cv2.resize(grey, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
    return np.array((thumbnail, detail.reshape(2, 2) / samples.step**2), REGION)


def _around_subject(weights: Floats) -> Window:
    cells, shares = (np.arange(MAP_SIDE) + 0.5) / MAP_SIDE, np.array([weights.sum(0), weights.sum(1)])
    middle = (shares * cells).sum(1)
    spread = np.sqrt((shares * np.square(cells - middle[:, None])).sum(1))
    return _window(middle, np.maximum(_SUBJECT_SPREADS * spread, _LEAST_SUBJECT_REACH))


def _around_eyes(face: np.void, samples: Samples) -> Window:
    size = np.array(samples.orientation.turned(tuple(samples.luma.shape)[::-1]))
    left, right = face["points"][_OUTER_CORNERS]
    return _window((left + right) / 2, _EYES_REACH * np.linalg.norm((right - left) * size) / size)


def _window(middle: Floats, reach: Floats) -> Window:
    return Window(*np.concatenate([middle - reach, middle + reach]).clip(0, 1).tolist())
