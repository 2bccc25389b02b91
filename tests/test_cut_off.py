"""A subject that leaves the top of the picture."""

import numpy as np
import pytest

from bestframe_plugin.features.scene import SCENE
from bestframe_plugin.ranking.cut_off import head_cut_off


def figure(top_row, head_row=None):
    """A scene with a subject that is 12 cells tall."""
    scene = np.zeros(1, SCENE)
    scene["subject"][0, max(top_row, 0) : top_row + 12, 12:16] = 255
    if head_row is not None:
        scene["head"][0, head_row, 13:15] = 230
    return scene


STANDING, HEADLESS = figure(10, head_row=10), figure(-4)


@pytest.mark.parametrize(
    ("scene", "survey", "expected"),
    [
        pytest.param(HEADLESS, STANDING, 1, id="the head has left"),
        pytest.param(figure(-1, head_row=2), STANDING, 0, id="only raised hands have left"),
        pytest.param(figure(3), STANDING, 0, id="the head is hidden inside the picture"),
        pytest.param(HEADLESS, HEADLESS, 0, id="no head is ever shown"),
    ],
)
def test_a_head_is_cut_off_only_where_the_video_shows_it_elsewhere(scene, survey, expected):
    assert head_cut_off(scene, survey).tolist() == [expected]
