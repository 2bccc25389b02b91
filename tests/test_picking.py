"""The library's entry points."""

from fractions import Fraction
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from bestframe_plugin import OptionError, find_best_frames, pick_peaks, score_burst, score_video
from bestframe_plugin.features import statistics
from bestframe_plugin.jobs.declarations import PosterJob
from bestframe_plugin.jobs.posters import find_posters
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.video import open_video
from bestframe_plugin.search import budget
from bestframe_plugin.video.source import Video
from tests.support import write_video

pytestmark = pytest.mark.usefixtures("face_models")


def blurred(frame, sigma=2.5):
    return cv2.GaussianBlur(frame, (0, 0), sigma)


@pytest.mark.parametrize("scene", ["bunny", "talker"])
def test_finds_the_only_sharp_frame_at_ntsc_rate(scene, request, tmp_path):
    frames = [
        frame if n == 47 else blurred(frame, 4)
        for n, frame in enumerate(request.getfixturevalue(scene)[60:][::-1] + request.getfixturevalue(scene)[60:])
    ]
    [best] = find_best_frames(write_video(tmp_path / "v.mp4", frames, Fraction(30000, 1001)))
    assert (best.frame_index, best.time_seconds, best.timecode) == (47, Fraction(47 * 1001, 30000), "00:00:01:17")
    assert "sharp" in best.reasons


@pytest.mark.parametrize("repeats", [1, 3, 7])  # surveyed at every neighbour, at every second one, and by keyframes
def test_a_frame_has_one_score_however_it_is_reached(talker, tmp_path, repeats):
    path = write_video(tmp_path / "v.mp4", [frame[::2, ::2] for frame in talker] * repeats, g="30")
    scored = score_video(path, cache=False).frames
    full = scored.score
    assert len(full) == 120 * repeats
    assert scored.faces.all()
    for pick in find_best_frames(path, 3, cache=False):
        assert pick.score == full[pick.frame_index]
    for options in ({"frames": [3, 50, 119]}, {"ranges": ["1-1.4", (4, 4.2)]}):
        some = score_video(path, cache=False, **options).frames
        assert some.score.tolist() == full[some.frame_index].tolist()
    assert find_best_frames(path)[0].score >= np.quantile(full, 0.9)


def test_picking_again_needs_no_video(clip):
    scores = score_video(clip)
    clip.unlink()
    assert pick_peaks(scores)[0].frame_index == scores.frames.score.argmax()
    picks = pick_peaks(scores, 3, min_gap_seconds=0.6)
    assert [pick.rank for pick in picks] == [1, 2, 3]
    assert sorted(picks, key=lambda pick: -pick.score) == list(picks)
    assert np.diff(sorted(pick.time_seconds for pick in picks)).min() >= Fraction(3, 5)
    assert 25 <= pick_peaks(scores, ranges=["1-1.2"])[0].frame_index < 30


@pytest.mark.parametrize("alone", [(1, 2), [1, 2], ("1", "0:02"), "1-2"])
def test_one_range_needs_no_list(clip, alone):
    assert score_video(clip, ranges=alone, faces=False).frames.frame_index.tolist() == list(range(25, 50))


def test_ranges_bound_the_search(clip):
    picks = find_best_frames(clip, 4, ranges=["-0.6", "2-"])
    assert all(pick.frame_index < 15 or pick.frame_index >= 50 for pick in picks)
    assert find_best_frames(clip, ranges=["00:00:01:05-00:00:01:06"])[0].frame_index == 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"near": 60}, "outside the video, which lasts 3.00 s"),
        ({"ranges": ["10-"]}, "holds no frame"),
        ({"ranges": ["0-0.5"], "near": 2.5}, "No frame near"),
        ({"ranges": (1, 2, 3)}, "not a range"),
        ({"ranges": [(1, [2])]}, "not a time"),
        ({"count": 0}, "Ask for 1 to 1000"),
        ({"device": "tpu"}, "Choose from auto"),
    ],
)
def test_options_that_do_not_fit_say_why(clip, options, message):
    with pytest.raises(OptionError, match=message):
        find_best_frames(clip, **options)


def test_progress_is_reported_to_the_end_and_can_cancel(clip, monkeypatch):
    reports = []
    score_video(clip, on_progress=lambda *report: reports.append(report))
    assert reports[-1] == ("Scoring", 75, 75)

    closed, close = [], Video.close
    monkeypatch.setattr(Video, "close", lambda video: closed.append(close(video)))
    with pytest.raises(ZeroDivisionError):
        find_best_frames(clip, cache=False, on_progress=lambda *_: 1 / 0)
    assert len(closed) == 1


def test_a_burst_ranks_the_sharp_photo_first_in_any_order_or_orientation(bunny, tmp_path):
    paths = [tmp_path / name for name in ("soft.jpg", "sharp.png", "dark.jpg", "turned.png", "broken.jpg")]
    for path, pixels in zip(paths, (blurred(bunny[60]), bunny[61], bunny[62] // 4), strict=False):
        Image.fromarray(pixels).save(path)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(bunny[61])).save(paths[3], exif=exif)
    paths[4].write_bytes(paths[0].read_bytes()[:900])
    soft, sharp, dark, turned, broken = photos = score_burst(paths).photos
    assert sharp.score == turned.score > max(soft.score, dark.score)
    assert (broken.score, "cannot be read" in broken.error) == (None, True)
    assert score_burst(paths[::-1]).photos == photos[::-1]


@pytest.mark.parametrize("keyframe_every", ["5", "9999"])
def test_a_budget_gives_the_best_found_so_far(face_models, bunny, tmp_path, monkeypatch, keyframe_every):
    """By a clock that moves only when a frame is measured. Only the last third of the video has a picture."""
    frames = [frame[::4, ::4] * (n >= 250 or keyframe_every != "5") for n, frame in enumerate(bunny * 3)]
    video, measured, extract = (
        write_video(tmp_path / "v.mp4", frames, rate=3, g=keyframe_every),
        [],
        statistics.signature,
    )
    monkeypatch.setattr(statistics, "signature", lambda *given: (measured.append(1), extract(*given))[1])
    monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=lambda: len(measured) / 10))

    def picked(seconds):
        measured.clear()
        with open_video(video, Scoring(cache=False)) as scorer:
            return find_posters(scorer, PosterJob(budget=seconds))

    hurried, spent = picked(4), len(measured)
    assert (spent <= 45, hurried[0].score > 0.25, "budget" in hurried.warnings[0]) == (True, True, True)
    assert picked(1000).picks == picked(None).picks and len(measured) > 55
    assert len(picked(0.01)) == 1


def test_many_picks_are_no_near_repeats_unless_a_gap_is_set(bunny, talker, tmp_path):
    path = write_video(tmp_path / "v.mp4", [frame[::2, ::2] for frame in bunny[90:] + talker[:30] + bunny[90:]])
    assert sorted(42 <= pick.frame_index < 72 for pick in find_best_frames(path, 15)) == [False, True]
    assert len(find_best_frames(path, 15, min_gap_seconds=0.2)) > 4


def test_a_passing_subtitle_loses_to_the_clean_frame(reported):
    assert find_best_frames(reported("subtitled.mp4"))[0].frame_index < 50


def test_a_whole_subject_beats_one_that_is_leaving_the_frame(bunny, tmp_path):
    frames = [frame[:, min(7 * max(n - 15, 0), 280) :][:, :360] for n, frame in enumerate(bunny[60:120])]
    assert find_best_frames(write_video(tmp_path / "v.mp4", frames[::-1]))[0].frame_index >= 30
