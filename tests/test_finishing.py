"""Crops, black bars, sizes, servers' names, sheets and previews."""

from fractions import Fraction

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bestframe_plugin import score_video
from bestframe_plugin.features.faces.measure import FACE
from bestframe_plugin.features.scene import SCENE
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.video import open_video
from bestframe_plugin.outputs.servers import artwork
from bestframe_plugin.ranking.comparison import Comparison
from bestframe_plugin.search.crops import Framing, suits
from bestframe_plugin.search.framing import Slide, best_cut
from bestframe_plugin.video.pictures.borders import WHOLE, find_window
from tests.support import answers, rgb_frames, run, write_video


def barred(frame, across=0, down=0):
    return np.pad(frame, ((down, down), (across, across), (0, 0)))


@given(
    st.lists(st.tuples(st.floats(0.1, 0.9), st.floats(0.08, 0.3)), min_size=1, max_size=2), st.sampled_from([1, 9 / 16])
)
def test_no_face_is_cut_where_some_cut_avoids_it(found, shape):
    faces = np.zeros(len(found), FACE)
    faces["centre"][:, 0], faces["size"] = np.transpose(found)
    slide, half = Slide.of(16 / 9, shape), 0.56 * faces["size"] * 0.75
    first, last = (faces["centre"][:, 0] + np.array([-half, half])).clip(0, 1)

    def is_clean(start, margin):
        whole = (first >= start + margin) & (last <= start + slide.length - margin)
        return whole.any() and (whole | (last <= start - margin) | (first >= start + slide.length + margin)).all()

    if any(is_clean(start, 0.005) for start in slide.starts[::2]):
        assert is_clean(best_cut(faces, np.zeros((), SCENE), 16 / 9, slide).start, -0.001)


def test_bars_are_found_with_a_caption_in_one_and_not_in_a_title(bunny):
    frame = barred(bunny[0][:270], down=45)
    cv2.putText(frame, "Some subtitle", (220, 345), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255, 255, 255), 2)
    assert find_window(frame).cut(frame).shape == (270, 640, 3)
    frame[:315] = 0
    assert find_window(frame) == find_window(bunny[0]) == WHOLE


@pytest.mark.parametrize("bars", [{"down": 64}, {"across": 192}])
def test_bars_sway_no_score_and_are_trimmed_from_crops(face_models, talker, tmp_path, bars):
    frames = [frame[:, 12:] for frame in talker[:60:2]]  # without its own dark edge
    frames = [cv2.resize(frame, (640, 360)) for frame in frames]
    plain = score_video(write_video(tmp_path / "plain.mp4", frames, crf="0")).frames.score
    video = write_video(tmp_path / "barred.mp4", [barred(frame, **bars) for frame in frames], crf="0")
    scores = score_video(video).frames.score
    assert np.median(np.abs(scores - plain)) < 0.01
    assert plain[scores.argmax()] >= plain.max() - 0.03
    for path in run("pick", video, "--crop", "16:9,1:1").stdout.splitlines():
        pixels = np.asarray(Image.open(path))
        assert 350 <= len(pixels) <= 360
        assert min(edge.mean() for edge in (pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1])) > 10


def test_a_crop_follows_the_face_and_prefers_a_frame_where_it_fits(face_models, talker, tmp_path):
    close = [cv2.resize(frame[50:230, 170:490], (640, 360)) for frame in talker[:20]]
    aside = [
        np.hstack([frame[:, :160:-1][:, :400], cv2.resize(frame[:, 170:490], (240, 360))]) for frame in talker[:20]
    ]
    for frame in aside:
        frame[:, :400] = cv2.GaussianBlur(frame[:, :400], (0, 0), 25)
    video = write_video(tmp_path / "v.mp4", close + aside)
    with open_video(video, Scoring()) as scorer:
        frames = Comparison(scorer.store.read(np.array([10, 30]), scorer.engine.extractors), scorer.survey().baseline)
    too_wide, fitting = suits(Framing(Fraction(9, 16)), scorer.video)[0](frames)
    assert too_wide < fitting - 0.3
    [pick] = answers(run("pick", video, "--crop", "9:16", "--json", "--format", "png"))[0]["picks"]
    assert (pick["frame"] >= 20, pick["crop"]) == (True, "9:16")
    cut = np.asarray(Image.open(pick["image"]))
    assert 400 <= cv2.matchTemplate(aside[pick["frame"] - 20], cut, cv2.TM_SQDIFF).argmin() <= 438


def test_sizes_and_names(short_clip):
    def made(*options):
        paths = run("pick", short_clip, *options, cwd=short_clip.parent).stdout.splitlines()
        return {path.rpartition("/")[2]: Image.open(path).size for path in paths}

    assert made("--crop", "16:9, 1x1,9:16", "--width", 144) == {
        "clip-poster-16x9.jpg": (144, 81),
        "clip-poster-1x1.jpg": (144, 144),
        "clip-poster-9x16.jpg": (144, 256),
    }
    assert made("--naming", "kodi") == {
        "clip-poster.jpg": (120, 180),
        "clip-fanart.jpg": (320, 180),
        "clip-thumb.jpg": (320, 180),
    }


def test_an_episode_gets_one_wide_picture(tmp_path):
    assert artwork("plex", tmp_path / "Show - s01e02.mkv") == {"": Fraction(16, 9)}
    assert list(artwork("plex", tmp_path / "Film (2020) 1920x1080.mkv")) == ["", "-fanart"]


@pytest.mark.parametrize(
    ("name", "most", "shrunk"), [("a.jpg", 20000, False), ("a.webp", 3000, True), ("a.png", 30000, True)]
)
def test_max_bytes(short_clip, name, most, shrunk):
    run("pick", short_clip, "-o", path := short_clip.with_name(name), "--max-bytes", f"{most // 1000}kB")
    assert (0.7 * most < path.stat().st_size <= most, Image.open(path).width < 320) == (True, shrunk)


@pytest.mark.parametrize(
    "options", ["--crop 16", "--crop 0:1", "--max-bytes big", "--naming plex -n 2", "--print ss --json"]
)
def test_wrong_usage(options):
    assert run("pick", "clip.mp4", *options.split()).returncode == 2


def test_a_sheet_shows_its_picks_in_order_of_time(flashes, tmp_path):
    video = flashes(tmp_path / "v.mp4")
    [answer] = answers(run("sheet", video, "--json", "--columns", 3, "--width", 999, "-o", tmp_path / "s.png"))
    sheet, frames = np.asarray(Image.open(answer["file"])), rgb_frames(video)
    matches = [cv2.matchTemplate(sheet, frames[n][20:160, 20:300], cv2.TM_CCOEFF_NORMED) for n in (20, 61, 100)]
    assert [(match.max() > 0.8, cv2.minMaxLoc(match)[3][0] // 333) for match in matches] == [
        (True, n) for n in range(3)
    ]


@pytest.mark.parametrize("form", ["webp", "gif", "mp4"])
def test_a_preview_loops_and_stays_inside_its_shot(face_models, bunny, tmp_path, form):
    black = [np.zeros((180, 320, 3), np.uint8)] * 20
    video = write_video(tmp_path / "v.mp4", black + [frame[::2, ::2] for frame in bunny[20:40]] + black)
    path = run("preview", video, "--format", form, "--width", 161).stdout.strip()
    if form == "mp4":
        frames = rgb_frames(path)
    else:
        image = Image.open(path)
        frames = [image.seek(n) or np.asarray(image.convert("RGB")) for n in range(image.n_frames)]
        assert image.info["loop"] == 0
    assert (5 <= len(frames) / (2 if form == "mp4" else 1) <= 10, min(frame.mean() for frame in frames) > 60) == (
        True,
        True,
    )
