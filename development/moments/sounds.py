"""Made-up onsets for a filmed figure: its own hits and landings, among those of voices and music."""

from collections.abc import Sequence

import numpy as np

from bestframe_plugin.arrays import Floats, Ints
from development.moments.labels import Peak

_SILENT_SHARE = 0.4
_HEARD_SHARES = {"strike": 0.75, "throw": 0.2, "jump": 0.35}  # a jump is heard as it lands
_LAG_STEPS = (-1, 0, 1, 1, 2, 2, 3, 4, 5)  # sound takes a step for each 11 metres, and broadcasts add to that
_LANDING_STEPS = 3  # before the end of its moment


def onsets_of(peaks: Sequence[Peak], steps: Ints, random: np.random.Generator) -> Floats:
    """The peaks' frames are steps too."""
    if random.random() < _SILENT_SHARE:
        return np.zeros(len(steps))
    onsets = random.exponential(random.lognormal(-2.6, 0.5), len(steps))
    is_other_sound = random.random(len(steps)) < random.choice([0, 0.015, 0.04, 0.12])
    onsets += is_other_sound * random.lognormal(-0.7, 0.7, len(steps))
    for peak in peaks:
        if random.random() < _HEARD_SHARES.get(peak.kind, 0):
            step = peak.stop - _LANDING_STEPS if peak.kind == "jump" else peak.frame
            lags = steps - step - random.choice(_LAG_STEPS)
            onsets += random.lognormal(0, 0.6) * np.exp(-2 * np.square(lags))
    return np.asarray(onsets)
