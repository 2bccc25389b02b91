"""The Python functions that save, and the kinds of video that all of them take."""

import gc
import io
import pickle
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bestframe_plugin as bestframe
from bestframe_plugin import DecodeError, OptionError, find_best_frames, save_posters
from bestframe_plugin.search import engine
from tests.support import answers, run


def test_python_saves_the_bytes_that_the_command_does(short_clip):
    [answer] = answers(run("pick", short_clip, "--crop", "1:1,90x160", "--quality", 70, "--json"))
    expected = {pick["image"]: Path(pick["image"]).read_bytes() for pick in answer["picks"]}
    for path in short_clip.parent.glob("*.jpg"):
        path.unlink()
    picks = save_posters(short_clip, crop=["1:1", "90x160"], quality=70)
    assert {str(pick.path): pick.path.read_bytes() for pick in picks} == expected
    assert [pick.to_bytes() for pick in picks] == list(expected.values())
    assert [(list(pick.box), pick.image_width) for pick in picks] == [
        (p["box"], p["image_width"]) for p in answer["picks"]
    ]


def test_a_pick_gives_its_picture_until_the_video_changes(short_clip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [pick] = pickle.loads(pickle.dumps(find_best_frames(short_clip.name, crop="1:1")))
    monkeypatch.chdir("/")
    (x, y, width, height), [(_, frame)] = pick.box, bestframe.read_frames(short_clip, [pick.frame_index])
    assert np.array_equal(pick.image(), frame[y : y + height, x : x + width])
    small = Image.open(io.BytesIO(pick.to_bytes("webp", width=64)))
    assert (small.format, small.size) == ("WEBP", (64, 64))
    [peak] = bestframe.pick_peaks(bestframe.score_video(short_clip, frames=[1]))
    assert peak.image(width=32).size == (32, 18)
    short_clip.write_bytes(short_clip.read_bytes() + b"\0")
    with pytest.raises(DecodeError, match="has changed"):
        pick.image()


def test_bytes_and_files_give_the_pick_of_the_path_and_leave_no_copy(short_clip, tmp_path, monkeypatch):
    (spool := tmp_path / "spool").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spool))
    [expected], content = find_best_frames(short_clip), short_clip.read_bytes()
    (written := io.BytesIO()).write(content)
    with short_clip.open("rb") as file:
        picks = [find_best_frames(video)[0] for video in (content, written, file)]
        assert save_posters(file, tmp_path / "out")[0].path == tmp_path / "out" / "clip-poster.jpg"
    assert (picks, written.tell()) == ([expected] * 3, len(content))
    assert picks[2].to_bytes() == expected.to_bytes()
    del picks
    gc.collect()
    assert list(spool.iterdir()) == []


@pytest.mark.parametrize(
    ("video", "error"), [(b"", DecodeError), (b"notes", DecodeError), (io.StringIO("a"), OptionError), (5, OptionError)]
)
def test_what_is_no_video(face_models, video, error):
    with pytest.raises(error):
        find_best_frames(video)


def test_options_are_checked(short_clip):
    with pytest.raises(TypeError, match="widht"):
        save_posters(short_clip, widht=3)
    for options in ({"width": 0}, {"format": "gif"}, {"text_room": "up"}, {"out": "https://user:secret@host/a/"}):
        with pytest.raises(OptionError):
            save_posters(short_clip, **options)
    with pytest.raises(OptionError, match="points to its video"):
        bestframe.save_markers(short_clip.read_bytes(), format="premiere")


def test_each_file_has_a_function(short_clip, has_ffmpeg, tmp_path):
    saved = [
        bestframe.save_markers(short_clip, format="final-cut", every=1.5),
        bestframe.save_sheet(short_clip, width=400),
        bestframe.save_preview(short_clip, count=1, width=64),
        bestframe.save_with_cover(short_clip),
    ]
    assert [one.path.name for one in saved] == [
        f"clip-{end}" for end in ("markers.fcpxml", "sheet.jpg", "preview.webp", "cover.mp4")
    ]
    assert len(saved[0].picks) == saved[0].path.read_text().count("<marker ") == 2
    shoot = bestframe.save_shoot_best([short_clip, "gone.mp4"], tmp_path / "best", count=1, timeline=tmp_path / "a.xml")
    assert (shoot[0].video.path, shoot[0].path.name, list(shoot.failures)) == (short_clip, "01-clip.jpg", ["gone.mp4"])
    assert shoot[0].image().size == (320, 180) and "clip.mp4" in (tmp_path / "a.xml").read_text()


def test_threads_share_one_model(short_clip, tmp_path, monkeypatch):
    loaded, load = [], engine.load_backend
    monkeypatch.setattr(engine, "load_backend", lambda *given: loaded.append(1) or load(*given))
    engine._backend.cache_clear()
    videos = [shutil.copy(short_clip, tmp_path / f"{number % 2}.mp4") for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        picks = [picks[0] for picks in pool.map(lambda video: save_posters(video, near=1), videos)]
    assert (len(loaded), len({pick.frame_index for pick in picks})) == (1, 1)
    assert {pick.path.name for pick in picks} == {"0-poster.jpg", "1-poster.jpg"}
