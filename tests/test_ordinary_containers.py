"""Ordinary files whose container, or whose way of keeping time, trips other tools."""

import io
import json
import struct
import subprocess
import sys
import zlib
from fractions import Fraction

import numpy as np
import pytest
from PIL import ExifTags, Image

from bestframe_plugin import DecodeError, OptionError, find_best_frames
from bestframe_plugin.video.decoding import packets
from bestframe_plugin.video.decoding.index import FrameIndex
from bestframe_plugin.video.io.origin import opened_origin
from bestframe_plugin.video.seeking import check_ffmpeg_agrees
from bestframe_plugin.video.source import Video
from tests.media.make_reported import append_to_box, box, set_edits, whole_box
from tests.support import X264, answers, bestframe, ffmpeg, plain_decode, run
from tests.test_decoding import assert_jumps_match_a_straight_decode, fingerprint
from tests.test_streams import server  # noqa: F401

PATTERN = "-f lavfi -i testsrc2=s=96x64:r=25:d=2"
UTC_TAG = "-metadata creation_time=2019-07-14T09:30:00Z"
OWN_TAGS = f"{UTC_TAG} -movflags use_metadata_tags -metadata"
APPLE_TAG = "com.apple.quicktime.creationdate=2018-01-02T03:04:05-0800"


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("a.mov", UTC_TAG, "2019-07-14T09:30:00+00:00"),
        ("a.mkv", UTC_TAG, "2019-07-14T09:30:00+00:00"),
        ("a.mxf", UTC_TAG, "2019-07-14T09:30:00+00:00"),
        ("apple.mov", f"{OWN_TAGS} {APPLE_TAG}", "2018-01-02T03:04:05-08:00"),
        ("apple.mkv", f"{UTC_TAG} -metadata {APPLE_TAG}", "2018-01-02T03:04:05-08:00"),
        ("samsung.mp4", f"{OWN_TAGS} com.samsung.android.utc_offset=+0530", "2019-07-14T15:00:00+05:30"),
        ("android.mp4", f"{OWN_TAGS} com.android.version=14", "2019-07-14T09:29:58+00:00"),
        ("bad-zone.mp4", f"{OWN_TAGS} com.samsung.android.utc_offset=+9900", "2019-07-14T09:30:00+00:00"),
        ("film.mp4", "-metadata date=1999-03-31", None),
        ("unset.mp4", "", None),
        ("unset.mxf", "", None),
        ("epoch.mkv", "-metadata creation_time=1970-01-01T00:00:07Z", None),
    ],
)
def test_the_capture_date_keeps_its_time_zone(has_ffmpeg, tmp_path, name, options, expected):
    with Video(ffmpeg(f"{PATTERN} {options}", tmp_path / name)) as video:
        assert (video.info.recorded_at and video.info.recorded_at.isoformat()) == expected


def fingerprints(path):
    return [fingerprint(frame) for frame in plain_decode(path)]


def frames_of(video):
    return [fingerprint(picture.frame) for picture in video.read(range(video.info.frame_count))]


@pytest.mark.parametrize(
    ("name", "count", "right"),
    [
        ("two-tracks.mp4", 50, range(50)),
        ("motion-photo.jpg", 50, range(50)),
        ("animated.avif", 20, range(5, 20)),
        ("animated.webp", 16, range(1, 16)),  # its five black frames are stored as one
        ("intra-refresh.mkv", 150, range(150)),
        ("slow-motion-edit.mov", 75, range(75)),
    ],
)
def test_reported_files_give_the_same_right_pick_twice(reported, name, count, right):
    path = reported(name)
    first, cached = find_best_frames(path), find_best_frames(path)
    for picks in (first, cached):
        assert (picks.video.frame_count, picks.warnings) == (count, ())
        assert picks[0].frame_index in right
    assert first.picks == cached.picks


@pytest.mark.parametrize(("suffix", "stills"), [("mp4", 1), ("mov", 3), ("mkv", 1), ("mkv", 3), ("avi", 1), ("ts", 3)])
def test_a_track_of_a_few_large_stills_is_not_the_video(has_ffmpeg, tmp_path, suffix, stills):
    large = f"-f lavfi -i testsrc2=s=192x128:r=25:d={stills / 25}"
    with Video(ffmpeg(f"{large} {PATTERN} -map 0 -map 1 {X264}", tmp_path / f"a.{suffix}")) as video:
        assert (video.info.stream_index, video.info.frame_count) == (1, 50)


def test_a_short_default_track_is_still_the_video(has_ffmpeg, tmp_path):
    slow = "-f lavfi -i testsrc2=s=96x64:r=6:d=2"
    with Video(ffmpeg(f"{slow} {PATTERN} -map 0 -map 1 {X264}", tmp_path / "a.mp4")) as video:
        assert video.info.frame_count == 12


def photo(kind, **options):
    Image.new("RGB", (200, 120), "red").save(data := io.BytesIO(), kind, **options)
    return data.getvalue()


def samsung_trailer(**parts):
    """Named blocks, and then a directory that counts back to each."""
    blocks = [struct.pack("<2HI", 0, 0x0A30, len(name)) + name.encode() + data for name, data in parts.items()]
    rows = [struct.pack("<2H2I", 0, 0x0A30, len(b"".join(blocks[n:])), len(blocks[n])) for n in range(len(blocks))]
    directory = b"SEFH" + struct.pack("<2I", 106, len(rows)) + b"".join(rows)
    return b"".join(blocks) + directory + struct.pack("<I", len(directory)) + b"SEFT"


@pytest.fixture(scope="module")
def short_clip(has_ffmpeg, tmp_path_factory):
    return ffmpeg(f"{PATTERN} {X264} {UTC_TAG}", tmp_path_factory.mktemp("short") / "clip.mp4")


@pytest.mark.parametrize("kind", ["micro-video", "gain-map", "samsung", "heic", "samsung-heic", "avif"])
def test_a_motion_photo_is_its_clip(request, short_clip, tmp_path, kind):
    clip = short_clip.read_bytes()
    preview = ffmpeg(f"{PATTERN} -frames:v 5 {X264}", tmp_path / "preview.mp4").read_bytes()
    trailer = samsung_trailer(MotionPhoto_AutoPlay=preview, MotionPhoto_Data=clip)
    heic = request.getfixturevalue("reported")("tiled.heic").read_bytes() if "heic" in kind else b""
    xmp = f'<rdf:Description GCamera:MicroVideo="1" GCamera:MicroVideoOffset="{len(clip)}"/>'.encode()
    (path := tmp_path / "photo").write_bytes(
        {
            "micro-video": photo("JPEG", xmp=xmp) + clip,
            "gain-map": photo("JPEG", comment="an ftyp box follows") + photo("JPEG") + clip,
            "samsung": photo("JPEG") + trailer,
            "heic": heic + box(b"mpvd", clip),
            "samsung-heic": heic + box(b"sefd", trailer),
            "avif": photo("AVIF") + box(b"mpvd", clip),
        }[kind]
    )
    with Video(path) as video:
        assert frames_of(video) == fingerprints(short_clip)
        assert (video.index.cut_short, video.info.recorded_at.year) == (False, 2019)
    with pytest.raises(OptionError, match="photo's video"):
        check_ffmpeg_agrees(path)


def test_still_photos_are_refused_as_photos(reported, short_clip, tmp_path):
    kinds = [reported("tiled.heic").read_bytes(), photo("AVIF"), photo("WEBP"), photo("WEBP", exif=b"Exif\0\0II*\0")]
    for data in (*kinds, photo("JPEG") + short_clip.read_bytes()[:-300]):
        (tmp_path / "a.jpg").write_bytes(data)
        with pytest.raises(DecodeError, match="This is a photo"):
            Video(tmp_path / "a.jpg")


def animation(path, alpha=255, **options):
    """Four frames of odd size, each of which changes only a part of the one before."""
    pictures = [np.full((33, 47, 4), (200, 40, 90, alpha), np.uint8) for _ in range(4)]
    for number, pixels in enumerate(pictures):
        pixels[4:20, 10 * number : 10 * number + 10] = 0, 255, 0, 255
    first, *rest = (Image.fromarray(pixels if alpha < 255 else pixels[..., :3]) for pixels in pictures)
    first.save(path, save_all=True, append_images=rest, **options)
    return pictures


@pytest.mark.parametrize("alpha", [255, 128])
def test_an_animated_webp_keeps_its_pixels_and_times(tmp_path, alpha):
    pictures = animation(tmp_path / "a.webp", alpha, lossless=True, duration=[40, 500, 0, 70])
    with Video(tmp_path / "a.webp") as video:
        assert [video.info.time_of(n) * 1000 for n in range(video.info.frame_count)] == [0, 40, 540, 640]
        for number in (3, 0, 2, 1):
            [(_, still)] = video.stills([number])
            assert np.array_equal(still, pictures[number][..., : 3 if alpha == 255 else 4])


@pytest.mark.parametrize("alpha", [255, 128])
def test_an_animated_avif_is_its_colour_track(tmp_path, alpha):
    pictures = animation(tmp_path / "a.avif", alpha, duration=100, speed=10, quality=95)
    with Video(tmp_path / "a.avif") as video:
        assert (video.info.frame_count, video.info.rate) == (4, 10)
        [(_, still)] = video.stills([2])
        assert np.abs(still[..., :3].astype(int) - pictures[2][..., :3]).mean() < 8


def test_a_cut_or_huge_webp_is_refused(tmp_path):
    animation(path := tmp_path / "a.webp", duration=100)
    data = path.read_bytes()

    def with_canvas(width, height, frames=0):
        first = data.index(b"ANMF")
        frame = data[first : first + 8 + int.from_bytes(data[first + 4 : first + 8], "little")]
        size = (width - 1).to_bytes(3, "little") + (height - 1).to_bytes(3, "little")
        body = data[8:24] + size + data[30:] + frame * frames
        return b"RIFF" + struct.pack("<I", len(body)) + body

    for bad, cause in (
        (data[:-30], "cannot be read"),
        (with_canvas(16000, 16000), "limit of 8K"),
        (with_canvas(1920, 1080, 1000), "million pixels in all"),
    ):
        path.write_bytes(bad)
        with pytest.raises(DecodeError, match=cause):
            Video(path)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mkv", f"{X264} -x264-params intra-refresh=1:keyint=25"),
        ("a.mp4", f"{X264} -x264-params intra-refresh=1:keyint=10:bframes=8:b-adapt=0"),
        ("a.ts", f"{X264} -x264-params intra-refresh=1:keyint=25"),
        ("a.flv", f"{X264} -tune zerolatency -x264-params intra-refresh=1:keyint=25"),
        ("hevc.mkv", "-c:v libx265 -preset ultrafast -x265-params log-level=none:intra-refresh=1:keyint=25"),
    ],
)
def test_intra_refresh_gives_the_frames_of_a_full_decode(has_ffmpeg, tmp_path, monkeypatch, name, options):
    path = ffmpeg(f"-f lavfi -i testsrc2=s=480x96:r=25:d=8 {options}", tmp_path / name)
    assert_jumps_match_a_straight_decode(path, monkeypatch)
    if name == "a.ts":  # joined midway, it has no whole keyframe at all
        path.write_bytes(path.read_bytes()[188 * 150 :])
        assert_jumps_match_a_straight_decode(path, monkeypatch)


@pytest.mark.parametrize(
    ("suffix", "track_rate", "label", "rate", "expected"),
    [
        ("mov", "25", "10:00:00:20", "50", "10:00:00:40"),
        ("mov", "30000/1001", "01:01:00;02", "60000/1001", "01:01:00;04"),
        ("mov", "24000/1001", "01:00:00:23", "120000/1001", "01:00:00:115"),
        ("mov", "50", "10:00:00:41", "25", "10:00:00:20"),
        ("mov", "50", "10:00:00:20", "50", "10:00:00:20"),
        ("mxf", "25", "10:00:00:20", "50", "10:00:00:40"),
        ("mxf", "50", "10:00:00:20", "50", "10:00:00:20"),
    ],
)
def test_timecode_at_another_rate_is_converted(has_ffmpeg, tmp_path, suffix, track_rate, label, rate, expected):
    path = tmp_path / f"a.{suffix}"
    if suffix == "mov":
        track = ffmpeg(f"{PATTERN} -r {track_rate} -timecode {label}", tmp_path / "track.mov")
        ffmpeg("-i", track, f"-map 0:v -map 0:d -c:d copy -map_metadata -1 -write_tmcd 0 -r {rate}", path)
        claim(path, b"tmcd", 12, int(";" in label))  # ffmpeg's copy loses the drop-frame flag
    else:
        data = ffmpeg(f"{PATTERN} -r {rate} -timecode {label}", path).read_bytes()
        stated = [
            struct.pack(">2Hq3H", 0x1501, 8, 36000 * base + 20, 0x1502, 2, base) for base in (50, int(track_rate))
        ]
        assert stated[0] in data
        path.write_bytes(data.replace(*stated))
    with Video(path) as video:
        assert (video.info.rate, video.info.start_timecode) == (Fraction(rate), expected)


def test_the_reported_timecode_and_speed_edit(reported):
    with Video(reported("half-rate-timecode.mov")) as labelled, Video(reported("slow-motion-edit.mov")) as slowed:
        assert (labelled.info.rate, labelled.info.start_timecode) == (50, "10:00:00:40")
        assert slowed.info.time_of(50) == 5


def test_the_reported_date_reaches_the_still(reported, tmp_path):
    run("pick", reported("dated.mov"), "--keep-date", "--range", "1.2-1.22")
    tags = Image.open(tmp_path / "dated-poster.jpg").getexif().get_ifd(ExifTags.IFD.Exif)
    assert sorted(tags.values()) == ["+00:00", "200", "2019:07:14 09:30:01"]


def spaced(start, step, count):
    return [start + step * n for n in range(count)]


@pytest.mark.parametrize("options", ["-bf 0", "-bf 3 -g 10", "-c:v mpeg4", "-c:v prores -pix_fmt yuv422p10le"])
@pytest.mark.parametrize(
    ("edits", "shown", "milliseconds"),
    [
        (
            [(400, 0, 1), (1600, 400, 0.25), (1200, 800, 1)],
            range(50),
            spaced(0, 40, 10) + spaced(400, 160, 10) + spaced(2000, 40, 30),
        ),
        ([(500, 0, 4)], range(50), spaced(0, 10, 50)),
        (
            [(300, None, 1), (800, 200, 0.5), (400, 1200, 1)],
            [*range(5, 15), *range(30, 40)],
            spaced(0, 80, 10) + spaced(800, 40, 10),
        ),
        ([(400, 0, 1), (1000, 400, 0), (400, 400, 1)], range(20), spaced(0, 40, 11) + spaced(1440, 40, 9)),
    ],
    ids=["slow", "fast", "delayed-and-cut", "held"],
)
def test_edits_that_change_speed(has_ffmpeg, tmp_path, options, edits, shown, milliseconds):
    path = ffmpeg(f"{PATTERN} {X264} {options} -video_track_timescale 1000", tmp_path / "a.mov")
    truth, delay = fingerprints(path), struct.unpack_from(">i", whole_box(path.read_bytes(), b"elst"), 20)[0]
    check_ffmpeg_agrees(path)
    set_edits(path, [(length, -1 if start is None else start + delay, speed) for length, start, speed in edits])
    with Video(path) as first, Video(path, FrameIndex.from_bytes(first.index.to_bytes())) as cached:
        for video in (first, cached):
            assert video.info.ticks.tolist() == milliseconds
            assert frames_of(video) == [truth[number] for number in shown]
    with pytest.raises(OptionError, match="changes of speed"):
        check_ffmpeg_agrees(path)


def test_these_kinds_come_from_an_address_or_a_pipe(server, short_clip, tmp_path):  # noqa: F811
    (tmp_path / "a.jpg").write_bytes(photo("JPEG") + short_clip.read_bytes())
    animation(tmp_path / "a.webp", duration=100)
    slow = ffmpeg(f"{PATTERN} {X264} -bf 0", tmp_path / "a.mov")
    set_edits(slow, [(8000, 0, 0.25)])
    for name, last_seconds in (("a.jpg", "1.96"), ("a.webp", "0.3"), ("a.mov", "7.84")):
        with opened_origin(f"{server.url}/{name}") as origin, Video(origin) as video:
            assert video.info.time_of(-1) == Fraction(last_seconds)
            assert len(frames_of(video)) == video.info.frame_count
    with (tmp_path / "a.jpg").open("rb") as piped:
        [answer] = answers(bestframe("pick", "-", "--json", "-o", tmp_path / "out.jpg", stdin=piped))
    assert Image.open(tmp_path / "out.jpg").size == (96, 64), answer


def claim(path, kind, offset, value):
    data = bytearray(path.read_bytes())
    struct.pack_into(">I", data, data.rindex(kind) + 4 + offset, value)
    path.write_bytes(data)
    return path


def overclaiming_files(folder):
    """Small files whose tables would each take FFmpeg hundreds of megabytes."""
    raw, many = "-f lavfi -i color=s=4x4:d=0.2 -c:v rawvideo -pix_fmt rgb24", 30_000_000

    def claiming(name, count):
        path = ffmpeg(raw, folder / name)
        return claim(claim(claim(path, b"stsz", 8, count), b"stts", 8, count), b"stsc", 12, count)

    yield claiming("samples.mov", many)
    yield claiming("under-the-limit.mov", 9_000_000)
    data = (folder / "samples.mov").read_bytes()
    index = whole_box(data, b"moov")
    packed = box(b"dcom", b"zlib") + box(b"cmvd", struct.pack(">I", len(index)) + zlib.compress(index))
    for name, changed in (
        ("compressed.mov", data.replace(index, box(b"moov", box(b"cmov", packed)))),
        ("overlong-box.mov", data.replace(index, b"\x7f" + index[1:])),
        ("in-a-photo.jpg", photo("JPEG") + data),
    ):
        (folder / name).write_bytes(changed)
        yield folder / name
    yield claim(ffmpeg(f"{PATTERN} {X264} -movflags frag_keyframe+empty_moov", folder / "run.mp4"), b"trun", 4, many)
    yield claim(ffmpeg(f"{PATTERN} {X264}", folder / "reordered.mp4"), b"ctts", 8, 10 * many)
    sound = ffmpeg(f"{PATTERN} -f lavfi -i sine=d=0.01 -c:a pcm_s16le", folder / "sound.mov")
    yield claim(sound, b"stsc", 12, 4_000_000_000)
    set_edits(looped := claiming("edits.mov", 50_000), [(2_000_000, 0, 1)] * 600)
    yield looped


OPEN_UNDER_CAPS = """
import json, resource, sys, psutil
from pathlib import Path
from bestframe_plugin.video.source import Video
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (100 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for name in sys.argv[1:]:
    try:
        print(json.dumps(str(Video(Path(name)).info)))
    except Exception as error:
        print(json.dumps(repr(error)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a process's memory")
def test_files_that_claim_millions_of_frames_are_refused_within_caps(has_ffmpeg, tmp_path):
    paths = list(overclaiming_files(tmp_path))
    done = subprocess.run([sys.executable, "-c", OPEN_UNDER_CAPS, *paths], capture_output=True, text=True, check=True)
    for path, line in zip(paths, done.stdout.splitlines(), strict=True):
        assert json.loads(line).startswith("DecodeError('The file is damaged: it lists"), path.name


def test_a_video_past_the_limits_is_refused(has_ffmpeg, tmp_path, monkeypatch):
    long = claim(ffmpeg(PATTERN, tmp_path / "long.mov"), b"stsz", 8, 10_000_001)
    with long.open("r+b") as file:
        file.truncate(50_000_000)
    with pytest.raises(DecodeError, match="more than 10 million frames"):
        Video(long)
    set_edits(cut := ffmpeg(PATTERN, tmp_path / "cut.mov"), [(40, 0, 1)] * 10_001)
    with pytest.raises(DecodeError, match="more than 10,000 edits"):
        Video(cut)
    append_to_box(crowded := ffmpeg(PATTERN, tmp_path / "crowded.mov"), [b"moov"], box(b"trak", b"") * 1000)
    with pytest.raises(DecodeError, match="more than 1,000 tracks"):
        Video(crowded)
    monkeypatch.setattr(packets, "MAX_FRAMES", 49)  # other containers are counted as they are read
    with pytest.raises(DecodeError, match="million frames"):
        Video(ffmpeg(PATTERN, tmp_path / "long.mkv"))


def test_uncompressed_sound_is_not_counted_as_frames(has_ffmpeg, tmp_path):
    with Video(ffmpeg(f"{PATTERN} -f lavfi -i sine=d=20 -c:a pcm_u8", tmp_path / "a.mov")) as video:
        assert video.info.frame_count == 50
