"""Eyes, people and groups. These clips are among those that the ranker learned from; the face models never saw them."""

import cv2
import numpy as np
import pytest
from PIL import Image

from bestframe_plugin import find_best_frames, read_frames, score_burst, score_video
from bestframe_plugin.features.faces.measure import FaceFinder
from bestframe_plugin.ranking.people import People
from bestframe_plugin.search.engine import load_engine
from bestframe_plugin.video.pictures.photos import Photo
from tests.support import features_of, write_video

# A frame with open eyes and one in mid-blink, model-labelled.
PEOPLE = {
    "woman_flags_speech.mp4": (108, 36),
    "woman_talk_show.mp4": (24, 4),
    "woman_bookshelf.mp4": (165, 139),
    "older_woman_headscarf_rose.mp4": (186, 62),
}


@pytest.fixture(scope="module")
def portraits(footage, face_models):
    """Each person's (open, shut) pictures, 300 pixels square."""
    pairs = []
    for name, numbers in PEOPLE.items():
        found = dict(read_frames(footage / "portrait" / name, numbers))
        pairs.append([cv2.resize(found[number], (300, 300), interpolation=cv2.INTER_AREA) for number in numbers])
    return pairs


@pytest.fixture(scope="module")
def find(face_models):
    finder = FaceFinder(face_models)
    return lambda pixels: finder.find(Photo(pixels), Photo(pixels).rgb(640))[0]


def group(portraits, blinking=()):
    return np.hstack([pair[person in blinking] for person, pair in enumerate(portraits)])


def test_a_face_is_found_where_there_is_one(find, talker, bunny):
    [face] = find(talker[0])
    assert face["centre"] == pytest.approx((0.52, 0.47), abs=0.08)
    assert len(find(bunny[0][:, 320:])) == 0


def test_shut_eyes_measure_less_than_half_of_open_ones(find, portraits):
    for opened, shut in portraits:
        assert find(shut)["eyes"] < find(opened)["eyes"] / 2


def test_one_persons_blink_spoils_a_group(portraits, tmp_path):
    blinkers = [number // 6 % len(portraits) for number in range(100)]
    frames = [group(portraits, () if 60 <= number < 70 else [blinkers[number]]) for number in range(100)]
    path = write_video(tmp_path / "group.mp4", frames)
    picks = find_best_frames(path, 3)
    assert [60 <= pick.frame_index < 70 for pick in picks] == [True]
    scored = score_video(path).frames
    assert (scored.faces == len(portraits)).all()
    assert np.flatnonzero(~scored.blink).tolist() == list(range(60, 70))


def test_a_burst_prefers_the_photo_where_nobody_blinks(portraits, tmp_path):
    paths = [tmp_path / f"{number}.jpg" for number in range(4)]
    for path, blinking in zip(paths, ([0, 1], [2], [], [3]), strict=True):
        Image.fromarray(group(portraits, blinking)).save(path, quality=92)
    photos = score_burst(paths).photos
    order = np.argsort([photo.score for photo in photos])
    assert (order[0], order[-1]) == (0, 2)
    assert "eyes open" in photos[2].reasons


def test_a_face_that_fills_the_picture_is_found(find, portraits):
    close_ups = []
    for opened, _ in portraits:
        [face] = find(opened)
        side = round(0.8 * face["pixels"])
        close_ups.append(
            cv2.resize(cv2.getRectSubPix(opened, (side, side), (300 * face["centre"]).tolist()), (300, 300))
        )
    assert min(len(find(close_up)) for close_up in close_ups) == 0  # by the detector's usual pass
    frames = features_of(close_ups, range(len(close_ups)), load_engine("cpu").extractors)
    assert frames.face_count.tolist() == [1] * len(close_ups)


def test_people_are_followed_across_a_cut_and_a_change_of_places(portraits):
    shots = [group(portraits), group(portraits, [1]), portraits[2][0], group(portraits[::-1])]
    frames = features_of(shots, (0, 0.3, 5, 60), load_engine("cpu").extractors)
    people = People.track(frames)
    first, blinked, alone, swapped = (
        people.identify(one)[np.argsort(one.faces["centre"][:, 0])].tolist()
        for one in map(frames.take, [[0], [1], [2], [3]])
    )
    assert len(set(first)) == len(portraits)
    assert (blinked, alone, swapped) == (first, [first[2]], first[::-1])


@pytest.mark.parametrize("name", PEOPLE)
def test_near_rescues_a_blink(footage, face_models, name):
    path, (_, shut) = footage / "portrait" / name, PEOPLE[name]
    scores = score_video(path, frames=[shut])
    assert scores.frames.blink.tolist() == [True]
    [pick] = find_best_frames(path, near=scores.video.time_of(shut))
    assert abs(pick.time_seconds - scores.video.time_of(shut)) <= 0.5
    assert score_video(path, frames=[pick.frame_index]).frames.blink.tolist() == [False]


def test_a_face_that_vanishes_for_a_moment_lowers_the_score(portraits, tmp_path):
    covered = group(portraits)
    covered[60:240, 60:240] = cv2.blur(covered[60:240, 60:240], (90, 90))
    path = write_video(tmp_path / "group.mp4", [group(portraits)] * 21 + [covered] + [group(portraits)] * 20)
    scored = score_video(path, frames=[20, 21]).frames
    assert scored.faces.tolist() == [4, 3]
    assert scored.score[1] < scored.score[0] - 0.15


@pytest.mark.parametrize("person", range(3))
@pytest.mark.parametrize("blur", [4, 12])
def test_a_sleeping_face_beats_a_blurred_frame(portraits, tmp_path, person, blur):
    opened, shut = portraits[person]
    path = write_video(tmp_path / "v.mp4", [shut] * 100 + [cv2.GaussianBlur(opened, (0, 0), blur)] * 25)
    picks = find_best_frames(path)
    assert (picks[0].frame_index < 100, picks.warnings) == (True, ())


def test_a_blink_is_one_also_in_someone_who_later_sleeps(portraits, tmp_path):
    opened, shut = portraits[0]
    path = write_video(tmp_path / "v.mp4", [opened] * 40 + [shut] * 4 + [opened] * 56 + [shut] * 100)
    assert score_video(path, frames=[20, 42, 150]).frames.blink.tolist() == [False, True, False]
    assert find_best_frames(path)[0].frame_index in (*range(40), *range(44, 100))
