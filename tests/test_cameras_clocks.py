"""Times on a player's seek bar, and timecodes and dates that FFmpeg does not report."""

import re
import struct
from xml.etree import ElementTree

import av
import numpy as np
import pytest
from PIL import ExifTags, Image

import bestframe_plugin as bestframe
from bestframe_plugin.video.decoding.index import FrameIndex
from bestframe_plugin.video.source import Video
from tests.support import ffmpeg, probe

PATTERN = "-f lavfi -i testsrc2=s=96x64:r=25:d=2"


def cue_times(path):
    cues = re.findall(r"(\d\d):(\d\d\.\d+) --> \d\d:(\d\d):(\d\d\.\d+)", path.read_text())
    return [(60 * int(a) + float(b), 60 * int(c) + float(d)) for a, b, c, d in cues]


def info_of(path):
    with Video(path) as first, Video(path, FrameIndex.from_bytes(first.index.to_bytes())) as again:
        assert again.info.playing_seconds == first.info.playing_seconds
        return again.info


def test_a_picture_that_starts_after_its_sound_keeps_its_place(reported):
    video = reported("picture-starts-late.mp4")
    sprites = bestframe.save_sprites(video, faces=False)
    assert cue_times(sprites.vtt) == [(second, second + 1) for second in range(7)]
    assert [frame // 25 for frame in sprites.tiles.frame_indices] == [0, 0, 0, 0, 1, 2, 3]
    options = {"count": 1, "ranges": "1-1.03", "faces": False}  # frame 25
    assert cue_times(bestframe.save_markers(video, format="vtt", **options).path) == [(4, 7)]
    chapters = bestframe.save_markers(video, format="chapters", **options).path.read_text()
    assert re.findall(r"START=(\d+)\nEND=(\d+)", chapters) == [("0", "4000"), ("4000", "7000")]


@pytest.mark.parametrize(("name", "end"), [("picture-ends-early.mp4", 8), ("last-frame-held.mp4", 22)])
def test_cues_reach_the_end_of_the_seek_bar(reported, name, end):
    sprites = bestframe.save_sprites(video := reported(name), faces=False)
    assert cue_times(sprites.vtt) == [(second, second + 1) for second in range(end)]
    assert set(sprites.tiles.frame_indices[2:]) == {49}
    assert cue_times(bestframe.save_markers(video, format="vtt", count=1, faces=False).path)[-1][1] == end


@pytest.mark.parametrize(
    ("name", "codecs"),
    [
        ("a.mkv", "-c:v libx264 -c:a aac"),
        ("a.webm", "-c:v libvpx -c:a libopus"),
        ("a.ts", "-c:v libx264 -c:a aac"),
        ("a.mpg", "-c:v mpeg2video -c:a mp2"),
        ("a.flv", "-c:v flv -c:a mp3"),
        ("a.mov", "-c:v prores -c:a pcm_s16le"),
    ],
)
def test_the_seek_bar_in_other_containers(has_ffmpeg, tmp_path, name, codecs):
    late = f"{PATTERN} -f lavfi -i sine=d=5 -vf setpts=PTS+1/TB -fps_mode passthrough {codecs}"
    info = info_of(ffmpeg(late, tmp_path / name))
    assert (info.lead_seconds, info.playing_seconds) == pytest.approx((1, 5), abs=0.07)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.h264", "joined.ts"])
def test_an_ordinary_file_starts_at_once_and_gets_no_tile_for_its_last_sound(has_ffmpeg, face_models, tmp_path, name):
    video = ffmpeg(
        f"{PATTERN} -f lavfi -i sine=d=2.05 -c:a {'pcm_s16le' if name == 'a.avi' else 'aac'}", tmp_path / name
    )
    seconds = 2
    if name == "joined.ts":
        video.write_bytes(video.read_bytes() * 2)
        seconds = 4
    info = info_of(video)
    assert (info.lead_seconds < 0.03, info.tail_seconds < 0.1) == (True, True)
    if not info.lead_seconds:
        cues = cue_times(bestframe.save_sprites(video, faces=False).vtt)
        assert (len(cues), cues[-1][1]) == (seconds, pytest.approx(info.playing_seconds, abs=0.001))


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "libx264"), ("a.gif", "gif")])
def test_a_held_last_frame_in_other_containers(tmp_path, name, codec):
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream(codec, 25, width=64, height=64, pix_fmt="rgb8" if codec == "gif" else "yuv420p")
        frames = [av.VideoFrame.from_ndarray(np.full((64, 64, 3), 20 * n, np.uint8), "rgb24") for n in range(10)]
        for packet in (packet for frame in (*frames, None) for packet in stream.encode(frame)):
            packet.duration = 241 if packet.pts == 9 else 1
            container.mux(packet)
        container.container_options["final_delay"] = "964"
    assert info_of(tmp_path / name).playing_seconds == pytest.approx(10, abs=0.01)


def test_a_drop_frame_flag_at_24_does_not_cost_the_timecode(reported):
    marked = bestframe.save_markers(reported("drop-flag-at-24.mov"), count=1, ranges="0-0.01", faces=False)
    assert marked.picks[0].timecode == "19:36:10:05"
    assert "19:36:10:05 19:36:10:06" in marked.path.read_text()


@pytest.mark.parametrize(("name", "rate"), [("a.mp4", "25"), ("a.mov", "24000/1001"), ("a.mxf", "25"), ("a.mxf", "50")])
def test_a_drop_frame_flag_at_other_rates(has_ffmpeg, tmp_path, name, rate):
    video = ffmpeg(f"{PATTERN} -r {rate} -timecode 10:11:12:13", tmp_path / name)
    data = bytearray(video.read_bytes())
    if name == "a.mxf":
        data = data.replace(b"\x15\x03\x00\x01\x00", b"\x15\x03\x00\x01\x01")
    else:
        data[data.index(b"tmcd", data.rindex(b"stsd")) + 19] |= 1
    video.write_bytes(data)
    assert "10:11:12" not in str(probe(video, "-show_streams", "-show_format"))
    assert info_of(video).start_timecode == "10:11:12:13"


def test_final_cut_gets_0_for_timecode_that_is_only_in_sonys_track(reported, tmp_path):
    def starts(video):
        marked = bestframe.save_markers(video, format="fcpxml", count=1, ranges="1-1.03", faces=False)
        assert marked.picks[0].timecode == "02:49:47:02"
        root = ElementTree.parse(marked.path)
        return [root.find(f".//{tag}").get("start") for tag in ("asset", "asset-clip", "marker")]

    assert starts(reported("rtmd-timecode.mp4")) == ["0/25s", "0/25s", "25/25s"]
    both = ffmpeg(f"{PATTERN} -timecode 02:49:46:02 -brand XAVC", tmp_path / "plain.mp4")
    assert starts(both) == ["254652/25s", "254652/25s", "254677/25s"]


@pytest.mark.parametrize(
    ("name", "copy", "date", "zone"),
    [
        ("avchd-dated.MTS", "a.mp4", "2019:07:14 09:30:15", "+02:00"),
        ("tape-dated.dv", "a.avi", "2004:05:06 17:08:09", None),
    ],
)
def test_a_camcorders_date_is_kept(reported, tmp_path, name, copy, date, zone):
    video = reported(name)
    captured = ffmpeg("-i", video, "-c copy -metadata creation_time=2024-01-01T00:00:00Z", tmp_path / copy)
    for each in (video, captured):
        [pick] = bestframe.save_posters(each, keep_date=True, ranges="0-0.01", faces=False)
        exif = Image.open(pick.path).getexif().get_ifd(ExifTags.IFD.Exif)
        assert (exif[ExifTags.Base.DateTimeOriginal], exif.get(ExifTags.Base.OffsetTimeOriginal)) == (date, zone)


@pytest.mark.parametrize(
    ("packs", "expected"),
    [
        ("18 27 20 19 07", "2019-07-14T09:30:15-03:30"),
        ("18 ff 20 19 07", "2019-07-14T09:30:15+00:00"),
        ("18 04 ff ff ff", None),
    ],
)
def test_avchds_zones_and_an_unset_clock(has_ffmpeg, tmp_path, packs, expected):
    video = ffmpeg(f"{PATTERN} -frames:v 3", tmp_path / "a.h264")
    message = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM\2" + bytes.fromhex(f"{packs} 19 14 09 30 15")
    before, after = video.read_bytes().split(b"\0\0\1\x06", 1)
    own = b"\0\0\1\x06\x05" + struct.pack("B", len(message)) + message + b"\x80"
    others = b"\0\0\1\x06\x05\x10" + b"another message." + b"\x80"
    video.write_bytes(before + others + own + b"\0\0\1\x06" + after)
    recorded = info_of(video).recorded_at
    assert (recorded and recorded.isoformat()) == expected


def test_a_tape_without_a_date_gets_none(has_ffmpeg, tmp_path):
    assert info_of(ffmpeg(f"{PATTERN} -frames:v 2 -s 720x576", tmp_path / "a.dv")).recorded_at is None
