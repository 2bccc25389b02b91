"""Candid mode: the parts of Fiss et al., and the videos that the paper could not take."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from bestframe_plugin import OptionError, find_best_frames, pick_peaks, read_frames, score_video, steps
from bestframe_plugin.features.faces import expression
from bestframe_plugin.features.faces.measure import FaceFinder
from bestframe_plugin.features.faces.pose import Portrait, normalise_pose
from bestframe_plugin.ranking import candid
from bestframe_plugin.ratings import RatedClip
from bestframe_plugin.search.peaks import prominent_peaks
from bestframe_plugin.training.candid import fit_probit, process_ratings
from bestframe_plugin.video.pictures.photos import Photo
from tests.support import ROOT, answers, bestframe, rgb_frames, write_video

pytestmark = pytest.mark.usefixtures("face_models")


@pytest.fixture(scope="module")
def portrait_of(face_models):
    finder = FaceFinder(face_models)
    return lambda rgb: steps.run(normalise_pose(rgb, finder.find(Photo(rgb), Photo(rgb).rgb(640))[0][0]))


@pytest.fixture(scope="module")
def bearded(footage):
    return dict(read_frames(footage / "portrait" / "man_glasses_beard_grey.mp4", [0], width=640))[0]


@pytest.fixture(scope="module")
def smiler(footage):
    """45 frames at 30 a second of a man who breaks into a smile."""
    return rgb_frames(footage / "portrait" / "man_door_smile.mp4", width=480, height=270)[:45]


def test_pose_normalisation_undoes_a_move_a_turn_and_a_zoom(portrait_of, bearded):
    moved = cv2.warpAffine(bearded, cv2.getRotationMatrix2D((250, 150), 20, 0.7), bearded.shape[1::-1])
    first, second = (portrait_of(rgb).rgb[70:190, 60:180].ravel() for rgb in (bearded, moved))
    assert np.corrcoef(first, second)[0, 1] > 0.9


def test_flow_sees_the_part_that_moves_and_not_the_head(portrait_of, talker):
    still = portrait_of(talker[0])

    def shifted(rows):
        rgb = still.rgb.copy()
        rgb[rows] = np.roll(still.rgb, 3, 0)[rows]
        return expression.motion(still, Portrait(rgb, still.points), 1)

    head, eyes, mouth = shifted(np.s_[:]), shifted(np.s_[85:113]), shifted(np.s_[160:])
    assert min(eyes[0], mouth[1]) > 1.5 > 0.75 > max(eyes[1], mouth[0], head[0], head[1])


def test_texture_falls_with_blur_and_rises_with_teeth(portrait_of, smiler):
    calm, smiling = portrait_of(smiler[0]), portrait_of(smiler[-1])
    blurred = Portrait(cv2.GaussianBlur(smiling.rgb, (0, 0), 4), smiling.points)
    assert (np.array(expression.texture(blurred)) < expression.texture(smiling)).all()
    assert expression.texture(smiling)[2] > expression.texture(calm)[2]


def test_the_skin_mask_leaves_out_what_has_another_hue(portrait_of, talker):
    portrait = portrait_of(talker[0])
    portrait.rgb[40:70] = (60, 80, 140)
    mask = expression.skin_mask(portrait)
    assert (mask[42:68].any(), mask[118:130, 70:95].mean() > 0.5) == (False, True)


def test_features_are_scaled_by_median_and_mean_deviation_and_a_gap_takes_the_median():
    values = np.array([[1.0, 5, np.nan], [2, 5, np.nan], [np.nan, 5, np.nan], [6, 5, np.nan]])
    assert pytest.approx(np.array([[-0.6, 0, 0, 2.4], [0] * 4, [0] * 4])) == candid.standardise(values, values).T


def test_the_kernels_are_sized_in_seconds():
    assert len(candid.PAPER_FEATURES) * len(candid.FILTERS) == 36
    seconds = np.arange(-300, 301) / 100
    impulse = candid.filter_in_time(np.column_stack([seconds == 0] * 2).astype(float), seconds)[:, 1]
    widths = [np.ptp(seconds[column >= column.max() / 2]) for column in impulse.T[1:4]]
    assert widths == pytest.approx([0.98, 0.38, 0.16], abs=0.021)
    assert [np.ptp(seconds[column != 0]) for column in impulse.T[4:]] == pytest.approx([0.5, 0.5], abs=0.021)

    def at_two_seconds(times):
        times = np.union1d(times, [2])
        return candid.filter_in_time(np.sin(3 * times)[:, None], times)[times == 2][0, 0]

    for times in (np.arange(96) / 24, np.cumsum(np.tile([0.02, 0.04, 0.03], 45))):
        assert at_two_seconds(times) == pytest.approx(at_two_seconds(np.arange(480) / 120), abs=0.07)


def test_probit_regression_finds_known_weights():
    inputs = np.random.default_rng(0).normal(size=(500, 2))
    assert fit_probit(inputs, candid.probit(inputs @ (0.8, -0.3) + 0.2), 0) == pytest.approx((0.8, -0.3, 0.2))


def test_a_harsh_and_a_kind_rater_count_alike():
    ratings = {"harsh": {0: 0, 10: 0.2, 20: 0}, "kind": {0: 1, 10: 0.4, 20: 1, 30: 0.4}, "flat": {0: 0.5, 10: 0.5}}
    target = process_ratings(RatedClip("", Path(), "", "", ratings, ""), np.arange(31) / 10)
    assert (target.min(), target.max(), target.argmin()) == (0, 1, 3)
    assert target[1] == pytest.approx((1 + (2**0.5 - 1) / 3) / (1 + (1 - 0.5**0.5) / 2))


def test_peaks_need_a_real_dip_between_them():
    score = np.array([0.3, 0.8, 0.78, 0.79, 0.4, 0.6, 0.3, 0.32, 0.3, 0.9])
    assert np.flatnonzero(prominent_peaks(score)).tolist() == [1, 5, 9]


def test_scores_do_not_depend_on_the_frames_asked_for_or_on_the_cache(talker, tmp_path):
    path = write_video(tmp_path / "long.mp4", [frame[::2, ::2] for frame in talker], rate=4)  # 30 s
    few = score_video(path, frames=[3, 60], mode="candid")
    every = score_video(path, mode="candid")
    assert (every.model, len(every.frames)) == ("candid-1", 120)
    assert few.frames.score == pytest.approx(every.frames.score[[3, 60]])
    assert score_video(path, mode="candid", cache=False).frames.score == pytest.approx(every.frames.score)
    picks = find_best_frames(path, 3, mode="candid")
    assert picks.picks == pick_peaks(every, 3).picks
    assert prominent_peaks(every.frames.score)[[pick.frame_index for pick in picks]].all()


@pytest.mark.parametrize("rate", [10, 30, 60])
def test_the_smile_is_picked_at_any_frame_rate(smiler, tmp_path, rate):
    there_and_back = smiler[:1] * 27 + smiler + smiler[::-1] + smiler[:1] * 27
    frames = [there_and_back[number * 30 // rate] for number in range(144 * rate // 30)]
    [pick] = find_best_frames(write_video(tmp_path / "v.mp4", frames, rate), mode="candid")
    assert abs(pick.time_seconds - 2.4) < 0.6
    assert "smile at its peak" in pick.reasons


def test_several_people_a_cut_and_a_stretch_without_anyone(smiler, bearded, bunny, tmp_path):
    other, nobody = cv2.resize(bearded, (480, 270)), cv2.resize(bunny[0][:, 320:], (960, 270))
    together = [np.hstack([frame, other]) for frame in smiler[::2]]
    frames = [nobody] * 10 + together + [np.hstack([other, smiler[0]])] * 10
    scores = score_video(write_video(tmp_path / "v.mp4", frames, 15), mode="candid")
    assert scores.frames.faces.tolist() == [0] * 10 + [2] * 33
    assert 10 + 12 <= pick_peaks(scores)[0].frame_index < 33
    assert scores.frames.score[:10].max() < np.median(scores.frames.score[10:])


def test_without_a_face_it_says_so_and_uses_the_default_mode(bunny, tmp_path):
    path = write_video(tmp_path / "v.mp4", [frame[:, 400:] for frame in bunny[:40]])
    done = bestframe("pick", path, "--mode", "candid", "--json")
    [result] = answers(done)
    assert ("No face" in done.stderr, "No face" in result["warnings"][0], result["model"]) == (True, True, "small-4")
    [usual] = find_best_frames(path)
    assert result["picks"][0]["frame"] == usual.frame_index
    assert result["picks"][0]["score"] == pytest.approx(usual.score, abs=1e-5)
    with pytest.raises(OptionError, match="needs the face models"):
        find_best_frames(path, mode="candid", faces=False)


def test_training_and_leaving_one_person_out(footage, tmp_path):
    header, *rows = (ROOT / "development" / "data" / "candid" / "ratings.csv").read_text().splitlines()
    rows = [row for row in rows if any(name in row for name in ("door_smile", "talk_show", "glasses_red"))]
    (tmp_path / "r.csv").write_text("\n".join([header, *rows]))
    common = tmp_path / "r.csv", "--videos", footage, "--mode", "candid"
    cuts = json.loads(bestframe("evaluate", *common, "--cross-validate", "--json").stdout)["pickers"]
    assert cuts["Candid mode"]["error cut"][0] > max(0.1, cuts["Blinks and blur rejected"]["error cut"][0])
    assert bestframe("train", *common, "-o", tmp_path / "mine").returncode == 0
    video = footage / "portrait" / "man_door_smile.mp4"
    mine, shipped = (score_video(video, mode="candid", model=model) for model in (tmp_path / "mine", "small"))
    assert mine.model == "mine"
    assert 0.7 < np.corrcoef(mine.frames.score, shipped.frames.score)[0, 1] < 0.9999
