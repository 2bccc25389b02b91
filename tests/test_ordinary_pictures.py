"""Crops, stereo, spheres, fields, combing and changes of size: each still is compared with what was filmed."""

import io
import os
import subprocess

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from bestframe_plugin import find_best_frames, read_frames
from bestframe_plugin.video.live import PictureStream, live_frames
from bestframe_plugin.video.pictures import frozen
from bestframe_plugin.video.source import Video
from tests.media.make_pictures import add_clean_aperture, add_sphere, add_sphere_xml, add_stereo
from tests.support import COMMAND, X264, answers, ffmpeg, rgb_frames, run, write_video

SIZE = (320, 180)
X265 = "-c:v libx265 -preset ultrafast -pix_fmt yuv420p -x265-params log-level=none"
VP9 = "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -crf 20 -b:v 0 -pix_fmt yuv420p"
MPEG2 = "-c:v mpeg2video -q:v 2"
TO_SPHERE = "v360=flat:{}:ih_fov=100:iv_fov=67.67"  # exactly the view that is taken back out


@pytest.fixture(scope="module")
def scene(bunny):
    return cv2.resize(bunny[40], SIZE, interpolation=cv2.INTER_AREA)


@pytest.fixture
def film(scene, has_ffmpeg, tmp_path):
    """Writes a few frames of the scene, through filters."""
    Image.fromarray(scene).save(tmp_path / "scene.png")

    def write(name, filters, options=X264, frames=4):
        source = "-loop 1 -i", tmp_path / "scene.png"
        return ffmpeg(*source, f"-vf {filters} -frames:v {frames} {options}", tmp_path / name)

    return write


def remuxed(path, suffix):
    """By PyAV's FFmpeg, which carries crops and projections over."""
    with av.open(str(path)) as source, av.open(str(path.with_suffix(suffix)), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0], opaque=True)
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                target.mux(packet)
    return path.with_suffix(suffix)


def difference(pixels, expected):
    """Mean levels, at the expected picture's size."""
    return cv2.absdiff(cv2.resize(pixels, expected.shape[1::-1], interpolation=cv2.INTER_AREA), expected).mean()


def piped(path):
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE, bufsize=0) as cat:
        return [picture for _, picture in live_frames(cat.stdout)]


def assert_shows(path, expected, size=None, levels=7):
    """As reported, in the still, in analysis, from the cache and live."""
    size = size or expected.shape[1::-1]
    with Video(path) as video:
        assert (video.info.width, video.info.height) == size
        [picture], [(_, still)] = video.read([2]), video.stills([2])
        if data := frozen.freeze(picture):
            assert np.array_equal(video.thaw(2, data).still(), still)
    with path.open("rb", 0) as file:
        live = piped(path)[2] if path.suffix in (".mkv", ".ts") else [shown for _, shown in live_frames(file)][2]
    assert still.shape[1::-1] == live.size == size
    assert np.array_equal(live.still(), still)
    for pixels in (still, picture.rgb(640), picture.still(160)):
        assert difference(pixels, cv2.resize(expected, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)) < levels
    return still


@pytest.mark.parametrize("suffix", [".mov", ".mkv"])
@pytest.mark.parametrize(
    ("codec", "tag"), [(X264, b"avc1"), ("-c:v prores -pix_fmt yuv422p10le -profile:v 2", b"apcn")]
)
def test_a_containers_crop_is_applied(film, scene, suffix, codec, tag):
    path = add_clean_aperture(film("a.mov", "pad=384:224:48:10:0x00ff00", codec), tag, *SIZE, 16, -12)
    still = assert_shows(path if suffix == ".mov" else remuxed(path, suffix), scene)
    for edge in (np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1]):
        assert cv2.absdiff(still[edge], scene[edge]).mean() < 15


def test_a_crop_comes_before_stretching_and_turning(film, scene, tmp_path):
    wide = film("wide.mov", "scale=240:180,pad=304:224:48:10:0x00ff00,setsar=4/3")
    with av.open(str(wide)) as source, av.open(str(tmp_path / "a.mov"), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(90)
        for packet in source.demux(video=0):
            packet.stream = stream
            target.mux(packet if packet.size else [])
    path = add_clean_aperture(tmp_path / "a.mov", b"avc1", 240, 180, 16, -12)
    assert_shows(path, np.ascontiguousarray(np.rot90(scene)))


@pytest.mark.parametrize("aperture", [(0, 0), (-4, 90), (400, 180), (100, 100, 200)])
def test_an_impossible_crop_is_ignored(film, scene, aperture):
    assert_shows(add_clean_aperture(film("a.mov", "null"), b"avc1", *aperture), scene)


def eyes(stack, size="320:180", right_first=False):
    """The right eye is a negative, so that it cannot pass for the left."""
    return f"scale={size},split[l][r];[r]negate[n];{'[n][l]' if right_first else '[l][n]'}{stack}"


@pytest.mark.parametrize(
    ("filters", "mode"),
    [
        (eyes("hstack,setsar=2", "160:180"), "left_right"),
        (eyes("hstack,setsar=1", "160:180"), "left_right"),
        (eyes("hstack,setsar=1"), "left_right"),
        (eyes("hstack,setsar=2"), "left_right"),
        (eyes("hstack,setsar=1", right_first=True), "right_left"),
        (eyes("vstack,setsar=1", "320:90"), "top_bottom"),
        (eyes("vstack,setsar=1/2", "320:90", right_first=True), "bottom_top"),
        (eyes("vstack,setsar=1"), "top_bottom"),
        (eyes("vstack,format=yuv444p,il=l=i:c=i,setsar=1", "320:90", right_first=True), "row_interleaved_rl"),
        (eyes("hstack,format=yuv444p,transpose=0,il=l=i:c=i,transpose=0,setsar=1", "160:180"), "col_interleaved_lr"),
    ],
)
def test_matroska_stereo_gives_the_left_eye(film, scene, filters, mode):
    assert_shows(film("a.mkv", filters, f"-c:v ffv1 -metadata:s:v stereo_mode={mode}"), scene)


def test_stereo_boxes_and_frame_packing_give_the_left_eye(film, scene):
    assert_shows(add_stereo(film("a.mp4", eyes("vstack,setsar=1")), 1), scene)
    assert_shows(add_stereo(film("b.mp4", eyes("hstack,setsar=1", "160:180")), 2), scene)
    assert_shows(film("c.ts", eyes("vstack,setsar=1", "320:90"), f"{X264} -x264-params frame-packing=4"), scene)
    packed = film("d.mp4", eyes("hstack,setsar=1", "160:180"), f"{X264} -x264-params frame-packing=3", frames=12)
    with Video(ffmpeg("-ss 0.2 -i", packed, "-c copy", packed.with_name("trimmed.mp4"))) as video:
        assert difference(next(video.stills([0]))[1], scene) < 10


EQUIRECT = TO_SPHERE.format("e") + ":w=848:h=424"


@pytest.mark.parametrize(
    ("filters", "flag"),
    [
        (EQUIRECT, add_sphere),
        (EQUIRECT, lambda path: remuxed(add_sphere(path), ".mkv")),
        (EQUIRECT, lambda path: add_sphere_xml(path, "mono")),
        (f"{EQUIRECT},{eyes('vstack', '848:212')}", lambda path: add_sphere_xml(path, "top-bottom")),
        (f"{EQUIRECT},{eyes('vstack', '848:424')}", lambda path: add_sphere(add_stereo(path, 1))),
        (
            f"{EQUIRECT},crop=424:424,{eyes('hstack', '424:424')}",
            lambda path: add_sphere(add_stereo(path, 2), bounds=(0, 0, 0.25, 0.25)),
        ),
        (f"{EQUIRECT},crop=636:318:212:106", lambda path: add_sphere(path, bounds=(0.25, 0, 0.25, 0))),
        (f"{EQUIRECT},v360=e:e:yaw=90", lambda path: add_sphere(path, pose=(90, 0, 0))),
        (f"{EQUIRECT},v360=e:e:pitch=30", lambda path: add_sphere(path, pose=(0, 30, 0))),
        (f"{EQUIRECT},v360=e:e:roll=30", lambda path: add_sphere(path, pose=(0, 0, 30))),
        (TO_SPHERE.format("c3x2") + ":w=804:h=536", lambda path: add_sphere(path, bounds=None)),
    ],
)
def test_a_sphere_gives_the_view_ahead(film, scene, filters, flag):
    assert_shows(flag(film("a.mp4", f"{filters},setsar=1")), scene)


@pytest.mark.parametrize(
    ("name", "filters", "order"),
    [
        ("a.ts", "setfield=tff,separatefields,setsar=1", "tff"),
        ("a.mp4", "setfield=bff,separatefields,setsar=1", "bff"),
        ("a.mkv", "setfield=tff,separatefields,setsar=1/2", "tff"),
        ("b.ts", "scale=240:180,setfield=tff,separatefields,setsar=4/3", "tff"),
    ],
)
def test_an_hevc_field_is_shown_at_the_frames_height(film, scene, name, filters, order):
    assert_shows(film(name, filters, f"{X265}:interlace={order}", frames=8), scene)


def test_whole_hevc_frames_that_are_flagged_as_fields_keep_their_height(film):
    [(_, still)] = read_frames(film("a.mp4", "null", f"{X265}:interlace=tff", frames=8), [2])
    assert still.shape[1::-1] == SIZE


def joined(film, name, options, *filters):
    """Six frames through each of the filters, copied into one file."""
    suffix = ".webm" if name.endswith(".webm") else ".ts"
    parts = [film(f"{number}{suffix}", one, options, frames=6) for number, one in enumerate(filters)]
    listing = parts[0].with_name("parts.txt")
    listing.write_text("".join(f"file {part.name}\n" for part in parts))
    return ffmpeg("-f concat -i", listing, "-c copy", listing.with_name(name))


@pytest.mark.parametrize("sizes", [("160:90", "320:180"), ("320:180", "160:90"), ("160:90", "320:180", "160:90")])
@pytest.mark.parametrize(("name", "codec"), [("a.ts", X264), ("a.mp4", X264), ("a.mkv", X265), ("a.webm", VP9)])
def test_every_frame_has_the_largest_size(film, scene, name, codec, sizes):
    with Video(joined(film, name, codec, *(f"scale={size}" for size in sizes))) as video:
        assert (video.info.width, video.info.height) == SIZE
        stills = [still for _, still in video.stills(range(video.info.frame_count))]
    assert len(stills) == 6 * len(sizes)
    assert all(still.shape == scene.shape and difference(still, scene) < 10 for still in stills)


@pytest.mark.parametrize("wide_first", [False, True])
@pytest.mark.parametrize(("name", "codec"), [("a.ts", MPEG2), ("a.mpg", MPEG2), ("a.ts", X264), ("a.mkv", X264)])
def test_frames_of_another_aspect_get_bars(film, scene, name, codec, wide_first):
    parts = ["scale=240:180,setdar=4/3,drawbox=c=white:t=fill", "scale=240:180,setdar=16/9"]
    path = joined(film, name, codec, *(parts[::-1] if wide_first else parts))
    with Video(path) as video:
        assert (video.info.width, video.info.height) == SIZE
        stills = [still for _, still in video.stills(range(12))]
    pillarboxed = np.pad(np.full((180, 240, 3), 255, np.uint8), ((0, 0), (40, 40), (0, 0)))
    expected = ([pillarboxed] * 6 + [scene] * 6)[:: -1 if wide_first else 1]
    assert max(map(difference, stills, expected)) < 10
    assert [picture.size[0] for picture in piped(path)] == ([240] * 6 + [320] * 6)[:: -1 if wide_first else 1]


def test_a_stream_of_pictures_keeps_each_ones_aspect(scene):
    written = io.BytesIO()
    stream = PictureStream(written.write)
    stream.add(0, scene)
    stream.add(1, np.full((90, 120, 3), 255, np.uint8))
    written.seek(0)
    with av.open(written) as container:
        second = list(container.decode(video=0))[1].to_ndarray()
    assert np.flatnonzero(second[90, :, 0]).tolist() == list(range(40, 280))


@pytest.fixture(scope="module")
def moments(scene):
    """A white ball that crosses the scene, beside a patch of stripes one line thick."""
    striped = scene.copy()
    striped[:30:2, :60], striped[1:30:2, :60] = 40, 220
    return [cv2.circle(striped.copy(), (20 + 5 * n, 110), 25, (255, 255, 255), -1) for n in range(60)]


def woven(path, moments, pairs, top_first):
    """Each frame from the moments of its first and second fields, coded as progressive."""
    frames = [moments[first].copy() for first, _ in pairs]
    for frame, (_, second) in zip(frames, pairs, strict=True):
        frame[int(top_first) :: 2] = moments[second][int(top_first) :: 2]
    return write_video(path, frames, crf="20")


def ball_error(still, moment):
    """The share of pixels along the ball's path that are far off in brightness."""
    greys = (cv2.cvtColor(pixels[80:140], cv2.COLOR_RGB2GRAY) for pixels in (still, moment))
    return (cv2.absdiff(*greys) > 70).mean()


@pytest.mark.parametrize("top_first", [True, False])
def test_unflagged_interlacing_gives_the_first_fields_moment(moments, tmp_path, top_first):
    path = woven(tmp_path / "a.mkv", moments, [(n, n + 1) for n in range(0, 60, 2)], top_first)
    assert ball_error(rgb_frames(path)[9], moments[18]) > 0.008
    live = piped(path)
    assert all(picture.interlaced and not picture.mixed for picture in live)
    for number, still in read_frames(path, [0, 9, 29]):
        assert ball_error(still, moments[2 * number]) < 0.005
        assert difference(still[140:], moments[0][140:]) < difference(live[number].still()[140:], moments[0][140:])
        assert ball_error(live[number].still(), moments[2 * number]) < 0.004


@pytest.mark.parametrize("top_first", [True, False])
def test_telecine_leaves_whole_frames_alone(moments, tmp_path, top_first):
    cycle = [(0, 0), (1, 1), (1, 2), (2, 3), (3, 3)]
    path = woven(tmp_path / "a.mkv", moments, [(n + a, n + b) for n in range(0, 40, 4) for a, b in cycle], top_first)
    combed = [number for number in range(50) if number % 5 in (2, 3)]
    with Video(path) as video:
        assert [n for n in range(49, 0, -1) if next(video.read([n])).mixed] == combed[::-1]
        assert ball_error(next(video.stills([12]))[1], moments[9]) < 0.004
    assert [picture.frame_index for picture in piped(path)[1:] if picture.mixed] == combed


def test_combing_is_found_after_a_start_without_motion(moments, tmp_path):
    pairs = [(0, 0)] * 12 + [(n, n + 1) for n in range(0, 60, 2)]
    with Video(woven(tmp_path / "a.mkv", moments, pairs, True)) as video:
        assert (video.keyframes.tolist(), next(video.read([20])).interlaced) == ([0], True)


def test_stripes_in_progressive_video_cost_one_short_run(moments, tmp_path):
    asked = set()
    with Video(write_video(tmp_path / "a.mkv", moments)) as video:
        read = video.reader.read
        video.reader.read = lambda numbers, *rest, **options: asked.update(numbers) or read(numbers, *rest, **options)
        assert not next(video.read([3])).interlaced
    assert len(asked) == 8


def test_a_read_that_was_open_before_combing_was_found_sees_it_too(moments, tmp_path):
    plain = [np.full_like(moments[0], 90), *moments[1:]]
    with Video(woven(tmp_path / "a.mkv", plain, [(0, 0)] + [(n, n + 1) for n in range(2, 60, 2)], True)) as video:
        earlier = video.read([0, 9])
        assert [next(read).interlaced for read in (earlier, video.read([20]), earlier)] == [False, True, True]


@pytest.mark.parametrize("motion", [(0, 0), (0, 1), (0, 2), (0, 3), (3, 0), (2, -1)])
@pytest.mark.parametrize("period", [2, 2.2])
def test_stripes_and_text_are_not_taken_for_combing(moments, tmp_path, motion, period):
    frames = []
    for number, moment in enumerate(moments[:30]):
        page = moment.copy()
        page[40:80, 100:200] = (128 + 100 * np.cos(2 * np.pi * np.arange(40) / period))[:, None, None]
        for line in range(10, 80, 8):
            cv2.putText(page, "E=E #### Esse", (210, line), cv2.FONT_HERSHEY_PLAIN, 0.5, (0, 0, 0))
        frames.append(np.roll(page, np.multiply(motion, number), (1, 0)))
    path = write_video(tmp_path / "a.mkv", frames)
    with Video(path) as video:
        assert not any(picture.interlaced for picture in [*video.read(range(30)), *piped(path)])


def test_picks_from_telecine_are_whole_frames_also_from_the_cache(reported):
    path = reported("telecine.mp4")
    first, again = ([pick.frame_index for pick in find_best_frames(path, count=3)] for _ in range(2))
    assert first == again
    # Two frames in five are woven from two pictures, which shows unless nothing moves between those.
    combing = np.array([teeth(pixels, 10) for pixels in rgb_frames(path)])
    is_woven = np.isin(np.arange(len(combing)) % 5, (2, 3))
    assert combing[first].max() <= combing[~is_woven].max() < np.quantile(combing[is_woven], 0.25)


def teeth(pixels, levels=50):
    """The number of places where five lines in a row are much lighter and darker by turns."""
    steps = np.diff(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(int), axis=0)
    turns = steps[1:] * steps[:-1] < -(levels**2)
    return np.count_nonzero(turns[:-2] & turns[1:-1] & turns[2:])


def test_reported_sizes_are_those_of_the_stills_also_from_the_cache(reported, tmp_path):
    sizes = dict.fromkeys(
        ["combed.mp4", "clean-aperture.mov", "stereo-half.mkv", "hevc-fields.ts", "size-ramps-up.ts"], (640, 360)
    )
    sizes |= {"sphere.mp4": (288, 162), "aspect-changes.ts": (1024, 576)}
    paths, runs = [reported(name) for name in sizes], []
    for folder in ("first", "again"):
        results = answers(run("pick", "--json", "-o", f"{tmp_path / folder}{os.sep}", *paths))
        runs.append([np.asarray(Image.open(result["picks"][0]["image"])) for result in results])
        assert [(result["width"], result["height"]) for result in results] == list(sizes.values())
        assert [still.shape[1::-1] for still in runs[-1]] == list(sizes.values())
        assert not any(result["warnings"] for result in results)
    assert all(map(np.array_equal, *runs))
    stills = dict(zip(sizes, runs[0], strict=True))
    edge = np.concatenate([stills["clean-aperture.mov"][part] for part in (0, -1, np.s_[:, 0], np.s_[:, -1])])
    assert np.abs(edge.astype(int) - (0, 255, 0)).sum(1).min() > 100
    coded = rgb_frames(paths[0])[results[0]["picks"][0]["frame"]]
    assert teeth(stills["combed.mp4"]) < teeth(coded) / 10


def test_the_live_filter_passes_on_what_is_shown(film, scene, face_models):
    path = remuxed(add_clean_aperture(film("a.mov", "pad=384:224:32:22:0x00ff00"), b"avc1", *SIZE), ".mkv")
    done = subprocess.run([*COMMAND, "filter", "--every", "1"], input=path.read_bytes(), capture_output=True)
    with av.open(io.BytesIO(done.stdout)) as container:
        [pixels] = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert pixels.shape == scene.shape
    assert difference(pixels, scene) < 7
