"""Cards, fades and dissolves are never picked while the video holds anything else."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from bestframe_plugin import Flaw, find_best_frames, score_video
from bestframe_plugin.ranking.flaws import own_flaws, title_level
from bestframe_plugin.search.engine import load_engine
from tests.support import features_of, ffmpeg, rgb_frames, write_video

pytestmark = pytest.mark.usefixtures("face_models")

BLACK = np.zeros((360, 640, 3), np.uint8)
CENTRED = "x=(w-tw)/2:y=(h-th)/2"
# Drawn by ffmpeg, in other typefaces than those that the model was trained on.
CARDS = {
    "black": "color=black:s=640x360",
    "grainy black": "color=0x101010:s=640x360,noise=alls=20",
    "white": "color=white:s=640x360",
    "letterboxed white": "color=white:s=640x270,pad=640:360:0:45",
    "blue": "color=blue:s=640x360",
    "SMPTE bars": "smptebars=s=640x360",
    "HD bars with a caption": f"smptehdbars=s=640x360,drawtext=text=CAMERA_1:fontsize=40:box=1:{CENTRED}",
    "pillarboxed PAL bars": "pal75bars=s=480x360,noise=alls=15,pad=640:360:80:0",
    "title on black": f"color=black:s=640x360,drawtext=text=The_End:fontsize=60:fontcolor=white:{CENTRED}",
    "title on white": f"color=white:s=640x360,drawtext=text=Chapter_One:font=Serif:fontsize=30:{CENTRED}",
    "title on a gradient": "gradients=s=640x360:c0=navy:c1=purple:seed=1,"
    f"drawtext=text=HOLIDAY:fontsize=110:fontcolor=yellow:{CENTRED}",
}


def card(name, folder):
    return rgb_frames(ffmpeg(f"-f lavfi -i {CARDS[name]} -frames:v 1", folder / "card.png"))[0]


def blend(first, second):
    """From the first frames to the second, evenly."""
    shares = np.linspace(0, 1, len(first))
    return [cv2.addWeighted(a, 1 - share, b, share, 0) for a, b, share in zip(first, second, shares, strict=True)]


@pytest.mark.parametrize("name", CARDS)
def test_a_card_that_is_most_of_the_video_is_passed_over(has_ffmpeg, bunny, tmp_path, name):
    still = card(name, tmp_path)
    picks = find_best_frames(write_video(tmp_path / "v.mp4", [still] * 70 + bunny[40:52] + [still] * 40), 3)
    assert {pick.frame_index for pick in picks} <= set(range(70, 82))


@pytest.mark.parametrize("name", ["black", "title on black"])
def test_two_frames_of_picture_are_found_in_a_long_video(has_ffmpeg, bunny, tmp_path, name):
    still, pictures = card(name, tmp_path)[::2, ::2], [frame[::2, ::2] for frame in bunny[40:42]]
    path = write_video(tmp_path / "v.mp4", [still] * 1711 + pictures + [still] * 1300, sc_threshold="0")
    picks = find_best_frames(path)
    assert (picks[0].frame_index in (1711, 1712), picks.warnings) == (True, ())


@pytest.mark.parametrize("level", [0, 255])
def test_long_fades_are_passed_over(talker, tmp_path, level):
    flat = [BLACK + level] * 55
    frames = blend(flat, talker[:55]) + talker[55:65] + blend(talker[65:], flat)
    picks = find_best_frames(write_video(tmp_path / "v.mp4", frames), 5)
    assert {pick.frame_index for pick in picks} <= set(range(55 - 9, 65 + 9))  # within 15% of full strength


@pytest.mark.parametrize("length", [12, 100])
def test_dissolves_are_passed_over(bunny, talker, tmp_path, length):
    frames = bunny[:10] + blend(bunny[10 : 10 + length], talker[:length]) + talker[length : length + 10]
    path = write_video(tmp_path / "v.mp4", frames)
    middle = range(10 + length // 5 + 1, 10 + length * 4 // 5)
    assert not {pick.frame_index for pick in find_best_frames(path, 5)} & set(middle)
    flaws = score_video(path, frames=[0, *middle[:: 1 + length // 40], len(frames) - 1]).frames.flaw
    assert (flaws[1:-1] == Flaw.TRANSITION).mean() > 0.9
    assert flaws[0] == flaws[-1] == Flaw.NONE


def test_a_long_video_made_of_dissolves_gets_a_clean_frame(bunny, talker, tmp_path):
    slides = [frame[::2, ::2] for frame in (bunny[0], talker[0], bunny[100][:, ::-1], talker[90][:, ::-1])] * 4
    frames = []
    for one, other in zip(slides, slides[1:] + slides[:1], strict=True):
        frames += [one] * 10 + blend([one] * 65, [other] * 65)
    for pick in find_best_frames(write_video(tmp_path / "v.mp4", frames, g="30"), 3):
        assert not 10 + 10 <= pick.frame_index % 75 < 75 - 10


def test_a_hard_cut_is_no_transition_but_parts_shots(bunny, talker, tmp_path):
    path = write_video(tmp_path / "v.mp4", bunny[:50] + talker[:50])
    assert (score_video(path, frames=range(44, 56)).frames.flaw == Flaw.NONE).all()
    assert sorted(pick.frame_index >= 50 for pick in find_best_frames(path, 2)) == [False, True]
    assert find_best_frames(path, near="1.92")[0].frame_index < 50 <= find_best_frames(path, near=2)[0].frame_index


@pytest.mark.parametrize(
    ("name", "warning"), [("black", "black or blank"), ("SMPTE bars", "bars"), ("title on black", "title")]
)
def test_a_video_of_only_cards_gets_one_pick_and_a_warning(has_ffmpeg, tmp_path, name, warning):
    picks = find_best_frames(write_video(tmp_path / "v.mp4", [BLACK] * 20 + [card(name, tmp_path)] * 20), 2)
    assert len(picks) == 1
    assert warning in picks.warnings[0]
    assert picks[0].frame_index >= 20 or name == "black"


@pytest.mark.parametrize("length", [1, 80])
def test_one_frame_or_a_motionless_clip_gives_one_pick(bunny, tmp_path, length):
    picks = find_best_frames(write_video(tmp_path / "v.mp4", [bunny[60]] * length), 3)
    assert len(picks) == 1
    assert picks.warnings == ("Found 1 of the 3 frames asked for: the rest are poor, too alike or too close.",)


@pytest.mark.parametrize("scene", ["talker", "bunny"])
def test_a_sharp_dim_scene_beats_a_second_of_blurred_daylight(request, tmp_path, scene):
    frames = request.getfixturevalue(scene)
    dim, blurred = (
        [cv2.convertScaleAbs(one, alpha=0.42) for one in frames[:95]],
        [cv2.GaussianBlur(one, (0, 0), 5) for one in frames[95:120]],
    )
    picks = find_best_frames(write_video(tmp_path / "v.mp4", dim + blurred))
    assert (picks[0].frame_index < 95, picks.warnings) == (True, ())


@pytest.mark.parametrize("level", [0, 255])
def test_a_faint_picture_is_a_flaw_only_when_it_passes(talker, tmp_path, level):
    for length, flaw in ((20, Flaw.TRANSITION), (100, Flaw.NONE)):
        faded = [cv2.addWeighted(frame, 0.3, BLACK + level, 0.7, 0) for frame in talker[:length]]
        path = write_video(tmp_path / f"{length}.mp4", faded + talker[length:])
        assert score_video(path, frames=[10]).frames.flaw.tolist() == [flaw]
    assert find_best_frames(tmp_path / "20.mp4")[0].frame_index >= 20


def test_no_flaw_is_false():
    assert [flaw for flaw in Flaw if not flaw] == [Flaw.NONE]


def test_unedited_footage_is_hardly_ever_ruled_out(samples):
    assert (score_video(samples / "carphone_pristine.mp4").frames.flaw == Flaw.NONE).mean() > 0.95


def test_changing_slides_are_content_and_beat_a_stray_picture(bunny, tmp_path):
    words, slides = ["Loops repeat", "for item in list:", "Why test?", "SELECT * FROM t", "x = 2 + 2", "Summary"], []
    for number in range(12):
        slides.append(np.full((360, 640, 3), (255, 20)[number % 2], np.uint8))
        for line in range(2 + number % 5):
            place, ink = (30 + 12 * number, 70 + 50 * line), [((0, 0, 90), (230, 230, 230))[number % 2]]
            cv2.putText(slides[-1], words[(number + line) % 6], place, number % 4, 1.1, *ink, 2)
    frames = [slide for slide in slides for _ in range(6)] + [cv2.GaussianBlur(bunny[0], (0, 0), 9)] * 2
    path = write_video(tmp_path / "v.mp4", frames, rate=2)
    assert (score_video(path, frames=range(15, 60, 6)).frames.flaw == Flaw.TITLE).sum() == 0
    assert find_best_frames(path)[0].frame_index < 72

    logo = cv2.circle(BLACK.copy(), (320, 180), 70, (255, 255, 255), 14)
    path = write_video(tmp_path / "with-logo.mp4", [logo] * 6 + frames[:72], rate=2)
    picked = [pick.frame_index for pick in find_best_frames(path, 12)]
    assert (len(picked) >= 4, min(picked) >= 6) == (True, True)


@pytest.mark.parametrize(("logits", "titles"), [([-0.4, 0.5, 0.9], 0), ([-6, 0.5, 0.9], 2), ([-0.4, 0.5, 9], 1)])
def test_pictures_that_all_look_half_like_titles_are_not_parted_by_noise(bunny, logits, titles):
    features = features_of(bunny[:3], extractors=load_engine("cpu", faces=False).extractors)
    readouts = features["readouts"].copy()
    readouts["title_logit"] = logits
    survey = replace(features, columns={**features.columns, "readouts": readouts})
    assert (own_flaws(survey, title_level(survey)) == Flaw.TITLE).sum() == titles
