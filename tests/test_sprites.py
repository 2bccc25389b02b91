"""`bestframe sprites`, and sprites and previews from the watcher."""

import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from PIL import Image

import bestframe_plugin as bestframe
from tests.media.make_awkward import card
from tests.support import ODD_NAME, answers, barcode, ffmpeg, run, write_video
from tests.test_faces import portraits  # noqa: F401
from tests.watching import ONCE, upload

CUE = re.compile(
    r"\n\d\d:(\d\d):(\d\d\.\d{3}) --> \d\d:(\d\d):(\d\d\.\d{3})\n([\w.%~-]+)#xywh=(\d+),(\d+),(\d+),(\d+)\n"
)


def counting(path, frames=24, rate=2, first=0, keyframe_every=3):
    """Each frame shows its number."""
    pictures = [card(first + n).repeat(10, 0).repeat(10, 1).astype("u1") for n in range(frames)]
    return write_video(path, pictures, rate, g=str(keyframe_every), sc_threshold="0")


def sprites(video, *options):
    done = run("sprites", video, "--json", "--no-faces", *options)
    assert done.returncode == 0, done.stderr
    return answers(done)[0]


def cues(vtt):
    """The start, the end and the number shown, as a player finds them."""
    text, found = Path(vtt).read_text("ascii"), []
    assert CUE.sub("", text) == "WEBVTT\n"
    for m0, s0, m1, s1, address, *box in CUE.findall(text):
        x, y, width, height = map(int, box)
        sheet = np.asarray(Image.open(Path(vtt).with_name(unquote(address))))
        tile = sheet[y : y + height, x : x + width]
        assert tile.shape[:2] == (height, width)
        found.append((60 * int(m0) + float(s0), 60 * int(m1) + float(s1), barcode(tile)))
    return found


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_each_cue_shows_a_frame_of_its_time_and_a_second_run_leaves_no_stale_sheet(tmp_path):
    video = counting(tmp_path / "a #1?%.mp4", 23)
    report = sprites(video, "--every", 0.1)
    assert len(report["sheets"]) == 2
    assert cues(report["file"]) == [(n / 10, (n + 1) / 10, n // 5) for n in range(115)]
    report = sprites(video, "--every", 5)
    assert cues(report["file"]) == [(0, 5, 6), (5, 10, 15), (10, 11.5, 21)]  # the keyframes nearest the middles
    assert report["frames"] == [6, 15, 21]
    assert names(tmp_path) == ["a #1?%-sprites-0.jpg", "a #1?%.mp4", "sprites-a #1?%.vtt"]


@pytest.mark.parametrize("stem", [ODD_NAME, "S", "sprites", "é" * 125], ids=range(4))
def test_any_name_is_an_address_and_no_subtitle_to_kodi(tmp_path, stem):
    vtt = Path(sprites(counting(tmp_path / f"{stem}.mp4", 2))["file"])
    assert cues(vtt) == [(0, 1, 0)]
    assert not vtt.name.lower().startswith(stem.lower())


def test_a_frame_that_is_held_fills_its_stretches(has_ffmpeg, tmp_path):
    gappy = "-vf select='lt(n,2)+gt(n,8)' -fps_mode vfr -g 1"
    video = ffmpeg("-i", counting(tmp_path / "plain.mp4", 12), gappy, tmp_path / "held.mp4")
    assert [shown for *_, shown in cues(sprites(video)["file"])][1:4] == [1, 1, 1]


def test_blank_and_faded_frames_give_way_to_any_better_one(bunny, tmp_path):
    picture = bunny[40][::4, ::4]
    gains = [0] * 19 + [1] + [0] * 7 + [1] + [0] * 12 + [0.2] * 4 + [1] * 16 + [0] * 20
    video = write_video(tmp_path / "a.mp4", [(picture * g).astype("u1") for g in gains], 10, g="20", sc_threshold="0")
    *lit, black = sprites(video, "--every", 2)["frames"]
    assert [gains[frame] for frame in lit] == [1, 1, 1]
    assert [frame // 20 for frame in [*lit, black]] == [0, 1, 2, 3]


def test_a_blink_gives_way(portraits, tmp_path):  # noqa: F811
    pictures = [pair[n < 2] for pair in portraits for n in range(5)]
    video = write_video(tmp_path / "a.mp4", pictures, 5, g="5", sc_threshold="0")
    assert bestframe.save_sprites(video, faces=False).tiles.frame_indices == (0, 5, 10, 15)
    assert bestframe.save_sprites(video).tiles.frame_indices == (2, 7, 12, 17)


def test_jellyfin_gets_whole_sheets_that_follow_the_video(tmp_path):
    for first in (0, 100):
        report = sprites(counting(tmp_path / "Film.mp4", first=first), "--naming", "jellyfin", "--width", 101)
        assert names(tmp_path) == ["Film.mp4", "Film.trickplay/100 - 10x10/0.jpg"]
        sheet, height = np.asarray(Image.open(*report["sheets"])), report["tile_height"]
        assert sheet.shape == (10 * height, 1000, 3)
        assert [barcode(sheet[:height, x : x + 100]) - first for x in (0, 100)] == [9, 21]


@pytest.mark.parametrize("name", ["a-sprites-0.jpg", "sprites-a.vtt"])
def test_a_file_of_the_users_is_kept(tmp_path, name):
    video = counting(tmp_path / "a.mp4", 2)
    (tmp_path / name).write_text("mine")
    assert run("sprites", video, "--no-faces").returncode == 1
    assert (names(tmp_path), (tmp_path / name).read_text()) == (sorted(["a.mp4", name]), "mine")
    assert cues(sprites(video, "--force")["file"]) == [(0, 1, 0)]


@pytest.mark.parametrize("options", ["--every 0", "--every 0.01", "--every soon", "--width 5000", "-o a.vtt", "-o -"])
def test_wrong_usage(options):
    assert run("sprites", "clip.mp4", *options.split()).returncode == 2


def test_the_watcher_makes_refreshes_and_restores_them(thread_workers, folder, tmp_path):
    def watch():
        done = run("watch", folder, *ONCE, "--sprites", "--preview", "--out", tmp_path / "out")
        return [event for event in answers(done) if event["event"] == "done"]

    upload(folder / "day" / "a.mp4", 5)
    [event] = watch()
    vtt, sheet = map(Path, event["sprites"])
    assert names(tmp_path / "out" / "day") == ["a-poster.jpg", Path(event["preview"]).name, sheet.name, vtt.name]
    assert (cues(vtt)[0][2], watch()) == (5, [])
    upload(folder / "day" / "a.mp4", 6)
    assert (len(watch()), cues(vtt)[0][2], barcode(Image.open(event["preview"]).convert("RGB"))) == (1, 6, 6)
    sheet.unlink()
    assert (len(watch()), sheet.exists()) == (1, True)


def test_the_watcher_follows_no_link_in_place_of_a_trickplay_folder(thread_workers, folder, tmp_path):
    upload(folder / "a.mp4")
    (tmp_path / "elsewhere").mkdir()
    (folder / "a.trickplay").symlink_to(tmp_path / "elsewhere")
    done = run("watch", folder, *ONCE, "--sprites", "--naming", "jellyfin")
    assert ("a.trickplay exists and is a link" in done.stdout, list((tmp_path / "elsewhere").iterdir())) == (True, [])
