"""The scan: what is cheap enough to measure in every frame. It reads some of the decoder's own pixels."""

import numpy as np

from bestframe_plugin.arrays import Records
from bestframe_plugin.features.detail import energies, frame_samples, small_copy, triples, usual_lag
from bestframe_plugin.features.extractor import Extractor, Frame, FrameBatch
from bestframe_plugin.features.statistics import SIGNATURE, SIGNATURE_SOURCE_SIZE, palette, signature
from bestframe_plugin.steps import Steps, call
from bestframe_plugin.video.pictures.borders import WHOLE, find_window

_BANDS, _ROWS_PER_BAND = 3, 20


class _Scan(Extractor):
    name, version, is_light = "scan", "1", True
    dtype = np.dtype(
        [
            ("damaged", "?"),
            ("signature", SIGNATURE),
            ("palette", "u1", 64),  # as in the statistics
            ("detail", "<f4", (_BANDS, 2)),  # in each band of the stored picture, across and down, in levels of 255
        ]
    )

    def __call__(self, batch: FrameBatch) -> Records:
        return np.array(batch.run(map(_row, batch.frames)), self.dtype)


SCAN = _Scan()


def _row(frame: Frame) -> Steps[tuple[object, ...]]:
    samples = yield from call(frame_samples, frame)
    lag, size = usual_lag(samples), samples.orientation.turned(SIGNATURE_SOURCE_SIZE)
    small = samples.upright_rgb((yield from call(small_copy, samples[:3], size)))
    if (window := find_window(small)) != WHOLE:
        samples = samples.inside(window)
        small = samples.upright_rgb((yield from call(small_copy, samples[:3], size)))
    height = len(samples.luma) // _BANDS
    bands = (samples.luma[number * height : (number + 1) * height] for number in range(_BANDS))
    detail = yield from call(energies, [triple for band in bands for triple in triples(band, lag, _ROWS_PER_BAND)])
    return frame.image.damaged, signature(small), palette(small), detail.reshape(_BANDS, 2) / samples.step**2
