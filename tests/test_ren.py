"""The parts of Ren et al.: the loss, the pairs, the heatmap, the stages and the measures."""

from pathlib import Path

import numpy as np
import pytest

from bestframe_plugin.features.embedding import face_inputs
from bestframe_plugin.features.faces.measure import FACE
from bestframe_plugin.ratings import RatedClip
from bestframe_plugin.training import metrics


@pytest.fixture
def torch(has_torch):
    import torch

    torch.set_num_threads(1)
    return torch


@pytest.mark.parametrize(
    ("true_gap", "predicted_gap", "miss"),
    [
        (0.01, 0.02, 0),
        (0.01, 0.13, 0.1),
        (0.01, -0.13, 0.1),
        (0.03, 0.0, 0.03),
        (0.05, 0.07, 0),
        (0.05, -0.07, 0.1),
        (0.1, 0.3, 0.2),
        (0.11, 0.3, 0),
        (0.5, 0.04, 0.06),
        (0.5, -0.4, 0.5),
    ],
)
def test_each_branch_of_the_piecewise_loss(torch, true_gap, predicted_gap, miss):
    from bestframe_plugin.training.losses import piecewise_ranking

    gaps = (torch.tensor(gap, dtype=torch.float64) for gap in (predicted_gap, true_gap))
    assert piecewise_ranking(*gaps).item() == pytest.approx(miss**2 / 2)


def test_fine_ratings_give_gaps_in_proportion(torch):
    """Against the best frame: one rated alike, one a little worse and one much worse."""
    from bestframe_plugin.training.losses import clip_loss, pairs

    ratings, scores = torch.tensor([0.9, 0.89, 0.84, 0.2]), torch.tensor([0.0, 0.5, -0.5, 0.5], requires_grad=True)
    optimiser = torch.optim.SGD([scores], 1)
    for _ in range(200):
        optimiser.zero_grad()
        clip_loss(scores, ratings, pairs(ratings, "best"), "piecewise").backward()
        optimiser.step()
    _, alike, near, far = (scores[0] - scores).tolist()
    assert (abs(alike) < 0.031, 0.029 < near < 0.101, far > 0.099) == (True, True, True)


def test_best_pairs_and_all_pairs(torch):
    from bestframe_plugin.training.losses import pairs

    ratings = torch.tensor([0.5, 1, 0, 1])
    assert pairs(ratings, "best").tolist() == [[1, 0], [1, 2], [3, 0], [3, 2]]
    assert pairs(ratings, "all").tolist() == [[0, 2], [1, 0], [1, 2], [3, 0], [3, 2]]


def test_the_heatmap_shows_where_faces_are_and_how_large():
    faces = np.zeros(2, FACE)
    faces["centre"], faces["size"] = [(1.5 / 7, 2.5 / 7), (5.5 / 7, 5.5 / 7)], (0.3, 0.1)
    [heat], _ = face_inputs(faces[None])
    assert (heat.shape, np.unravel_index(heat.argmax(), heat.shape)) == ((7, 7), (2, 1))
    assert heat[2, 1] > heat[5, 5] > 10 * heat[0, 6]
    assert not face_inputs(np.zeros((1, 1), FACE))[0].any()


def test_face_features_are_averaged_and_zeros_without_a_face():
    faces = np.zeros((2, 3), FACE)
    faces["size"][0, :2], faces["features"][0, :2, :2] = 0.2, [[1, 2], [3, 6]]
    assert face_inputs(faces)[1][:, :2].tolist() == [[2, 4], [0, 0]]


@pytest.mark.parametrize(("cue", "first_stage_to_see_it"), [("pooled", 0), ("heatmaps", 1), ("faces", 2)])
def test_each_stage_learns_from_its_own_input(torch, tmp_path, cue, first_stage_to_see_it):
    from bestframe_plugin.training.siamese import Example, Frames, Recipe, fit_stages

    def example():
        ratings = torch.rand(8)
        frames = Frames(
            torch.zeros(8, 1536), torch.zeros(8, 128, 7, 7).half(), torch.zeros(8, 7, 7), torch.zeros(8, 32)
        )
        getattr(frames, cue).flatten(1).add_(ratings[:, None])
        return Example((frames, frames), ratings)

    torch.manual_seed(1)
    stages, unseen = fit_stages([example() for _ in range(12)], Recipe(), tmp_path), example()
    scores = [ranker(*unseen.views[0].at_stage(stage)) for stage, ranker in enumerate(stages)]
    learned = [bool(own.std() > 1e-4 and own.argmax() == unseen.ratings.argmax()) for own in scores]
    assert learned == [stage >= first_stage_to_see_it for stage in range(3)]


def test_the_measures_and_their_intervals():
    def clip(number, ratings):
        return RatedClip(str(number), Path(), str(number), "", {"a": dict(enumerate(ratings))}, "")

    clips = [clip(n, [0, 0.5, 1, 1]) for n in range(40)] + [clip(40, [0.5] * 4)]
    picks = {"half": [0, 2] * 20 + [0], "the same": [0, 3] * 20 + [0], "middling": [1] * 41}
    pickers = {name: list(np.eye(4)[rows]) for name, rows in picks.items()} | {"ties": [np.zeros(4)] * 41}
    result = metrics.compare(clips, pickers, "half", 2)
    values = {name: [own[m][0] for m in ("SD", "RD", "AP", "poor")] for name, own in result["pickers"].items()}
    assert result["clips"] == 40
    assert (values["half"], values["middling"]) == ([1, 1.5, 0.5, 0.5], [1, 2, 0, 0])
    assert values["ties"] == [0.75, 1.25, 0.5, 0.25]
    assert result["pickers"]["half"]["SD"] == pytest.approx((1, 1 - 1.96 / 40**0.5, 1 + 1.96 / 40**0.5), abs=0.04)
    assert result["pickers"]["the same"]["SD difference"] == (0, 0, 0)  # paired, so the clips' own spread cancels
