"""Log footage that names its curve, LUTs for the rest, and drawings on a transparent ground."""

import io
import itertools
import pickle
import struct

import av
import numpy as np
import pytest
from PIL import Image

import bestframe_plugin as bestframe
from bestframe_plugin import OptionError
from bestframe_plugin.review.frames import Frames
from bestframe_plugin.serve import parameters
from bestframe_plugin.video.colours import log_curves
from bestframe_plugin.video.colours.lut import load_lut
from bestframe_plugin.video.live import live_frames
from bestframe_plugin.video.pictures.picture import without_alpha
from bestframe_plugin.video.source import Video
from tests.media import make_reported_2 as made
from tests.support import answers, ffmpeg, rgb_frames, run

MID_GREY = 104  # 18% by BT.709's camera curve, of 255
SONY_XML = '<Item name="CaptureGammaEquation" value="{}"/><Item name="CaptureColorPrimaries" value="{}"/>'
PANASONIC = "com.panasonic.Semi-Pro.metadata.xml=<ClipMain><CaptureGamma>{}</CaptureGamma></ClipMain>"
PRORES, X264, X265 = "-c:v prores", "-c:v libx264 -qp 0", "-c:v libx265 -x265-params log-level=none -tag:v hvc1"


def still(path, **options):
    [(_, pixels)] = bestframe.read_frames(path, [0], **options)
    return pixels


def error(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other, float)).mean()


def flat(path, code, options):
    """Two frames of one grey, whose 10-bit code is given."""
    raw = path.with_suffix(".yuv")
    raw.write_bytes(2 * np.repeat([code, 512], 64 * 64).astype("<u2").tobytes())
    levels = "-color_range pc" if "-color_range pc" in options else ""
    return ffmpeg(f"-f rawvideo -pix_fmt yuv422p10le -s 64x64 {levels} -i", raw, options, path)


def write_cube(path, change, points=5, header=""):
    steps = np.linspace(0, 1, points)
    rows = (change(np.array([red, green, blue])) for blue, green, red in itertools.product(steps, repeat=3))
    path.write_text(f"{header}LUT_3D_SIZE {points}\n" + "".join("{:.6f} {:.6f} {:.6f}\n".format(*row) for row in rows))
    return path


@pytest.fixture
def negative(tmp_path):
    return write_cube(tmp_path / "negative.cube", lambda rgb: 1 - rgb, 2)


@pytest.mark.parametrize("name", ["apple-log.mov", "s-log3.mp4"])
def test_log_footage_gets_the_colours_of_the_scene(reported, footage, tmp_path, name):
    made.encode(footage / made.JUGGLER, "null", "-frames:v", "1", tmp_path / "scene.png")
    scene, video = Image.open(tmp_path / "scene.png"), reported(name)
    [pick] = bestframe.save_posters(video, ranges="0-0.01", format="png")
    assert error(Image.open(pick.path), scene) < 8
    assert error(still(video, lut="none"), scene) > 20


@pytest.mark.parametrize(
    ("name", "codec", "entry", "curve"),
    [
        ("a.mov", PRORES, b"apcn", b"com.apple.apple-wide-gamut.apple-log"),
        ("a.mp4", X265, b"hvc1", b"com.apple.rec2020.apple-log"),
    ],
)
def test_apple_log_in_any_codec(has_ffmpeg, tmp_path, name, codec, entry, curve):
    video = flat(tmp_path / name, round(64 + 876 * 0.488272), codec)  # mid grey, by Apple's white paper
    made.append_to_sample_entry(video, entry, made.box(b"logs", curve))
    assert error(still(video), MID_GREY) < 2
    with video.open("rb", 0) as file:
        assert error(next(live_frames(file))[1].still(), MID_GREY) < 2


@pytest.mark.parametrize(
    ("name", "options", "curve", "code"),  # the codes are the makers' own, for mid grey
    [
        ("full.mp4", "-brand XAVC -color_range pc", "s-log3", 420),
        ("limited.mp4", "-brand XAVC", "s-log3-cine", 420),
        ("older.mp4", "-brand XAVC -color_range pc", "s-log2", 347),
        ("a.mxf", "-metadata company_name=Sony", "s-log3-cine", 420),
    ],
)
def test_sonys_curves_count_all_codes(has_ffmpeg, tmp_path, name, options, curve, code):
    video, xml = flat(tmp_path / name, code, f"{X264} {options}"), SONY_XML.format(curve, "s-gamut3").encode()
    ordinary = still(video)
    filler = bytes.fromhex("060e2b34010101020301021001000000 84") + struct.pack(">I", len(xml)) + xml
    video.write_bytes(video.read_bytes() + (filler if name == "a.mxf" else made.box(b"meta", xml)))
    assert error(still(video), MID_GREY) < 2
    assert np.array_equal(still(video, lut="none"), ordinary)
    black = flat(video, 95, f"{X264} {options}")
    black.write_bytes(black.read_bytes() + (filler if name == "a.mxf" else made.box(b"meta", xml)))
    assert still(black).max() < 5 < still(black, lut="none").min()


@pytest.mark.parametrize(
    ("name", "tag", "code", "black"),
    [
        ("lumix.mov", PANASONIC.format("V-Log"), 433, 128),
        ("lumix.mkv", PANASONIC.format("V-LogL"), 433, 128),
        ("alexa.mov", "com.arri.camera.ColorGammaSxS=LOG-C", 64 + 876 * 0.391, 64 + 876 * 0.0928),
        ("drone.mp4", "com.dji.camera.ColorGammaSxS=D-Log", 64 + 876 * 408 / 1023, 64 + 876 * 95 / 1023),
    ],
)
def test_curves_that_a_tag_names(has_ffmpeg, tmp_path, name, tag, code, black):
    tags = f"{X264} -movflags use_metadata_tags -metadata {tag}"
    of_camera = f"{tags} -metadata:s:v encoder=camera"
    assert error(still(flat(tmp_path / name, round(code), of_camera)), MID_GREY) < 2
    assert still(flat(tmp_path / name, round(black), of_camera)).max() < 3
    assert still(flat(tmp_path / name, round(black), tags)).min() > 15  # ffmpeg encoded it, perhaps with a grade


@pytest.mark.parametrize("tag", [PANASONIC.format("STANDARD"), "com.dji.camera.ColorGammaSxS=D-Log2"])
def test_other_curves_are_left_alone(has_ffmpeg, tmp_path, tag):
    video = flat(tmp_path / "a.mov", 200, f"{X264} -movflags use_metadata_tags -metadata {tag} -metadata:s:v encoder=x")
    assert np.array_equal(still(video), still(video, lut="none"))


def test_highlights_of_log_footage_stay_apart():
    codes = np.array([[[598] * 3, [700] * 3, [850] * 3]]) * 65535 // 1023  # from 90% white to 3 stops above
    shown = log_curves.LogEncoding(log_curves.S_LOG3, log_curves.S_GAMUT).to_sdr(codes.astype(np.uint16), True)
    assert 200 < shown[0, 0, 0] < shown[0, 1, 0] < shown[0, 2, 0] < 255


def test_a_lut_gives_what_ffmpegs_filter_gives(short_clip, has_ffmpeg, tmp_path):
    cube = write_cube(tmp_path / "look.cube", lambda c: [c[1] ** 2, np.sqrt(c[0] * c[2]), 1 - c[2] * c[1]], 9)
    Image.fromarray(still(short_clip)).save(tmp_path / "plain.png")
    lossless = ffmpeg("-i", tmp_path / "plain.png", "-c:v ffv1", tmp_path / "plain.mkv")
    expected = ffmpeg("-i", lossless, f"-vf lut3d={cube}:interp=trilinear", tmp_path / "expected.png")
    assert error(still(lossless, lut=cube), Image.open(expected).convert("RGB")) < 1


IDENTITY = "".join(f"{r} {g} {b}\n" for b in (0, 1) for g in (0, 1) for r in (0, 1))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f'\ufeff# made by hand\r\nTITLE "café #1"\r\n\r\nLUT_3D_SIZE\t2\r\n{IDENTITY}', (51, 102, 204)),
        ("LUT_1D_SIZE 3\n0 0 1\n1 0.5 0.5\n1 1 0\n", (102, 102, 51)),
        (f"LUT_3D_SIZE 2\nDOMAIN_MIN 0 0 0.6\nDOMAIN_MAX 0.5 2 1\n{IDENTITY}", (102, 51, 128)),
        (f"LUT_3D_SIZE 2\nLUT_3D_INPUT_RANGE 0 2\n{IDENTITY}", (26, 51, 102)),
        (f"LUT_1D_SIZE 2\nLUT_3D_SIZE 2\nLUT_3D_INPUT_RANGE 0 4\n0 0 0\n4 2 1\n{IDENTITY}", (51, 51, 51)),
        (f"LUT_3D_SIZE 2\nLUT_IN_VIDEO_RANGE\n{IDENTITY}", (60, 103, 191)),
        (f"LUT_3D_SIZE 2\nLUT_IN_VIDEO_RANGE\nLUT_OUT_VIDEO_RANGE\n{IDENTITY}", (51, 102, 204)),
    ],
)
def test_each_kind_of_cube_file(tmp_path, text, expected):
    (path := tmp_path / "a.cube").write_text(text, "utf-8", newline="")
    lut = pickle.loads(pickle.dumps(load_lut(path)))
    assert (
        np.abs(lut.to_sdr(257 * np.array([[[51, 102, 204]]], np.uint16), False)[0, 0] - np.array(expected)).max() <= 1
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no LUT_3D_SIZE"),
        (IDENTITY, "no LUT_3D_SIZE"),
        (f"LUT_3D_SIZE 3\n{IDENTITY}", "27 rows of numbers, and it has 8"),
        (f"LUT_3D_SIZE 2\n{IDENTITY}".replace("1 1 1", "1 0,5 1"), "Line 9 has '1 0,5 1'"),
        (f"LUT_3D_SIZE 2\n{IDENTITY}".replace("1 1 1", "1 nan 1"), "Line 9"),
        ("LUT_3D_SIZE 99999\n", "from 2 to 129"),
        (f"LUT_3D_SIZE 2\nLUT_3D_SIZE 2\n{IDENTITY}", "second time"),
        (f"LUT_3D_SIZE 2\nDOMAIN_MAX 0 0 0\n{IDENTITY}", "does not end above"),
        (f"LUT_3D_SIZE 2\n{IDENTITY.replace('1', '1023')}", "from 0 to 1"),
    ],
)
def test_a_bad_cube_file_names_its_fault(tmp_path, text, cause):
    (path := tmp_path / "a.cube").write_text(text)
    with pytest.raises(OptionError, match=cause):
        load_lut(path)


def test_a_missing_lut_is_a_usage_error(short_clip):
    done = run("pick", short_clip, "--lut", "typo.cube")
    assert (done.returncode, "There is no file typo.cube" in done.stderr) == (2, True)


def test_a_lut_changes_the_scores_whatever_is_cached(short_clip, tmp_path):
    def flaws(**options):
        return set(bestframe.score_video(short_clip, frames=[3], faces=False, **options).frames.flaw.tolist())

    cube = write_cube(tmp_path / "a.cube", lambda rgb: 0 * rgb, 2)
    assert [flaws(), flaws(lut=cube), flaws()] == [{0}, {bestframe.Flaw.BLANK}, {0}]
    assert flaws(lut=write_cube(cube, lambda rgb: rgb, 2)) == {0}


def test_a_lut_reaches_every_picture(short_clip, negative, tmp_path):
    plain = rgb_frames(short_clip)

    def is_negative(image, frame):
        image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
        return error(image.crop((0, 0, 320, 180)), 255 - plain[frame]) < 8

    [answer] = answers(run("pick", short_clip, "--lut", negative, "--json"))
    assert is_negative(Image.open(short_clip.with_name("clip-poster.jpg")), answer["picks"][0]["frame"])
    [answer] = answers(run("sprites", short_clip, "--lut", negative, "--json"))
    assert is_negative(Image.open(answer["sheets"][0]), answer["frames"][0])
    [pick] = bestframe.find_best_frames(short_clip, lut=negative)
    assert is_negative(pick.image(), pick.frame_index)
    assert is_negative(Image.open(io.BytesIO(pick.to_bytes())), pick.frame_index)
    [pick] = bestframe.save_shoot_best(short_clip, tmp_path / "best", count=1, lut=negative)
    assert is_negative(Image.open(pick.path), pick.frame_index)
    assert is_negative(pick.image(), pick.frame_index)
    with Video(short_clip) as video:
        frames = Frames(short_clip, video.index, load_lut(negative))
    assert is_negative(frames.picture(2, None), 2)
    frames.close()


def test_the_watchers_config_takes_a_lut_and_notices_a_new_one(short_clip, negative, folder, thread_workers):
    video, config = short_clip.rename(folder / "clip.mp4"), negative.with_name("watch.toml")

    def brightness(lut):
        config.write_text(f"lut = '{lut}'\nonce = true\nsettle = 0\nno-faces = true\n")
        assert run("watch", folder, "--config", config).returncode == 0
        return np.mean(Image.open(folder / "clip-poster.jpg"))

    plain = still(video).mean()
    assert brightness("negative.cube") == pytest.approx(255 - plain, abs=9)
    write_cube(negative, lambda rgb: rgb / 2, 2)
    assert brightness("negative.cube") == pytest.approx(plain / 2, abs=9)
    assert brightness("none") == pytest.approx(plain, abs=9)


def test_only_the_operator_of_the_service_names_a_lut(negative):
    defaults = {"lut": load_lut(negative)}
    for command in parameters.ROUTES:
        assert parameters.job_of(command, {}, defaults).lut == defaults["lut"]
        with pytest.raises(OptionError, match="when the service starts"):
            parameters.parse(command, [("lut", str(negative))])


def test_line_art_shows_in_a_jpeg(reported):
    picks = bestframe.save_posters(reported("ink-on-transparent.mov"))
    grey = np.asarray(Image.open(picks[0].path).convert("L"))
    assert (picks.warnings, np.median(grey) > 250, 0.01 < (grey < 60).mean() < 0.2) == ((), True, True)


@pytest.mark.parametrize(("ink", "ground"), [(0, 255), (255, 0), (128, 0)])
@pytest.mark.parametrize(("name", "codec"), [("a.gif", None), ("a.webp", None), ("a.mov", "png")])
def test_the_ground_is_the_one_that_the_drawing_shows_on(tmp_path, ink, ground, name, codec):
    pixels = np.zeros((2, 64, 64, 4), np.uint8)
    pixels[:, 16:24] = pixels[:, 56:] = pixels[1, 40:48] = ink, ink, ink, 255
    if codec:
        with av.open(tmp_path / name, "w") as container:
            stream = container.add_stream(codec, 25, width=64, height=64, pix_fmt="rgba")
            for frame in (*(av.VideoFrame.from_ndarray(one, "rgba") for one in pixels), None):
                container.mux(stream.encode(frame))
    else:
        first, second = map(Image.fromarray, pixels)
        first.save(tmp_path / name, save_all=True, append_images=[second], duration=100, lossless=True)
    shown = without_alpha(still(tmp_path / name))
    assert (error(shown[4], ground) < 2, error(shown[20], ink) < 2) == (True, True)
