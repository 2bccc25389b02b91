"""Every file of `make_awkward`, through the command, judged by `check_still`."""

import json
from pathlib import Path

import pytest
from PIL import Image

from bestframe_plugin import read_frames
from bestframe_plugin.video.source import Video
from tests.media.check_still import check
from tests.support import answers, bestframe


@pytest.fixture(scope="module")
def expected(awkward):
    return json.loads((awkward / "expected.json").read_text())


def test_every_usable_file_gets_the_right_still(awkward, expected, face_models, tmp_path):
    usable = {name: entry for name, entry in expected.items() if entry["outcome"] != "reject"}
    done = bestframe("pick", "--json", "-o", tmp_path, "--", *usable, cwd=awkward)
    assert done.returncode == 0, done.stderr
    faults = {}
    for (name, entry), result in zip(usable.items(), answers(done), strict=True):
        [pick] = result["picks"]
        frame, found = check(entry, Path(pick["image"]), pick["time"])
        if entry["outcome"] != "blank" and frame != entry["frames"][0] + pick["frame"]:
            found.append(f"frame {pick['frame']} shows barcode {frame}")
        if bool(result["warnings"]) != (entry["outcome"] != "still"):
            found.append(f"warnings: {result['warnings']}")
        if result["video"] != name or result["variable_rate"] != (name == "vfr.mp4"):
            found.append(f"misreported: {result}")
        faults |= {name: found} if found else {}
    assert faults == {}
    assert len(list(tmp_path.iterdir())) == len(usable) >= 64


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("truncated-no-moov.mp4", "cut short before its index"),
        ("audio-only.mp4", "only audio"),
        ("audio-with-cover.mp4", "only audio and a cover"),
        ("empty.mp4", "is empty"),
        ("text.mp4", "not a video"),
        ("concat-list.mp4", "playlist"),
        ("playlist.mp4", "playlist"),
    ],
)
def test_an_unusable_file_gives_one_line_and_no_output(awkward, expected, face_models, tmp_path, name, cause):
    assert expected[name]["outcome"] == "reject"
    done = bestframe("pick", awkward / name, "-o", tmp_path)
    [line] = done.stderr.splitlines()
    assert cause in line
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (1, "", [])


def test_first_middle_and_last_frames_are_right_whichever_would_be_picked(awkward, expected):
    faults = {}
    for name, entry in expected.items():
        if entry["outcome"] in ("still", "partial") and "avoid" not in entry:
            with Video(awkward / name) as video:
                count = video.info.frame_count
                assert count == len(entry["times"]) or entry["outcome"] == "partial", name
                for number in (count - 1, 0, count // 2):
                    [(_, pixels)] = video.stills([number])
                    verdict = check(entry, Image.fromarray(pixels), float(video.info.time_of(number)))
                    if verdict != (entry["frames"][0] + number, []):
                        faults[name, number] = verdict
    assert faults == {}


@pytest.mark.parametrize(("name", "rate"), [("drop-frame.mov", "30000/1001"), ("film-rate.mov", "24000/1001")])
def test_timecodes_follow_the_source(awkward, expected, face_models, name, rate):
    labels = expected[name]["timecodes"]
    [result] = answers(bestframe("score", awkward / name, "--json", "--frames", ",".join(labels)))
    assert {str(frame["frame"]): frame["timecode"] for frame in result["frames"]} == labels
    assert (result["start_timecode"], result["rate"]) == (labels["0"], rate)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_each_format_shows_the_frame_and_hides_what_is_transparent(awkward, expected, face_models, tmp_path, suffix):
    still = tmp_path / f"still.{suffix}"
    bestframe("pick", awkward / "prores-alpha.mov", "-o", still, "--width", 200, check=True)
    assert check(expected["prores-alpha.mov"], still).faults == []
    with Image.open(still) as image:
        assert (image.format, image.size) == ({"jpg": "JPEG"}.get(suffix, suffix.upper()), (200, 112))
        assert image.convert("RGBA").getpixel((190, 5))[3] == (255 if suffix == "jpg" else 0)


def test_frames_can_be_read_by_number(awkward, expected):
    found = dict(read_frames(awkward / "interlaced.ts", [7, 6, 30]))
    verdicts = [check(expected["interlaced.ts"], Image.fromarray(pixels)) for pixels in found.values()]
    assert verdicts == [(6, []), (7, []), (30, [])]
