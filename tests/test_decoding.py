"""Jumping about in long and odd files gives the very frames of a straight decode."""

import os
import zlib
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bestframe_plugin import DecodeError, Flaw, find_best_frames, read_frames, score_video
from bestframe_plugin.video.decoding import reader
from bestframe_plugin.video.source import Video
from tests.media.check_still import check
from tests.media.make_awkward import H264, HEVC, VPX, Corpus
from tests.support import answers, barcode, ffmpeg, plain_decode, run, write_video

B_FRAMES = f"{H264} -bf 3 -b_strategy 0"
OPEN_GOP = f"{B_FRAMES} -g 48 -x264-params open-gop=1"
VARIABLE = {"vf": "setpts='N+2*floor(N/7)+if(gt(N,900),100,0)'"}
LONG = {
    "variable.mp4": (f"{B_FRAMES} -fps_mode passthrough", VARIABLE),
    "variable.mkv": (f"{B_FRAMES} -fps_mode passthrough", VARIABLE),
    "open-gop.mp4": (OPEN_GOP, {}),
    "open-gop.ts": (OPEN_GOP, {}),
    "open-gop-hevc.mkv": (f"{HEVC}:open-gop=1", {}),
    "clock-wraps.ts": (f"{B_FRAMES} -output_ts_offset 95400", {}),
    "mpeg2.ts": ("-c:v mpeg2video -q:v 3 -bf 2 -g 15", {}),
}
ODD = {
    "program-stream.mpg": "-c:v mpeg2video -q:v 3 -bf 2 -g 15",
    "mpeg4.avi": "-c:v mpeg4 -q:v 3 -bf 2 -g 30",
    "packed.avi": "-c:v libxvid -q:v 3 -bf 2 -g 30",
    "h264.avi": B_FRAMES,
    "raw.h264": B_FRAMES,
    "gradual-refresh.ts": f"{H264} -x264-params intra-refresh=1",
    "hidden-frames.webm": "-c:v libvpx -auto-alt-ref 1 -lag-in-frames 16 -cpu-used 5 -b:v 500k -g 60",
    "vp9.webm": f"-c:v libvpx-vp9 {VPX}",
    "windows.wmv": "-c:v wmv2 -q:v 3",
    "flash.flv": B_FRAMES,
    "mpeg2.mxf": "-c:v mpeg2video -q:v 3 -bf 2 -g 12",
    "fragments.mp4": f"{B_FRAMES} -movflags frag_keyframe+empty_moov",
}


def cards(folder, name, arguments, **options):
    corpus = Corpus(folder)
    corpus.clip(name, arguments, **{"size": (160, 96)} | options)
    return folder / name


def fingerprint(frame):
    return zlib.crc32(frame.to_ndarray(format="gray").tobytes())


def assert_jumps_match_a_straight_decode(path, monkeypatch):
    monkeypatch.setattr(reader, "_READ_THROUGH_BYTES", 0)  # these files are small; make it seek as in a large one
    truth = [fingerprint(frame) for frame in plain_decode(path)]
    random = np.random.default_rng(1)
    with Video(path) as video:
        assert video.info.frame_count == len(truth)
        assert not video.index.cut_short
        before_keyframes = video.keyframes[1::3] - 1
        for wanted in (
            random.choice(len(truth), 25),
            before_keyframes,
            *random.choice(len(truth), (10, 1)),
            [0, len(truth) - 1],
        ):
            found = {picture.frame_index: fingerprint(picture.frame) for picture in video.read(wanted)}
            assert found == {number: truth[number] for number in wanted}
        return video.info


@pytest.mark.parametrize("name", ["open-gop.mp4", "mpeg2.ts", "packed.avi", "gradual-refresh.ts"])
def test_open_reads_do_not_disturb_each_other(has_ffmpeg, tmp_path, name):
    path = cards(tmp_path, name, LONG[name][0] if name in LONG else ODD[name], count=120)
    truth = [fingerprint(frame) for frame in plain_decode(path)]
    wanted = range(40, 60), range(0, 120, 6), range(95, 115)
    with Video(path) as video:
        turns = zip(*map(video.read, wanted), strict=True)
        found = [[(picture.frame_index, fingerprint(picture.frame)) for picture in turn] for turn in turns]
    assert found == [[(number, truth[number]) for number in turn] for turn in zip(*wanted, strict=True)]


@pytest.mark.parametrize("name", LONG)
def test_the_search_agrees_with_a_full_decode_on_long_files(has_ffmpeg, face_models, tmp_path, monkeypatch, name):
    arguments, options = LONG[name]
    path = cards(tmp_path, name, arguments, count=3000, **options)
    times = [frame.pts * frame.time_base for frame in plain_decode(path)]
    info = assert_jumps_match_a_straight_decode(path, monkeypatch)
    assert [info.time_of(number) for number in range(3000)] == [time - times[0] for time in times]
    assert (info.rate, info.variable_rate) == (25, name.startswith("variable"))

    decoded, measured = set(), set()
    read = Video.read

    def counted(video, numbers, unchecked=frozenset()):
        decoded.update(numbers)
        measured.update(set(numbers) - unchecked)
        return read(video, numbers, unchecked)

    with monkeypatch.context() as patch:
        patch.setattr(Video, "read", counted)
        picks = find_best_frames(path, 3, min_gap_seconds=1, cache=False)
    assert (len(measured) < 3000 / 16, len(decoded) < 3000 / 3) == (True, True), (len(measured), len(decoded))

    [result] = answers(run("pick", path, "-n", 3, "--min-gap", 1, "--json"))
    assert [pick["frame"] for pick in result["picks"]] == [pick.frame_index for pick in picks]
    assert len(picks) == 3
    for pick in result["picks"]:
        assert barcode(Image.open(pick["image"])) == pick["frame"]
        assert pick["time"] == pytest.approx(float(times[pick["frame"]] - times[0]), abs=1e-6)


@pytest.mark.parametrize("name", ODD)
def test_other_containers_and_codecs(has_ffmpeg, tmp_path, monkeypatch, name):
    info = assert_jumps_match_a_straight_decode(cards(tmp_path, name, ODD[name], count=300), monkeypatch)
    assert (info.rate, info.variable_rate) == (25, False)
    assert info.time_of(info.frame_count - 1) == Fraction(info.frame_count - 1, 25)


def test_joined_recordings_run_on_across_the_clock_reset(has_ffmpeg, tmp_path, monkeypatch):
    parts = [cards(tmp_path, f"{first}.ts", B_FRAMES, count=100, first=first) for first in (0, 100, 200)]
    (joined := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    info = assert_jumps_match_a_straight_decode(joined, monkeypatch)
    assert [info.time_of(number) for number in range(300)] == [Fraction(number, 25) for number in range(300)]


@pytest.mark.parametrize(("name", "own", "other"), [("a.ts", 188, 192), ("a.ts", 188, 204), ("a.m2ts", 192, 188)])
def test_a_transport_stream_is_cut_short_by_its_own_packet_size(has_ffmpeg, tmp_path, name, own, other):
    """An upload stops after a block of 64 kB, and every third such length is a multiple of 192."""
    path = cards(tmp_path, name, H264, count=100)
    whole, found = path.read_bytes(), []
    length = next(n for n in range(len(whole) // 2 // other * other, len(whole), other) if n % own)
    for part in (whole, whole[:length]):
        path.write_bytes(part)
        with Video(path) as video:
            found.append(video.index.cut_short)
    assert found == [False, True]


@pytest.mark.parametrize("name", ["cut.avi", "cut.flv", "cut.webm", "cut.m2ts", "cut.mov", "cut.mpg", "fragments.mp4"])
def test_a_cut_file_gives_whole_frames_and_a_warning(has_ffmpeg, face_models, tmp_path, name):
    arguments = {
        "cut.webm": ODD["vp9.webm"],
        "cut.mov": f"{B_FRAMES} -movflags faststart",
        "cut.mpg": ODD["program-stream.mpg"],
    }
    path = cards(tmp_path, name, arguments.get(name, ODD.get(name, H264)), count=100)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10 + 1])
    picks = find_best_frames(path)
    assert any("cut short" in warning for warning in picks.warnings)
    [(_, pixels)] = read_frames(path, [picks[0].frame_index])
    assert barcode(pixels) == round(picks[0].time_seconds * picks.video.rate)  # the last B-frames may be lost


def test_frames_that_build_on_damage_are_never_picked(has_ffmpeg, face_models, bunny, tmp_path):
    clean = write_video(tmp_path / "clean.ts", bunny[:100], g="25", bf="0", sc_threshold="0")
    data = bytearray(clean.read_bytes())
    for start in range(188 * (len(data) // 188 * 3 // 10), len(data) * 32 // 100, 188):
        data[start + 40 : start + 188] = bytes(148)
    (path := tmp_path / "damaged.ts").write_bytes(data)
    truth = {frame.pts: fingerprint(frame) for frame in plain_decode(clean)}
    smeared = [number for number, frame in enumerate(plain_decode(path)) if fingerprint(frame) != truth[frame.pts]]
    scores = score_video(path)
    assert smeared
    assert set(smeared) <= set(scores.frames.frame_index[scores.frames.flaw >= Flaw.DAMAGED])
    assert (scores.frames.flaw == Flaw.NONE).sum() >= 50
    assert scores.warnings == ("Some frames are damaged.",)


def test_webm_keeps_its_transparency(has_ffmpeg, tmp_path):
    corpus = Corpus(tmp_path)
    corpus.clip("alpha.webm", f"-c:v libvpx-vp9 {VPX}", pix="yuva420p")
    [(_, pixels)] = read_frames(tmp_path / "alpha.webm", [30])
    assert check(corpus.expected["alpha.webm"], Image.fromarray(pixels)) == (30, [])
    assert pixels[5, -5, 3] == 0


def test_hdr_highlights_keep_their_steps(has_ffmpeg, tmp_path):
    ramp = "nullsrc=s=256x64:d=0.04,format=yuv420p10le,geq=64+X*2.6:512:512"  # up to 1,000 cd/m2
    tags = "-color_trc smpte2084 -color_primaries bt2020 -colorspace bt2020nc"
    [(_, pixels)] = read_frames(ffmpeg(f"-f lavfi -i {ramp} -c:v ffv1 {tags}", tmp_path / "ramp.mkv"), [0])
    black, white, bright, brightest = pixels[32, [0, 196, 225, 253], 1].astype(int)
    assert black == 0
    assert 215 < white < bright - 8 < brightest - 12


def test_dolby_vision_profile_5_is_refused_by_name(has_ffmpeg, tmp_path):
    path = cards(tmp_path, "dolby.mp4", f"{HEVC} -tag:v hvc1", tag=False)
    path.write_bytes(path.read_bytes().replace(b"hvc1", b"dvh1"))
    with pytest.raises(DecodeError, match="Dolby Vision profile 5"):
        Video(path)


@pytest.mark.parametrize(
    ("name", "size"), [("wide.mkv", "16400x16"), ("huge.mov", "16000x10000"), ("huge.h264", "16000x10000")]
)
def test_frames_above_16k_are_refused(has_ffmpeg, tmp_path, name, size):
    codec = "-c:v libx264 -preset ultrafast" if name.startswith("huge") else "-c:v ffv1"
    with pytest.raises(DecodeError, match="larger than 16K"):
        Video(ffmpeg(f"-f lavfi -i color=s={size} -frames:v 1 {codec}", tmp_path / name))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes here")
def test_things_that_are_not_video_files_are_named(tmp_path):
    os.mkfifo(tmp_path / "pipe.mp4")
    Image.new("RGB", (32, 32)).save(tmp_path / "photo.jpg")
    for name, cause in (
        ("pipe.mp4", "a pipe"),
        ("absent.mp4", "no such file"),
        ("photo.jpg", "a photo"),
        (".", "a folder"),
    ):
        with pytest.raises(DecodeError, match=cause):
            Video(Path(tmp_path, name))


def test_b_frames_stamped_in_decoding_order_keep_their_display_order(has_ffmpeg, tmp_path, monkeypatch):
    """As some recorders and muxers write them: the container claims that nothing is reordered."""
    source = cards(tmp_path, "source.mp4", B_FRAMES, count=150)
    path = ffmpeg("-i", source, "-c copy -bsf:v setts=ts=N*DURATION", tmp_path / "flat.mp4")
    assert_jumps_match_a_straight_decode(path, monkeypatch)


def test_an_mp4_that_starts_between_keyframes_opens_at_its_first_keyframe(has_ffmpeg, bunny, tmp_path):
    whole = write_video(tmp_path / "whole.mp4", bunny[:40], g="10", bf="0", sc_threshold="0")
    cut = ffmpeg("-i", whole, "-ss 0.16 -c copy -copyinkf", tmp_path / "cut.mp4")
    with Video(whole) as original, Video(cut) as video:
        assert video.info.frame_count == 30
        [(_, first)], [(_, expected)] = video.stills([0]), original.stills([10])
    assert np.array_equal(first, expected)
