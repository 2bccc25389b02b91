"""Sizes by name, fitting, titles, logos and `--enhance`, through the command and Python."""

import io
import json
import pickle
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from bestframe_plugin import find_best_frames, read_frames
from bestframe_plugin.compose.rects import Rect, area, intersection
from bestframe_plugin.jobs.declarations import PosterJob
from bestframe_plugin.jobs.result import settings_hash
from tests.support import answers, run, write_video


def picked(*arguments):
    done = run("pick", "--json", *arguments)
    assert done.returncode == 0, done.stderr
    return answers(done)[0]


def pixels_of(pick):
    return np.asarray(Image.open(pick["image"]).convert("RGB")).astype(int)


def amber(pixels):
    """Where the default style's rule is."""
    return np.abs(pixels - (255, 204, 51)).max(2) < 12


@pytest.fixture(scope="module")
def _speaker(face_models, talker, tmp_path_factory):
    """A face in the middle of a plain wall, 640 x 360."""
    faces = (cv2.resize(frame[:, 190:470], (110, 160)) for frame in talker[:4])
    frames = [np.pad(face, ((100, 100), (265, 265), (0, 0)), constant_values=110) for face in faces]
    return write_video(tmp_path_factory.mktemp("speaker") / "v.mp4", frames)


@pytest.fixture
def speaker(_speaker, tmp_path):
    return shutil.copy(_speaker, tmp_path / "our_first_talk.mp4")


@pytest.fixture
def logo(tmp_path_factory):
    path = tmp_path_factory.mktemp("logo") / "logo.png"
    Image.new("RGB", (60, 30), (255, 0, 255)).save(path)
    return path


def test_each_preset_has_its_sites_size_and_limit(speaker):
    picks = picked(speaker, "--preset", "youtube,shorts", "--preset", "Instagram,opengraph")["picks"]
    sizes = {pick["image"].rpartition("-")[2]: Image.open(pick["image"]).size for pick in picks}
    assert sizes == {
        "youtube.jpg": (1280, 720),
        "shorts.jpg": (1080, 1920),
        "instagram.jpg": (1080, 1350),
        "opengraph.jpg": (1200, 630),
    }
    assert PosterJob(preset="youtube").encoding.max_bytes == 2_000_000
    assert PosterJob(preset="youtube", max_bytes="1M").encoding.max_bytes == 1_000_000
    assert PosterJob(preset="instagram", max_bytes="9M").encoding.max_bytes == 8_000_000


def test_a_size_or_a_width_is_met_and_enlarging_by_over_two_warns(speaker):
    sized = picked(speaker, "--size", "1280x720")
    assert (Image.open(sized["picks"][0]["image"]).size, sized["warnings"]) == ((1280, 720), [])
    tall = picked(speaker, "--crop", "9:16", "--width", 1080)
    assert Image.open(tall["picks"][0]["image"]).size == (1080, 1920)
    assert "enlarged 5.3 times" in tall["warnings"][0]


def test_pad_shows_the_very_frame_on_the_colour_asked_for(speaker):
    [pick] = picked(speaker, "--size", "640x640", "--fit", "pad", "--background", "#102030", "--format", "png")["picks"]
    [(_, frame)], pixels = read_frames(speaker, [pick["frame"]]), pixels_of(pick)
    assert np.array_equal(pixels[140:500], frame)
    assert (np.delete(pixels, np.s_[140:500], 0) == (16, 32, 48)).all()


def test_zoom_keeps_the_frames_own_pixels_around_the_face(speaker):
    [pick] = picked(speaker, "--zoom", "--format", "png")["picks"]
    (x, y, width, height), [(_, frame)] = pick["box"], read_frames(speaker, [pick["frame"]])
    assert 320 <= width < 450 and 0.35 < pick["focus"][0] < 0.65
    assert np.array_equal(pixels_of(pick), frame[y : y + height, x : x + width])


def test_text_room_moves_a_centred_speaker_aside(speaker):
    left, right = (picked(speaker, "--text-room", side)["picks"][0] for side in ("left", "right"))
    assert right["focus"][0] < 0.42 and left["focus"][0] > 0.58
    assert (left["image_width"], left["image_height"]) == (640, 360)


def test_a_title_and_a_logo_are_drawn_beside_the_face_and_again_from_python(speaker, logo):
    [pick] = find_best_frames(speaker, preset="youtube", title="{name}", logo=logo)
    logo.unlink()
    image, layout = pickle.loads(pickle.dumps(pick)).image(), pick.composition.layout
    assert pick.composition.design.title == "our first talk"
    face = Rect(*pick.focus, *pick.focus).grown(0.08)
    assert area(intersection(layout.title.rect, face)) == 0
    x, y, width, height = layout.title.rect.scaled(1280, 720).box()
    pixels = np.asarray(image).astype(int)
    assert (pixels[y : y + height, x : x + width].min(2) > 250).mean() > 0.1
    assert (pixels == (255, 0, 255)).all(2).sum() > 3000
    small = Image.open(io.BytesIO(pick.to_bytes("png", width=640)))
    assert small.size == (640, 360)
    assert np.abs(np.asarray(small) - np.asarray(image.reduce(2)).astype(int)).mean() < 3


def test_a_media_servers_poster_has_the_title_and_its_backdrop_has_none(speaker):
    poster, backdrop, _ = picked(speaker, "--naming", "jellyfin", "--title", "{name}", "--width", 600)["picks"]
    assert (poster["image_width"], poster["image_height"]) == (600, 900)
    assert amber(pixels_of(poster)).sum() > 100 and not amber(pixels_of(backdrop)).any()


def test_best_titles_each_still(short_clip, tmp_path):
    done = run("best", short_clip, "-n", 1, "--size", "640x360", "--title", "{name}", "-o", tmp_path / "best")
    assert done.returncode == 0, done.stderr
    [still] = (tmp_path / "best").glob("*.jpg")
    assert amber(pixels_of({"image": still})).sum() > 100


def test_the_frame_is_chosen_with_the_title_in_mind(face_models, talker, tmp_path):
    wall, face = np.full((180, 200, 3), 150, np.uint8), cv2.resize(talker[0][:, 190:470], (120, 180))
    video = write_video(tmp_path / "v.mp4", [np.hstack([face, wall])] * 4 + [np.hstack([wall, face])] * 4, 4)
    left, right = (find_best_frames(video, title="Hi", fit="crop", text_room=side)[0] for side in ("left", "right"))
    assert left.frame_index >= 4 > right.frame_index


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--title", "Hi", "--font", "missing.ttf"], 2, "There is no file missing.ttf"),
        (["--title", "Hi", "--font", "notes.txt"], 2, "notes.txt is not a font"),
        (["--logo", "notes.txt"], 2, "notes.txt is not a picture"),
        (["--logo", "."], 2, "There is no file"),
        (["--preset", "youtube", "--title", "far too many words " * 10], 2, "too long"),
        (["--size", "400x800,1280x720", "--title", "{name} " * 14], 1, "too long"),
        (["--title", "a\x1b[0m"], 2, "not text"),
        (["--title", " \u200b"], 2, "some text"),
        (["--title", "\U0010fffd!"], 2, "No font"),
        (["--preset", "shorts", "--title", "Hi", "--text-room", "left"], 2, "top or the bottom"),
        (["--preset", "instagram", "--format", "png"], 2, "does not take png"),
        (["--preset", "myspace"], 2, "Choose from youtube"),
        (["--preset", "youtube", "--naming", "kodi"], 2, "--preset"),
        (["--title", "Hi", "--width", "20"], 1, "too small"),
        (["--enhance", "--size", "9000x9000"], 1, "too large"),
        (["--size", "16:9"], 2, "is a shape"),
        (["--background", "nice"], 2, "colour"),
    ],
)
def test_bad_input_gets_a_clear_error_and_nothing_is_written(speaker, tmp_path, options, status, words):
    (tmp_path / "notes.txt").write_text("Hello")
    before = set(tmp_path.iterdir())
    done = run("pick", speaker, *options, cwd=tmp_path)
    assert (done.returncode, set(tmp_path.iterdir())) == (status, before)
    assert words in " ".join(done.stderr.split())


def test_a_watcher_can_tell_that_the_logo_has_changed(logo):
    before = settings_hash(PosterJob(logo=logo))
    assert settings_hash(PosterJob(logo=shutil.copy(logo, logo.with_stem("copy")))) == before
    Image.new("RGB", (60, 30), "red").save(logo)
    assert settings_hash(PosterJob(logo=logo)) != before


@pytest.mark.parametrize("frame", [0, 5])
def test_enhance_gives_a_cleaner_and_brighter_still_at_any_size(face_models, bunny, tmp_path, frame):
    scene, random = bunny[0][::2, ::2] * 0.4, np.random.default_rng(0)
    scene[:40, :80] = 50
    frames = [(scene + random.normal(0, 6, scene.shape)).clip(0, 255).astype(np.uint8) for _ in range(11)]
    video = write_video(tmp_path / "v.mp4", frames, crf="8")
    plain, enhanced = (
        np.asarray(find_best_frames(video, frame=frame, width=480, enhance=enhance)[0].image())[5:50, 5:110, 1]
        for enhance in (False, True)
    )
    assert enhanced.mean() > 1.2 * plain.mean()
    assert enhanced.std() / enhanced.mean() < 0.6 * plain.std() / plain.mean()


def test_a_preset_lifts_a_dim_picture_and_a_size_does_not(face_models, bunny, tmp_path):
    video = write_video(tmp_path / "v.mp4", [(bunny[0][::2, ::2] * 0.4).astype(np.uint8)] * 3)
    shapes = {"preset": "youtube", "fit": "crop"}, {"size": "1280x720"}
    for_site, sized = (np.asarray(find_best_frames(video, **own)[0].image()).mean() for own in shapes)
    assert abs(sized - 0.4 * bunny[0].mean()) < 4 and for_site > 1.3 * sized


def test_a_plain_pick_loads_nothing_for_titles(speaker):
    code = "import json, sys, bestframe_plugin as b; b.save_posters(sys.argv[1]); print(json.dumps([*sys.modules]))"
    loaded = json.loads(subprocess.run([sys.executable, "-c", code, speaker], capture_output=True, check=True).stdout)
    heavy = ("uharfbuzz", "unicode_segmentation_rs", "bestframe_plugin.compose.")
    assert [name for name in loaded if name.startswith(heavy)] == []
