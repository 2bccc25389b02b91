"""Folders in which one video is many files, or in which some files only look like videos."""

import io
import os
import shutil
from pathlib import Path
from unittest.mock import patch

import pillow_heif
import pytest
from PIL import Image

import bestframe_plugin as bestframe
from bestframe_plugin import DecodeError
from bestframe_plugin.buckets import client
from bestframe_plugin.buckets.paths import ObjectPath
from bestframe_plugin.jobs.finding import find_videos, is_footage, videos_among
from bestframe_plugin.video.pictures.photos import read_photo
from bestframe_plugin.video.source import Video
from bestframe_plugin.watch.scanner import Scanner
from bestframe_plugin.watch.tree import Tree
from tests.support import answers, ffmpeg, run

PATTERN = "-f lavfi -i testsrc2=s=96x64:r=25:d=2"
HLS = f"{PATTERN} -c:v libx264 -g 10 -hls_time 0.4"
WATCH = ("--once", "--settle", "0", "--no-faces")
QUICK = ("--no-faces", "--json")


def found(folder):
    """By a search, which the watcher's events must agree with."""
    videos = [path for path, _ in find_videos(folder)]
    assert sorted(path for path in folder.rglob("*.*") if is_footage(str(folder), str(path))) == sorted(videos)
    return sorted(path.relative_to(folder).as_posix() for path in videos)


def files(folder, pattern="*.jpg"):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob(pattern))


def fill(folder, sizes):
    for name, size in sizes.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(bytes(size))
    return folder


def playlist(path, *names, more="", end="#EXT-X-ENDLIST\n"):
    path.write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n{more}" + "".join(f"#EXTINF:2,\n{n}\n" for n in names) + end)
    return path


def test_a_disc_gets_one_set_of_outputs_in_its_own_folder(reported, tmp_path, thread_workers):
    discs, films = reported("discs"), ["Juggler (2001)/Juggler (2001)", "Juggler (2011)/Juggler (2011)"]
    for _ in range(2):
        done = run("pick", discs, *QUICK)
        assert (done.returncode, [answer["frame_count"] for answer in answers(done)]) == (0, [100, 100])
        assert files(discs) == [f"{film}-poster.jpg" for film in films]
    assert run("markers", discs, "-n", "1", *QUICK).returncode == run("sprites", discs, *QUICK).returncode == 0
    assert files(discs, "*.edl") == [f"{film}-markers.edl" for film in films]
    assert files(discs, "*-0.jpg") == [f"{film}-sprites-0.jpg" for film in films]
    assert run("watch", discs, "--out", tmp_path / "out", *WATCH).returncode == 0
    assert files(tmp_path / "out") == [f"{film}-poster.jpg" for film in films]
    assert run("best", discs / "Juggler (2001)", "-n", "1", "-o", tmp_path / "best", *QUICK).returncode == 0
    assert files(tmp_path / "best") == ["01-Juggler (2001).jpg"]


@pytest.mark.parametrize(("server", "start"), [("jellyfin", "Film-"), ("kodi", "")])
def test_a_discs_artwork_has_the_names_that_the_server_reads(has_ffmpeg, face_models, folder, server, start):
    (disc := folder / "Film/VIDEO_TS").mkdir(parents=True)
    ffmpeg(f"{PATTERN} -t 0.4 -f dvd", disc / "VTS_01_1.VOB")
    assert run("pick", ".", "--naming", server, *QUICK, cwd=disc).returncode == 0
    assert files(folder) == [f"Film/{start}{kind}.jpg" for kind in ("fanart", "poster", "thumb")]
    (folder / "Film/folder.jpg").write_bytes(b"the user's own")
    assert run("pick", folder, "--naming", server, *QUICK).returncode == 0
    assert not (folder / f"Film/{start}poster.jpg").exists()


def test_which_files_of_discs_and_cards_are_videos(folder):
    sizes = {
        **{f"a/VIDEO_TS/{name}.VOB": 5 for name in ("VIDEO_TS", "VTS_01_0", "VTS_02_1", "VTS_02_2")},
        "a/VIDEO_TS/VTS_01_1.VOB": 8,
        "flat/video_ts.ifo": 1,
        "flat/vts_01_0.vob": 9,
        "flat/vts_01_1.vob": 1,
        **{f"loose/VTS_{name}.VOB": 1 for name in ("01_1", "01_2", "02_1", "03_2")},
        "b/BDMV/STREAM/00000.m2ts": 1,
        "b/BDMV/STREAM/00800.m2ts": 2,
        "b/extras/00001.m2ts": 1,
        "card/AVCHD/BDMV/STREAM/00000.MTS": 1,
        "card/AVCHD/BDMV/STREAM/00001.MTS": 2,
        "p2/CONTENTS/VIDEO/0001AB.MXF": 1,
        "p2/CONTENTS/PROXY/0001AB.MP4": 1,
    }
    assert found(fill(folder, sizes)) == [
        "a/VIDEO_TS/VTS_02_1.VOB",
        *("b/BDMV/STREAM/00800.m2ts", "b/extras/00001.m2ts"),
        *("card/AVCHD/BDMV/STREAM/00000.MTS", "card/AVCHD/BDMV/STREAM/00001.MTS"),
        "flat/vts_01_1.vob",
        *("loose/VTS_01_1.VOB", "loose/VTS_02_1.VOB", "loose/VTS_03_2.VOB"),
        "p2/CONTENTS/VIDEO/0001AB.MXF",
    ]


def test_a_title_whose_next_file_arrives_is_read_again(has_ffmpeg, face_models, folder):
    data = ffmpeg(f"{PATTERN} -q:v 2 -f dvd", folder / "VTS_01_1.VOB").read_bytes()
    first, cut, tree = folder / "VTS_01_1.VOB", len(data) // 4096 * 2048, Tree(folder, None)
    first.write_bytes(data[:cut])
    assert bestframe.find_best_frames(first, faces=False).video.frame_count < 40
    before = tree.version(first.name)
    (folder / "VTS_01_2.VOB").write_bytes(data[cut:])
    assert bestframe.find_best_frames(first, faces=False).video.frame_count == 50
    assert before != tree.version(first.name) == dict(tree.videos())[first.name]
    with pytest.raises(bestframe.OptionError, match="several files"):
        bestframe.best_frames_stream(first)


def test_an_hls_video_gets_one_poster(reported):
    done = run("pick", videos := reported("hls"), "--json")
    assert [(answer["frame_count"], answer["warnings"]) for answer in answers(done)] == [(100, [])] * 2
    assert (done.returncode, files(videos)) == (0, ["fmp4/index-poster.jpg", "mpegts/index-poster.jpg"])


def test_a_master_playlist_stands_for_its_variants(has_ffmpeg, folder):
    for name, options in (("low", "-s 48x32"), ("high", "-hls_flags single_file")):
        (folder / name).mkdir()
        ffmpeg(f"{HLS} -hls_list_size 0 {options}", folder / name / "index.m3u8")
    variants = "#EXT-X-STREAM-INF:BANDWIDTH=1\nlow/index.m3u8\n#EXT-X-STREAM-INF:BANDWIDTH=2\nhigh/index.m3u8?a=b\n"
    (folder / "master.m3u8").write_text(f"#EXTM3U\n{variants}")
    assert found(folder) == ["master.m3u8"]
    with Video(folder / "master.m3u8") as video:
        assert (video.info.width, video.info.frame_count) == (96, 50)


def test_other_playlists_are_passed_over(folder):
    fill(folder, dict.fromkeys(["live1.ts", "live8.ts", "live9.ts", "film.ts", "whole.mp4"], 1))
    playlist(folder / "live.m3u8", "live8.ts", end="")
    playlist(folder / "remote.m3u8", "https://example.invalid/a.ts")
    playlist(folder / "ranges.m3u8", "whole.mp4", more='#EXT-X-MAP:URI="whole.mp4"\n')
    (folder / "favourites.m3u8").write_text("#EXTM3U\n#EXTINF:2,A film\nfilm.ts\n")
    (folder / "broken.m3u8").write_bytes(b"#EXT-X-TARGETDURATION:x\n\xff#EXT-X-STREAM-INF:\n")
    assert found(folder) == ["film.ts", "whole.mp4"]


def test_an_ordinary_video_that_arrives_costs_no_listing(short_clip):
    with patch("os.listdir", side_effect=AssertionError):
        assert is_footage(str(short_clip.parent), str(short_clip))


def test_a_playlist_leads_only_to_segments_of_its_own(has_ffmpeg, folder, tmp_path):
    outside = ffmpeg(PATTERN, tmp_path / "outside.ts")
    shutil.copy(outside, folder / "own.ts")
    ffmpeg(PATTERN, folder / "whole.mp4")
    (folder / "link.ts").symlink_to(outside)
    (folder / "up").symlink_to(tmp_path)
    causes = {
        **dict.fromkeys(["../outside.ts", "%2e%2e/outside.ts", str(outside), outside.as_uri()], "its own folder"),
        **dict.fromkeys(["link.ts", "up/outside.ts"], "is a link"),
        "whole.mp4": "not an HLS segment",
        "late.ts": "still being copied",
    }
    for name, cause in causes.items():
        with pytest.raises(DecodeError, match=cause):
            Video(playlist(folder / "a.m3u8", "own.ts", name))
    with pytest.raises(DecodeError, match="encrypted"):
        Video(playlist(folder / "a.m3u8", "own.ts", more='#EXT-X-KEY:METHOD=AES-128,URI="key"\n'))
    Video(playlist(folder / "a.m3u8", "own.ts")).close()
    with (folder / "a.m3u8").open("rb") as upload, pytest.raises(DecodeError, match="This is a playlist"):
        next(bestframe.read_frames(upload, [0]))
    if getattr(os, "geteuid", lambda: 1)() == 0:
        os.chown(folder / "own.ts", 12345, -1)
        with pytest.raises(DecodeError, match="someone else"):
            Video(folder / "a.m3u8")


def test_segments_in_a_bucket_are_no_videos(tmp_path, monkeypatch):
    text = playlist(tmp_path / "a.m3u8", "a0.ts").read_bytes()
    monkeypatch.setattr(client, "read", lambda path: client.Part(text, len(text), "", {}))
    versions = dict.fromkeys(["hls/a.m3u8", "hls/a0.ts", "hls/film.ts", "a0.ts"], "99:a:1")
    assert [name for name, _ in videos_among(ObjectPath("b", "in/"), versions)] == ["hls/film.ts", "a0.ts"]


def test_segments_that_came_before_their_playlist_get_no_poster(has_ffmpeg, face_models, folder, thread_workers):
    ffmpeg(PATTERN, folder / "a0.ts")
    look = Tree.videos

    def playlist_comes_after_the_scan(tree):
        yield from look(tree)
        playlist(folder / "a.m3u8", "a0.ts")

    with patch.object(Tree, "videos", playlist_comes_after_the_scan), patch.object(Scanner, "_listen"):
        assert run("watch", folder, *WATCH, "--settle", "0.3").returncode == 0
    assert (files(folder), run("watch", folder, "--status").stdout) == ([], "")


@pytest.mark.parametrize(
    ("name", "poster"),
    [
        ("p2-card", "CONTENTS/VIDEO/0001AB-poster.jpg"),
        ("cctv", "ch1_main_20190714093000-poster.jpg"),
        ("live-photos", "IMG_0002-poster.jpg"),
    ],
)
def test_a_folder_with_one_real_video_gets_one_poster(reported, name, poster):
    done = run("pick", videos := reported(name), *QUICK)
    assert (done.returncode, len(answers(done)), files(videos)) == (0, 1, [poster])


def test_avids_files_of_sound_are_no_videos(has_ffmpeg, folder):
    (media := folder / "Avid MediaFiles/MXF/1").mkdir(parents=True)
    ffmpeg("-f lavfi -i sine=d=0.2:r=48000 -f mxf_opatom", media / "A001C001A01.5F3A.mxf")
    ffmpeg(
        f"{PATTERN} -t 0.2 -s 256x120 -pix_fmt yuv422p -c:v dnxhd -profile:v dnxhr_lb -f mxf_opatom",
        media / "A001C001V01.5F3A.mxf",
    )
    (media / "unfinished.mxf").write_bytes((media / "A001C001V01.5F3A.mxf").read_bytes()[:200])
    assert found(media) == ["A001C001V01.5F3A.mxf", "unfinished.mxf"]


def test_only_a_tagged_video_beside_its_photo_is_half_of_a_live_photo(has_ffmpeg, folder):
    tag = "-movflags use_metadata_tags -metadata com.apple.quicktime.content.identifier=1"
    for name, options in (("a.mp4", tag), ("alone.mov", tag), ("film.mov", "")):
        ffmpeg(f"{PATTERN} -t 0.2 {options}", folder / name)
    assert found(fill(folder, {"a.JPG": 1, "film.jpg": 1})) == ["alone.mov", "film.mov"]


def test_a_burst_of_heic_photos_is_scored(reported):
    soft, sharp = bestframe.score_burst(sorted(reported("heic-burst").iterdir())).photos
    assert soft.score < sharp.score


def test_heic_photos_in_tiles_turned_or_damaged(reported, tmp_path):
    tiled = reported("tiled.heic")
    assert read_photo(tiled).size == pillow_heif.open_heif(tiled).size
    stored, exif, data = Image.new("RGB", (128, 64), "navy"), Image.Exif(), io.BytesIO()
    stored.paste("white", (0, 0, 64, 64))
    exif[0x0112] = 6  # the left side is the top
    pillow_heif.encode("RGB", stored.size, stored.tobytes(), data, exif=exif.tobytes())
    Path(tmp_path, "a.heic").write_bytes(data.getvalue())
    upright = read_photo(tmp_path / "a.heic").pixels
    assert (upright.shape, upright[10].min() > 240, upright[-10, :, 0].max() < 15) == ((128, 64, 3), True, True)
    for length in (40, 300, data.getvalue().index(b"mdat") + 20):
        Path(tmp_path, "a.heic").write_bytes(data.getvalue()[:length])
        with pytest.raises(DecodeError):
            read_photo(tmp_path / "a.heic")
