"""Learning a taste, weighing raters, and steering by text."""

import json
import sys

import cv2
import numpy as np
import pytest

from bestframe_plugin import OptionError, find_best_frames, score_video
from bestframe_plugin.ranking.taste import Taste
from bestframe_plugin.ratings import read_ratings
from bestframe_plugin.training.preferences import TERMS, Pairs, learn
from tests.support import answers, bestframe, run, write_video


def choices(count, seed, liking):
    random = np.random.default_rng(seed)
    terms, default = random.normal(size=(count, len(TERMS))), random.normal(size=count) / 2
    sign = np.sign(liking(terms, default, random.normal(size=count)))
    return Pairs(terms * sign[:, None], default * sign, np.ones(count), np.arange(count))


def test_a_real_taste_is_found_and_chance_is_not_taken_for_one():
    found = learn(choices(60, 0, lambda terms, default, _: default - terms[:, TERMS.index("smiling")]), 80)
    assert (found.aspect, TERMS[found.weights.argmin()]) == ("expression", "smiling")
    assert found.agreement > found.default_agreement
    for liking in (lambda _, default, noise: noise, lambda _, default, noise: default + noise / 3):
        assert not any(learn(choices(count, count, liking), 2 * count).weights.any() for count in (1, 3, 6, 12))


def test_learning_needs_no_torch_and_moves_every_adapters_picks(face_models, bunny, tmp_path):
    """The person likes the washed-out half of each video, which the default does not."""
    rows = ["video,frame,rater,rating"]
    for number in range(7):
        frames = [frame[::2, ::2][:, :: 1 - 2 * (number % 2)] for frame in bunny[16 * number :][:16]]
        grey = [np.repeat(frame.mean(2, keepdims=True), 3, 2).astype("u1") for frame in frames]
        write_video(tmp_path / f"{number}.mp4", [*frames, *grey] if number % 2 else [*grey, *frames])
        rows += [f"{number}.mp4,{n},me,{3 if (n >= 16) == number % 2 else 1}" for n in (3, 11, 19, 27) if number]
    (tmp_path / "bestframe-ratings.csv").write_text("\n".join(rows))
    (blocker := tmp_path / "blocked").mkdir()
    (blocker / "torch.py").write_text("raise ImportError")
    done = bestframe(
        "learn", tmp_path, "--name", "Grey", "--json", env={"PYTHONPATH": ":".join([str(blocker), *sys.path])}
    )
    assert answers(done)[0]["beats_default"], done.stderr

    unseen = tmp_path / "0.mp4"
    frame = find_best_frames(unseen, taste="grey")[0].frame_index
    assert frame < 16 <= find_best_frames(unseen)[0].frame_index
    assert (
        answers(bestframe("markers", unseen, "-n", 1, "--taste", "grey", "--json"))[0]["markers"][0]["frame"] == frame
    )
    (inbox := tmp_path / "inbox").mkdir()
    unseen.rename(inbox / "0.mp4")
    events = answers(bestframe("watch", inbox, "--once", "--settle", 0, "--jobs", 1, "--taste", "grey", "--json"))
    assert events[1]["picks"][0]["frame"] == frame
    with (inbox / "0.mp4").open("rb") as video:
        options = ("--every", 9, "--taste", "grey", "--report", tmp_path / "report")
        assert bestframe("filter", *options, stdin=video).returncode == 0
    assert json.loads((tmp_path / "report").read_text())["frame"] < 16


@pytest.mark.parametrize("rater", ["ZO\u00cb", "Zoe\u0308"])
def test_learn_finds_a_rater_whose_name_is_composed_or_not(clip, rater):
    rows = ["video,frame,rater,rating", "clip.mp4,9,Zo\u00eb,3", "clip.mp4,50,Zoe\u0308,1", "clip.mp4,70,Bo,3"]
    (ratings := clip.with_name("r.csv")).write_text("\n".join(rows), "utf-8")
    done = run("learn", ratings, "--rater", rater, "--name", clip.with_name("t.json"), "--json")
    assert [answer["choices"] for answer in answers(done)] == [2], done.stderr


def test_a_profile_of_format_1_opens_whatever_the_networks(clip):
    stored = {"format": 1, "networks_sha256": "others", "weights": {"position": 5, "content_0": 99, "gone": 1}}
    (path := clip.with_name("t.json")).write_text(json.dumps(stored))
    picks = find_best_frames(clip, taste=path)
    assert (picks[0].frame_index > 65, "Learn it again" in picks.warnings[0]) == (True, True)
    for broken, said in ((stored | {"format": 2}, "newer"), ({"weights": 1}, "not a taste")):
        path.write_text(json.dumps(broken))
        with pytest.raises(OptionError, match=said):
            Taste.load(path)
    assert "no taste nobody" in bestframe("pick", clip, "--taste", "nobody").stderr


def test_raters_are_weighted_by_their_accuracy_on_check_clips(tmp_path):
    given = {
        "check.mp4": {"answer": (3, 1), "careful": (3, 2), "careless": (1, 3), "lazy": (3, 3)},
        "real.mp4": {"careful": (3, 1), "careless": (1, 3), "lazy": (2, 2)},
    }
    rows = [
        f"{video},{n},{rater},{r}" for video in given for rater, rs in given[video].items() for n, r in enumerate(rs)
    ]
    (path := tmp_path / "ratings.csv").write_text("\n".join(["video,frame,rater,rating", *rows]))
    for video in given:
        (tmp_path / video).touch()
    check, real = read_ratings(path)
    assert check.means == {0: 1, 1: 0}
    assert real.means == pytest.approx({0: (1 + 0.5 * 0.5) / 1.5, 1: 0.5 * 0.5 / 1.5})


def test_a_query_finds_its_shot_and_still_avoids_blur(has_siglip, face_models, bunny, talker, tmp_path):
    soft = [cv2.GaussianBlur(frame, (0, 0), 4) for frame in bunny[:15]]
    video = write_video(tmp_path / "v.mp4", [frame[::2, ::2] for frame in talker[:15] + soft + bunny[15:30]])
    rabbit, man = (find_best_frames(video, query=query)[0] for query in ("a cartoon rabbit", "A man in a car"))
    assert (rabbit.frame_index // 15, man.frame_index // 15) == (2, 0)
    assert score_video(video, frames=[man.frame_index], query="A man in a car").frames.score[0] == man.score
    picks = find_best_frames(video, 45, query="a cartoon rabbit", min_gap_seconds=0)
    assert len(picks) > 1 and min(pick.frame_index for pick in picks) >= 15
    with pytest.raises(OptionError, match="No frame shows"):
        find_best_frames(video, query="a plate of spaghetti")
