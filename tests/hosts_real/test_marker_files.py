"""Real programs read our marker files, and show the marked frames. Needs melt, mpv and xmllint."""

import json
import os
import shutil
import subprocess
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from bestframe_plugin.outputs.markers import FORMATS, fcpxml
from tests.support import answers, ffmpeg, require, run, write_video
from tests.test_marker_formats import KINDS, ODD_TEXT, build
from tests.test_reel import mixed_reel

_BITS, _CELL = 8, 40


@pytest.fixture(params=[Fraction(25), Fraction(30000, 1001), Fraction(24000, 1001), Fraction(29)], ids=str)
def video(request, bunny, face_models, tmp_path):
    """Each frame shows its number, in binary along the top."""
    frames = [frame[::2, ::2].copy() for frame in bunny[:100]]
    for number, frame in enumerate(frames):
        frame[:16] = np.repeat(255 * (number >> np.arange(_BITS) & 1), _CELL)[:, None]
    return write_video(tmp_path / "clip.mp4", frames, request.param)


def number_in(picture):
    bits = np.asarray(Image.open(picture).convert("L"))[8, _CELL // 2 :: _CELL] > 128
    return int(bits @ (1 << np.arange(_BITS)))


def marked(video, form):
    """The JSON line, and the frames that it names."""
    [line] = answers(run("markers", video, "--every", 1, "--format", form, "--json"))
    assert len(line["markers"]) >= 3
    return line, [marker["frame"] for marker in line["markers"]]


def test_melt_shows_the_pick_at_each_kdenlive_guide(video, tmp_path):
    require(shutil.which("melt"), "needs melt")
    line, frames = marked(video, "kdenlive")
    rate, profile = Fraction(line["timeline"]["rate"]), tmp_path / "profile"
    shape = "description=ours width=320 height=180 progressive=1 sample_aspect_num=1 sample_aspect_den=1"
    shape += " display_aspect_num=16 display_aspect_den=9"
    settings = f"{shape} frame_rate_num={rate.numerator} frame_rate_den={rate.denominator}"
    profile.write_text("\n".join(settings.split()))
    shown = []
    for guide in json.loads((tmp_path / "clip-markers.json").read_text()):
        part, picture = [f"in={guide['pos']}", f"out={guide['pos']}"], tmp_path / f"{guide['pos']}.png"
        command = [
            "melt",
            "-profile",
            profile,
            f"avformat:{video}",
            *part,
            "-consumer",
            f"avformat:{picture}",
            "vcodec=png",
        ]
        headless = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
        subprocess.run(command, env=headless, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=60)
        shown.append(number_in(picture))
    assert shown == frames


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_mpv_shows_the_pick_at_each_chapter(video, tmp_path, suffix):
    require(shutil.which("mpv"), "needs mpv")
    _, frames = marked(video, "chapters")
    names = {"VIDEO": video, "CHAPTERS": tmp_path / "clip-markers.ffmeta", "COPY": tmp_path / f"copy{suffix}"}
    words = FORMATS["chapters"].hint.partition(": ")[2].split()
    copy, shown = ffmpeg(*(names.get(word, word) for word in words[1:])), []
    for chapter in np.arange(len(frames)) + 1 + bool(frames[0]):  # after the lead-in
        options = [
            "--no-config",
            "--ao=null",
            "--vo=image",
            f"--vo-image-outdir={tmp_path / str(chapter)}",
            "--frames=1",
        ]
        subprocess.run(["mpv", *options, f"--start=#{chapter}", copy], capture_output=True, check=True, timeout=60)
        shown.append(number_in(min((tmp_path / str(chapter)).iterdir())))
    assert shown == frames


@pytest.mark.parametrize("kind", [*KINDS, "reel"])
def test_fcpxml_is_valid(kind):
    """The DTD is Apple's, and is not ours to ship. Final Cut Pro holds it, as FCPXMLv1_9.dtd."""
    if not (dtd := os.environ.get("FCPXML_DTD")):
        pytest.skip("set FCPXML_DTD to the path of Apple's DTD for FCPXML 1.9")
    require(shutil.which("xmllint"), "needs xmllint")
    text = fcpxml.render_reel(mixed_reel()) if kind == "reel" else FORMATS["fcpxml"].render(build(kind, (ODD_TEXT,))[0])
    command = ["xmllint", "--noout", "--nonet", "--dtdvalid", dtd, "-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
