"""Sampling and peak picking, on arrays alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bestframe_plugin import Flaw, FrameScores
from bestframe_plugin.ranking.shots import shot_numbers
from bestframe_plugin.search import sampling
from bestframe_plugin.search.peaks import choose


def table(scores, shots=None, **columns):
    """Frames that drift a little within a shot, and differ wholly between shots."""
    count = len(scores)
    shots = np.zeros(count, int) if shots is None else np.array(shots)
    looks = np.random.default_rng(0).integers(0, 256, (shots.max() + 1, 144))[shots]
    content = looks[:, :32] / 100
    content[:, 0] += 0.3 * np.arange(count)
    plain = {
        "frame_index": np.arange(count),
        "score": np.array(scores, float),
        "flaw": np.full(count, Flaw.NONE),
        "blink": np.zeros(count, bool),
        "matches": np.ones(count, bool),
        "faces": np.zeros(count),
        "reasons": np.zeros(count),
        "palette": looks[:, :64] // 4,
        "layout": looks,
        "content": content,
        "scene": content,
        "screen": np.zeros(count, bool),
        "smile": np.full(count, np.nan),
        "moment_kind": np.full(count, ""),
        "moment_seconds": np.zeros((count, 2)),
    }
    return FrameScores(**plain | {name: np.array(column) for name, column in columns.items()})


@given(st.lists(st.floats(0.25, 1), min_size=1, max_size=60), st.integers(1, 8), st.floats(0, 3))
def test_picks_start_at_the_top_and_keep_their_distance(scores, count, gap):
    seconds = np.arange(len(scores)) / 10
    rows = choose(table(scores), seconds, count, gap)
    assert scores[rows[0]] == max(scores)
    assert len(set(rows)) == len(rows) <= count
    assert (np.diff(np.sort(seconds[rows])) >= gap - 1e-6).all()


def test_another_shot_beats_a_second_frame_of_the_same_one():
    frames = table([0.9, 0.8, 0.88, 0.8, 0.6, 0.65, 0.6], shots=[0, 0, 0, 0, 1, 1, 1])
    assert shot_numbers(frames).tolist() == [0, 0, 0, 0, 1, 1, 1]
    assert choose(frames, np.arange(7.0), 2, 0) == [0, 5]


def test_poor_flawed_blinking_and_repeated_frames_are_no_padding():
    frames = table(
        [0.9, 0.27, 0.09, 0.2, 0.8, 0.7], [0, 1, 2, 3, 0, 4], flaw=[0, 0, 1, 0, 0, 0], blink=[0, 0, 0, 1, 0, 0]
    )
    frames.content[4] = frames.content[0]
    assert choose(frames, np.arange(6.0), 6, 0) == [0, 5]


def test_a_laugh_is_no_repeat_of_the_same_face_when_serious():
    frames = table([0.9, 0.8, 0.7], smile=[0.1, 0.3, 0.9])
    frames.layout[1:, 0] += 50
    assert choose(frames, np.arange(3.0), 3, 0, distinct=True) == [0, 2]


@pytest.mark.parametrize(("screen", "expected"), [(True, [0, 1]), (False, [0])])
def test_another_slide_is_no_repeat_though_it_looks_alike(screen, expected):
    frames = table([0.9, 0.8], screen=[screen] * 2)
    frames.layout[1, :50] ^= 64
    frames.content[1, 0] += 0.5
    assert choose(frames, np.arange(2.0), 2, 0, distinct=True) == expected


@pytest.mark.parametrize(
    ("smile", "is_reframed", "distance", "expected"),
    [(0.1, True, 0.5, [0, 1]), (0.1, False, 0.5, [0]), (0.1, True, 0, [0]), (np.nan, True, 0.5, [0])],
)
def test_another_shot_of_one_face_is_no_repeat(smile, is_reframed, distance, expected):
    frames = table([0.9, 0.8], smile=[smile] * 2)
    frames.layout[1] = np.roll(frames.layout[0], 40 * is_reframed) ^ 16
    frames.content[1, 0] += distance
    assert choose(frames, np.arange(2.0), 2, 0, distinct=True) == expected


def test_a_dissolve_parts_shots():
    assert shot_numbers(table([0.5] * 6, flaw=[0, 0, 1, 1, 0, 0])).tolist() == [0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize("minutes", [1, 10, 180])
def test_a_long_videos_survey_is_bounded_and_lands_on_keyframes(minutes):
    seconds = np.arange(minutes * 60 * 30) / 30
    keyframes = np.arange(0, len(seconds), 30)
    survey = sampling.survey_grid(seconds, keyframes)
    assert 40 <= len(survey) <= 240
    assert np.isin(survey, keyframes).all()
    assert 40 <= len(sampling.survey_grid(seconds, keyframes[:1])) <= 240


def test_frames_on_the_way_to_a_planned_one_cost_nothing_to_reach():
    cost = sampling.frames_to_reach(np.array([10, 130, 160, 205]), np.array([150]), np.array([0, 100, 200]))
    assert cost.tolist() == [10, 0, 10, 5]


def test_columns_must_line_up():
    with pytest.raises(ValueError, match="differ in length"):
        table([0.5, 0.6], blink=[False])
