"""Picks and markers at the peak of the action, and no change where nothing happens."""

from fractions import Fraction
from functools import partial
from itertools import pairwise

import cv2
import numpy as np
import pytest

from bestframe_plugin import find_best_frames, save_markers, score_video
from bestframe_plugin.features import greys, motion
from bestframe_plugin.ranking import activity, rank, spotting
from bestframe_plugin.ranking.action_peaks import REASON
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.search import action
from bestframe_plugin.video.source import Video
from development.moments import staging
from tests.support import rgb_frames, write_video

pytestmark = pytest.mark.usefixtures("face_models")

RATE, FLIGHT_FRAMES = 30, 11  # to each side of a jump's top
SIZE = (480, 270)


@pytest.fixture
def any_video_is_action(monkeypatch):
    """These drawn clips do not look like sport."""
    monkeypatch.setattr(activity, "activity_inputs", lambda scene: np.zeros((len(scene), 1)))
    monkeypatch.setattr(activity, "_readout", lambda _: {"weights": np.zeros(1), "offset": np.full(1, 3.0)})


@pytest.fixture
def compared(monkeypatch):
    """How many pairs of frames have had their motion measured."""
    pairs, measure = [], motion.motion_between
    monkeypatch.setattr(motion, "motion_between", lambda *both: pairs.append(1) or measure(*both))
    return pairs


def hopping(ground, cut_out, count, tops, slowness=1, pan=0):
    """A cut-out that drifts across a real picture, and is thrown up around each of the frames `tops`."""
    ground, cut_out = cv2.resize(ground, (2 * SIZE[0], SIZE[1])), cv2.resize(cut_out, (44, 90))
    frames = []
    for number in range(count):
        frame = np.roll(ground, -round(pan * number), 1)[:, : SIZE[0]].copy()
        lag = min((abs(number - top) for top in tops), default=np.inf) / slowness / FLIGHT_FRAMES
        top, left = round(160 - 70 * max(1 - lag**2, 0)), round(220 + 90 * np.sin(number / 45 / slowness))
        frame[top : top + 90, left : left + 44] = cut_out
        frames.append(frame)
    return frames


@pytest.mark.parametrize(("top", "slowness", "pan"), [(22, 1, 0), (70, 1, 3), (55, 3, 0)])
def test_the_pick_is_the_top_of_the_jump(any_video_is_action, bunny, talker, tmp_path, top, slowness, pan):
    path = write_video(tmp_path / "a.mp4", hopping(bunny[0], talker[0], 95, [top], slowness, pan), RATE)
    [pick] = find_best_frames(path)
    assert abs(pick.frame_index - top) <= 3
    assert (pick.moment.kind, pick.reasons[0]) == ("jump", REASON)
    assert top - 40 * slowness < pick.moment.start_frame < top - 4
    assert top + 4 < pick.moment.end_frame < top + 40 * slowness
    assert pick.moment.start_seconds == Fraction(pick.moment.start_frame, RATE)


def test_a_peak_with_its_head_cut_off_gains_nothing(any_video_is_action, bunny, talker, tmp_path, monkeypatch):
    path = write_video(tmp_path / "a.mp4", hopping(bunny[0], talker[0], 60, [30]), RATE)
    whole = score_video(path, frames=[30]).frames
    monkeypatch.setattr(rank, "head_cut_off", lambda scene, _: np.ones(len(scene)))
    cut_off = score_video(path, frames=[30]).frames
    monkeypatch.setattr(rank, "peak_support", lambda *_: -np.inf)
    monkeypatch.setattr(rank, "head_cut_off", lambda scene, _: np.zeros(len(scene)))
    assert whole.score > cut_off.score == score_video(path, frames=[30]).frames.score
    assert cut_off.moment_kind == ["jump"]


def test_only_the_peak_is_called_one_and_it_scores_the_same_in_any_search(any_video_is_action, bunny, talker, tmp_path):
    path = write_video(tmp_path / "a.mp4", hopping(bunny[0], talker[0], 150, [119]), RATE)  # where two blocks meet
    [pick] = find_best_frames(path, cache=False)
    scores = score_video(path, frames=[*range(20, 110, 15), *range(112, 127)]).frames
    called = scores.frame_index[[REASON in own for own in scores.reasons]]
    assert pick.frame_index in called
    assert np.abs(called - 119).max() <= 4
    assert scores.score[scores.frame_index == pick.frame_index] == pick.score
    assert find_best_frames(path, ranges="3.8-4.2")[0].frame_index == pick.frame_index


def test_markers_take_every_jump_of_a_long_video(any_video_is_action, bunny, talker, tmp_path):
    tops = list(range(40, 780, 71))  # more than the usual four markers
    path = write_video(tmp_path / "a.mp4", hopping(bunny[0], talker[0], 780, tops), RATE, g="30")
    marked = sorted(pick.frame_index for pick in save_markers(path, tmp_path / "a.csv").picks)
    assert marked == pytest.approx(tops, abs=3)
    assert (tmp_path / "a.csv").read_text("utf-8").count("Jump") == len(tops)
    assert len(save_markers(path, tmp_path / "b.csv", count=2).picks) == 2


def test_markers_of_a_match_leave_out_the_faces_between_its_events(any_video_is_action, bunny, talker, tmp_path):
    tops = [25, 75, 125]
    faces = [cv2.resize(frame, SIZE) for frame in talker[:60]]
    path = write_video(tmp_path / "a.mp4", hopping(bunny[0], talker[0], 150, tops) + faces, RATE)
    marked = sorted(pick.frame_index for pick in save_markers(path, tmp_path / "a.csv", count=3).picks)
    assert marked == pytest.approx(tops, abs=3)


def test_a_peak_that_only_looks_like_a_dissolve_is_kept(any_video_is_action, bunny, talker, tmp_path, monkeypatch):
    monkeypatch.setattr(rank, "transition_chances", lambda _, features, *__: np.ones(len(features)))
    frames = hopping(bunny[0], talker[0], 70, [35])
    other = cv2.resize(talker[0], SIZE)
    mixed = [
        cv2.addWeighted(frame, np.clip((45 - n) / 20, 0, 1), other, np.clip((n - 25) / 20, 0, 1), 0)
        for n, frame in enumerate(frames)
    ]
    clean, dissolving = (
        score_video(write_video(tmp_path / name, own, RATE), frames=range(30, 41)).frames.flaw
        for name, own in (("a.mp4", frames), ("b.mp4", mixed))
    )
    assert not clean[4:7].any()
    assert dissolving.all()


def test_a_pan_past_something_that_drifts_is_no_moment(any_video_is_action, bunny, talker, tmp_path, compared):
    path = write_video(tmp_path / "a.mp4", hopping(bunny[0], talker[0], 75, [], pan=3), RATE)
    assert [(pick.moment, REASON in pick.reasons) for pick in find_best_frames(path)] == [(None, False)]
    assert len(compared) == 74


def test_motion_is_not_followed_in_a_talk_nor_by_an_older_model(bunny, talker, tmp_path, compared, request):
    find_best_frames(write_video(tmp_path / "talk.mp4", talker[:40]))
    request.getfixturevalue("any_video_is_action")
    find_best_frames(write_video(tmp_path / "a.mp4", hopping(bunny[0], talker[0], 40, [20]), RATE), model="small-3")
    assert compared == []


@pytest.fixture(scope="module")
def filmed(bunny):
    """Of unseen figures: their events, and what gives the network's curve for some onsets."""
    ground, network = [cv2.cvtColor(bunny[0], cv2.COLOR_RGB2GRAY)], Model.load().networks.peaks
    seconds, found = np.arange(1, staging.FRAMES) / RATE, []
    for seed in range(10**6, 10**6 + 24):  # training takes seeds from 0
        take = staging.film(ground, np.random.default_rng(seed))
        if take.events:
            measured = np.concatenate([motion.motion_between(*pair) for pair in pairwise(take.frames)])
            intervals = np.full(len(seconds), 1 / RATE)
            found.append((take.events, partial(spotting.curve_of, network, 0, measured, seconds, intervals)))
    return found


def test_the_network_finds_most_peaks_of_unseen_filmed_figures(filmed):
    lags = []
    for events, curve_with in filmed:
        curve = curve_with(np.zeros(spotting.INPUT_STEPS))
        lags.append(min(abs(curve["step"][curve["logit"].argmax()] - event.peak * RATE) for event in events))
    assert np.mean(np.array(lags) <= 3) > 0.5, lags  # a random frame would give 0.07


def test_a_sound_makes_a_strike_surer_and_hardly_bears_on_a_jump(filmed):
    gains = {"strike": [], "throw": [], "jump": [], "extension": []}
    for [event, *_], curve_with in filmed:
        step = round(event.peak * RATE)
        silent, heard = (curve_with(loudness * (spotting.steps_of(0) == step + 2)) for loudness in (0.0, 1.0))
        gains[event.kind].append((heard["logit"] - silent["logit"])[silent["step"] == step].item())
    assert np.mean(gains["strike"] + gains["throw"]) > 0.3, gains
    assert abs(np.median(gains["jump"])) < 0.15, gains


def test_real_jumping_at_home_is_seen_as_action_by_itself(footage):
    [pick] = find_best_frames(footage / "everyday" / "kids_jumping_on_bed.mp4")
    assert pick.moment.kind == "jump"


def test_a_laugh_is_a_moment_and_a_straight_face_is_none(footage, samples, tmp_path):
    [laughing] = find_best_frames(footage / "portrait" / "woman_microphone_profile.mp4")
    assert laughing.moment.kind == "laugh"
    assert laughing.moment.start_frame < laughing.frame_index < laughing.moment.end_frame - 1
    serious = write_video(tmp_path / "a.mp4", rgb_frames(samples / "carphone_pristine.mp4")[:30])
    assert find_best_frames(serious)[0].moment is None


@pytest.mark.parametrize(
    ("seem_far", "are_far", "saves_a_pass"),
    [(False, False, True), (True, True, True), (True, False, True), (False, True, False)],
)
def test_a_short_clips_motion_needs_no_pass_of_its_own_and_is_the_same(
    any_video_is_action, bunny, talker, tmp_path, monkeypatch, seem_far, are_far, saves_a_pass
):
    monkeypatch.setattr(action, "needs_fine_motion", lambda _, scene, *__: seem_far if len(scene) == 1 else are_far)
    path = write_video(tmp_path / "a.mp4", hopping(bunny[0], talker[0], 60, [30]), RATE)
    decoded, read = [], Video.read
    monkeypatch.setattr(
        Video, "read", lambda video, frames, **more: decoded.extend(frames) or read(video, frames, **more)
    )
    kept = find_best_frames(path, cache=False).picks
    count = len(decoded)
    monkeypatch.setattr(greys, "_MOST_BYTES", 0)
    assert find_best_frames(path, cache=False).picks == kept
    assert len(decoded) == 2 * count + 60 * saves_a_pass
