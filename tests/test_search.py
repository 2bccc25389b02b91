"""What the scan gives the search: shots' bodies, no flashes, true focus, and few passes of the decoder."""

from fractions import Fraction

import cv2
import numpy as np
import pytest
from PIL import Image

from bestframe_plugin import find_best_frames, score_burst, score_video
from bestframe_plugin.features.faces import landmarks
from bestframe_plugin.features.faces.measure import FaceFinder
from bestframe_plugin.features.scan import SCAN
from bestframe_plugin.features.scene import SceneExtractor
from bestframe_plugin.ranking.segments import Segments
from bestframe_plugin.search import finish
from bestframe_plugin.search.engine import load_engine
from bestframe_plugin.search.sampling import Grid
from bestframe_plugin.search.scorer import open_scorer
from bestframe_plugin.search.shortlist import shortlist
from bestframe_plugin.video.source import Video
from tests.support import answers, features_of, ffmpeg, rgb_frames, run, write_video

pytestmark = pytest.mark.usefixtures("face_models")

SHOT = 40


def small(frames):
    return [np.ascontiguousarray(frame[::2, ::2]) for frame in frames]


def lit(frame, lift=70):
    return cv2.convertScaleAbs(frame, alpha=1.3, beta=lift)


@pytest.fixture(scope="module")
def shots(bunny, talker, samples):
    """Six unlike shots of SHOT frames."""
    bikes = rgb_frames(samples / "bikes.mp4", width=320, height=180)
    there_and_back = [bikes[first : first + SHOT // 2] for first in (2, 80, 140, 215)]
    return [small(bunny[40:80]), small(talker[:SHOT]), *(part + part[::-1] for part in there_and_back)]


@pytest.fixture(scope="module")
def film(shots, tmp_path_factory):
    """Over half a minute, with a keyframe on each cut. Each shot opens with three overexposed frames."""
    frames = [lit(frame) if n < 3 else frame for shot in shots * 4 for n, frame in enumerate(shot)]
    return write_video(tmp_path_factory.mktemp("film") / "film.mp4", frames, g=str(SHOT), sc_threshold="0")


@pytest.mark.parametrize("options", [{}, {"crop": "9:16"}])
def test_a_long_films_picks_lie_in_its_shots_bodies_and_are_as_many_as_asked(film, options):
    frames = [pick.frame_index for pick in find_best_frames(film, 3, **options)]
    assert len({frame // SHOT % 6 for frame in frames}) == 3
    assert all(3 <= frame % SHOT < SHOT - 3 for frame in frames), frames


def test_a_shot_that_opens_overexposed_scores_lower_there_and_near_leaves_it(shots, tmp_path):
    dim = [cv2.convertScaleAbs(frame, alpha=0.6) for frame in shots[1]]
    opening = [lit(frame, lift) for frame, lift in zip(dim, (60, 40, 20), strict=False)]
    path = write_video(tmp_path / "v.mp4", shots[0] + opening + dim[3:])
    scores = score_video(path, frames=range(SHOT, SHOT + 12)).frames.score
    assert scores[:3].max() < scores[6:].min()
    assert find_best_frames(path, near=Fraction(SHOT + 1, 25))[0].frame_index >= SHOT + 3


@pytest.mark.parametrize("strength", [0.5, 0.7])
def test_a_dim_view_is_not_taken_for_a_fade_of_its_overexposed_copy(shots, tmp_path, strength):
    dim = [cv2.convertScaleAbs(frame, alpha=strength) for frame in shots[1][:15]]
    path = write_video(tmp_path / "v.mp4", [cv2.convertScaleAbs(frame, alpha=1.6, beta=80) for frame in dim] + dim, 15)
    assert not score_video(path, frames=[18, 22, 26]).frames.flaw.any()
    assert find_best_frames(path)[0].frame_index >= len(dim)


@pytest.mark.parametrize("soft_first", [False, True])
@pytest.mark.parametrize("scene", ["bigbuckbunny.mp4", "bikes.mp4"])
def test_a_copy_that_is_soft_by_a_thousandth_of_the_width_loses(samples, tmp_path, scene, soft_first):
    sharp = rgb_frames(samples / scene, width=1280, height=544)[40:64:4]
    soft = [cv2.GaussianBlur(frame, (0, 0), 1.28) for frame in sharp]
    path = write_video(tmp_path / "v.mp4", soft + sharp if soft_first else sharp + soft, 6)
    assert (find_best_frames(path)[0].frame_index >= len(sharp)) == soft_first


def test_the_reported_losses_of_focus(footage, has_ffmpeg, tmp_path):
    from tests.media import make_reported_2

    for name in ("soft-burst", "focus-lost.mp4"):
        make_reported_2.MAKERS[name](footage, tmp_path / name)
    sharp, soft, softer = score_burst(sorted((tmp_path / "soft-burst").iterdir())).photos
    assert sharp.score > soft.score > softer.score
    assert find_best_frames(tmp_path / "focus-lost.mp4")[0].frame_index < 25


def test_a_burst_is_judged_at_its_own_resolution(bunny, tmp_path):
    """At half their size the two photos are the same."""
    sharp = cv2.resize(bunny[60], (3840, 2160)).astype(np.int16)
    fine = np.random.default_rng(0).integers(-20, 21, (1080, 1920, 1), np.int16).repeat(2, 0).repeat(2, 1)
    fine[:, ::2] *= -1
    for name, pixels in (("a-soft.bmp", sharp), ("b-sharp.bmp", sharp + fine)):
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(tmp_path / name)
    soft, sharp = score_burst(sorted(tmp_path.iterdir())).photos
    assert sharp.score > soft.score + 0.1


@pytest.mark.parametrize("coding", ["-pix_fmt yuv422p10le", "-pix_fmt yuvj444p", "-c:v png", "-vf pad=320:240:0:30"])
def test_the_scan_is_alike_in_any_pixel_format_and_between_bars(has_ffmpeg, short_clip, tmp_path, coding):
    def scanned(path):
        with open_scorer(path, load_engine("cpu")) as scorer:
            return scorer.store.read(np.array([1]), [SCAN])["scan"][0]

    plain, other = (
        scanned(short_clip),
        scanned(ffmpeg("-i", short_clip, f"-frames:v 2 -qp 0 {coding}", tmp_path / "a.mov")),
    )
    assert np.abs(other["signature"]["thumbnail"] - plain["signature"]["thumbnail"].astype(int)).mean() < 3
    assert other["detail"] == pytest.approx(plain["detail"], rel=0.35)


def test_a_shot_between_two_samples_is_shortlisted_from_its_middle(shots):
    segments = Segments.of(features_of(shots[0][:16] + shots[1][:12] + shots[0][16:32] + shots[1][:12]))
    listed = shortlist(segments, np.arange(56), np.array([5, 36]), 1)
    assert (len(listed), listed[0], listed[2]) == (3, 5, 36)  # the last shot is the same view as the second
    assert 19 <= listed[1] < 25


def test_neighbours_are_the_sharpest_of_each_step_and_stay_in_the_shot(shots):
    frames = [frame if n in (6, 16) else cv2.blur(frame, (5, 5)) for n, frame in enumerate(shots[0][:20])]
    segments, everything = Segments.of(features_of(frames + shots[1][:20])), np.arange(40)
    neighbours = finish.neighbours_of(13, segments, everything, np.array([13]), 2)
    assert ({6, 16} <= set(neighbours), len(neighbours) <= 4, neighbours.max() < 20) == (True, True, True)


def test_neighbours_before_a_keyframe_are_left_where_they_cost_a_long_decode():
    grid, neighbours = Grid.of(np.arange(500) / 25, np.array([0, 250])), np.array([246, 248, 252])
    assert finish.affordable(neighbours, np.array([250]), grid, 320 * 180).tolist() == [246, 248, 252]
    assert finish.affordable(neighbours, np.array([250]), grid, 1920 * 1080).tolist() == [252]


@pytest.mark.parametrize("options", ["pick --every 3s", "markers --per-shot"])
def test_many_requests_share_each_pass_and_the_networks_see_few_frames(film, tmp_path, monkeypatch, options):
    passes, seen, decode, see = [], [], Video.decode, SceneExtractor.__call__
    monkeypatch.setattr(Video, "decode", lambda *given: passes.append(1) or decode(*given))
    monkeypatch.setattr(SceneExtractor, "__call__", lambda *given: seen.append(1) or see(*given))
    [answer] = answers(run(*options.split(), film, "--json", "--no-cache", "--no-faces", "-o", f"{tmp_path}/"))
    assert len(answer.get("markers") or answer["picks"]) >= 12
    assert (len(passes) <= 9, len(seen) < 6 * 4 * SHOT / 4) == (True, True), (len(passes), len(seen))


def test_faces_are_looked_for_only_where_a_head_shows(talker, monkeypatch):
    extractors, looked, locate = load_engine("cpu").extractors, [], FaceFinder.locate
    monkeypatch.setattr(FaceFinder, "locate", lambda *given, **named: looked.append(1) or locate(*given, **named))
    trees = cv2.resize(talker[0][40:200, 500:], (640, 360))
    assert (features_of([talker[0], trees], extractors=extractors).face_count.tolist(), len(looked)) == ([1, 0], 1)


def test_the_iris_model_is_spared_a_face_whose_lids_decide_nothing(talker, monkeypatch):
    extractors, calls, eye_points = load_engine("cpu").extractors, [], landmarks.eye_points
    monkeypatch.setattr(landmarks, "eye_points", lambda *given: calls.append(1) or eye_points(*given))
    distant = np.full((360, 640, 3), 90, np.uint8)
    distant[130:220, 240:400] = cv2.resize(talker[0], (160, 90), interpolation=cv2.INTER_AREA)
    found = features_of([talker[0], distant], extractors=extractors)
    assert (found.face_count.tolist(), len(calls)) == ([1, 1], 1)
    assert found.faces["eyes"].min() > 0.15
